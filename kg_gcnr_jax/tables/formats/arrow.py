"""Typed tables: Parquet, Feather, and data frames."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import IO, Any

import pyarrow as pa

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import cells, limits
from kg_gcnr_jax.tables.cells import Column
from kg_gcnr_jax.tables.formats.json_values import from_records
from kg_gcnr_jax.tables.hints import Hints
from kg_gcnr_jax.tables.sources import File
from kg_gcnr_jax.tables.table import Table

_PANDAS_INDEX = "__index_level_"


def read_parquet(stream: IO[bytes], file: File, hints: Hints) -> Table:
    from pyarrow import parquet

    reader = parquet.ParquetFile(stream)
    limits.check_rows(reader.metadata.num_rows, file)
    return _from_batches(reader.iter_batches(use_threads=False), reader.schema_arrow, file, hints)


def read_feather(stream: IO[bytes], file: File, hints: Hints) -> Table:
    reader = pa.ipc.open_file(stream)
    batches = map(reader.get_batch, range(reader.num_record_batches))
    return _from_batches(batches, reader.schema, file, hints)


def _from_batches(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: File, hints: Hints
) -> Table:
    limits.check_columns(len(schema), file)
    read, size = [], 0
    for batch in batches:
        size += sum(_own_size(column) for column in batch.columns)
        limits.check_size(size, file, hints.max_gigabytes)
        read.append(batch)
    table = pa.Table.from_batches(read, schema)
    used = [n for n, title in enumerate(schema.names) if not title.startswith(_PANDAS_INDEX)]
    return Table.of(
        file.name, [schema.names[n] for n in used], [_checked(table.column(n)) for n in used]
    )


def _checked(column: Column) -> Column:
    """Arrow's functions trust a file's offsets. Text that is not UTF-8 counts as bytes."""
    if column.type not in (pa.string(), pa.large_string()):
        column.validate(full=True)
        return column
    as_bytes = column.cast(pa.binary() if column.type == pa.string() else pa.large_binary())
    as_bytes.validate(full=True)
    with contextlib.suppress(pa.ArrowInvalid):
        return as_bytes.cast(column.type)
    return as_bytes


def _own_size(values: pa.Array) -> int:
    """In bytes, without the categories that all batches share."""
    own = values.indices if pa.types.is_dictionary(values.type) else values
    return own.get_total_buffer_size()


def read_frame(frame: Any, name: str) -> Table:
    """A pandas, Polars or Arrow table, a dict of columns, or a list of dicts."""
    try:
        table = from_records([frame], name) if isinstance(frame, list) else _from_frame(frame, name)
    except InputError:
        raise
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {name}: {error}. Give a path, or a pandas, Polars or Arrow table."
        ) from error
    if not table.columns:
        raise InputError(f"{name} has no columns. Give a table with rows in it.")
    limits.check_rows(len(table), name)
    limits.check_columns(table.width, name)
    return table


def _from_frame(frame: Any, name: str) -> Table:
    if hasattr(frame, "iloc"):
        has_named_index = any(
            title is not None and title not in frame for title in frame.index.names
        )
        frame = dict((frame.reset_index() if has_named_index else frame).items())
    elif hasattr(frame, "get_columns"):  # Polars.
        frame = {column.name: column for column in frame.get_columns()}
    if isinstance(frame, Mapping):
        frame = {str(title): _column(values) for title, values in frame.items()}
    table = pa.table(frame)
    return Table.of(name, table.column_names, table.columns)


def _column(values: Any) -> Column:
    """One column at a time, so that a type that Arrow lacks stops no other."""
    if isinstance(values, pa.ChunkedArray):
        return values
    with contextlib.suppress(TypeError, ValueError, OverflowError, pa.ArrowException):
        if hasattr(values, "to_arrow") and not values.dtype.is_object():  # Polars.
            return pa.chunked_array([values.to_arrow()])
        converted = pa.array(values)
        return (
            converted if isinstance(converted, pa.ChunkedArray) else pa.chunked_array([converted])
        )
    if hasattr(values, "notna"):  # pandas has several kinds of gap.
        values = values.astype(object).where(values.notna(), None)
    return cells.from_values(list(values))
