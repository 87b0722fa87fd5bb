"""Cutting held-out parts from one table, and finding the rows that would give them away."""

import numpy as np

from kg_gcnr_jax.dataset.edges import Edges, linking
from kg_gcnr_jax.dataset.options import ReadOptions

BY_TIME = "by time"


def held_out_size(rows: int, share: float) -> int:
    """By default 5%, up to 10% to reach 1,000 rows, and at most 50,000.

    >>> [held_out_size(rows, -1) for rows in (9, 500, 15_000, 100_000, 10**7)]
    [0, 50, 1000, 5000, 50000]
    """
    if share >= 0:
        return int(rows * share)
    return min(max(rows // 20, min(rows // 10, 1000)), 50_000)


def cut(edges: Edges, options: ReadOptions, with_test: bool) -> tuple[list[Edges], str]:
    """Train, valid and test, and how they were cut."""
    test = held_out_size(len(edges), options.test_share) if with_test else 0
    sizes = np.array([held_out_size(len(edges), options.valid_share), test])
    parts, how = _by_time(edges.times, sizes), BY_TIME
    if parts is None:
        parts = _at_random(len(edges), sizes, options.split_seed)
        coarse = sizes.any() and np.isfinite(edges.times).any()
        how = "at random, as too few times differ" if coarse else "at random"
    return [edges[parts == part] for part in range(3)], how


def _at_random(count: int, sizes: np.ndarray, seed: int) -> np.ndarray:
    """Each row's part: 0 for train, 1 for valid and 2 for test."""
    places = np.arange(count, dtype=np.int32)
    np.random.default_rng(seed).shuffle(places)
    return (places < sizes.sum()).astype(np.int8) + (places < sizes[1])


def _by_time(times: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """Each row's part. Rows of one moment stay together, and rows with no time train."""
    moments, counts = np.unique(times[np.isfinite(times)], return_counts=True)
    if len(moments) < 2:
        return None
    starts, later = np.append(moments, np.inf)[1:], counts.sum() - np.cumsum(counts)
    test = np.abs(later[:-1] - sizes[1]).argmin() if sizes[1] else len(later) - 1
    valid = np.abs(later[:test] - later[test] - sizes[0]).argmin() if sizes[0] and test else test
    got = np.array([later[valid] - later[test], later[test]])
    if (got[sizes > 0] == 0).any() or got.sum() > max(len(times) / 2, sizes.sum()):
        return None
    return (times >= starts[valid]).astype(np.int8) + (times >= starts[test])


def giving_away(edges: Edges, held_out: Edges, one_cutoff: bool) -> np.ndarray:
    """Which `edges` join a held-out pair and are not known to come first, or follow the cutoff."""
    starts = start_times(edges, held_out, one_cutoff)
    return linking(edges, held_out) & ~(edges.times < starts) | one_cutoff & (edges.times >= starts)


def start_times(edges: Edges, held_out: Edges, one_cutoff: bool) -> np.ndarray:
    """For each edge, when its head's held-out rows start, or everyone's; NaN if never."""
    if one_cutoff:
        return np.full(len(edges), np.fmin.reduce(held_out.times, initial=np.nan))
    starts = np.full(np.append(edges.heads, held_out.heads).max(initial=0) + 1, np.nan)
    np.fmin.at(starts, held_out.heads, held_out.times)
    return starts[edges.heads]


def follows(held_out: Edges, train: Edges) -> bool:
    """Whether the held-out rows, or nearly all, come after every training row."""
    last = np.fmax.reduce(train.times, initial=np.nan)
    return bool(len(held_out) and np.mean(held_out.times >= last) > 0.9)
