"""The tables around the target: facts, links, attributes, friendships and names."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, distinct
from kg_gcnr_jax.dataset.rules import AttributeRule
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.attributes.content import ContentCells, Description
from kg_gcnr_jax.reading.attributes.facts import (
    AttributeColumn,
    attribute_facts,
    column_of_kinds,
    forget_items,
    read_kinds,
    replaced_columns,
    with_rule,
)
from kg_gcnr_jax.reading.attributes.privacy import quoting_no_cell
from kg_gcnr_jax.reading.attributes.tables import read_descriptions
from kg_gcnr_jax.reading.columns.naming import Wanted
from kg_gcnr_jax.reading.facts import literals
from kg_gcnr_jax.reading.facts import tables as facts
from kg_gcnr_jax.reading.pairs import read_friends, read_links, read_names
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges, Ids, ids_by_kind
from kg_gcnr_jax.tables.sources import Source


@dataclasses.dataclass
class Background:
    """Gathers those tables in outside ids, for a first reading or on top of `old`."""

    old: Dataset
    reading: Reading
    tables: list[IdEdges] = dataclasses.field(default_factory=list)
    kg: IdEdges | None = None
    listed: list[Ids] = dataclasses.field(default_factory=list)  # Ids that may have no edge.
    described: list[Description] = dataclasses.field(default_factory=list)
    _relations: set[str] = dataclasses.field(default_factory=set)  # Of the facts read so far.

    @functools.cached_property
    def content(self) -> ContentCells:
        return ContentCells(self.reading)

    @property
    def _has_items(self) -> bool:
        return self.old.task.answer == "item"

    def read(self, sources: Mapping[str, Source]) -> None:
        for role in ("links", "items", "users", "social"):
            if role in sources and not self._has_items:
                raise InputError(
                    f"The {role} table needs interactions, and this data has only facts.\n"
                    "Train with interactions, or write that table as facts."
                )
        rules = self.reading.rules
        if self._has_items and rules.same_ids is None and "kg" in sources:
            rules.same_ids = "links" not in sources
        if "kg" in sources:
            self._read_kg(sources["kg"])
        if "links" in sources:
            self._read_links(sources["links"])
        if "social" in sources:
            self._add("friend", *read_friends(sources["social"], self.reading))
        if "names" in sources:
            read_names(sources["names"], self.reading)
        if "entities" in sources:
            self._read_descriptions(sources["entities"], "entity")
        if "items" in sources:
            self._read_descriptions(sources["items"], "item")
        if "users" in sources:
            with quoting_no_cell():
                self._read_descriptions(sources["users"], "user")

    def add_literals(self, found: facts.Facts) -> None:
        """Makes attributes of the facts whose tail is a value."""
        self._relations.update(found.rows.relations.distinct)
        if found.literals is None:
            return
        for column in literals.attribute_columns(found.literals, self.reading):
            self._add_attribute(self._apart_from_relations(column))

    def ids(self, *targets: IdEdges) -> dict[str, list[str]]:
        described = (description.ids for description in self.described)
        return ids_by_kind([*targets, *self.tables], *self.listed, *described)

    def lists(self, dataset: Dataset) -> np.ndarray:
        """[candidate]: those that have a row in a table of items, entities or links."""
        given = (*self.listed, *(description.ids for description in self.described))
        rows = np.concatenate([[], *(ids.rows(dataset) for ids in given)])
        return np.isin(np.arange(dataset.num_candidates), rows)

    def edges(self, dataset: Dataset) -> tuple[Edges, Edges]:
        """The facts, and the denied facts."""
        given = sum((table.edges(dataset) for table in self.tables), Edges.of())
        denying = (table for table in self.tables if not np.all(table.liked))
        denials = (table.edges(dataset)[~table.column(table.liked)] for table in denying)
        denied = distinct(sum(denials, Edges.of()))
        true = distinct(given[~among(given, denied)] if len(denied) else given)
        if repeats := len(given) - len(true) - len(denied):
            self.reading.notes.append(f"Merged {repeats:,} repeated fact(s).")
        return true, denied

    def _read_kg(self, source: Source) -> None:
        # An update of a model that completes facts is like the table that it trained on.
        is_target = not self._has_items and not self.reading.is_first
        wanted = Wanted("kg", facts.TIMED_ROLES if is_target else facts.ROLES, is_target)
        tables = self.reading.loader.load(source, wanted)
        found = facts.read_facts(tables, self.reading, may_have_times=is_target)
        self.kg = found.rows
        if self._has_items:
            relations = found.rows.relations
            renamed = list(map(self.reading.rules.background_relation, relations.distinct))
            self.kg = dataclasses.replace(found.rows, relations=relations.respelt(renamed))
        self.tables.append(self.kg)
        self.add_literals(found)

    def _read_links(self, source: Source) -> None:
        rules = self.reading.rules
        if not (pairs := read_links(source, self.reading, has_graph=rules.same_ids is not None)):
            return
        if rules.same_ids is None:
            rules.same_ids = False
        name, items, entities = pairs
        self.listed.append(items)
        links = sorted(set(zip(items.cells(), entities.cells(), strict=True)))
        # An entity can be only one node, so its other items are tied to that one.
        twins = [
            (item, entity) for item, entity in links if rules.links.setdefault(entity, item) != item
        ]
        if twins:
            heads, tails = map(list, zip(*twins, strict=True))
            self._add("same_as", name, Ids.of("item", heads), Ids.of("entity", tails))
            self.reading.notes.append(
                f"{name}: {len(twins):,} item(s) share an entity, and got a same_as fact."
            )

    def _read_descriptions(self, source: Source, kind: str) -> None:
        ids, columns = read_descriptions(source, kind, self.reading)
        if kind == "entity":
            # A graph's literals count as table 0, which a row of this table does not replace.
            columns = [self._apart_from_relations(c)._replace(table=c.table + 1) for c in columns]
        if kind == "entity" and not self._has_items:
            self._settle_kinds(columns)
        replaced = replaced_columns(columns, self.reading.rules.attributes[kind])
        self.described.append(Description(ids, replaced))
        if kind == self.old.task.answer:
            forget_items(self.reading.rules, ids.distinct, replaced)
        for column in columns:
            self._add_attribute(column)

    def _settle_kinds(self, columns: list[AttributeColumn]) -> None:
        rules = self.reading.rules
        title = column_of_kinds(columns, rules)
        for column in columns:
            if column.title == title and title not in rules.attributes["entity"]:
                separator = ";" if title == ":LABEL" else "|"
                rule = AttributeRule("category", separator, table=column.table, names_kinds=True)
                rules.attributes["entity"][title] = rule

    def _apart_from_relations(self, column: AttributeColumn) -> AttributeColumn:
        """A relation that also leads to entities is asked for, and so its values need another."""
        is_taken = column.title in self._relations or column.title in self.old.relations
        if is_taken and column.title not in self.reading.rules.attributes["entity"]:
            return column._replace(title=f"{column.title} (value)")
        return column

    def _add_attribute(self, column: AttributeColumn) -> None:
        column, rule = with_rule(column, self.reading)
        if rule.names_kinds:
            return read_kinds(column, rule, self.reading)
        self.tables.append(attribute_facts(column, rule, self.old, self.reading))
        self.content.add(column, rule)

    def _add(self, relation: str, name: str, heads: Ids, tails: Ids) -> None:
        relations = Ids.of("relation", [self.reading.rules.background_relation(relation)])
        self.tables.append(IdEdges(name, heads, relations, tails))
