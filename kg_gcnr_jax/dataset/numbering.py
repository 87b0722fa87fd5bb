"""Growing and shrinking a dataset's vocabularies, and comparing edges."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset, Edges
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, Vocabulary
from kg_gcnr_jax.errors import InputError

PARTS: tuple[str, ...] = ("train", "valid", "test", "dislikes", "with_valid", "with_test", "added")
PARTS += ("dislikes_before_valid", "dislikes_before_test")
# Within these, an edge fits in one 64-bit key.
MAX_NODES, MAX_RELATIONS = 20_000_000, 20_000


def vocabularies(
    items: Sequence[str], entities: Sequence[str], users: Sequence[str]
) -> tuple[Vocabulary, Vocabulary, Vocabulary]:
    first_user = len(items) + len(entities)
    return Vocabulary(items), Vocabulary(entities, len(items)), Vocabulary(users, first_user)


def rows_of(dataset: Dataset, kind: str, ids: Sequence[str]) -> np.ndarray:
    """The rows of item, entity, user or relation ids. A linked entity gives its item's row."""
    if kind != "entity":
        return getattr(dataset, f"{kind}s").rows(ids)
    as_items = _linked_rows(dataset.items, dataset.rules, ids)
    return np.where(as_items == UNKNOWN, dataset.entities.rows(ids), as_items)


def _linked_rows(items: Vocabulary, rules: Mapping, entities: Sequence[str]) -> np.ndarray:
    links, same_ids = rules.get("links", {}), rules.get("same_ids", False)
    return items.rows(links.get(entity, entity if same_ids else "") for entity in entities)


def renumber(
    old: Dataset,
    rules: dict,
    more: Mapping[str, Iterable[str]],
    without: Mapping[str, Collection[str]] | None = None,
) -> Dataset:
    """The same graph under new `rules`, with `more` ids of each kind, and without some.

    Nodes are in the order of their ids, so numbering depends on no file's format or row order.
    """
    kinds, without = {"item": old.items, "entity": old.entities, "user": old.users}, without or {}
    items, entities, users = (
        sorted({*known, *more.get(kind, ())}.difference(without.get(kind, ())))
        for kind, known in kinds.items()
    )
    linked = _linked_rows(Vocabulary(items), rules, entities) != UNKNOWN
    entities = [entity for entity, merged in zip(entities, linked, strict=True) if not merged]
    relations = [*old.relations, *sorted(set(more.get("relation", ())).difference(old.relations))]
    _check_size(len(items) + len(entities) + len(users), len(relations))
    nodes = dict(
        zip(("items", "entities", "users"), vocabularies(items, entities, users), strict=True)
    )
    new = changed(old, nodes | {"relations": Vocabulary(relations), "rules": rules})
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
    kinds = {"item": old.items, "entity": old.entities, "user": old.users}
    return np.concatenate([rows_of(new, kind, known.ids) for kind, known in kinds.items()])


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


def _keys(edges: Edges) -> np.ndarray:
    return (
        edges.heads.astype(np.int64) * MAX_RELATIONS + edges.relations
    ) * MAX_NODES + edges.tails


def latest(edges: Edges) -> np.ndarray:
    """The position of each edge's last occurrence, by time and then by row; in edge order."""
    if not len(edges):
        return np.arange(0)
    keys = _keys(edges)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    if len(starts) == len(edges):
        return order
    times = np.nan_to_num(edges.times[order], nan=-np.inf)
    last = np.repeat(np.maximum.reduceat(times, starts), np.diff(starts, append=len(edges)))
    return np.maximum.reduceat(np.where(times == last, order, -1), starts)


def distinct(edges: Edges) -> Edges:
    """Each edge once for each time that it occurred; in edge order, then by time."""
    return edges[np.unique(_timed_keys(edges), return_index=True)[1]]


def firsts(edges: Edges) -> np.ndarray:
    """Where each run of one edge's occurrences starts, in the order that `distinct` gives."""
    return np.flatnonzero(np.diff(_keys(edges), prepend=-1))


def _timed_keys(edges: Edges) -> np.ndarray:
    if np.isnan(edges.times).all():
        return _keys(edges)
    keys, moments = (np.unique(c, return_inverse=True)[1] for c in (_keys(edges), edges.times))
    return keys.astype(np.int64) << 32 | moments


def among(edges: Edges, *others: Edges, timed: bool = False) -> np.ndarray:
    """Which of `edges` are in any of `others`; if `timed`, at the same time too."""
    keys = (_timed_keys if timed else _keys)(sum(others, edges))
    return _is_in(*np.split(keys, [len(edges)]))


def last_times(edges: Edges, others: Edges) -> np.ndarray:
    """For each of `edges`, its latest time among `others`; NaN if it has none there."""
    last = others[latest(others)]
    keys, wanted = np.append(_keys(last), np.iinfo(np.int64).max), _keys(edges)
    places = np.searchsorted(keys, wanted)
    return np.where(keys[places] == wanted, np.append(last.times, np.nan)[places], np.nan)


def pair_keys(edges: Edges) -> np.ndarray:
    """Equal for edges that join the same two nodes, by any relation and either way."""
    low, high = np.minimum(edges.heads, edges.tails), np.maximum(edges.heads, edges.tails)
    return low.astype(np.int64) << 32 | high


def linking(edges: Edges, others: Edges) -> np.ndarray:
    """Which of `edges` join two nodes that one of `others` joins."""
    return _is_in(pair_keys(edges), pair_keys(others))


def _is_in(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    known = np.sort(np.append(known, np.iinfo(np.int64).max))
    return known[np.searchsorted(known, keys)] == keys
