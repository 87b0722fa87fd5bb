"""Each node's outgoing edges, with what the walk and the path score read off them."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.edges import Edges, both_ways
from kg_gcnr_jax.dataset.task import Task
from kg_gcnr_jax.graph.repeats import REPEAT_COLUMNS, merge_repeats

TREND_SHARE = 0.1  # An edge's part in a trend fades over this share of all timed rows.


class NeighbourLists(NamedTuple):
    """One list for each row: its untimed edges, and then the others, newest first."""

    offsets: np.ndarray  # A row's edges are offsets[row] : offsets[row + 1].
    neighbours: np.ndarray
    relations: np.ndarray
    shares: np.ndarray  # One over the root of the sender's number of edges of this relation.
    ages: np.ndarray  # The fraction in Eq. 7: 0 for the sender's newest edge, 1 for its first.
    lags: np.ndarray  # How many of the sender's edges came later.
    repeats: np.ndarray  # [edge, column]: `REPEAT_COLUMNS`, or none unless items repeat.
    # [row, feature]: what sort of node it is. Its relations; with times, its last, middle and
    # first moment and its trend; and where items repeat, how often its edges do.
    profiles: np.ndarray

    @property
    def trends(self) -> np.ndarray:
        """With times: the log of one plus each row's recent edges."""
        return self.profiles[:, -2 if self.repeats.shape[1] else -1]

    def row(self, row: int) -> Self:
        """One list alone, as views of the arrays."""
        edges = slice(self.offsets[row], self.offsets[row + 1])
        offsets = np.array([0, edges.stop - edges.start])
        by_edge = (column[edges] for column in self[1:-1])
        return type(self)._make([offsets, *by_edge, self.profiles[row : row + 1]])

    def only(self, rows: np.ndarray) -> Self:
        starts, sizes = self.offsets[rows], np.diff(self.offsets)[rows]
        edges = runs(starts, sizes)
        by_edge = (column[edges] for column in self[1:-1])
        return type(self)._make([np.append(0, np.cumsum(sizes)), *by_edge, self.profiles[rows]])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        _, *columns = zip(*parts, strict=True)
        return cls._make([np.append(0, np.cumsum(sizes)), *map(np.concatenate, columns)])


class Timeline(NamedTuple):
    """Turns a time into a moment: the share of a graph's timed edges that are no later."""

    times: np.ndarray  # Distinct and sorted; none if the graph has no times.
    moments: np.ndarray  # Before the first of them, and then from each on.

    @classmethod
    def of(cls, times: np.ndarray) -> Self:
        distinct, counts = np.unique(times[np.isfinite(times)], return_counts=True)
        return cls(distinct, np.append(0, np.cumsum(counts) / max(counts.sum(), 1)))

    def moments_of(self, times: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(times, return_inverse=True)  # A sorted search is far faster.
        return self.moments[np.searchsorted(self.times, distinct, "right")][which]


def runs(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Ranges of numbers, joined.

    >>> runs(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    return np.arange(sizes.sum()) + np.repeat(starts + sizes - np.cumsum(sizes), sizes)


def directed_edges(
    edges: Edges, inverses: np.ndarray, task: Task, period: float
) -> tuple[Edges, np.ndarray]:
    """Each distinct edge and its inverse, in the order of the lists; and their repeat features."""
    repeats = np.zeros((len(edges), 0), np.float32)
    if task.timed:
        edges, repeats = merge_repeats(edges, period, one_clock=task.both_ends)
    edges = both_ways(edges, inverses)
    if task.timed:
        order = np.lexsort((np.nan_to_num(-edges.times, nan=-np.inf), edges.heads))
    else:  # Sorting each head packed with its place is several times faster than a stable argsort.
        order = np.sort(edges.heads.astype(np.int64) << 32 | np.arange(len(edges))) & 0xFFFFFFFF
    return edges[order], np.vstack([repeats, repeats])[order]


def relation_counts(edges: Edges, num_rows: int, num_relations: int) -> scipy.sparse.csr_array:
    """[row, relation]: how many of the directed `edges` of each relation leave each row."""
    ones = np.ones(len(edges), np.float32)
    shape = (num_rows, 2 * num_relations)
    return scipy.sparse.csr_array((ones, (edges.heads, edges.relations)), shape=shape)


def build_lists(
    edges: Edges,
    repeats: np.ndarray,
    counts: scipy.sparse.csr_array,
    basis: np.ndarray,
    timeline: Timeline | None,
) -> NeighbourLists:
    """From `directed_edges` whose heads are rows, and from their `relation_counts`."""
    num_rows, profiles = counts.shape[0], [counts.log1p() @ basis]
    ages = lags = np.zeros(len(edges), np.float32)
    if timeline is not None:
        ages, lags, activity = _recency(edges, timeline, num_rows)
        profiles.append(activity)
    if repeats.shape[1]:
        returns = np.bincount(edges.heads, repeats[:, REPEAT_COLUMNS.occurrences] - 1, num_rows)
        dated = np.bincount(edges.heads, np.isfinite(edges.times), num_rows)
        profiles.append(2 * np.log1p(returns / (dated + 2))[:, None])
    fan_outs = counts[edges.heads, edges.relations] if len(edges) else np.ones(0, np.float32)
    return NeighbourLists(
        offsets=np.searchsorted(edges.heads, np.arange(num_rows + 1)),
        neighbours=edges.tails,
        relations=edges.relations,
        shares=fan_outs**-0.5,
        ages=ages,
        lags=lags,
        repeats=repeats,
        profiles=np.hstack(profiles, dtype=np.float32),
    )


def _recency(edges: Edges, timeline: Timeline, num_rows: int) -> tuple[np.ndarray, ...]:
    """Each edge's age and lag, and each row's last, middle and first moment and its trend."""
    dated = np.flatnonzero(np.isfinite(edges.times))
    senders, times = edges.heads[dated], edges.times[dated]
    rows, newest, which, sizes = np.unique(senders, True, True, True)
    first, moments = newest + sizes - 1, timeline.moments_of(times)
    ages, lags = np.zeros((2, len(edges)), np.float32)
    span = np.maximum(times[newest] - times[first], 1e-9)
    ages[dated] = (times[newest][which] - times) / span[which]
    # Edges of one sender at one time share the lag of the first of them.
    starts_a_time = np.r_[True, (np.diff(times) != 0) | (np.diff(senders) != 0)][: len(dated)]
    lags[dated] = np.maximum.accumulate(np.arange(len(dated)) * starts_a_time) - newest[which]
    activity = np.zeros((num_rows, 4))
    activity[rows, :3] = 2 * (1 - moments[np.stack([newest, (newest + first) // 2, first], 1)])
    activity[:, 3] = np.log1p(np.bincount(senders, np.exp((moments - 1) / TREND_SHARE), num_rows))
    return ages, lags, activity
