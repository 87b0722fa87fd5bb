"""Compiled loops that pass each query's weights on: over the graph, or to nodes that are alike."""

import functools
from typing import NamedTuple, Self

import numpy as np

from kg_gcnr_jax.caches import CachedLoop
from kg_gcnr_jax.dataset.content import Matrix
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.sampling.walks import BINS, choose

_compiled = functools.partial(CachedLoop, nogil=True, fastmath=True, error_model="numpy")
_ONE = np.float32(1)
_TINY = np.float32(1e-30)  # Marks a node as met, whatever its weight.


class Weighted(NamedTuple):
    """Some nodes for each query. Padding has the weight 0."""

    nodes: np.ndarray  # [query, place]
    weights: np.ndarray

    @classmethod
    def of(cls, heads: np.ndarray) -> Self:
        return cls(np.array(heads, np.int32)[:, None], np.ones((len(heads), 1), np.float32))

    def heaviest(self, most: int, by: np.ndarray | None = None) -> Self:
        """In their order. The first of equals wins, so no other query in the batch matters."""
        if self.nodes.shape[1] <= most:
            return self
        # The bits of a positive float sort as it does.
        bits = (self.weights if by is None else by).view(np.int32).astype(np.int64)
        packed = np.partition(np.arange(bits.shape[1]) - (bits << 32), most - 1)[:, :most]
        places = np.sort(packed & 0xFFFFFFFF)
        return type(self)(*(in_rows(one, places) for one in self))

    def times(self, factors: np.ndarray | float) -> Self:
        return self._replace(weights=(self.weights * factors).astype(np.float32))

    def as_shares(self) -> Self:
        return self.times(1 / np.maximum(self.weights.sum(1, keepdims=True), _TINY))

    def beside(self, other: Self) -> Self:
        return type(self)(*map(np.hstack, zip(self, other, strict=True)))

    def at(self, columns: np.ndarray | None, size: int) -> np.ndarray:
        """The weights of [query, place] `columns`, or of all `size` nodes, which are distinct."""
        nodes = np.where(self.weights > 0, self.nodes, size)
        if columns is None:
            wide = np.zeros((len(nodes), size + 1), np.float32)
            wide[np.arange(len(nodes))[:, None], nodes] = self.weights
            return wide[:, :size]
        values, row = np.empty(columns.shape, np.float32), np.zeros(size + 1, np.float32)
        for query, own in enumerate(nodes):
            row[own] = self.weights[query]
            values[query], row[own] = row[columns[query]], 0
        return values

    def leaders(self, most: int, known: np.ndarray) -> np.ndarray:
        """[query, place]: the heaviest nodes that are not `known` [query, node]; -1 for none."""
        best = self.times(~in_rows(known, self.nodes)).heaviest(most)
        return np.where(best.weights > 0, best.nodes, -1)


def padded_rows(rows: list[np.ndarray], padding: float) -> np.ndarray:
    """Lists of unequal length, as one array.

    >>> padded_rows([np.array([4, 5]), np.array([6])], -1).tolist()
    [[4, 5], [6, -1]]
    """
    table = np.full((len(rows), max(1, *map(len, rows))), padding, rows[0].dtype)
    for place, row in enumerate(rows):
        table[place, : len(row)] = row
    return table


