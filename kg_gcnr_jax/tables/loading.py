"""Reads one file, in the format that its name tells."""

import dataclasses
from typing import IO

import pyarrow as pa

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import sources
from kg_gcnr_jax.tables.formats import arrow, delimited, json_values
from kg_gcnr_jax.tables.hints import Hints
from kg_gcnr_jax.tables.sources import File
from kg_gcnr_jax.tables.table import Table

_NOT_READ = {
    **dict.fromkeys(("tar", "tgz", "7z", "rar", "zip"), "Unpack it, and give what it holds."),
    **dict.fromkeys(("pkl", "pickle"), "Loading it could run code. Save it as Parquet or CSV."),
    **dict.fromkeys(("jsonld", "n3", "obo", "graphml", "gml", "gexf"), "Save it as Turtle or CSV."),
    **dict.fromkeys(("db", "sqlite", "sqlite3", "duckdb", "sql"), "Export the table as CSV."),
    **dict.fromkeys(
        ("avro", "orc", "h5", "npy", "npz", "numbers", "html", "pdf"), "Save it as CSV."
    ),
}


def read_file(file: File, hints: Hints, notes: list[str]) -> list[Table]:
    """A file's table. There is none in an empty file, and a workbook may have one on each sheet."""
    _, suffix = sources.split_name(file)
    if suffix in _NOT_READ:
        raise InputError(f"{file} is a .{suffix} file, which is not read. {_NOT_READ[suffix]}")
    with sources.reading_of(file), sources.unpacked(file, hints.max_gigabytes) as stream:
        try:
            tables = _read(stream, file, hints, notes) if stream.read(1) else []
        except (pa.ArrowException, OverflowError) as error:
            raise ValueError(error) from error
    return [dataclasses.replace(table, file=file) for table in tables if table.columns]


def _read(stream: IO[bytes], file: File, hints: Hints, notes: list[str]) -> list[Table]:
    stream.seek(0)
    _, suffix = sources.split_name(file)
    if suffix in sources.PARQUET:
        return [arrow.read_parquet(stream, file, hints)]
    if suffix in sources.FEATHER:
        return [arrow.read_feather(stream, file, hints)]
    if suffix in sources.JSON:
        return [json_values.read_json(stream, file, hints, notes)]
    # These two import large libraries.
    if suffix in sources.WORKBOOKS:
        from kg_gcnr_jax.tables.formats.workbooks import read_workbook

        return read_workbook(stream, file, hints, notes)
    if suffix in sources.RDF:
        from kg_gcnr_jax.tables.formats.rdf import read_rdf

        return [read_rdf(stream, file, notes)]
    return [delimited.read_delimited(stream, file, hints, notes)]
