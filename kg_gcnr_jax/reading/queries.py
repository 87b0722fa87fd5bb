"""Files that a model is asked about: queries, pairs, candidates and predictions."""

from collections.abc import Sequence

import pyarrow.compute as pc

from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.advice import require
from kg_gcnr_jax.reading.columns.loading import Loader
from kg_gcnr_jax.reading.columns.naming import Wanted
from kg_gcnr_jax.reading.columns.role_table import RoleTable, stack
from kg_gcnr_jax.reading.rows.spellings import Spellings
from kg_gcnr_jax.tables.sources import Source
from kg_gcnr_jax.tables.titles import plain

_DEFAULTS = ReadOptions()


def load_table(
    source: Source, label: str, roles: Sequence[str], options: ReadOptions, notes: list[str]
) -> RoleTable:
    """`label` names a table that has no file name."""
    return stack(Loader(ReadingRules(options), notes).load(source, Wanted(label, roles)))


def without_gaps(table: RoleTable, roles: Sequence[str], notes: list[str]) -> RoleTable:
    """The rows that have a cell in each of these roles."""
    return Spellings(ReadingRules(), notes).without_missing(table, **{role: role for role in roles})


def read_columns(
    source: Source, roles: Sequence[str], options: ReadOptions = _DEFAULTS
) -> list[list[str]]:
    """The cells of each role, none of which may be empty.

    >>> read_columns({"movieId": [7], "userId": ["007"]}, ["user", "item"])
    [['007'], ['7']]
    """
    table = load_table(source, " and ".join(roles), roles, options, [])
    if table.width == len(roles) and list(map(plain, table.header)) in ([], ["id"]):
        table = table.in_order(*roles)
    require(table, *roles, settable=False)
    for role in roles:
        if (row := pc.index(table[role], "").as_py()) >= 0:
            raise InputError(f"{table.locate(row)} has no {role}. Fill it in or remove it.")
    return [table[role].to_pylist() for role in roles]
