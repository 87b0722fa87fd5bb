"""Text with a separator between its cells, parsed a block at a time."""

import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import cells, limits
from kg_gcnr_jax.tables.formats import dialects
from kg_gcnr_jax.tables.formats.text import find_encoding, text_blocks
from kg_gcnr_jax.tables.formulas import unguarded
from kg_gcnr_jax.tables.hints import Hints
from kg_gcnr_jax.tables.sources import File, split_name
from kg_gcnr_jax.tables.table import Table
from kg_gcnr_jax.threads import map_ahead

_OTHER_FORMAT = re.compile(r'\s*(\[?\s*\{\s*"|<\?xml|<!DOCTYPE|<html|@prefix|@base|PREFIX )')
_MOST_NULS = 0.05  # Fixed-width exports pad a few cells with them; binary files have many.
_PARSING_THREADS = 2  # Each holds a few blocks, and memory of its own.
# What may stand between two quotes.
_ANY_LINES = r'(?:[^"]|"")*'
_ONE_LINE = r'(?:[^"\n]|"")*'


class _StrayQuotes(Exception):
    """The file has no quoting, as public triple files have none, and its quotes are letters."""


def read_delimited(stream: IO[bytes], file: File, hints: Hints, notes: list[str]) -> Table:
    encoding = find_encoding(stream, file, hints.encoding, notes)

    def blocks() -> Iterator[str]:
        return (block.replace("\0", "") for block in text_blocks(stream, file, encoding))

    if not (lines := _sample(text_blocks(stream, file, encoding), file)):
        return Table(file.name, [], [])
    dialect = dialects.find_dialect(lines, hints)
    if dialects.holds_lists(lines, dialect, hints):
        return _read_lists(blocks(), file)
    limits.check_columns(len(dialect.first_row), file)
    parser = _Parser(file, dialect, hints, is_quoted=not hints.keeps_quotes(dialect.first_row))
    try:
        columns = parser.columns(blocks())
    except _StrayQuotes:
        columns = dataclasses.replace(parser, is_quoted=False).columns(blocks())
    above = tuple(line for line in lines[: dialect.start] if line.strip(dialect.separator + " "))
    return Table(file.name, [], columns, may_start_with_header=True, preamble=above)


def _sample(blocks: Iterable[str], file: File) -> list[str]:
    block = next(iter(blocks), "")
    if block.count("\0") > _MOST_NULS * len(block):
        raise InputError(
            f"{file} is not plain text.\nIf it is a table, give it the suffix of its format, such "
            "as .xlsx or .csv.gz, or save it as CSV in UTF-8."
        )
    if _OTHER_FORMAT.match(block):
        raise InputError(
            f"{file} starts like JSON, XML or RDF.\nGive it the suffix of its format, such as "
            ".json, .rdf or .ttl, or save it as CSV."
        )
    lines = block.replace("\0", "").split("\n", dialects.SAMPLE_ROWS)[: dialects.SAMPLE_ROWS]
    return lines if block.strip() else []


def _read_lists(blocks: Iterable[str], file: File) -> Table:
    keys, values = [], []
    for block in blocks:
        lines = pc.utf8_trim(pa.array(block.split("\n")), " \t,;")
        rows = pc.split_pattern_regex(lines.filter(pc.not_equal(lines, "")), r"[\s,;]+")
        keys.append(pc.list_element(rows, 0))
        values.append(pc.list_slice(rows, 1))
    return Table(file.name, [], [pa.chunked_array(keys), pa.chunked_array(values)])


