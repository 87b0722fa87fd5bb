"""Each supported format, turned into a header and columns of text."""

import contextlib
import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.columns import find_columns
from kg_gcnr_jax.tables.formulas import unguarded
from kg_gcnr_jax.tables.options import ReadOptions

MAX_ROWS = 100_000_000
_SEPARATORS = ("\t", "::", ",", ";", "|", " ")
_UNIT = "\x1f"  # Stands in for `::`, since parsers take one character.
_NODE = r"<[^>]*>|_:\S+"
_TRIPLE = (
    rf"^(?P<head>{_NODE})\s*(?P<relation><[^>]*>)\s*"
    rf'(?P<tail>{_NODE}|"(?:[^"\\]|\\.)*")(?:@[\w-]+|\^\^<[^>]*>)?\s*\.\s*(?:#.*)?$'
)


class Cells(NamedTuple):
    header: list[str] | None  # None: the first row of `columns` may or may not be one.
    columns: list[pa.Array]


def read_file(path: Path, roles: Sequence[str], options: ReadOptions, notes: list[str]) -> Cells:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".pkl", ".pickle"):
        raise InputError(f"{path} is a {suffix} file, which is not read. Save it as CSV.")
    try:
        raw = _bytes(path, options)
        if suffix in (".parquet", ".pq"):
            return _parquet(raw, path)
        text = _text(raw, path, options, notes)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return _json_lines(text, path)
        if suffix == ".nt":
            return _triples(text, path)
        cells = _delimited(text, path, roles, options, notes)
        return Cells(None, list(map(unguarded, cells.columns))) if suffix == ".csv" else cells
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from error


def read_frame(frame: Any, name: str) -> Cells:
    """The cells of a pandas, Polars or Arrow table, or of a dict of columns."""
    if hasattr(frame, "iloc"):
        frame = _pandas_columns(frame)
    try:
        table = pa.table(frame)
        _check_length(len(table), name)
        return Cells(table.column_names, [_as_text(c.combine_chunks()) for c in table.columns])
    except InputError:
        raise
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {name}: {error}. Give a path, or a pandas, Polars or Arrow table."
        ) from error


def _pandas_columns(frame: Any) -> dict[str, pa.Array]:
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    columns = {}
    for name, column in frame.items():
        try:
            columns[str(name)] = pa.array(column)
        except (pa.ArrowException, OverflowError):  # Mixed types, such as 7 and "007".
            columns[str(name)] = pa.array(column.map(str, na_action="ignore"))
    return columns


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), "|")
    if pa.types.is_nested(column.type):
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        with contextlib.suppress(pa.ArrowInvalid):  # One gap turns pandas' whole ids into floats.
            column = column.cast(pa.int64())
    return column.cast(pa.string())


def _check_length(rows: int, name: object) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MAX_ROWS:,}. Give a part of it.")


def _bytes(path: Path, options: ReadOptions) -> bytes:
    limit = int(options.max_gigabytes * 2**30)
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    if path.stat().st_size <= limit:
        raw = bytearray()
        with opener(path, "rb") as file:
            # In blocks, since `read(limit)` would first claim that much memory.
            while len(raw) <= limit and (block := file.read(2**24)):
                raw += block
        if len(raw) <= limit:
            return bytes(raw)
    raise InputError(
        f"{path} is over {options.max_gigabytes:g} GiB, and reading takes about ten times a "
        "file's size in memory. If you have that, raise --config.data.max_gigabytes."
    )


def _text(raw: bytes, path: Path, options: ReadOptions, notes: list[str]) -> str:
    given = [options.encoding] if options.encoding else []
    decoded = UnicodeDammit(raw, given, user_encodings=["utf-8", "cp1252"])
    text = (decoded.unicode_markup or "").removeprefix("\ufeff")
    if not text or text.isspace():
        raise InputError(f"{path} is empty. Give a file with rows in it.")
    if "\0" in text:
        raise InputError(f"{path} is not plain text. Save it as CSV in UTF-8.")
    if not str(decoded.original_encoding).startswith("utf"):
        notes.append(
            f"{path.name} was read as {decoded.original_encoding}; if its letters look wrong, "
            "set --config.data.encoding."
        )
    return re.sub("\r\n?", "\n", text) if "\r" in text else text


def _parquet(raw: bytes, path: Path) -> Cells:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(raw))
    _check_length(file.metadata.num_rows, path)
    table = file.read()
    return read_frame(
        table.select([n for n in table.column_names if n[:8] != "__index_"]), path.name
    )


def _lines(text: str) -> pa.Array:
    whole = pa.array([text], pa.large_string())
    return pc.utf8_trim_whitespace(pc.split_pattern(whole, "\n").flatten())


