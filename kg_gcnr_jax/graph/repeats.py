"""Merges an edge's occurrences into one edge, and keeps what they tell of a habit."""

import numpy as np

from kg_gcnr_jax.dataset.edges import Edges, distinct, firsts

HALF_LIVES = (2.0, 0.5, 8.0)  # Of the fading counts, in periods: the usual gap between returns.
HEAT, COUNT = 0, len(HALF_LIVES)  # Columns: the first fading count, and the plain one.
ONCE_JUST_NOW = np.array([1, 1, 1, 1, 0, 0], np.float32)


def merge(edges: Edges, period: float) -> tuple[Edges, np.ndarray]:
    """Each edge at its last time, and its [edge, habit] columns; none if `period` is 0.

    The columns: the fading counts, the count, the time since the last occurrence and the mean
    gap. Time runs back from the head's own latest row, and is measured in periods.
    """
    dated = np.isfinite(edges.times)
    if not period:  # Only dated edges can recur, and sorting the facts again would cost more.
        events = distinct(edges[dated])
        edges = events[np.append(firsts(events), len(events))[1:] - 1] + edges[~dated]
        return edges, np.zeros((len(edges), 0), np.float32)
    if not len(edges):
        return edges, np.zeros((0, len(ONCE_JUST_NOW)), np.float32)
    edges = distinct(edges)
    starts, now = firsts(edges), np.full(edges.heads.max() + 1, np.nan)
    np.fmax.at(now, edges.heads, edges.times)
    ages = np.nan_to_num(now[edges.heads] - edges.times) / period
    counts = np.diff(starts, append=len(edges))
    heats = [np.add.reduceat(np.exp2(-ages / half_life), starts) for half_life in HALF_LIVES]
    idle, oldest = np.minimum.reduceat(ages, starts), np.maximum.reduceat(ages, starts)
    habits = np.stack([*heats, counts, idle, (oldest - idle) / np.maximum(counts - 1, 1)], axis=1)
    merged = Edges(*edges[starts].columns[:3], np.fmax.reduceat(edges.times, starts))  # type: ignore[call-arg]
    return merged, habits.astype(np.float32)
