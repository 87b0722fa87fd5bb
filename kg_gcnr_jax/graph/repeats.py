"""Merges an edge's occurrences into one edge, with features of how it recurs."""

import dataclasses
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.edges import Edges, distinct, firsts

HALF_LIVES = (2.0, 0.5, 8.0)  # Of the fading counts, in periods: the usual gap between returns.


class RepeatColumns(NamedTuple):
    """Time runs back from the head's own latest row, and is measured in periods."""

    fading_count: int
    fast_fading_count: int
    slow_fading_count: int
    occurrences: int
    time_since_last: int
    mean_gap: int


REPEAT_COLUMNS = RepeatColumns(*range(len(RepeatColumns._fields)))
ONCE_JUST_NOW = np.array(RepeatColumns(1, 1, 1, 1, time_since_last=0, mean_gap=0), np.float32)


def merge_repeats(edges: Edges, period: float, one_clock: bool) -> tuple[Edges, np.ndarray]:
    """Each edge at its last time, and its `REPEAT_COLUMNS`, of which a `period` of 0 gives none.

    With `one_clock`, time runs back from the latest row of all, and so is the same from both ends.
    """
    if not period:  # Only dated edges can recur, and sorting the facts again would cost more.
        dated = np.isfinite(edges.times)
        events = distinct(edges[dated])
        lasts = np.append(firsts(events), len(events))[1:] - 1
        edges = events[lasts] + edges[~dated]
        return edges, np.zeros((len(edges), 0), np.float32)
    if not len(edges):
        return edges, np.zeros((0, len(REPEAT_COLUMNS)), np.float32)
    edges = distinct(edges)
    starts, now = firsts(edges), np.full(edges.heads.max() + 1, np.nan)
    np.fmax.at(now, edges.heads, edges.times)
    now = np.fmax.reduce(now) if one_clock else now[edges.heads]
    ages = np.nan_to_num(now - edges.times) / period
    counts = np.diff(starts, append=len(edges))
    fading = [np.add.reduceat(np.exp2(-ages / half_life), starts) for half_life in HALF_LIVES]
    newest, oldest = np.minimum.reduceat(ages, starts), np.maximum.reduceat(ages, starts)
    gaps = (oldest - newest) / np.maximum(counts - 1, 1)
    merged = dataclasses.replace(edges[starts], times=np.fmax.reduceat(edges.times, starts))
    return merged, np.stack([*fading, counts, newest, gaps], axis=1, dtype=np.float32)