@dataclasses.dataclass(frozen=True)
class _Parser:
    file: File
    dialect: dialects.Dialect
    hints: Hints
    is_quoted: bool

    @property
    def _separator(self) -> str:
        return dialects.UNIT_SEPARATOR if self.dialect.separator == "::" else self.dialect.separator

    @property
    def _width(self) -> int:
        return len(self.dialect.first_row)

    def columns(self, blocks: Iterator[str]) -> list[cells.Column]:
        first = next(blocks).split("\n", self.dialect.start)[-1]
        chunks: list[list[pa.Array]] = [[] for _ in range(self._width)]
        whole = self._whole_rows(map(self._prepared, itertools.chain([first], blocks)))
        for columns in map_ahead(self._cells, self._with_first_lines(whole), _PARSING_THREADS):
            for own, column in zip(chunks, columns, strict=True):
                own += column
            limits.check_rows(sum(map(len, chunks[0])), self.file)
        return [pa.chunked_array(own, pa.string()) for own in chunks]

    def _with_first_lines(self, blocks: Iterable[str]) -> Iterator[tuple[str, int]]:
        line = self.dialect.start + 1
        for block in blocks:
            yield block, line
            line += block.count("\n")

    def _cells(self, numbered: tuple[str, int]) -> list[list[pa.Array]]:
        """The chunks of each column of a block."""
        block, line = numbered
        if self.is_quoted and '"' in block:
            self._check_quotes(block, line)
        return [list(map(self._cleaned, column.chunks)) for column in self._parse(block, line)]

    def _prepared(self, block: str) -> str:
        """With a separator of one character, and no space between that and an opening quote."""
        separator = self._separator
        block = block.replace(self.dialect.separator, separator)
        if separator in ",;" and f'{separator} "' in block:
            # Each match takes a whole quoted cell, so that nothing inside one changes.
            block = re.sub(rf'(?<![^{separator}\n]) *("(?:[^"]|"")*+")', r"\1", block)
        return block

    def _cleaned(self, texts: pa.Array) -> pa.Array:
        return cells.trimmed(unguarded(texts) if split_name(self.file)[1] == "csv" else texts)

    def _whole_rows(self, blocks: Iterator[str]) -> Iterator[str]:
        """Joins the blocks that end inside a quoted cell to those that follow."""
        for block in blocks:
            longest = len(block) + limits.MAX_LINE
            while (
                self._ends_in_quotes(block) and len(block) < longest and (more := next(blocks, ""))
            ):
                block += more
            yield block

    def _ends_in_quotes(self, block: str) -> bool:
        return self.is_quoted and '"' in block and self._matches(block, last=f'"{_ANY_LINES}')

    def _matches(self, block: str, last: str = "", quoted: str = _ANY_LINES) -> bool:
        """Whether the block is a run of well-formed cells, and then `last` or one more cell."""
        ends = rf"\x{ord(self._separator):02x}\n"
        cell = rf'(?:"{quoted}" *|[^"{ends}][^{ends}]*|)'
        return cells.all_match(pa.array([block]), rf"\A(?:{cell}[{ends}])*{last or cell}\z")

    def _check_quotes(self, block: str, line: int) -> None:
        """An unclosed quote would swallow the rows up to the next one."""
        if self._matches(block, quoted=_ONE_LINE):
            return
        if self._matches(block):
            if self._swallows_rows(block):
                raise _StrayQuotes
            return
        if self._separator not in ",;":
            raise _StrayQuotes
        raise InputError(
            f"{self.file}, line {line + self._lines_before_bad_quote(block)} has a quote that does "
            'not close at the end of its cell. Close it, and write a quote inside a cell as "".'
        )

    def _swallows_rows(self, block: str) -> bool:
        """Whether the lines inside a quoted cell would all be whole rows without the quotes."""
        counts = {line.count(self._separator) for line in block.split("\n") if line}
        if self._width == 1 or counts != {self._width - 1}:
            return False
        # In two columns, a cell of two lines with one comma fits by chance.
        return self._width > 2 or not self._matches(block, quoted=rf"{_ONE_LINE}\n?{_ONE_LINE}")

    def _lines_before_bad_quote(self, block: str) -> int:
        reader = csv.reader(io.StringIO(block), delimiter=self._separator, strict=True)
        good_lines = 0
        with contextlib.suppress(csv.Error):
            for _ in reader:
                good_lines = reader.line_num
        return good_lines

    def _parse(self, block: str, line: int) -> list[cells.Column]:
        ragged = []

        def on_ragged(row: Any) -> str:
            is_comment = row.text.startswith("#") and row.actual_columns == 1
            if is_comment or not row.text.strip(self._separator + " \t"):
                return "skip"
            ragged.append(row)
            return "error"

        names, data = [str(place) for place in range(self._width)], f"{block}\n".encode()
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data)
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char='"' if self.is_quoted else False,
                    newlines_in_values=self.is_quoted,
                    invalid_row_handler=on_ragged,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ).columns
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise self._ragged_error(ragged[0], block, line) from None

    def _ragged_error(self, row: Any, block: str, line: int) -> InputError:
        line += block.count("\n", 0, f"\n{block}\n".find(f"\n{row.text}\n"))
        way_out = "Mend the row, or quote a cell that holds the separator."
        if self.hints.lists != "never" and not self.dialect.num_titles:
            way_out += " If each line is an id and then a list, set --config.data.holds=lists."
        return InputError(
            f"{self.file}, line {line} has {row.actual_columns} cell(s), not {self._width}: "
            f"{row.text[:80]!r}.\n{way_out}"
        )
