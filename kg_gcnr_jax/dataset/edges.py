"""Edges in row numbers, and how they are compared."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

# Within these, an edge fits in one 64-bit key.
MAX_NODES, MAX_RELATIONS = 20_000_000, 20_000
SAME_VISIT = 1e-3  # A row this soon after the last, as a share of all the time, is no repeat.


@dataclasses.dataclass(frozen=True, eq=False)
class Edges:
    """(head, relation, tail) rows, each pointing the way its input row does.

    A row recurs, at other times, only if answers repeat, or it is another event than the target.
    """

    heads: np.ndarray
    relations: np.ndarray
    tails: np.ndarray
    times: np.ndarray  # Epoch seconds; NaN where there is none.

    @classmethod
    def of(
        cls,
        heads: ArrayLike = (),
        relations: ArrayLike = 0,
        tails: ArrayLike = (),
        times: ArrayLike = np.nan,
    ) -> Self:
        """Edges from columns; a single value stands for a whole column."""
        columns = np.broadcast_arrays(heads, relations, tails, times)
        kinds = (np.int32, np.int32, np.int32, np.float64)
        return cls(*(np.array(column, kind) for column, kind in zip(columns, kinds, strict=True)))

    @classmethod
    def compact(
        cls, heads: np.ndarray, relations: ArrayLike, tails: np.ndarray, times: ArrayLike
    ) -> Self:
        """The same with no copy: a single value takes no memory, here or in any selection of rows.

        A log of one event with no times then needs 8 bytes a row while it is read, and not 20.
        """
        relations, times = np.asarray(relations, np.int32), np.asarray(times, np.float64)
        return cls(*(np.broadcast_to(one, len(heads)) for one in (heads, relations, tails, times)))

    def expanded(self) -> Self:
        """With ordinary arrays in place of those of `compact`."""
        return type(self)(*(np.require(column, requirements=["C", "W"]) for column in self.columns))

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.heads, self.relations, self.tails, self.times

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        heads = self.heads[rows]
        others = (
            np.broadcast_to(column[0], heads.shape) if _is_one_value(column) else column[rows]
            for column in self.columns[1:]
        )
        return type(self)(heads, *others)

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self.columns, other.columns, strict=True)))


def _is_one_value(column: np.ndarray) -> bool:
    return len(column) > 1 and column.strides == (0,)


def reversed_edges(edges: Edges, inverses: np.ndarray | None = None) -> Edges:
    """From each tail to its head, by the relation's inverse, or with none, by the same relation."""
    relations = edges.relations if inverses is None else inverses[edges.relations]
    return Edges(edges.tails, relations, edges.heads, edges.times)


def both_ways(edges: Edges, inverses: np.ndarray | None = None) -> Edges:
    return edges + reversed_edges(edges, inverses)


def _keys(edges: Edges) -> np.ndarray:
    keys = edges.heads.astype(np.int64)
    keys *= MAX_RELATIONS
    keys += edges.relations
    keys *= MAX_NODES
    keys += edges.tails
    return keys


def in_edge_order(edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The rows in edge order, and for each whether it starts the run of one edge's occurrences."""
    keys = _keys(edges)
    order = np.argsort(keys)
    keys.sort()
    starts_run = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts_run[1:])
    del keys  # On a large table, this is when reading needs the most memory.
    return order.astype(np.int32), starts_run


def occurs_once(starts_run: np.ndarray) -> np.ndarray:
    """Which rows of `in_edge_order` are a run by themselves."""
    return starts_run & np.append(starts_run[1:], True)


def latest(edges: Edges) -> np.ndarray:
    """The position of each edge's last occurrence, by time and then by row; in edge order."""
    order, starts_run = in_edge_order(edges)
    recurs = ~occurs_once(starts_run)
    if not recurs.any():
        return order
    rows, starts = order[recurs], np.flatnonzero(starts_run[recurs])
    times = np.nan_to_num(edges.times[rows], nan=-np.inf)
    last = np.repeat(np.maximum.reduceat(times, starts), np.diff(starts, append=len(rows)))
    order[recurs & starts_run] = np.maximum.reduceat(np.where(times == last, rows, -1), starts)
    return order[starts_run]


def distinct(edges: Edges) -> Edges:
    """Each edge once for each time that it occurred; in edge order, then by time."""
    order, is_kept = in_edge_order(edges)
    recurs = ~occurs_once(is_kept)
    rows, starts_run = order[recurs], is_kept[recurs]
    times = np.nan_to_num(edges.times[rows], nan=np.inf)
    by_time = np.lexsort((times, np.cumsum(starts_run)))
    order[recurs], times = rows[by_time], times[by_time]
    is_kept[recurs] = starts_run | (times != np.roll(times, 1))
    return edges[order[is_kept]]


def merged(edges: Edges, more: Edges) -> Edges:
    """Two sets that are in edge order and share no edge, as one in that order."""
    places = np.searchsorted(_keys(edges), _keys(more))
    pairs = zip(edges.columns, more.columns, strict=True)
    return Edges(*(np.insert(column, places, new) for column, new in pairs))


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
    # One side is often far smaller, and few rows of the other then share its nodes.
    known = sum(others[1:], others[0]) if others else edges[:0]
    found = _is_listed(edges.heads, known.heads) & _is_listed(edges.tails, known.tails)
    edges = edges[found]
    known = known[_is_listed(known.heads, edges.heads)]
    keys = (_timed_keys if timed else _keys)(edges + known)
    found[found.copy()] = _is_in(*np.split(keys, [len(edges)]))
    return found


def _is_listed(nodes: np.ndarray, listed: np.ndarray) -> np.ndarray:
    # The spare last place is for a row of -1.
    is_listed = np.zeros(max(nodes.max(initial=0), listed.max(initial=0)) + 2, bool)
    is_listed[listed] = True
    return is_listed[nodes]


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


def return_gaps(edges: Edges) -> np.ndarray:
    """For each time that a user comes back to an item, the seconds since the time before."""
    span = np.fmax.reduce(edges.times, initial=-np.inf) - np.fmin.reduce(
        edges.times, initial=np.inf
    )
    order, starts_run = in_edge_order(edges)
    recurring = edges[order[~occurs_once(starts_run)]]
    edges = distinct(recurring[np.isfinite(recurring.times)])
    gaps = np.diff(edges.times, prepend=0)
    gaps[firsts(edges)] = 0
    return gaps[gaps > SAME_VISIT * span]
