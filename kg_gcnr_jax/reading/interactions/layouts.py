"""Tables of interactions with no header, and those with a list of items in each row."""

import contextlib
import json
from typing import Any

import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.advice import require
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.columns.usual import NOUNS
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.tables.cells import (
    Column,
    all_match,
    any_match,
    as_text,
    encode,
    from_values,
    is_list,
    is_missing,
)
from kg_gcnr_jax.tables.titles import declared_type, plain

_MOST_UNNAMED = 4  # user, item, rating, timestamp
_TIME = r"\d{8}|\d[-/.: ]\w+[-/.: ]\d"
_LIST_TITLES = {
    noun + ending for noun in NOUNS["item"].split() for ending in ("s", "ids", "list", "idlist")
} | {"history", "sequence"}
_THOUSANDS = r"^\d{1,3}([, ]\d{3})*$"
_LIST_OF_NUMBERS = r"^\[?\d+([ ,|]+\d+)*\]?$"


def one_item_a_row(table: RoleTable, reading: Reading) -> RoleTable:
    """The table with a user and an item column, and a single item in each cell of that."""
    if not table.header:
        table = _with_unnamed_roles(table)
    elif table.width == 2 and table.header_was_told:
        table = table.in_order("user", "item")
    table = _with_lists_found(table, reading)
    if "item" not in table:  # Then the names may be all that tells the items apart.
        table = table.without_roles("item_name")
    require(table, "user", "item")
    if not is_list(table.columns[table.places["item"]].type):
        return _with_ids_of_objects(table)
    reading.rules.has_lists |= not reading.rules.events and not table.header
    reading.notes.append(f"{table.name}: each of its {len(table):,} rows has a list of items.")
    return _with_ids_of_objects(table.exploded(_parallel_lists(table)))


def _with_ids_of_objects(table: RoleTable) -> RoleTable:
    """JSON often has `"user": {"id": 7, "name": ...}`, of which only the id may be kept."""
    for role in ("user", "item"):
        if any_match(table.first_rows(100)[role], r'^\{.*"id": ?'):
            distinct, codes = encode(table[role])
            ids = as_text(from_values([_id_in(cell) for cell in distinct.to_pylist()]))
            table = table.with_cells(**{role: ids.take(codes)})
    return table


def _id_in(cell: str) -> Any:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return json.loads(cell)["id"]
    return cell


def _with_unnamed_roles(table: RoleTable) -> RoleTable:
    if table.width > _MOST_UNNAMED:
        if "user" not in table and "item" not in table:
            raise InputError(
                f"{table.name} has no header and {table.width} columns.\nGive positions, as in "
                f"{table.flag('user', 1)} {table.flag('item', 2)}; or if each line is a user and "
                "then their items, set --config.data.holds=lists."
            )
        return table.in_order("user", "item")
    table = table.in_order("user", "item")
    sample = table.first_rows(100)
    guesses = {place: _likely_role(sample.text(place)) for place in table.free_places}
    closed = {*table.places, *(role for role, text in table.named.items() if text == "none")}
    closed |= {"rating"} if {"quantity", "label"} & closed else set()
    guesses = {place: role for place, role in guesses.items() if role not in closed}
    if len(set(guesses.values())) < len(guesses):
        role, (first, second) = next(iter(guesses.values())), guesses
        raise InputError(
            f"{table.name} has no header, and column {first + 1} or {second + 1} could be its "
            f"{role}.\nSay which with {table.flag(role, first + 1)}, {second + 1} or none."
        )
    return table.with_roles(**{role: place for place, role in guesses.items()})


def _likely_role(cells: Column) -> str:
    if any_match(cells, _TIME):
        return "timestamp"
    is_word = all_match(cells.filter(~is_missing(cells)), r"^\pL[\pL _-]*$")
    return "event" if is_word and not any_match(cells, "(?i)^(true|false|yes|no)$") else "rating"


def _with_lists_found(table: RoleTable, reading: Reading) -> RoleTable:
    if "item" not in table and table.named.get("item") != "none":
        listed = [place for place in table.free_places if plain(table.title(place)) in _LIST_TITLES]
        typed = [place for place in table.free_places if is_list(table.columns[place].type)]
        places = [place for place in listed if _has_lists(table, place)] or typed
        table = table.with_roles(item=places[0]) if len(places) == 1 else table
    if "item" not in table or is_list(table.columns[table.places["item"]].type):
        return table
    if reading.options.holds == "lists" or _has_lists(table, table.places["item"]):
        return table.with_cells(item=_split(table["item"]))
    return table


def _has_lists(table: RoleTable, place: int) -> bool:
    """By the title and a separator, or by cells that hold more or fewer numbers."""
    cells, title = table.first_rows(1000).text(place), (table.header or table.titles)[place]
    if plain(title) in _LIST_TITLES or declared_type(title) == "token_seq":
        return is_list(table.columns[place].type) or any_match(cells, r"[|,; \[]")
    if not all_match(cells, _LIST_OF_NUMBERS) or (table.header and all_match(cells, _THOUSANDS)):
        return False
    return len(pc.count_substring_regex(cells, r"\d+").unique()) > 2


def _split(cells: Column) -> Column:
    """Lists as `a|b`, `a, b`, `a b` or `["a", "b"]`. Spaces are the last resort."""
    separator = next((mark for mark in "|,;" if any_match(cells, f"[{mark}]")), " ")
    bare = pc.utf8_trim(cells, "[]'\" ")
    return pc.split_pattern_regex(bare, rf"""['" ]*[{separator}]['" ]*""")


def _parallel_lists(table: RoleTable) -> list[int]:
    """The column of items, and those with a rating or time for each of them."""

    def lengths(place: int) -> Column:
        return pc.list_value_length(table.values(place)).fill_null(0).cast("int64")

    items = table.places["item"]
    lists = [place for place in table.places.values() if is_list(table.columns[place].type)]
    return [items, *(n for n in lists if n != items and lengths(n).equals(lengths(items)))]
