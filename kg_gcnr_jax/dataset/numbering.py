"""Growing and shrinking a dataset's vocabularies."""

import dataclasses
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import PARTS, Dataset, OrderLines
from kg_gcnr_jax.dataset.edges import MAX_NODES, MAX_RELATIONS, Edges, distinct
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, Vocabulary
from kg_gcnr_jax.errors import InputError

_NODE_KINDS = ("item", "entity", "user")
_ALL_KINDS = (*_NODE_KINDS, "value", "relation")


def vocabularies(
    items: Sequence[str], entities: Sequence[str], users: Sequence[str]
) -> tuple[Vocabulary, Vocabulary, Vocabulary]:
    first_user = len(items) + len(entities)
    return Vocabulary(items), Vocabulary(entities, len(items)), Vocabulary(users, first_user)


def rows_of(dataset: Dataset, kind: str, ids: Sequence[str]) -> np.ndarray:
    """The rows of item, entity, value, user or relation ids. A linked entity gives its item's."""
    if kind not in ("entity", "value"):
        return dataset.vocabulary(kind).rows(ids)
    if not len(dataset.items):
        return dataset.entities.rows(ids)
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
    new_ids = {kind: _new_ids(old, kind, more.get(kind, ())) for kind in _ALL_KINDS}
    same_links = (rules.links, rules.same_ids) == (old.rules.links, old.rules.same_ids)
    adds_only_users = not any(ids for kind, ids in new_ids.items() if kind != "user")
    if same_links and adds_only_users and not without:
        _check_size(old.num_nodes + len(new_ids["user"]), len(old.relations))
        return dataclasses.replace(old, users=old.users.extended(new_ids["user"]), rules=rules)
    ids = _ids_in_order(old, new_ids, without or {})
    linked = _linked_rows(Vocabulary(ids["item"]), rules, ids["entity"]) != UNKNOWN
    unlinked = itertools.compress(ids["entity"], ~linked)
    items, entities, users = vocabularies(ids["item"], [*unlinked, *ids["value"]], ids["user"])
    relations = old.relations.extended(new_ids["relation"])
    _check_size(users.stop, len(relations))
    new = dataclasses.replace(
        old,
        items=items,
        entities=entities,
        users=users,
        relations=relations,
        rules=rules,
        num_values=len(ids["value"]),
    )
    return _with_moved_rows(old, new)


def _ids_in_order(
    old: Dataset, new_ids: dict[str, list[str]], without: Mapping[str, Collection[str]]
) -> dict[str, list[str]]:
    """Where entities are the answers, attribute values follow them; elsewhere they mingle."""
    first_value = len(old.entities) - old.num_values
    old_ids = {
        "item": old.items.ids,
        "entity": old.entities.ids[:first_value],
        "value": old.entities.ids[first_value:],
        "user": old.users.ids,
    }
    if old.task.answer == "entity":
        new_ids = new_ids | {"value": sorted(set(new_ids["value"]) - set(new_ids["entity"]))}
    else:
        new_ids = new_ids | {"entity": sorted({*new_ids["entity"], *new_ids["value"]}), "value": []}
    return {
        kind: [id_ for id_ in (*ids, *new_ids[kind]) if id_ not in without.get(kind, ())]
        for kind, ids in old_ids.items()
    }


def _new_ids(dataset: Dataset, kind: str, ids: Sequence[str]) -> list[str]:
    unknown = rows_of(dataset, kind, ids) == UNKNOWN
    return sorted(set(itertools.compress(ids, unknown)))


def _with_moved_rows(old: Dataset, new: Dataset) -> Dataset:
    moves = _moves(old, new)
    # Last to first, so that an item keeps its own name when an entity merges into it.
    names = {int(moves[row]): old.names[row] for row in sorted(old.names, reverse=True)}
    names.pop(UNKNOWN, None)
    parts = {part: _moved(getattr(old, part), moves) for part in PARTS}
    lines, survive = _at_new_rows(old.order_lines.edges, moves)
    order_lines = OrderLines(lines, old.order_lines.quantities).select(survive)
    content = old.content.moved(moves, new.entities.stop, new.num_candidates)
    return changed(new, parts | {"names": names, "order_lines": order_lines, "content": content})


def changed(dataset: Dataset, fields: Mapping[str, Any]) -> Dataset:
    return dataclasses.replace(dataset, **fields)


def node_map(old: Dataset, new: Dataset) -> np.ndarray:
    """For each node of `new`, its row in `old`, or `UNKNOWN`."""
    rows, earliest = np.unique(_moves(old, new), return_index=True)
    sources = np.full(new.num_nodes, UNKNOWN, np.int32)
    sources[rows[rows != UNKNOWN]] = earliest[rows != UNKNOWN]
    return sources


def _moves(old: Dataset, new: Dataset) -> np.ndarray:
    return np.concatenate([rows_of(new, kind, old.vocabulary(kind).ids) for kind in _NODE_KINDS])


def _moved(edges: Edges, moves: np.ndarray) -> Edges:
    moved, survive = _at_new_rows(edges, moves)
    return distinct(moved[survive])


def _at_new_rows(edges: Edges, moves: np.ndarray) -> tuple[Edges, np.ndarray]:
    """The edges, and which of them still have both ends."""
    moved = Edges(moves[edges.heads], edges.relations, moves[edges.tails], edges.times)
    return moved, (moved.heads != UNKNOWN) & (moved.tails != UNKNOWN)


def _check_size(nodes: int, relations: int) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"The input has {nodes:,} nodes; the limit is {MAX_NODES:,}. Give a part.")
    if relations > MAX_RELATIONS:
        raise InputError(
            f"The input has {relations:,} relations; the limit is {MAX_RELATIONS:,}.\n"
            "Check that the columns are head, relation, tail, in that order or named so."
        )
