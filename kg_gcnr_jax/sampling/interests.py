"""Samples each query's interest sets (Eq. 3), hop by hop."""

import functools
from typing import Any

import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.ops.inputs import Queries


def sample_queries(
    graph: Graph,
    heads: np.ndarray,
    relations: np.ndarray,
    hops: int,
    triples: int,
    num_candidates: int,
    rng: np.random.Generator | None = None,
) -> Queries:
    """Without `rng`, a head always gets the same sets, whatever else is in the batch."""
    shape = (len(heads), max(hops, 1), triples)
    set_relations, set_tails = np.zeros((2, *shape), np.int32)
    set_mask = np.zeros(shape, bool)
    ages = np.zeros((len(heads), triples), np.float32)
    degrees = graph.spans(heads)[1]
    if degrees.any():
        draws = rng.random(shape) if rng else _fixed_draws(shape[1:])
        edges, mask = _first_hop(graph, heads, draws[:, 0], num_candidates)
        ages = graph.of_edges("ages", edges) * mask
        for hop in range(hops):
            tails = graph.of_edges("neighbours", edges)
            mask = mask & (tails != heads[:, None])
            set_relations[:, hop] = graph.of_edges("relations", edges) * mask
            set_tails[:, hop], set_mask[:, hop] = tails * mask, mask
            if hop + 1 < hops:
                firsts, fan_outs = graph.spans(tails)
                edges = (firsts + (draws[:, hop + 1] * fan_outs).astype(int)) * mask
    sets = (part[:, :hops] for part in (set_relations, set_tails, set_mask))
    columns = (heads.astype(np.int32), relations.astype(np.int32), degrees.astype(np.float32))
    return Queries(*columns, *sets, ages)  # type: ignore[call-arg]


def even_spread(
    slots: np.ndarray, draws: np.ndarray, degrees: np.ndarray, taken: Any
) -> np.ndarray:
    """Cuts each list into `taken` equal stretches, and picks the place in each that a draw says.

    >>> even_spread(np.arange(3), np.array(0.5), np.array(12), 3).tolist()
    [2, 6, 10]
    """
    return ((slots + draws) * degrees / taken).astype(int)


@functools.cache
def _fixed_draws(shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(0).random((1, *shape))


def _first_hop(
    graph: Graph, heads: np.ndarray, draws: np.ndarray, num_candidates: int
) -> tuple[np.ndarray, np.ndarray]:
    """With times, the head's newest edges and then its attributes; else an even spread of all."""
    (starts, degrees), slots = graph.spans(heads[:, None]), np.arange(draws.shape[1])[None]
    timed = graph.of_edges("lags", np.maximum(starts + degrees - 1, 0)) > 0
    attributes = np.zeros_like(starts)  # They have no time, so the lists begin with them.
    for row in np.flatnonzero(timed):
        attributes[row] = np.count_nonzero(graph.list_of(heads[row]).neighbours >= num_candidates)
    in_order = (slots + attributes) % np.maximum(degrees, 1)
    spread, mask = even_spread(slots, draws, degrees, slots.size), slots < degrees
    return (starts + np.where(timed | (degrees <= slots.size), in_order, spread)) * mask, mask
