"""JSON: an object on each line, or one document that holds rows, columns or a map."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import cells, limits
from kg_gcnr_jax.tables.formats.text import find_encoding, text_blocks
from kg_gcnr_jax.tables.hints import Hints
from kg_gcnr_jax.tables.sources import File
from kg_gcnr_jax.tables.table import Table

Record = dict[str, Any]
_KEY = ""  # The title of the column that a map's keys make.


def read_json(stream: IO[bytes], file: File, hints: Hints, notes: list[str]) -> Table:
    """The content tells lines from a document, since both are saved under either suffix."""
    encoding = find_encoding(stream, file, hints.encoding, notes)
    if _has_object_lines(stream, encoding):
        return from_records(_line_records(text_blocks(stream, file, encoding), file), file.name)
    stream.seek(0)
    text = stream.read().decode(encoding).removeprefix("\ufeff")
    if not text.strip():
        return Table(file.name, [], [])
    return _from_document(_parsed(text, file, first_line=1), file.name, hints)


def from_records(batches: Iterable[Sequence[Record]], name: str) -> Table:
    """A column for each key that any record has."""
    pieces: dict[str, list[cells.Column]] = {}
    num_rows = 0
    for records in batches:
        for key in dict.fromkeys(itertools.chain.from_iterable(records)):
            if key not in pieces:
                limits.check_columns(len(pieces) + 1, name)
                pieces[key] = [pa.chunked_array([pa.nulls(num_rows)])] if num_rows else []
        for key, own in pieces.items():
            own.append(cells.from_values([record.get(key) for record in records]))
        num_rows += len(records)
    return Table.of(name, list(map(str, pieces)), [cells.joined(own) for own in pieces.values()])


def _has_object_lines(stream: IO[bytes], encoding: str) -> bool:
    stream.seek(0)
    start = stream.read(limits.MAX_LINE // 4).decode(encoding, "replace").lstrip("\ufeff").strip()
    first, *others = start.replace("\r", "\n").split("\n", 1)
    try:
        return bool(others) and first.startswith("{") and isinstance(json.loads(first), dict)
    except json.JSONDecodeError:
        return False


def _line_records(blocks: Iterable[str], file: File) -> Iterator[list[Record]]:
    line = 1
    for block in blocks:
        lines = block.split("\n")
        # As one array, a block is parsed several times faster than line by line.
        records = _parsed("[" + ",\n".join(one.strip() or "{}" for one in lines) + "]", file, line)
        for number, record in enumerate(records, line):
            if not isinstance(record, dict):
                raise InputError(
                    f"{file}, line {number} is not a JSON object. Write one on each line."
                )
        yield [record for record in records if record]
        line += len(lines) - 1


def _parsed(text: str, file: File, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {first_line + error.lineno - 1} is not valid JSON ({error.msg}).\n"
            "Mend it, or if the file is in another format, give it that format's suffix."
        ) from None


def _from_document(document: Any, name: str, hints: Hints) -> Table:
    if isinstance(document, dict):
        return _from_object(document, name, hints)
    if not isinstance(document, list):
        raise InputError(f"{name} holds a single JSON value. Give an array of objects.")
    if _all_are(document, dict):
        return from_records([document], name)
    if not _all_are(document, list):
        return Table.of(name, [], [cells.from_values(document)])
    if len(set(map(len, document))) > 1:
        raise InputError(f"{name} has rows of different lengths. Give an array of objects.")
    limits.check_columns(len(document[0]), name)
    columns = [cells.as_text(cells.from_values(one)) for one in zip(*document, strict=True)]
    return Table(name, [], columns, may_start_with_header=True)


def _from_object(document: Record, name: str, hints: Hints) -> Table:
    values = list(document.values())
    if isinstance(document.get("columns"), list) and _all_are(document.get("data"), list):
        rows = [document["columns"], *document["data"]]  # As pandas' `split` and many APIs have it.
        return _from_document(rows, name, hints)
    if _holds_columns(document, hints):
        return from_records([_transposed(document)], name)
    if wrapped := _wrapped_records(document, hints):
        return from_records([wrapped], name)
    if _all_are(values, dict):
        return from_records([[{_KEY: key} | record for key, record in document.items()]], name)
    if values and all(one == [] or _all_are(one, dict) for one in values):
        records = [{_KEY: key} | record for key in document for record in document[key]]
        return from_records([records], name)
    if hints.count_titles(list(document)[: limits.MAX_COLUMNS]):  # JSON Lines, of a single line.
        return from_records([[document]], name)
    if hints.lists == "if ragged" and _could_be_columns(document):
        raise InputError(
            f"{name} has equally long lists under a few keys, which could be titles or ids.\n"
            "Name the columns, as with --config.data.user_column, or set --config.data.holds=lists."
        )
    return Table.of(name, [], [cells.from_values(list(document)), cells.from_values(values)])


def _holds_columns(document: Record, hints: Hints) -> bool:
    """Whether the keys are titles, as in `{"user": [...], "item": [...]}`, and not ids."""
    columns = list(document.values())
    if not (_all_are(columns, list) or _all_are(columns, dict)) or len(set(map(len, columns))) > 1:
        return False
    if any(_all_are(column, dict) for column in columns) or len(columns) > limits.MAX_COLUMNS:
        return False
    # pandas gives each column as a map from row numbers, which ids' records never are.
    by_row_number = isinstance(columns[0], dict) and list(columns[0])[:2] == ["0", "1"]
    return by_row_number or hints.count_titles(list(document)) > 0


def _could_be_columns(document: Record) -> bool:
    lengths = {len(one) if isinstance(one, list) else 0 for one in document.values()}
    are_words = not any(letter.isdigit() for key in document for letter in key)
    return are_words and len(lengths) == 1 and lengths.pop() > len(document) > 1


def _transposed(document: Record) -> list[Record]:
    columns = (list(one.values()) if isinstance(one, dict) else one for one in document.values())
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _wrapped_records(document: Record, hints: Hints) -> list[Record]:
    """The rows of `{"count": 2, "data": [...]}`, or the fittest of `nodes` and `edges`."""
    lists = [one for one in document.values() if _all_are(one, dict)]
    # In a map from ids, every value is a list, and their records are of one sort.
    is_alike = len(lists) > 2 or len({frozenset(one[0]) for one in lists}) < len(lists)
    if is_alike and _all_are(list(document.values()), list):
        return []
    return max(lists, key=lambda one: (hints.count_titles(list(one[0])), len(one)), default=[])


def _all_are(values: Any, kind: type) -> bool:
    """Whether `values` is a list of that kind alone, and not empty."""
    return isinstance(values, list) and set(map(type, values)) == {kind}
