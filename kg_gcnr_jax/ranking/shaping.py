"""Reorders a question's answers as a product owner asks: boosts, novelty and diversity."""

from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.graph.likeness import Likeness

LOWEST = -1e30  # Of an answer that may be given; -inf marks one that may not.
POOL = 100  # A diverse list is chosen from its own length and this many more of the best.
POPULARITY_POWER = 2.0  # At full novelty, a chance is divided by this power of popularity.
REDUNDANCY_COST = 8.0  # In log probability, of a copy of a listed item at full diversity.


class Shape(NamedTuple):
    boosts: np.ndarray | None = None  # [candidate]: added to the log probability.
    novelty: float = 0.0
    diversity: float = 0.0


UNSHAPED = Shape()


def shaped_list(
    scores: np.ndarray,
    counts: np.ndarray,
    k: int,
    shape: Shape,
    likeness: Likeness,
    candidates: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `k` candidates and their shaped scores, best first.

    `scores` [candidate] are logarithms, and `counts` say how popular each candidate is. On a
    shortlist, `candidates` says whose they are.
    """
    if shape.boosts is not None:
        scores = scores + shape.boosts
    if shape.novelty:
        scores = scores - shape.novelty * POPULARITY_POWER * _log_popularity(counts)
    best = first_places(scores, k + POOL if shape.diversity else k)
    best = best[scores[best] > -np.inf]
    nodes = best if candidates is None else candidates[best]
    if not shape.diversity or not len(nodes):
        return nodes, scores[best]
    costs = shape.diversity * REDUNDANCY_COST * likeness.between(nodes, nodes)
    places, values = _least_redundant(scores[best], costs, k)
    return nodes[places], values


def first_places(scores: np.ndarray, k: int) -> np.ndarray:
    """The first of equals wins, so that a longer list begins with the shorter one."""
    k = min(k, len(scores))
    cut = np.partition(scores, -k)[-k]
    nodes = np.flatnonzero(scores >= cut)
    if len(nodes) > k:
        nodes = np.append(nodes[scores[nodes] > cut], nodes[scores[nodes] == cut][:k])[:k]
    return nodes[np.argsort(-scores[nodes], kind="stable")]


def _log_popularity(counts: np.ndarray) -> np.ndarray:
    """Nearly level below the mean count, since the scores of rarities are mostly noise."""
    return np.log1p(counts / max(counts.mean(), np.float32(1e-9)))


def _least_redundant(scores: np.ndarray, costs: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
    """Maximal marginal relevance: each pick lowers the scores of the items that are like it.

    >>> costs = np.array([[9, 9, 0], [9, 9, 0], [0, 0, 9]])
    >>> [part.tolist() for part in _least_redundant(np.array([3.0, 2.0, 1.0]), costs, 2)]
    [[0, 2], [3.0, 1.0]]
    """
    places, values, left = [], [], scores.copy()
    for _ in range(min(k, len(scores))):
        places.append(place := int(left.argmax()))
        values.append(left[place])
        left = np.minimum(left, scores - costs[place])
        left[place] = -np.inf
    return np.array(places), np.array(values, scores.dtype)
