"""Finds the nodes that a question names by attribute: a new user's values, and `--where`."""

import copy
from collections.abc import Iterable, Mapping

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.numbering import rows_of
from kg_gcnr_jax.dataset.rules import AttributeRule
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, caseless
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading.attributes.facts import value_nodes
from kg_gcnr_jax.reading.attributes.rules import read_cells


def describe_user(
    dataset: Dataset, attributes: Mapping[str, object]
) -> tuple[np.ndarray, np.ndarray]:
    """The relation rows and node rows of a new user's attribute edges."""
    edges = []
    for asked, cell in attributes.items():
        column = _match(asked, dataset.rules.attributes["user"], "Users have no attribute")
        rule, found = _asked(dataset, "user", column, cell)
        nodes = value_nodes(dataset, column)
        (relation,) = dataset.relations.rows([dataset.rules.background_relation(column)])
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
    columns = dataset.rules.attributes["item"]
    of_users = [
        dataset.rules.background_relation(name) for name in dataset.rules.attributes["user"]
    ]
    of_users += dataset.rules.events
    relations = [name for name in dataset.relations if name not in of_users]
    for asked, value in conditions.items():
        name = _match(asked, [*columns, *relations], "Items have no attribute or relation")
        find = by_attribute if name in columns else _by_fact
        rows = rows[np.isin(rows, find(dataset, name, value))]
    return rows


def by_attribute(dataset: Dataset, column: str, cell: str) -> np.ndarray:
    """The rows of the candidates that have a value."""
    kind = dataset.task.answer
    rule, found = _asked(dataset, kind, column, cell, bins=True)
    holders = dataset.rules.holders[column]
    if not found:
        found = [value for value in holders if rule.label(value) == cell]
    matches = (_match(value, holders, f"No {kind} has the {column}") for value in found)
    return dataset.candidates.rows(id_ for value in matches for id_ in holders[value])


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
) -> tuple[AttributeRule, list[str]]:
    """The exact values in a cell that was asked about; none for a bin's own label."""
    rule = copy.deepcopy(dataset.rules.attributes[kind][column])
    if not rule.makes_nodes:
        raise InputError(
            f"The column {column} holds {rule.contents}, and has no values to match. Use another."
        )
    text = str(list(cell) if isinstance(cell, tuple | set) else cell).strip()
    (found,) = read_cells(rule, [text], column)
    if not found and not (bins and text in rule.labels):
        raise InputError(f"{column}={text} names no {rule.kind}. Give one exact value.")
    return rule, found


def _match(asked: str, known: Iterable[str], problem: str) -> str:
    names = list(known)
    if asked in names:
        return asked
    if same := [name for name in names if caseless(name) == caseless(asked)]:
        return same[0]
    hint = did_you_mean(asked, names) or f"Some that exist: {', '.join(names[:10]) or 'none'}."
    raise InputError(f"{problem} {asked}. {hint}")
