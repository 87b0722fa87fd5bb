"""Samples the neighbours of a step's nodes, so that a step need not convolve the whole graph."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.sampling.interests import even_spread

NEIGHBOURS = 4  # Drawn for each node, of each of the two sorts.


class Drawn(NamedTuple):
    """Each field is [node, neighbour]."""

    edges: np.ndarray
    counts: np.ndarray  # How many of the node's edges each stands for; 0 for padding.


class _Lists(NamedTuple):
    """Some of each node's edges."""

    offsets: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, graph: Graph, kept: np.ndarray) -> Self:
        edges = np.flatnonzero(kept)
        return cls(np.searchsorted(edges, graph.base.offsets), edges)

    def draw(self, nodes: np.ndarray, rng: np.random.Generator) -> Drawn:
        """An even spread of each node's edges, which is all of them if they are few."""
        starts, slots = self.offsets[nodes, None], np.arange(NEIGHBOURS if len(self.edges) else 0)
        degrees = self.offsets[nodes + 1, None] - starts
        taken, used = np.clip(degrees, 1, NEIGHBOURS), slots < degrees
        spread = even_spread(slots, rng.random(starts.shape), degrees, taken)
        return Drawn(
            self.edges[(starts + spread) * used], (used * degrees / taken).astype(np.float32)
        )


@dataclasses.dataclass(frozen=True)
class NeighbourSampler:
    """Draws a node's *descriptors* apart from its other neighbours.

    A descriptor, such as a genre, has a row but is never an answer, so only the convolution can
    train it. The rows of the other neighbours get their gradient as answers, and need none here.
    """

    graph: Graph
    learned: np.ndarray
    descriptors: _Lists
    others: _Lists

    @classmethod
    def on(cls, graph: Graph, dataset: Dataset, learned: np.ndarray) -> Self:
        neighbours = graph.base.neighbours
        describes = (neighbours >= dataset.num_candidates) & (neighbours < dataset.entities.stop)
        return cls(graph, learned, _Lists.of(graph, describes), _Lists.of(graph, ~describes))

    def stand_ins(self, neighbours: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A node with no row is the mean of its neighbours' rows, so one of them stands for it."""
        rows, lacking = neighbours.copy(), ~self.learned[neighbours]
        rows[lacking] = self.graph.base.neighbours[self.onward(neighbours[lacking], rng)]
        return rows

    def onward(self, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One edge of each node, which must have one."""
        starts, degrees = self.graph.spans(nodes)
        return starts + (rng.random(nodes.shape) * degrees).astype(int)
