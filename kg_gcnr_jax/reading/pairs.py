"""The tables that pair two ids, or an id and a name: links, friendships and names."""

from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.reading.columns.advice import require
from kg_gcnr_jax.reading.columns.id_groups import with_id_groups
from kg_gcnr_jax.reading.columns.naming import Wanted
from kg_gcnr_jax.reading.columns.role_table import RoleTable, stack, stack_alike
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import Ids
from kg_gcnr_jax.tables.numbers import numbers
from kg_gcnr_jax.tables.sources import Source, split_name


class Pairs(NamedTuple):
    name: str
    firsts: Ids
    seconds: Ids


def read_links(source: Source, reading: Reading, has_graph: bool) -> Pairs | None:
    """Items and their entities. None for links to other sites, where no graph needs any."""
    tables = reading.loader.load(source, Wanted("links", ("item", "entity")))
    table = stack([_in_order_if_unnamed(table, "item", "entity") for table in tables])
    if not has_graph:
        reading.notes.append(f"{table.name}: its links lead to no graph, as no kg was given.")
        if "entity" not in table:
            return None
    return _pairs(table, reading, item="item", entity="entity")


def read_friends(source: Source, reading: Reading) -> Pairs:
    tables = reading.loader.load(source, Wanted("social", ("user", "friend", "head", "weight")))
    table = stack(list(map(_with_friend_roles, tables)))
    if "weight" in table:
        weights = numbers(table["weight"], table.where("weight"), reading.notation("weight"))
        if distrust := np.count_nonzero(weights <= 0):
            reading.notes.append(f"{table.name}: dropped {distrust:,} row(s) of weight 0 or less.")
        table = table.filter(~(weights <= 0))
    return _pairs(table, reading, user="user", friend="user")


def read_names(source: Source, reading: Reading) -> None:
    roles = ("entity", "item", "user", "id", "name", "relation")
    tables = reading.loader.load(source, Wanted("names", roles))
    for table in filter(_names_relations, tables):
        table = table.in_order("relation", "name") if table.width == 2 else table
        require(table, "relation", "name")
        by_id = zip(table["relation"].to_pylist(), table["name"].to_pylist(), strict=True)
        reading.add_names("relation", dict(by_id))
    others = [table.without_roles("relation") for table in tables if not _names_relations(table)]
    for table in stack_alike(others):
        kind = next((kind for kind in ("entity", "item", "user") if kind in table), "id")
        if kind == "user":
            reading.notes.append(f"{table.name}: left out, as names of users are never kept.")
        elif "name" not in table and table.file and split_name(table.file)[0].endswith("nodes"):
            reading.notes.append(f"{table.name}: left out, as it has no names.")
        else:
            _add_names(table, kind, reading)


def _names_relations(table: RoleTable) -> bool:
    is_so_called = table.file is not None and split_name(table.file)[0].startswith("relation")
    return is_so_called or table.places.keys() == {"relation", "name"}


def _add_names(table: RoleTable, kind: str, reading: Reading) -> None:
    if table.header and not table.places and reading.spellings.is_known(table.header[0]):
        table = table.without_header()
    if table.width == 2 and table.places.get("name") != 0:
        table = table.in_order(kind, "name")
    require(table, kind, "name")
    reading.notes.append(f"{table.name}: read {len(table):,} rows.")
    are_items = kind == "item" or (kind == "id" and not reading.spellings.known("entity"))
    of_ids = "item" if are_items else "entity"
    table = reading.spellings.without_missing(with_id_groups(table, kind), **{kind: of_ids})
    ids = reading.spellings.ids(table, kind, of_ids).cells()
    reading.add_names(kind, dict(zip(ids, table["name"].to_pylist(), strict=True)))


def _with_friend_roles(table: RoleTable) -> RoleTable:
    if "user" not in table and "head" in table:  # RecBole's source_id and target_id.
        table = table.with_roles(user=table.places["head"])
    table = table.without_roles("head")
    is_in_order = table.width == 2 or (table.width == 3 and not table.header)
    return table.in_order("user", "friend", "weight") if is_in_order else table


def _in_order_if_unnamed(table: RoleTable, *roles: str) -> RoleTable:
    return table.in_order(*roles) if not table.header and table.width == len(roles) else table


def _pairs(table: RoleTable, reading: Reading, **kinds: str) -> Pairs:
    reading.notes.append(f"{table.name}: read {len(table):,} rows.")
    table = reading.spellings.without_missing(table, **kinds)
    return Pairs(table.name, *(reading.spellings.ids(table, *pair) for pair in kinds.items()))
