"""Attribute columns as facts."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.rules import LEAST_USERS, AttributeRule, ReadingRules
from kg_gcnr_jax.dataset.vocabulary import caseless
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.attributes.rules import fit_rule, read_cells
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges, Ids
from kg_gcnr_jax.tables.cells import Column, any_match, as_text, holds_numbers, is_missing
from kg_gcnr_jax.tables.titles import plain

_KIND_TITLES = ("kind", "type", "nodekind", "nodetype", "entitykind", "entitytype")
_LISTED_KINDS = 12

Holders = dict[str, list[str]]  # For each value, the ids that have it.


class AttributeColumn(NamedTuple):
    title: str
    place: str  # For messages.
    owners: Ids  # The item, user or entity of each cell.
    cells: Column | pa.Array
    declared: str = ""  # A type as RecBole names them, or `list`.
    table: int = 0  # Which of the joined tables it is from.


def attribute_facts(
    column: AttributeColumn, rule: AttributeRule, old: Dataset, reading: Reading
) -> IdEdges:
    """The facts of one column. A value needs enough holders, or a node that is already there."""
    kind, title = column.owners.kind, column.title
    holders = _holders(column, rule, reading.notes) if rule.makes_nodes else {}
    if kind == old.task.answer and rule.makes_nodes:
        holders = _with_stored(title, holders, reading.rules)
    known = value_nodes(old, title)
    labelled = ((rule.label(value), ids) for value, ids in holders.items())
    groups = _merged([*((label, []) for label in known), *labelled])
    least = LEAST_USERS if kind == "user" else 2
    shared = {label: ids for label, ids in groups.items() if len(ids) >= least or label in known}
    if rule.makes_nodes:
        reading.notes.append(_summary(column.place, rule, shared, groups, kind))
    names = {f"{title}={label}": label for label in shared}
    reading.add_names("entity", names)
    heads = Ids.of(kind, [id_ for ids in shared.values() for id_ in ids])
    codes = np.repeat(np.arange(len(shared)), np.array([len(ids) for ids in shared.values()], int))
    relation = Ids.of("relation", [reading.rules.background_relation(title)])
    return IdEdges(column.place, heads, relation, Ids("value", list(names), codes))


def read_kinds(column: AttributeColumn, rule: AttributeRule, reading: Reading) -> None:
    """Kinds make no facts: a path through `Gene` would join every two genes."""
    holders = _with_stored(column.title, _holders(column, rule, reading.notes), reading.rules)
    counts = ", ".join(f"{len(ids):,} {kind}" for kind, ids in [*holders.items()][:_LISTED_KINDS])
    reading.notes.append(f"{column.place}: {len(holders):,} kind(s) of entities: {counts}.")


def _with_stored(title: str, holders: Holders, rules: ReadingRules) -> Holders:
    rules.holders[title] = _merged([*rules.holders.get(title, {}).items(), *holders.items()])
    return rules.holders[title]


def column_of_kinds(columns: Sequence[AttributeColumn], rules: ReadingRules) -> str | None:
    """The title of the first one that could be it, unless an earlier table had one."""
    asked = rules.options.kinds
    if asked == "none" or rules.entities_by_kind:
        return None
    for column in columns:
        title = plain(column.title)
        is_of_kgx = title == "category" and any_match(column.cells[:100], "^biolink:")
        is_usual = title in _KIND_TITLES or column.title == ":LABEL" or is_of_kgx
        if title == plain(asked) if asked else is_usual:
            return column.title
    if asked:
        titles = ", ".join(column.title for column in columns) or "none"
        raise InputError(f"The entities have no column {asked}, for kinds. They have: {titles}.")
    return None


def replaced_columns(
    new: Sequence[AttributeColumn], rules: Mapping[str, AttributeRule]
) -> list[str]:
    """The known columns of the tables that `new` stands for. New tags leave the genres alone."""
    titles = {plain(column.title) for column in new}
    tables = {rule.table for title, rule in rules.items() if plain(title) in titles} or {0}
    return [title for title, rule in rules.items() if rule.table in tables]


def forget_items(rules: ReadingRules, items: Iterable[str], columns: Iterable[str]) -> None:
    gone = set(items)
    for column in rules.holders.keys() & columns:
        holders = rules.holders[column].items()
        kept = ((value, [id_ for id_ in ids if id_ not in gone]) for value, ids in holders)
        rules.holders[column] = {value: ids for value, ids in kept if ids}


def value_rows(dataset: Dataset, columns: Iterable[str]) -> list[int]:
    """The nodes that are values of these columns."""
    prefixes = tuple(f"{column}=" for column in columns)
    ids = enumerate(dataset.entities if prefixes else (), dataset.entities.start)
    return [row for row, id_ in ids if id_.startswith(prefixes)]


def value_nodes(dataset: Dataset, column: str) -> dict[str, int]:
    ids, prefix = enumerate(dataset.entities, dataset.entities.start), f"{column}="
    return {id_.removeprefix(prefix): row for row, id_ in ids if id_.startswith(prefix)}


def with_rule(column: AttributeColumn, reading: Reading) -> tuple[AttributeColumn, AttributeRule]:
    """The column under its title as it was first spelt, and its rule."""
    kind, title = column.owners.kind, column.title
    rules = reading.rules.attributes[kind]
    if not reading.is_first and kind != "entity":
        title = next((known for known in rules if plain(known) == plain(title)), title)
    if title not in rules:
        # A user who has several rows is still one person.
        is_personal = kind == "user" and not holds_numbers(column.cells)
        cells = _once_for_each_owner(column) if is_personal else column.cells
        rule = fit_rule(
            title, column.declared, cells, column.place, reading.options, kind == "user"
        )
        rules[title], rule.table = rule, column.table
    if holds_numbers(column.cells) and rules[title].kind != "vector":
        column = column._replace(cells=as_text(column.cells))
    return column._replace(title=title), rules[title]


def _once_for_each_owner(column: AttributeColumn) -> Column:
    pairs = pa.table({"owner": column.owners.codes, "cell": column.cells})
    return pairs.group_by(["owner", "cell"], use_threads=False).aggregate([])["cell"]


def _holders(column: AttributeColumn, rule: AttributeRule, notes: list[str]) -> Holders:
    cells = Ids.of("cell", column.cells)
    values = read_cells(rule, cells.distinct, column.place)
    is_unread = np.array([not some for some in values], bool)[cells.codes]
    if rule.kind != "category" and (lost := np.sum(is_unread & ~is_missing(column.cells))):
        notes.append(f"{column.place}: left out {lost:,} cell(s) that hold no {rule.kind}.")
    holders = collections.defaultdict(list)
    for owner, code in zip(column.owners.cells(), cells.codes.tolist(), strict=True):
        for value in values[code]:
            holders[value].append(owner)
    # The commonest spelling goes first, and so names the value.
    return dict(sorted(holders.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _merged(groups: Iterable[tuple[str, list[str]]]) -> Holders:
    """Joins values that differ only in letter case or Unicode form, under the first spelling."""
    spellings: dict[str, str] = {}
    merged: Holders = collections.defaultdict(list)
    for value, ids in groups:
        merged[spellings.setdefault(caseless(value), value)] += ids
    return {value: sorted(set(ids)) for value, ids in merged.items()}


def _summary(place: str, rule: AttributeRule, shared: Holders, groups: Holders, kind: str) -> str:
    kept = f"{place}: {len(shared):,} " + (f"{rule.kind} bin(s)" if rule.labels else "value(s)")
    why = f"that fewer than {LEAST_USERS} users share" if kind == "user" else "seen once"
    rare = len(groups) - len(shared)
    return f"{kept}; left out {rare:,} {why}." if rare else f"{kept}."
