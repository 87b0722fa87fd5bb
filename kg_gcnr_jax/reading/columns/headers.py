"""Whether the first row of a text file or sheet is a header."""

import re
from collections.abc import Mapping, Sequence

import pyarrow.compute as pc

from kg_gcnr_jax.reading.columns.usual import find_columns
from kg_gcnr_jax.tables.cells import Column, all_match
from kg_gcnr_jax.tables.table import Table


def starts_with_header(table: Table, roles: Sequence[str], named: Mapping[str, str]) -> bool:
    first = [column[0].as_py() for column in table.columns]
    below = [column[1:] for column in table.columns]
    if len(first) == 1:  # Nothing tells a lone word from an id, unless it is a usual title.
        return bool(find_columns(first, (*roles, "user", "item", "entity", "id"), named))
    known = [first[place] for place in find_columns(first, roles, named).values()]
    if len(known) > 1:
        return True
    if "id" in roles:  # Attributes can be any text, so only the first cell tells.
        return not _has_digit(first[0])
    if _has_digit("".join(first)) or any(map(_recurs, first, below)):
        return False
    if any(len(title) > 1 for title in known) or any(map(_is_numbered, below)):
        return True
    # A user or an item has several rows, but a fact's three words may all be rare.
    could_be_fact = "head" in roles and len(first) > 2
    return not could_be_fact and any(map(_repeats_itself, below))


def _has_digit(text: str) -> bool:
    return bool(re.search(r"\d", text))


def _recurs(cell: str, below: Column) -> bool:
    return bool(cell) and pc.index(below, cell).as_py() >= 0


def _is_numbered(cells: Column) -> bool:
    return all_match(cells[:50], r"\d")


def _repeats_itself(cells: Column) -> bool:
    return len(cells[:1000].unique()) * 5 < len(cells[:1000])
