"""Samples each query's interest sets (Eq. 3), hop by hop."""

import functools
from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.graph.graph import Graph


class Queries(NamedTuple):
    """What the embedding score knows of a batch of `(head, relation, ?)`.

    Triple `i` of a hop starts at the tail of triple `i` of the hop before, or at the head.
    """

    heads: Any  # [query]
    relations: Any  # [query]
    degrees: Any  # [query]: the head's number of edges.
    set_relations: Any  # [query, hop, triple]
    set_tails: Any
    set_mask: Any
    ages: Any  # [query, triple]: of the first hop's edges, the fraction in Eq. 7.


def sample_queries(
    graph: Graph,
    heads: np.ndarray,
    relations: np.ndarray,
    hops: int,
    triples: int,
    rng: np.random.Generator | None = None,
) -> Queries:
    """Without `rng`, a head always gets the same sets, whatever else is in the batch."""
    shape = (len(heads), max(hops, 1), triples)
    set_relations, set_tails = np.zeros((2, *shape), np.int32)
    set_mask = np.zeros(shape, bool)
    ages = np.zeros((len(heads), triples), np.float32)
    degrees = graph.offsets[heads + 1] - graph.offsets[heads]
    if len(graph.neighbours):
        draws = rng.random(shape) if rng else _fixed_draws(shape[1:])
        edges, mask = _first_hop(graph, heads, degrees, draws[:, 0])
        ages = graph.ages[edges] * mask
        for hop in range(hops):
            tails = graph.neighbours[edges]
            mask = mask & (tails != heads[:, None])
            set_relations[:, hop], set_tails[:, hop] = graph.relations[edges] * mask, tails * mask
            set_mask[:, hop] = mask
            if hop + 1 < hops:
                fans = graph.offsets[tails + 1] - graph.offsets[tails]
                edges = (graph.offsets[tails] + (draws[:, hop + 1] * fans).astype(int)) * mask
    sets = (part[:, :hops] for part in (set_relations, set_tails, set_mask))
    columns = (heads.astype(np.int32), relations.astype(np.int32), degrees.astype(np.float32))
    return Queries(*columns, *sets, ages)  # type: ignore[call-arg]


@functools.cache
def _fixed_draws(shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(0).random((1, *shape))


def _first_hop(
    graph: Graph, heads: np.ndarray, degrees: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The head's newest edges where they have times, else an even spread of them."""
    slots = np.arange(draws.shape[1])[None]
    starts, degrees = graph.offsets[heads, None], degrees[:, None]
    timed = graph.lags[np.maximum(starts + degrees - 1, 0)] > 0
    spread = ((slots + draws) * degrees / slots.size).astype(int)
    mask = slots < degrees
    return (starts + np.where(timed | (degrees <= slots.size), slots, spread)) * mask, mask
