"""Live changes as rows, and how any number of them become a few calls of `update`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.vocabulary import standard
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.queries import load_table
from kg_gcnr_jax.tables.titles import plain

Row = dict[str, Any]
Tables = dict[str, dict[str, list[Any]]]  # Keywords of `update`, each a table of columns.

# Whom a row of each table is about.
SUBJECTS = {
    "interactions": ("user", "item"),
    "kg": (),
    "links": ("item",),
    "items": ("item",),
    "entities": ("entity",),
    "users": ("user",),
    "remove_facts": (),
}
OF_GRAPHS = ("kg", "entities", "remove_facts")
DESCRIPTIONS = ("items", "entities", "users")  # A new row of these replaces the last.


class Event(NamedTuple):
    table: str
    row: Row
    user: str = ""
    item: str = ""  # Or for a row of `entities`, its id after `entity:`.


class Changes(NamedTuple):
    """What one request asks for. The rows come first, and then the removals."""

    events: list[Event]
    removed: dict[str, list[str]]  # By `user` and `item`.

    @property
    def only_interactions(self) -> bool:
        tables = {event.table for event in self.events}
        return tables <= {"interactions"} and not any(self.removed.values())


def read_changes(asked: Mapping[str, Sequence[Any]], dataset: Dataset) -> Changes:
    """From the keywords of `update`, with each table a list of rows."""
    tables = (table for table in SUBJECTS if asked.get(table))
    events = [event for table in tables for event in _events(table, asked[table], dataset)]
    removed = {
        kind: [_spelling(kind, str(id_), dataset) for id_ in asked.get(f"remove_{kind}s", ())]
        for kind in ("user", "item")
    }
    return Changes(events, removed)


def in_batches(events: Iterable[Event]) -> list[list[Event]]:
    """Few batches, in each of which a table's rows have the same fields.

    Rows about the same user and item keep their order.
    """
    batches: list[list[Event]] = []
    fields: list[dict[str, frozenset[str]]] = []
    latest: dict[tuple[str, ...], int] = {}
    for event in events:
        # Facts that are added and facts that are removed take turns too.
        slot = "kg" if event.table == "remove_facts" else event.table
        subject, own = (slot, event.user, event.item), frozenset([*event.row, f":{event.table}"])
        place = latest.get(subject, 0)
        while place < len(batches) and fields[place].setdefault(slot, own) != own:
            place += 1
        if place == len(batches):
            batches.append([])
            fields.append({slot: own})
        batches[place].append(event)
        latest[subject] = place
    return batches


def as_tables(batch: Sequence[Event]) -> Tables:
    """As columns, which no reader takes for a path."""
    tables = dict.fromkeys(event.table for event in batch)
    return {t: _columns([event.row for event in batch if event.table == t]) for t in tables}


def _columns(rows: Sequence[Row]) -> dict[str, list[Any]]:
    fields = dict.fromkeys(field for row in rows for field in row)
    return {field: [row.get(field) for row in rows] for field in fields}


def _events(table: str, rows: Sequence[Row], dataset: Dataset) -> list[Event]:
    if table not in OF_GRAPHS and dataset.task.both_ends:
        raise InputError(f"This model completes facts, and takes no {table}. Give facts as kg.")
    columns = _columns(rows)
    if not columns:
        raise InputError(f"The rows of {table} have no fields.")
    found = load_table(columns, table, (*SUBJECTS[table], "id"), dataset.rules.options, [])
    ids = {kind: _ids(found, kind, dataset) for kind in SUBJECTS[table]}
    if table == "entities":
        ids = {"item": [f"entity:{id_}" for id_ in ids["entity"]]}
    return [
        Event(table, {f: row.get(f) for f in columns}, **{k: of[n] for k, of in ids.items()})
        for n, row in enumerate(rows)
    ]


def _ids(table: RoleTable, kind: str, dataset: Dataset) -> list[str]:
    """The log must know whom each row is about, so as to forget them when asked."""
    places = [table.places.get(kind)]
    if table.label in DESCRIPTIONS:
        settled = dataset.rules.id_columns.get(kind)
        as_first = [place for place, title in enumerate(table.titles) if plain(title) == settled]
        places = [*as_first, *places, table.places.get("id")]
    place = next((place for place in places if place is not None), None)
    ids = [""] if place is None else table.text(place).to_pylist()
    if "" in ids:
        raise InputError(f"{table.label}[{ids.index('')}] has no {kind}. Give each row that field.")
    return [_spelling(kind, id_, dataset) for id_ in ids]


def _spelling(kind: str, id_: str, dataset: Dataset) -> str:
    known = dataset.vocabulary(kind)
    spelt = known.spelling(id_, dataset.rules.options.id_case == "ignore")
    return spelt if spelt in known else standard(id_)
