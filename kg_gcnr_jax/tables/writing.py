"""Results as a table, in the format of the file's extension."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import atomic_path
from kg_gcnr_jax.tables.formulas import guarded
from kg_gcnr_jax.tables.sql import sql

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
_ROWS_AT_ONCE = 500_000


def check_output(path: str | os.PathLike[str]) -> None:
    """Refuses a path that `write_table` could not write, before the work is done."""
    path = Path(path)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path} names no format. End it with one of {', '.join(_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file's name.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only. Choose another.")


def write_table(columns: Mapping[str, Sequence], path: str | os.PathLike[str]) -> None:
    """Writes all of the table or nothing. Only .jsonl can hold a `paths` column."""
    check_output(path)
    suffix = Path(path).suffix.lower()
    names = [name for name in columns if name != "paths" or suffix == ".jsonl"]
    table = pa.table({name: pa.array(columns[name], from_pandas=True) for name in names})
    with atomic_path(path) as partial:
        if suffix == ".parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(table, partial)
        else:
            _write_text(table, suffix, partial)


def _write_text(table: pa.Table, suffix: str, path: Path) -> None:
    header = pa.record_batch({name: [name] for name in table.column_names})
    batches = table.to_batches(_ROWS_AT_ONCE)
    with path.open("wb") as file:
        for batch in batches if suffix == ".jsonl" else [header, *batches]:
            if len(batch):
                whole = pa.ListArray.from_arrays([0, len(batch)], _lines(batch, suffix))
                file.writelines([pc.binary_join(whole, "\n")[0].as_buffer(), b"\n"])


def _lines(batch: pa.RecordBatch, suffix: str) -> pa.Array:
    if suffix == ".jsonl":
        columns = dict(zip(batch.column_names, batch.columns, strict=True))
        return sql("SELECT to_json(cells)::TEXT FROM cells", **columns)[0].combine_chunks()
    separator = "," if suffix == ".csv" else "\t"
    return pc.binary_join_element_wise(*(_cells(c, separator) for c in batch.columns), separator)


def _cells(column: pa.Array, separator: str) -> pa.Array:
    cells = column.cast(pa.string()).fill_null("")
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return cells
    coded = cells.dictionary_encode()
    texts = guarded(coded.dictionary) if separator == "," else coded.dictionary
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    special = pc.match_substring_regex(texts, f'["\r\n{separator}]')
    return pc.if_else(special, quoted, texts).take(coded.indices)
