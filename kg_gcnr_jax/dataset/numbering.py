"""Growing and shrinking a dataset's vocabularies."""

import dataclasses
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import PARTS, Dataset
from kg_gcnr_jax.dataset.edges import MAX_NODES, MAX_RELATIONS, Edges, distinct
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, Vocabulary
from kg_gcnr_jax.errors import InputError

_KINDS = ("item", "entity", "user")


def vocabularies(
    items: Sequence[str], entities: Sequence[str], users: Sequence[str]
) -> tuple[Vocabulary, Vocabulary, Vocabulary]:
    first_user = len(items) + len(entities)
    return Vocabulary(items), Vocabulary(entities, len(items)), Vocabulary(users, first_user)


def rows_of(dataset: Dataset, kind: str, ids: Sequence[str]) -> np.ndarray:
    """The rows of item, entity, user or relation ids. A linked entity gives its item's row."""
    if kind != "entity":
        return dataset.vocabulary(kind).rows(ids)
    as_items = _linked_rows(dataset.items, dataset.rules, ids)
    return np.where(as_items == UNKNOWN, dataset.entities.rows(ids), as_items)


def _linked_rows(items: Vocabulary, rules: ReadingRules, entities: Sequence[str]) -> np.ndarray:
    links = rules.links
    return items.rows(links.get(entity, entity if rules.same_ids else "") for entity in entities)


def renumber(
    old: Dataset,
    rules: ReadingRules,
    more: Mapping[str, Sequence[str]],
    without: Mapping[str, Collection[str]] | None = None,
) -> Dataset:
    """The same graph under new `rules`, with `more` ids of each kind, and without some.

    New ids follow the old ones of their kind in sorted order, so numbering depends on no file's
    format or row order. Users come last, so a new user moves no other node.
    """
    without = without or {}
    new_ids = {kind: _new_ids(old, kind, more.get(kind, ())) for kind in (*_KINDS, "relation")}
    same_links = (rules.links, rules.same_ids) == (old.rules.links, old.rules.same_ids)
    if same_links and not (without or new_ids["item"] or new_ids["entity"] or new_ids["relation"]):
        _check_size(old.num_nodes + len(new_ids["user"]), len(old.relations))
        return dataclasses.replace(old, users=old.users.extended(new_ids["user"]), rules=rules)
    items, entities, users = (
        [id_ for id_ in (*old.vocabulary(kind), *new_ids[kind]) if id_ not in without.get(kind, ())]
        for kind in _KINDS
    )
    linked = _linked_rows(Vocabulary(items), rules, entities) != UNKNOWN
    entities = [entity for entity, merged in zip(entities, linked, strict=True) if not merged]
    relations = old.relations.extended(new_ids["relation"])
    _check_size(len(items) + len(entities) + len(users), len(relations))
    nodes = zip(("items", "entities", "users"), vocabularies(items, entities, users), strict=True)
    return _with_moved_rows(
        old, changed(old, dict(nodes) | {"relations": relations, "rules": rules})
    )


def _new_ids(dataset: Dataset, kind: str, ids: Sequence[str]) -> list[str]:
    unknown = rows_of(dataset, kind, ids) == UNKNOWN
    return sorted(set(itertools.compress(ids, unknown)))


def _with_moved_rows(old: Dataset, new: Dataset) -> Dataset:
    moves = _moves(old, new)
    # Last to first, so that an item keeps its own name when an entity merges into it.
    names = {int(moves[row]): old.names[row] for row in sorted(old.names, reverse=True)}
    names.pop(UNKNOWN, None)
    parts = {part: _moved(getattr(old, part), moves) for part in PARTS}
    return changed(new, parts | {"names": names})


def changed(dataset: Dataset, fields: Mapping[str, Any]) -> Dataset:
    return dataclasses.replace(dataset, **fields)


def node_map(old: Dataset, new: Dataset) -> np.ndarray:
    """For each node of `new`, its row in `old`, or `UNKNOWN`."""
    rows, earliest = np.unique(_moves(old, new), return_index=True)
    sources = np.full(new.num_nodes, UNKNOWN, np.int32)
    sources[rows[rows != UNKNOWN]] = earliest[rows != UNKNOWN]
    return sources


def _moves(old: Dataset, new: Dataset) -> np.ndarray:
    return np.concatenate([rows_of(new, kind, old.vocabulary(kind).ids) for kind in _KINDS])


def _moved(edges: Edges, moves: np.ndarray) -> Edges:
    moved = Edges(moves[edges.heads], edges.relations, moves[edges.tails], edges.times)
    return distinct(moved[(moved.heads != UNKNOWN) & (moved.tails != UNKNOWN)])


def _check_size(nodes: int, relations: int) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"The input has {nodes:,} nodes; the limit is {MAX_NODES:,}. Give a part.")
    if relations > MAX_RELATIONS:
        raise InputError(
            f"The input has {relations:,} relations; the limit is {MAX_RELATIONS:,}.\n"
            "Check that the columns are head, relation, tail, in that order or named so."
        )
