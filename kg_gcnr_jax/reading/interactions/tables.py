"""From the tables of users and items to rows of ids."""

from collections.abc import Sequence

import numpy as np

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable, stack
from kg_gcnr_jax.reading.columns.usual import INTERACTION
from kg_gcnr_jax.reading.interactions import events, layouts, order_lines, ratings
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges
from kg_gcnr_jax.reading.rows.times import read_times, with_dated_clock

ROLES = (*INTERACTION, "item_name")


def read_interactions(tables: Sequence[RoleTable], reading: Reading) -> IdEdges:
    table = _one_table([layouts.one_item_a_row(table, reading) for table in tables])
    table = order_lines.with_amount(with_dated_clock(table), reading)
    table = order_lines.without_doubtful_names(table)
    if not reading.rules.events:
        ratings.check_unread_columns(table)
    reading.notes.append(table.summary([*ROLES, "day", "amount"]))
    table = reading.spellings.without_missing(table, user="user", item="item")
    table = order_lines.with_quantities(table, reading)
    table = events.usable_rows(table, order_lines.is_return(table), reading)
    table = order_lines.without_empty_lines(table, reading)
    table, liked = ratings.read_likes(table, reading)
    return _id_edges(table, liked, reading)


def _one_table(tables: Sequence[RoleTable]) -> RoleTable:
    """A file without the ratings or times of the others would pass for likes, or for undated."""
    for role in INTERACTION:
        having = [table.name for table in tables if role in table]
        lacking = [table for table in tables if role not in table]
        if having and lacking:
            raise InputError(
                f"{lacking[0].name} has no {role} column, but {having[0]} has.\nGive them the same "
                f"columns, or read that one in neither with {lacking[0].flag(role, 'none')}."
            )
    return stack(tables)


def _id_edges(table: RoleTable, liked: np.ndarray | bool, reading: Reading) -> IdEdges:
    users, items = (reading.spellings.ids(table, kind, kind) for kind in ("user", "item"))
    if "item_name" in table:
        reading.add_names("item", order_lines.item_names(items, table), is_fallback=True)
    relations, is_negative = events.read_events(table, liked, reading.rules)
    times, quantities = read_times(table, reading), order_lines.quantities(table)
    rows = IdEdges(table.name, users, relations, items, times, liked & ~is_negative, quantities)
    return rows.with_rows_last(is_negative)
