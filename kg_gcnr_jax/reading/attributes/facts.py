"""Attribute columns as facts."""

import collections
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.rules import LEAST_USERS, AttributeRule, ReadingRules
from kg_gcnr_jax.reading.attributes.rules import fit_rule, read_cells
from kg_gcnr_jax.reading.id_edges import IdEdges, Ids, Reading
from kg_gcnr_jax.tables import values
from kg_gcnr_jax.tables.columns import plain
from kg_gcnr_jax.tables.table import Table

Holders = dict[str, list[str]]


def attribute_rows(table: Table, place: int, kind: str, old: Dataset, reading: Reading) -> IdEdges:
    """The facts of one column. A value needs enough holders, or a node that is already there."""
    column, rule = _rule(table, place, kind, reading)
    holders = {} if rule.kind == "text" else _holders(table, place, kind, rule, reading)
    if kind == "item" and rule.kind != "text":
        stored = reading.rules.holders
        holders = stored[column] = _merged([*stored.get(column, {}).items(), *holders.items()])
    known = value_nodes(old, column)
    labelled = ((rule.label(value), ids) for value, ids in holders.items())
    groups = _merged([*((label, []) for label in known), *labelled])
    least = LEAST_USERS if kind == "user" else 2
    shared = {label: ids for label, ids in groups.items() if len(ids) >= least or label in known}
    reading.notes.append(_summary(f"{table.name}, column {column}", rule, shared, groups, kind))
    heads = Ids.of(kind, [id_ for ids in shared.values() for id_ in ids])
    codes = np.repeat(np.arange(len(shared)), np.array([len(ids) for ids in shared.values()], int))
    tails = Ids("entity", [f"{column}={label}" for label in shared], codes)
    relation = Ids.of("relation", [reading.rules.background_relation(column)])
    return IdEdges(table.name, heads, relation, tails)


def forget_items(rules: ReadingRules, items: Iterable[str]) -> None:
    gone = set(items)
    for column, holders in rules.holders.items():
        kept = ((value, [id_ for id_ in ids if id_ not in gone]) for value, ids in holders.items())
        rules.holders[column] = {value: ids for value, ids in kept if ids}


def value_rows(dataset: Dataset, kind: str) -> list[int]:
    """The nodes that are attribute values of items or of users."""
    return [
        row
        for column in dataset.rules.attributes[kind]
        for row in value_nodes(dataset, column).values()
    ]


def value_nodes(dataset: Dataset, column: str) -> dict[str, int]:
    ids, prefix = enumerate(dataset.entities, dataset.entities.start), f"{column}="
    return {id_.removeprefix(prefix): row for row, id_ in ids if id_.startswith(prefix)}


def _rule(table: Table, place: int, kind: str, reading: Reading) -> tuple[str, AttributeRule]:
    rules = reading.rules.attributes[kind]
    title = table.title(place)
    column = next((known for known in rules if plain(known) == plain(title)), title)
    if column not in rules:
        typed = table.header[place] if table.header else title
        where = f"{table.name}, column {title}"
        cells = table.columns[place]
        if kind == "user":  # A user who has several rows is still one person.
            pairs = pa.table({"id": table[kind], "cell": cells}).group_by(
                ["id", "cell"], use_threads=False
            )
            cells = pairs.aggregate([])["cell"].combine_chunks()
        rules[column] = fit_rule(typed, cells, where, reading.options, personal=kind == "user")
    return column, rules[column]


def _holders(table: Table, place: int, kind: str, rule: AttributeRule, reading: Reading) -> Holders:
    cells = Ids.of("cell", table.columns[place])
    where = f"{table.name}, column {table.title(place)}"
    found = read_cells(rule, cells.distinct, where)
    unread = np.array([not some for some in found], bool)[cells.codes]
    if rule.kind != "category" and (
        lost := (unread & ~values.is_missing(table.columns[place])).sum()
    ):
        reading.notes.append(f"{where}: left out {lost:,} cell(s) that hold no {rule.kind}.")
    holders = collections.defaultdict(list)
    for id_, code in zip(table[kind].to_pylist(), cells.codes.tolist(), strict=True):
        for value in found[code]:
            holders[value].append(id_)
    # The commonest spelling goes first, and so names the value.
    return dict(sorted(holders.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _merged(groups: Iterable[tuple[str, list[str]]]) -> Holders:
    """Joins values that differ only in letter case or Unicode form, under the first spelling."""
    spellings: dict[str, str] = {}
    merged: Holders = collections.defaultdict(list)
    for value, ids in groups:
        merged[spellings.setdefault(caseless(value), value)] += ids
    return {value: sorted(set(ids)) for value, ids in merged.items()}


def caseless(value: str) -> str:
    return unicodedata.normalize("NFKC", value).casefold()


def _summary(place: str, rule: AttributeRule, shared: Holders, groups: Holders, kind: str) -> str:
    if rule.kind == "text":
        return f"{place}: left out as free text."
    kept = f"{place}: {len(shared):,} " + (f"{rule.kind} bin(s)" if rule.labels else "value(s)")
    why = f"that fewer than {LEAST_USERS} users share" if kind == "user" else "seen once"
    rare = len(groups) - len(shared)
    return f"{kept}; left out {rare:,} {why}." if rare else f"{kept}."
