"""The graph on the host: a fixed base of neighbour lists, and a small overlay on it."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.task import Task
from kg_gcnr_jax.graph.neighbour_lists import (
    NeighbourLists,
    Timeline,
    build_lists,
    directed_edges,
    relation_counts,
    runs,
)


class AnswerLists(NamedTuple):
    """For each relation, the nodes that answer it, commonest first."""

    offsets: np.ndarray
    nodes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, nodes: np.ndarray, relations: np.ndarray, counts: np.ndarray, size: int) -> Self:
        """From entries in any order. `size` is the number of relations, inverses included."""
        # Stable sorts are quick on entries that are nearly in order, as after a small update.
        order = np.argsort(nodes - (counts.astype(np.int64) << 32), kind="stable")
        order = order[np.argsort(relations[order].astype(np.uint16), kind="stable")]
        offsets = np.searchsorted(relations[order], np.arange(size + 1))
        return cls(offsets, nodes[order].astype(np.int32), counts[order])

    def matrix(self, num_nodes: int) -> scipy.sparse.csc_array:
        """[node, relation] counts."""
        shape = (num_nodes, len(self.offsets) - 1)
        return scipy.sparse.csc_array((self.counts, self.nodes, self.offsets), shape, copy=True)


class Graph(NamedTuple):
    """Relation `r + num_relations` is the inverse of `r`, unless `r` is symmetric.

    A node's list is in the overlay if it is there at all, and otherwise in the base. The base
    ends with an empty list, which serves every node past it.
    """

    base: NeighbourLists  # By node.
    overlay: NeighbourLists
    overlay_nodes: np.ndarray  # Sorted.
    overlay_rows: np.ndarray  # Of those nodes.
    answer_lists: AnswerLists
    timeline: Timeline
    spare_node: int  # After the last; it stands for a head that no input names.
    inverses: np.ndarray  # By relation.

    @property
    def num_relations(self) -> int:
        return len(self.inverses) // 2

    @property
    def degrees(self) -> np.ndarray:
        return self.spans(np.arange(self.spare_node + 1))[1]

    def inverse(self, relations: np.ndarray) -> np.ndarray:
        return self.inverses[relations]

    def list_of(self, node: int) -> NeighbourLists:
        place = np.searchsorted(self.overlay_nodes, node)
        if place < len(self.overlay_nodes) and self.overlay_nodes[place] == node:
            return self.overlay.row(self.overlay_rows[place])
        return self.base.row(min(node, len(self.base.profiles) - 1))

    def answers(self, head: int, relation: int) -> np.ndarray:
        own = self.list_of(head)
        return own.neighbours[own.relations == relation]

    def holds(self, edges: Edges) -> np.ndarray:
        """Which of some edges the graph has. Their relations may be inverses."""
        heads, places = np.unique(edges.heads, return_inverse=True)
        owners, own = self.edges_from(heads)
        shape = (len(heads), len(self.inverses), self.spare_node + 1)
        found = (owners, self.of_edges("relations", own), self.of_edges("neighbours", own))
        wanted = (places, edges.relations, edges.tails)
        return np.isin(np.ravel_multi_index(wanted, shape), np.ravel_multi_index(found, shape))

    def repeat_feature(self, head: int, relation: int, column: int) -> np.ndarray:
        """One of `REPEAT_COLUMNS`, for each of the `answers`."""
        own = self.list_of(head)
        return own.repeats[own.relations == relation, column]

    def counts(self, relation: int) -> np.ndarray:
        """How often each node answers a relation."""
        lists, counts = self.answer_lists, np.zeros(self.spare_node + 1, np.float32)
        rows = slice(lists.offsets[relation], lists.offsets[relation + 1])
        counts[lists.nodes[rows]] = lists.counts[rows]
        return counts

    def spans(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's first edge and its number of edges. The overlay's follow the base's."""
        starts = self.of_nodes(lambda lists: lists.offsets[:-1], nodes)
        degrees = self.of_nodes(lambda lists: lists.offsets[1:], nodes) - starts
        if len(self.overlay_nodes):
            starts += len(self.base.neighbours) * self._find(nodes)[0]
        return starts, degrees

    def edges_from(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All edges of some nodes: each one's place in `nodes`, and its number for `of_edges`."""
        starts, degrees = self.spans(nodes)
        return np.repeat(np.arange(len(nodes)), degrees), runs(starts, degrees)

    def of_nodes(
        self, field: Callable[[NeighbourLists], np.ndarray], nodes: np.ndarray
    ) -> np.ndarray:
        """Each node's entry of an array that the lists have by row, such as their profiles."""
        values = field(self.base).take(nodes, axis=0, mode="clip")
        if len(self.overlay_nodes):
            in_overlay, places = self._find(nodes)
            values[in_overlay] = field(self.overlay)[self.overlay_rows[places[in_overlay]]]
        return values

    def of_edges(self, name: str, edges: np.ndarray) -> np.ndarray:
        """A field of the lists, at edges that are numbered as `spans` numbers them."""
        base, overlay = getattr(self.base, name), getattr(self.overlay, name)
        if not len(overlay):
            return base[edges]
        values, in_base = np.empty(edges.shape, base.dtype), edges < len(base)
        values[in_base], values[~in_base] = (
            base[edges[in_base]],
            overlay[edges[~in_base] - len(base)],
        )
        return values

    def _find(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each node is in the overlay, and where in `overlay_nodes` it would be."""
        places = np.searchsorted(self.overlay_nodes, nodes)
        return self.overlay_nodes.take(places, mode="clip") == nodes, places


def build_graph(
    edges: Edges, num_nodes: int, basis: np.ndarray, task: Task, period: float = 0.0
) -> Graph:
    """The graph of `edges` and of nothing else. `basis` and `period` are those of `Statistics`."""
    num_relations, timed = len(basis) // 2, task.timed
    inverses = task.inverses(num_relations)
    edges, repeats = directed_edges(edges, inverses, task, period)
    counts = relation_counts(edges, num_nodes + 1, num_relations)
    timeline = Timeline.of(edges.times if timed else edges.times[:0])
    base = build_lists(edges, repeats, counts, basis, timeline if timed else None)
    entries, none = counts.tocoo(), np.zeros(0, np.int64)
    answered = inverses[entries.col]  # A node answers its edges' inverses.
    answer_lists = AnswerLists.of(entries.row, answered, entries.data, len(basis))
    return Graph(base, base.row(num_nodes), none, none, answer_lists, timeline, num_nodes, inverses)
