"""The tables around the target: facts, links, attributes, friendships and names."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, distinct
from kg_gcnr_jax.dataset.numbering import rows_of
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading import id_edges
from kg_gcnr_jax.reading.attributes.facts import attribute_rows, forget_items
from kg_gcnr_jax.reading.attributes.privacy import quoting_no_cell
from kg_gcnr_jax.reading.id_edges import IdEdges, Ids, Reading
from kg_gcnr_jax.tables.columns import plain
from kg_gcnr_jax.tables.table import Source, Table

_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
_PERSONAL = {"firstname", "lastname", "surname", "fullname", "username", "email", "phone"}


@dataclasses.dataclass
class Background:
    """Gathers those tables in outside ids, for a first reading or on top of `old`."""

    old: Dataset
    reading: Reading
    targets: list[IdEdges] = dataclasses.field(default_factory=list)  # The rows to learn from.
    tables: list[IdEdges] = dataclasses.field(default_factory=list)
    kg: IdEdges | None = None
    listed: list[Ids] = dataclasses.field(default_factory=list)  # Ids that may have no edge.
    described: list[Ids] = dataclasses.field(default_factory=list)  # Ids with an attribute row.
    names: list[tuple[str, dict[str, str]]] = dataclasses.field(default_factory=list)

    @property
    def _has_items(self) -> bool:
        return self.old.task.answer == "item"

    def target_rows(self, table: Table) -> IdEdges:
        """The rows of a train, valid or test table."""
        return id_edges.interactions(table, self.reading) if self._has_items else self.facts(table)

    def read(self, sources: Mapping[str, Source]) -> None:
        for role in ("links", "items", "users", "social"):
            if role in sources and not self._has_items:
                raise InputError(
                    f"The {role} table needs interactions, and this data has only facts.\n"
                    "Train with interactions, or write that table as facts."
                )
        rules = self.reading.rules
        if self._has_items and rules.same_ids is None and ("kg" in sources or "links" in sources):
            rules.same_ids = "links" not in sources
        readers = {
            "kg": self._kg,
            "links": self._links,
            "social": self._social,
            "names": self._names,
        }
        for role, reader in readers.items():
            if role in sources:
                reader(sources[role])
        if "items" in sources:
            self._attributes(sources["items"], "item")
        if "users" in sources:
            with quoting_no_cell():
                self._attributes(sources["users"], "user")

    def ids(self, *held_out: IdEdges) -> dict[str, list[str]]:
        return id_edges.ids_by_kind(
            [*self.targets, *held_out, *self.tables], *self.listed, *self.described
        )

    def edges(self, dataset: Dataset) -> Edges:
        given = sum((table.edges(dataset) for table in self.tables), Edges.of())
        edges = distinct(given)
        if repeats := len(given) - len(edges):
            self.reading.notes.append(f"Merged {repeats:,} repeated fact(s).")
        return edges

    def display_names(self, dataset: Dataset) -> dict[int, str]:
        names = dict(dataset.names)
        for kind, given in self.names:
            found = rows_of(dataset, "item" if kind == "item" else "entity", list(given))
            if kind == "id":
                found = np.where(found == UNKNOWN, dataset.items.rows(given), found)
            if unknown := (found == UNKNOWN).sum():
                self.reading.notes.append(
                    f"Left out {unknown:,} name(s) of ids that are in no table."
                )
            names.update(zip(found.tolist(), given.values(), strict=True))
        return {row: name for row, name in sorted(names.items()) if row != UNKNOWN}

    def facts(self, table: Table) -> IdEdges:
        """A table's facts. RDF's labels are names, not facts."""
        table = id_edges.fact_table(table, self.reading)
        is_label = pc.equal(table["relation"], _LABEL)
        if is_label.true_count:
            self._name("entity", table.filter(is_label), "head", "tail")
            self.reading.notes.append(f"{table.name}: {is_label.true_count:,} label(s) are names.")
        return id_edges.facts(table.filter(pc.invert(is_label)))

    def _kg(self, source: Source) -> None:
        self.kg = self.facts(self._table(source, "kg", *FACT))
        if self._has_items:
            names = self.kg.relations.distinct
            names[:] = [self.reading.rules.background_relation(name) for name in names]
        self.tables.append(self.kg)

    def _links(self, source: Source) -> None:
        table = self._pairs(self._table(source, "links", "item", "entity"), "item", "entity")
        links = self.reading.rules.links
        pairs = sorted(
            set(zip(table["item"].to_pylist(), table["entity"].to_pylist(), strict=True))
        )
        # An entity can be only one node, so its other items are tied to that one.
        twins = [(item, entity) for item, entity in pairs if links.setdefault(entity, item) != item]
        self.listed.append(Ids.of("item", table["item"]))
        if twins:
            items, entities = map(list, zip(*twins, strict=True))
            self._add(table, Ids.of("item", items), "same_as", Ids.of("entity", entities))
            self.reading.notes.append(
                f"{table.name}: {len(twins):,} item(s) share an entity, and got a same_as fact."
            )

    def _social(self, source: Source) -> None:
        table = self._table(source, "social", "user", "friend")
        if len(table.columns) == 2 and len(table.places) < 2:
            table = table.in_order("user", "friend")
        table = self._pairs(table, "user", "friend")
        self._add(table, Ids.of("user", table["user"]), "friend", Ids.of("user", table["friend"]))

    def _names(self, source: Source) -> None:
        table = self._table(source, "names", "entity", "item", "user", "id", "name")
        kind = next((kind for kind in ("entity", "item", "user") if kind in table), "id")
        if kind == "user":
            self.reading.notes.append(f"{table.name}: left out, as names of users are never kept.")
            return
        if len(table.columns) == 2 and len(table.places) < 2 and table.places.get("name") != 0:
            table = table.in_order(kind, "name")
        self._name(kind, self._pairs(table, kind, "name"), kind, "name")

    def _attributes(self, source: Source, kind: str) -> None:
        table = self._table(source, f"{kind}s", kind, "id", "name")
        if table.header and kind not in table and table.header[0] in self._ids_of(kind):
            table = table.without_header()  # Its first row is someone's, and holds no titles.
        table = _with_id_and_name(table, kind, self._id_column(table, kind))
        self.reading.notes.append(
            f"{table.name}: read {len(table):,} rows ({table.describe(kind)})."
        )
        table = table.complete([kind], self.reading.notes)
        self.described.append(ids := Ids.of(kind, table[kind]))
        if repeats := len(table) - len(ids.distinct):
            self.reading.notes.append(f"{table.name}: merged {repeats:,} row(s) that repeat an id.")
        if kind == "item":
            forget_items(self.reading.rules, ids.distinct)
            if "name" in table:
                self._name(kind, table, kind, "name")
        for place in self._attribute_columns(table, kind):
            self.tables.append(facts := attribute_rows(table, place, kind, self.old, self.reading))
            self.names.append(
                ("entity", {id_: id_.split("=", 1)[1] for id_ in facts.tails.distinct})
            )

    def _id_column(self, table: Table, kind: str) -> int:
        """Of `id`, `artist_id` and the first column, the id is the one that interactions use."""
        settled = self.reading.rules.id_columns
        titles = [plain(table.title(place)) for place in range(len(table.columns))]
        for name in (settled.get(kind), plain(self.reading.options.column(kind))):
            if name in titles:
                return titles.index(name)
        places = [*(table.places[role] for role in (kind, "id") if role in table), 0]
        used = pa.array(self._ids_of(kind), pa.string())
        place = max(places, key=lambda n: pc.is_in(table.columns[n].unique(), used).true_count)
        settled.setdefault(kind, titles[place])
        return place

    def _ids_of(self, kind: str) -> list[str]:
        return [*self.old.vocabulary(kind), *id_edges.ids_by_kind(self.targets)[kind]]

    def _attribute_columns(self, table: Table, kind: str) -> list[int]:
        ignored = {plain(name) for name in self.reading.options.ignore_columns.split(",")}
        ignored |= _PERSONAL if kind == "user" else set()
        skipped = [
            place
            for place in range(len(table.columns))
            if plain(table.title(place)) in ignored
            or (kind == "user" and place == table.places.get("name"))
            or (table.header and not table.header[place] and place != table.places[kind])
            or not pc.not_equal(table.columns[place], "").true_count
        ]
        if skipped:
            self.reading.notes.append(
                f"{table.name}: not used: {', '.join(map(table.title, skipped))}."
            )
        return [n for n in range(len(table.columns)) if n not in (*skipped, *table.places.values())]

    def _table(self, source: Source, label: str, *roles: str) -> Table:
        return self.reading.table(source, label, roles)

    def _pairs(self, table: Table, *roles: str) -> Table:
        if not table.header and len(table.columns) == 2:
            table = table.in_order(*roles)
        self.reading.notes.append(f"{table.name}: read {len(table):,} rows.")
        return table.complete(roles, self.reading.notes)

    def _add(self, table: Table, heads: Ids, relation: str, tails: Ids) -> None:
        relations = Ids.of("relation", [self.reading.rules.background_relation(relation)])
        self.tables.append(IdEdges(table.name, heads, relations, tails))

    def _name(self, kind: str, table: Table, ids: str, names: str) -> None:
        pairs = zip(table[ids].to_pylist(), table[names].to_pylist(), strict=True)
        self.names.append((kind, {id_: name for id_, name in pairs if name}))


def _with_id_and_name(table: Table, kind: str, place: int) -> Table:
    places = {kind: place}
    if "name" in table and table.places["name"] != place:
        places["name"] = table.places["name"]
    elif not table.header and len(table.columns) > 1 and _is_unique(table, 1):
        places["name"] = 1
    return dataclasses.replace(table, places=places)


def _is_unique(table: Table, place: int) -> bool:
    return len(table.columns[place].unique()) > 0.9 * len(table)