def in_rows(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's values at its own places. It needs one index array, not two."""
    return values.take(places + values.shape[1] * np.arange(len(values))[:, None], mode="clip")


def _empty(queries: int, width: int) -> Weighted:
    return Weighted(np.zeros((queries, width), np.int32), np.zeros((queries, width), np.float32))


def _trimmed(found: Weighted, width: int) -> Weighted:
    return Weighted(*(np.ascontiguousarray(one[:, : max(width, 1)]) for one in found))


def over_edges(
    graph: Graph,
    senders: Weighted,
    heads: np.ndarray,
    relations: np.ndarray,
    widest: int,
    most: int,
    fades: bool = False,
) -> Weighted:
    """One step along each query's relation, never to its head, by the root of a sender's fan-out.

    Of a sender with over `widest` edges, about that many are taken at even gaps. About the `most`
    heaviest receivers are kept. With `fades`, an edge counts less for each later one of its sender.
    """
    starts, degrees = graph.spans(senders.nodes)
    degrees = degrees * (senders.weights > 0)
    room = min(int(np.minimum(degrees, widest).sum(1).max()), graph.spare_node + 1) + 1
    found, met = _empty(len(heads), min(room, most)), _Met.empty(room, graph.spare_node + 1)
    lists = tuple((of.neighbours, of.relations, of.shares, of.lags) for of in graph[:2])
    asked = np.array([heads, relations], np.int32)
    width = _over_edges(lists, starts, degrees, senders.weights, asked, widest, fades, met, found)
    return _trimmed(found, width)


class _Met(NamedTuple):
    """Working memory for the nodes that one query's step meets."""

    totals: np.ndarray  # By node.
    nodes: np.ndarray  # In the order of meeting.
    scores: np.ndarray  # What `choose` reads and writes.
    costs: np.ndarray
    chosen: np.ndarray
    bins: np.ndarray

    @classmethod
    def empty(cls, room: int, num_nodes: int) -> Self:
        nodes, costs, chosen = np.ones((3, room), np.int32)
        totals, scores = (np.zeros(size, np.float32) for size in (num_nodes, room))
        return cls(totals, nodes, scores, costs, chosen, np.empty(BINS, np.int64))


@_compiled
def _over_edges(
    lists: tuple,
    starts: np.ndarray,
    degrees: np.ndarray,
    weights: np.ndarray,
    asked: np.ndarray,
    widest: int,
    fades: bool,
    met: _Met,
    found: Weighted,
) -> int:
    """`lists` are the base's and the overlay's; `starts` number edges as `Graph.spans` does."""
    totals, nodes, in_base, width = met.totals, met.nodes, len(lists[0][0]), 0
    for query in range(len(starts)):
        head, relation, count = asked[0, query], asked[1, query], np.int64(0)
        for place in range(starts.shape[1]):
            start, degree = starts[query, place], degrees[query, place]
            neighbours, relations, shares, lags = lists[int(start >= in_base)]
            start, gap = start - in_base * (start >= in_base), 1 + max(degree - 1, 0) // widest
            weight = weights[query, place] * np.float32(gap)
            for edge in range(np.uint64(start), np.uint64(start + degree), np.uint64(gap)):
                node = np.uint32(neighbours[edge])
                if relations[edge] == relation and node != head:
                    nodes[np.uint64(count)] = node
                    count += totals[node] == 0
                    share = shares[edge] / np.sqrt(_ONE + lags[edge]) if fades else shares[edge]
                    totals[node] += weight * share + _TINY
        for place in range(count):
            met.scores[place], totals[nodes[place]] = totals[nodes[place]], 0
        kept = choose(met, count, found.nodes.shape[1])
        for place in range(kept):
            found.nodes[query, place] = nodes[met.chosen[place]]
            found.weights[query, place] = met.scores[met.chosen[place]]
        width = max(width, kept)
    return width


def to_alike(table: Matrix, senders: Weighted) -> Weighted:
    """Each candidate's sum of the senders' weights, times the square of its cosine with each."""
    size, offsets = table.shape[0], table.indptr
    senders = Weighted(senders.nodes.clip(max=size - 1), senders.weights * (senders.nodes < size))
    links = (offsets[senders.nodes + 1] - offsets[senders.nodes]).sum(1).max()
    found = _empty(len(senders.nodes), min(int(links), size) + 1)
    return _trimmed(found, _to_alike(offsets, table.indices, table.data, senders, found))


@_compiled
def _to_alike(
    offsets: np.ndarray, others: np.ndarray, cosines: np.ndarray, senders: Weighted, found: Weighted
) -> int:
    totals, width = np.zeros(len(offsets) - 1, np.float32), 0
    for query in range(len(senders.nodes)):
        count = 0
        for place in range(senders.nodes.shape[1]):
            sender, weight = senders.nodes[query, place], senders.weights[query, place]
            for link in range(offsets[sender], offsets[sender + 1] if weight > 0 else 0):
                found.nodes[query, count] = others[link]
                count += totals[others[link]] == 0
                totals[others[link]] += weight * cosines[link] ** 2 + _TINY
        for place in range(count):
            node = found.nodes[query, place]
            found.weights[query, place], totals[node] = totals[node], 0
        width = max(width, count)
    return width
