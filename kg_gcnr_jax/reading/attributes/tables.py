"""Tables of items, entities or users: their ids, names, and columns of attributes."""

import dataclasses
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.reading.attributes.facts import AttributeColumn
from kg_gcnr_jax.reading.attributes.vectors import (
    are_written_vectors,
    as_one_column,
    numbered_columns,
)
from kg_gcnr_jax.reading.columns.id_groups import with_id_groups
from kg_gcnr_jax.reading.columns.naming import Wanted
from kg_gcnr_jax.reading.columns.role_table import RoleTable, stack, stack_alike
from kg_gcnr_jax.reading.columns.usual import find_columns
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import Ids
from kg_gcnr_jax.tables.cells import Column, holds_numbers, is_list, joined
from kg_gcnr_jax.tables.sources import Source, split_name
from kg_gcnr_jax.tables.titles import declared_type, plain

_PERSONAL = {"firstname", "lastname", "surname", "fullname", "username", "email", "phone"}
_TAG_LOG = ["user", "item", "tag", "timestamp"]


def read_descriptions(
    source: Source, kind: str, reading: Reading
) -> tuple[Ids, list[AttributeColumn]]:
    """The ids of all the rows, and the attribute columns. Several tables are joined by id."""
    label = "entities" if kind == "entity" else f"{kind}s"
    tables = reading.loader.load(source, Wanted(label, (kind, "id", "name")))
    tables = [with_id_groups(table, "entity") for table in tables]
    known = pa.array([id_ for ids in reading.spellings.known(kind) for id_ in ids], pa.string())
    listed = joined(
        [pa.chunked_array([known]), *(table[kind] for table in tables if kind in table)]
    )
    alike = stack_alike([_with_titles_settled(table, kind, listed) for table in tables])
    alike = [_one_table(table, kind, known, reading) for table in _with_distinct_titles(alike)]
    table = stack(alike)  # A gap gives no value, so rows of one id need no merging.
    ids = reading.spellings.ids(table, kind, kind)
    if kind != "user" and "name" in table:
        named = zip(ids.cells(), table["name"].to_pylist(), strict=True)
        reading.add_names(kind, {id_: name for id_, name in named if name})
    return ids, list(_attribute_columns(table, ids, alike, reading))


def _with_titles_settled(table: RoleTable, kind: str, known: Column) -> RoleTable:
    if table.header and kind not in table and pc.index(known, table.header[0]).as_py() >= 0:
        return dataclasses.replace(table.without_header(), places={})  # That row is someone's.
    is_tags = table.file is not None and split_name(table.file)[0] == "tags"
    if kind == "item" and is_tags and not table.header and table.width == len(_TAG_LOG):
        return dataclasses.replace(table, header=_TAG_LOG, places={"item": 1})
    return table


def _with_distinct_titles(tables: Sequence[RoleTable]) -> Iterator[RoleTable]:
    """The second columns of two tables with no header are two attributes."""
    is_taken = False
    for table in tables:
        if is_taken and not table.header:
            titles = [f"{table.name.partition('.')[0]} {title}" for title in table.titles]
            table = dataclasses.replace(table, header=titles)
        is_taken = is_taken or not table.header
        yield table


def _one_table(table: RoleTable, kind: str, known: pa.Array, reading: Reading) -> RoleTable:
    """With roles for the id and the name alone, and without the columns that are not used."""
    table = _with_id_and_name(table, kind, _id_place(table, kind, known, reading))
    reading.notes.append(f"{table.name}: read {len(table):,} rows ({table.describe(kind)}).")
    table = _with_vectors_joined(reading.spellings.without_missing(table, **{kind: kind}))
    if repeats := len(table) - len(table[kind].unique()):
        reading.notes.append(f"{table.name}: merged {repeats:,} row(s) that repeat an id.")
    unused = _unused_places(table, kind, reading, has_repeats=bool(repeats))
    if unused:
        reading.notes.append(f"{table.name}: not used: {', '.join(map(table.title, unused))}.")
    return table.without_columns(unused)


def _with_vectors_joined(table: RoleTable) -> RoleTable:
    groups = numbered_columns(table, table.free_places)
    if not groups:
        return table
    header, columns = list(table.header or table.titles), list(table.columns)
    for title, places in groups.items():
        header[places[0]], columns[places[0]] = title, table.spread(as_one_column(table, places))
    others = {place for places in groups.values() for place in places[1:]}
    return dataclasses.replace(table, header=header, columns=columns).without_columns(others)


def _id_place(table: RoleTable, kind: str, known: pa.Array, reading: Reading) -> int:
    """Of `id`, `artist_id` and the first column, the id is the one that interactions use."""
    settled, titles = reading.rules.id_columns, list(map(plain, table.titles))
    named = table.named.get(kind, "")
    if kind in table and (named.isdecimal() or plain(named) == titles[table.places[kind]]):
        place = table.places[kind]
    elif settled.get(kind) in titles:
        place = titles.index(settled[kind])
    else:
        places = [*(table.places[role] for role in (kind, "id") if role in table), 0]
        place = max(places, key=lambda n: pc.is_in(table.text(n).unique(), known).true_count)
    settled.setdefault(kind, titles[place])
    return place


def _with_id_and_name(table: RoleTable, kind: str, id_place: int) -> RoleTable:
    places = {kind: id_place}
    if "name" in table and table.places["name"] != id_place:
        places["name"] = table.places["name"]
    elif not table.header and table.width > 1 and id_place == 0 and _could_be_names(table, 1):
        places["name"] = 1
    return dataclasses.replace(table, places=places)


def _could_be_names(table: RoleTable, place: int) -> bool:
    if is_list(table.columns[place].type) or table.named.get("name") == "none":
        return False
    sample = table.first_rows(100).text(place).to_pylist()
    if are_written_vectors(sample) or numbered_columns(table, range(place, table.width)):
        return False
    return len(table.text(place).unique()) > 0.9 * len(table)


def _unused_places(table: RoleTable, kind: str, reading: Reading, has_repeats: bool) -> list[int]:
    ignored = {plain(title) for title in reading.options.ignore_columns.split(",")}
    ignored |= _PERSONAL if kind == "user" else set()
    unused = {
        place
        for place in table.free_places
        if plain(table.title(place)) in ignored
        or (table.header and not table.header[place])
        or not table.filled(place).any()
    }
    if kind == "user" and "name" in table:
        unused.add(table.places["name"])
    # In a log of tags or reviews, who wrote each and when says nothing of the item.
    of_log = find_columns(table.header, ("user", "timestamp"), {})
    if kind == "item" and "user" in of_log and (has_repeats or "tag" in map(plain, table.header)):
        unused |= set(of_log.values()) & set(table.free_places)
    return sorted(unused)


def _attribute_columns(
    table: RoleTable, ids: Ids, pieces: Sequence[RoleTable], reading: Reading
) -> Iterator[AttributeColumn]:
    homes = {key: n for n in reversed(range(len(pieces))) for key in pieces[n].column_keys()}
    keys = table.column_keys()
    for place in table.free_places:
        home, title = homes[keys[place]], table.title(place)
        where = f"{pieces[home].name}, column {title}"
        cells = table.values(place) if holds_numbers(table.columns[place]) else table.text(place)
        yield AttributeColumn(title, where, ids, cells, _declared(table, place), home)


def _declared(table: RoleTable, place: int) -> str:
    """The type that a column's title or its format gives it."""
    if is_list(table.columns[place].type):
        return "float_seq" if holds_numbers(table.columns[place]) else "list"
    return declared_type(table.header[place]) if table.header else ""
