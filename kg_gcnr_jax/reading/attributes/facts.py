"""Attribute columns as facts, and the questions that are asked by attribute.

`rules["attributes"][kind][column]` is a column's `Rule`. `rules["holders"][column]` lists the items
under each exact value, since the graph has only bins and shared values.
"""

import collections
import copy
import dataclasses
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.dataset.dataset import LEAST_USERS, Dataset
from kg_gcnr_jax.dataset.numbering import rows_of
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading.attributes.rules import Rule
from kg_gcnr_jax.reading.events import background_relation, event_names
from kg_gcnr_jax.reading.id_edges import Ids, Reading, Rows
from kg_gcnr_jax.tables import values
from kg_gcnr_jax.tables.columns import plain
from kg_gcnr_jax.tables.table import Table

Holders = dict[str, list[str]]


def attribute_rows(table: Table, place: int, kind: str, old: Dataset, reading: Reading) -> Rows:
    """The facts of one column. A value needs enough holders, or a node that is already there."""
    column, rule = _rule(table, place, kind, reading)
    holders = {} if rule.kind == "text" else _holders(table, place, kind, rule, reading)
    if kind == "item" and rule.kind != "text":
        stored = reading.rules.setdefault("holders", {})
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
    relation = Ids.of("relation", [background_relation(column, reading.rules)])
    return Rows(table.name, heads, relation, tails)


def forget_items(rules: dict, items: Iterable[str]) -> None:
    gone = set(items)
    for column, holders in rules.get("holders", {}).items():
        kept = ((value, [id_ for id_ in ids if id_ not in gone]) for value, ids in holders.items())
        rules["holders"][column] = {value: ids for value, ids in kept if ids}


def value_rows(dataset: Dataset, kind: str) -> list[int]:
    """The nodes that are attribute values of items or of users."""
    return [
        row for column in _columns(dataset, kind) for row in value_nodes(dataset, column).values()
    ]


def describe_user(
    dataset: Dataset, attributes: Mapping[str, object]
) -> tuple[np.ndarray, np.ndarray]:
    """The relation rows and node rows of a new user's attribute edges."""
    edges = []
    for asked, cell in attributes.items():
        column = _match(asked, _columns(dataset, "user"), "Users have no attribute")
        rule, found = _asked(dataset, "user", column, cell)
        nodes = value_nodes(dataset, column)
        (relation,) = dataset.relations.rows([background_relation(column, dataset.rules)])
        for label in map(rule.label, found):
            if rule.kind == "category" or label in nodes:  # A rare number has no node.
                edges.append(
                    (relation, nodes[_match(label, nodes, f"Too few users have the {column}")])
                )
    relations, rows = np.array(sorted(set(edges)), np.int32).reshape(-1, 2).T
    return relations, rows


def items_where(dataset: Dataset, conditions: Mapping[str, str]) -> np.ndarray:
    """The rows of the items that meet every condition: column=value, or relation=entity."""
    rows = np.arange(dataset.items.stop, dtype=np.int32)
    columns = _columns(dataset, "item")
    of_users = [background_relation(name, dataset.rules) for name in _columns(dataset, "user")]
    of_users += event_names(dataset.rules)
    relations = [name for name in dataset.relations if name not in of_users]
    for asked, value in conditions.items():
        name = _match(asked, [*columns, *relations], "Items have no attribute or relation")
        find = _by_attribute if name in columns else _by_fact
        rows = rows[np.isin(rows, find(dataset, name, value))]
    return rows


def _by_attribute(dataset: Dataset, column: str, cell: str) -> np.ndarray:
    rule, found = _asked(dataset, "item", column, cell, bins=True)
    holders = dataset.rules["holders"][column]
    if not found:
        found = [value for value in holders if rule.label(value) == cell]
    matches = (_match(value, holders, f"No item has the {column}") for value in found)
    return dataset.items.rows(id_ for value in matches for id_ in holders[value])


def _by_fact(dataset: Dataset, relation: str, value: str) -> np.ndarray:
    (row,) = dataset.relations.rows([relation])
    facts = (
        dataset.train[dataset.train.relations == row]
        + dataset.added[dataset.added.relations == row]
    )
    ends, others = np.r_[facts.heads, facts.tails], np.r_[facts.tails, facts.heads]
    ends, others = ends[ends < dataset.items.stop], others[ends < dataset.items.stop]
    wanted = rows_of(dataset, "entity", [str(value)])
    if wanted[0] == UNKNOWN or wanted[0] not in others:
        names = {n: dataset.names.get(n, dataset.node(n)[1]) for n in np.unique(others).tolist()}
        name = _match(str(value), names.values(), f"No item has the {relation}")
        wanted = np.array([node for node in names if names[node] == name])
    return ends[np.isin(others, wanted)]


def _asked(
    dataset: Dataset, kind: str, column: str, cell: object, bins: bool = False
) -> tuple[Rule, list[str]]:
    """The exact values in a cell that was asked about; none for a bin's own label."""
    rule = Rule(**copy.deepcopy(_columns(dataset, kind)[column]))
    if rule.kind == "text":
        raise InputError(f"The column {column} is free text and was left out. Use another.")
    text = str(list(cell) if isinstance(cell, tuple | set) else cell).strip()
    (found,) = rule.read([text], column)
    if not found and not (bins and text in rule.labels):
        raise InputError(f"{column}={text} names no {rule.kind}. Give one exact value.")
    return rule, found


def _match(asked: str, known: Iterable[str], problem: str) -> str:
    names = list(known)
    if asked in names:
        return asked
    if same := [name for name in names if folded(name) == folded(asked)]:
        return same[0]
    hint = did_you_mean(asked, names) or f"Some that exist: {', '.join(names[:10]) or 'none'}."
    raise InputError(f"{problem} {asked}. {hint}")


def _columns(dataset: Dataset, kind: str) -> dict[str, dict]:
    return dataset.rules.get("attributes", {}).get(kind, {})


def value_nodes(dataset: Dataset, column: str) -> dict[str, int]:
    ids, prefix = enumerate(dataset.entities, dataset.entities.start), f"{column}="
    return {id_.removeprefix(prefix): row for row, id_ in ids if id_.startswith(prefix)}


def _rule(table: Table, place: int, kind: str, reading: Reading) -> tuple[str, Rule]:
    rules = reading.rules.setdefault("attributes", {}).setdefault(kind, {})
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
        rule = Rule.fit(typed, cells, where, reading.options, personal=kind == "user")
        rules[column] = dataclasses.asdict(rule)
    return column, Rule(**rules[column])


def _holders(table: Table, place: int, kind: str, rule: Rule, reading: Reading) -> Holders:
    cells = Ids.of("cell", table.columns[place])
    where = f"{table.name}, column {table.title(place)}"
    found = rule.read(cells.distinct, where)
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
        merged[spellings.setdefault(folded(value), value)] += ids
    return {value: sorted(set(ids)) for value, ids in merged.items()}


def folded(value: str) -> str:
    return unicodedata.normalize("NFKC", value).casefold()


def _summary(place: str, rule: Rule, shared: Holders, groups: Holders, kind: str) -> str:
    if rule.kind == "text":
        return f"{place}: left out as free text."
    kept = f"{place}: {len(shared):,} " + (f"{rule.kind} bin(s)" if rule.labels else "value(s)")
    why = f"that fewer than {LEAST_USERS} users share" if kind == "user" else "seen once"
    rare = len(groups) - len(shared)
    return f"{kept}; left out {rare:,} {why}." if rare else f"{kept}."