def sql(query: str, parameters: Sequence[object] = (), **columns: pa.Array) -> pa.Table:
    """Runs a fixed query over `columns`, the table `cells`. Users' text goes in `parameters`."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "enable_external_access": False}
    with duckdb.connect(config=dict(offline)) as connection:
        try:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            connection.register("cells", pa.table(columns))
            return connection.sql(query, params=parameters).to_arrow_table()
        except RuntimeError as error:
            if str(error) != "Query interrupted":  # What DuckDB makes of Ctrl-C.
                raise
            raise KeyboardInterrupt from None


def _json_lines(text: str, path: Path) -> Cells:
    lines = _lines(text)
    valid = sql("SELECT line = '' OR (line[1] = '{' AND json_valid(line)) FROM cells", line=lines)
    if (bad := pc.index(valid[0], False).as_py()) >= 0:
        raise InputError(f"{path}, line {bad + 1} is not a JSON object. Write one on each line.")
    lines = lines.filter(pc.not_equal(lines, ""))
    shapes = sql("SELECT DISTINCT json_keys(line) AS k FROM cells ORDER BY -len(k), k", line=lines)
    keys = list(dict.fromkeys(itertools.chain(*shapes[0].to_pylist())))
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    rows = sql("SELECT json_extract_string(line, ?::TEXT[]) FROM cells", [pointers], line=lines)[0]
    return Cells(keys, [pc.list_element(rows, n).combine_chunks() for n in range(len(keys))])


def _triples(text: str, path: Path) -> Cells:
    lines = _lines(text)
    parts, blank = pc.extract_regex(lines, _TRIPLE), pc.match_substring_regex(lines, "^(#|$)")
    if (bad := pc.index(pc.or_(parts.is_valid(), blank), False).as_py()) >= 0:
        raise InputError(f"{path}, line {bad + 1} is not `<head> <relation> <tail> .`. Mend it.")
    terms = [column.dictionary_encode() for column in parts.drop_null().flatten()]
    texts = [
        pa.array(map(_term, t.dictionary.to_pylist()), pa.string()).take(t.indices) for t in terms
    ]
    return Cells(["head", "relation", "tail"], texts)


def _term(term: str) -> str:
    inner = term if term.startswith("_:") else term[1:-1]
    return inner.encode("ascii", "backslashreplace").decode("unicode_escape", "replace")


class _Layout(NamedTuple):
    merit: tuple[bool, int, bool]
    separator: str
    skipped: int  # Lines above the table.
    width: int


def _layout(sample: str, separator: str, roles: Sequence[str], options: ReadOptions) -> _Layout:
    """Where the table starts under one separator, and how well that separator fits."""
    lines = sample.replace(separator, _UNIT).split("\n")[:200]
    rows = [next(csv.reader([line], delimiter=_UNIT), []) for line in lines]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # A title has fewer cells than the header, so only a row wider than all above it can be that.
    starts = [n for n in range(min(len(rows), 30)) if filled[n] > max(filled[:n], default=0)] or [0]
    known = {n: len(find_columns(rows[n], roles, options)) for n in starts}
    start = max(starts, key=lambda n: (known[n], filled[n] > 1))
    width = len(rows[start])
    fits = [
        len(row) == width for row, some in zip(rows[start:], filled[start:], strict=True) if some
    ]
    even = width > 1 and sum(fits) > 0.8 * len(fits)
    return _Layout((even, known[start], width > 1), separator, start, width)


def _delimited(
    text: str, path: Path, roles: Sequence[str], options: ReadOptions, notes: list[str]
) -> Cells:
    # In a list of single ids, spaces and bars belong to the ids.
    separators = _SEPARATORS if len(roles) > 1 else ("\t", ",", ";")
    layouts = (_layout(text[:100_000], each, roles, options) for each in separators)
    _, separator, skipped, width = max(layouts, key=lambda layout: layout.merit)
    *above, body = text.split("\n", skipped)
    if titles := sum(bool(line.strip(separator + " ")) for line in above):
        notes.append(f"{path.name}: skipped {titles} line(s) above the table.")
    if separator == "::":
        body, separator = body.replace("::", _UNIT), _UNIT
    return Cells(None, _parse(body, separator, width, path, skipped))


def _parse(body: str, separator: str, width: int, path: Path, skipped: int) -> list[pa.Array]:
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(separator + " \t"):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(place) for place in range(width)]
    quote = '"' if _is_quoted(body, separator, path, skipped) else False
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote,
                newlines_in_values=bool(quote),
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        line = skipped + 1 + body.count("\n", 0, f"\n{body}\n".find(f"\n{row.text}\n"))
        raise InputError(
            f"{path}, line {line} has {row.actual_columns} cell(s), not {width}: "
            f"{row.text[:80]!r}.\nMend the row, or quote a cell that holds the separator."
        ) from None
    return [column.combine_chunks() for column in table.columns]


def _is_quoted(body: str, separator: str, path: Path, skipped: int) -> bool:
    """Public triple files have stray quotes and no quoting; in a CSV, one would swallow rows."""
    if '"' not in body:
        return False
    ends = rf"\x{ord(separator):02x}\n"
    cell = rf'(?:"(?:[^"]|"")*" *|[^"{ends}][^{ends}]*|)'
    # Often only the header is quoted, and nothing after the last quote can be wrong.
    whole = pa.array([body[: body.find("\n", body.rfind('"')) + 1 or None]], pa.large_string())
    if pc.match_substring_regex(whole, rf"\A(?:{cell}[{ends}])*{cell}\z")[0].as_py():
        return True
    if separator not in ",;":
        return False
    reader, line = csv.reader(io.StringIO(body), delimiter=separator, strict=True), 0
    with contextlib.suppress(csv.Error):
        for _ in reader:
            line = reader.line_num
    raise InputError(
        f"{path}, line {skipped + line + 1} has a quote that does not close at the end of its "
        'cell. Close it, and write a quote inside a cell as "".'
    )
