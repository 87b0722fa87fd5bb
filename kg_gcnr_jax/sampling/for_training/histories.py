"""Lays the heads' edges out in rows, where each edge is a question and a token for the others.

No graph is rebuilt: a mask keeps a question's answer, and with times its future, from its inputs.
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.sampling.interests import even_spread


@dataclasses.dataclass(frozen=True)
class Masking:
    """What a question may not see, besides its own edge."""

    whole_pairs: bool  # Any other edge to its answer.
    timed: bool  # Any later edge.
    horizon: int  # With times, the answer is one of this many next rows.
    cold_heads: float  # This share of the questions sees no edge to any candidate.
    cold_nodes: float  # This share of a step's nodes has no row, and no interaction.
    unnamed_heads: float  # This share of the heads has no row, so that their edges must speak.


class Rows(NamedTuple):
    """Some rows of edges. A head's list may begin in one row and go on in another."""

    heads: np.ndarray  # [row, edge]
    edges: np.ndarray  # [row, edge]: as the graph numbers them.
    asked: np.ndarray  # [row, edge]: whether it leads to a candidate, and so is a question.
    visible: np.ndarray  # [row, question, edge]
    rest: np.ndarray  # [row, edge]: a sample of these heads' nodes outside the row.
    rest_counts: np.ndarray  # [row, question, edge]: how many edges each of those stands for.


@dataclasses.dataclass(frozen=True)
class Epoch:
    """Every asker's edges: the heads at random, and each one's newest first or else at random."""

    graph: Graph
    num_candidates: int
    masking: Masking
    heads: np.ndarray  # By place.
    edges: np.ndarray
    list_starts: np.ndarray  # By node: the place of its first edge.

    @classmethod
    def of(cls, graph: Graph, dataset: Dataset, masking: Masking, rng: np.random.Generator) -> Self:
        lists, size = graph.base, dataset.num_candidates
        first, stop = (
            (0, size) if dataset.task.both_ends else (dataset.users.start, dataset.num_nodes)
        )
        edges = np.arange(lists.offsets[first], lists.offsets[stop])
        degrees = np.diff(lists.offsets[first : stop + 1])
        heads = np.repeat(np.arange(first, stop), degrees)
        ranks = rng.random(len(edges))
        if masking.timed:  # Attributes come last, as if oldest, so that every question sees them.
            longest = np.repeat(degrees, degrees)
            lags = np.where(lists.neighbours[edges] < size, lists.lags[edges], longest)
            ranks = (ranks + lags) / (longest + 1)
        turns = rng.permutation(len(degrees))
        order = np.argsort(np.repeat(turns, degrees) + ranks)
        starts = np.cumsum(degrees[np.argsort(turns)])[turns] - degrees
        return cls(graph, size, masking, heads[order], edges[order], np.pad(starts, (first, 0)))

    def batches(self, size: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """[batch, row]: the place where each row of `length` edges starts."""
        starts = length * rng.permutation(-(-len(self.edges) // length))
        return np.resize(starts, (max(1, round(len(starts) / size)), size))

    def rows(self, starts: np.ndarray, length: int, rng: np.random.Generator) -> Rows:
        places = starts[:, None] + np.arange(length)
        real, places = places < len(self.edges), np.minimum(places, len(self.edges) - 1)
        heads, edges = self.heads[places], self.edges[places]
        tails = self.graph.base.neighbours[edges]
        cold = rng.random(heads.shape) < self.masking.cold_heads

        def may_see(others: np.ndarray) -> np.ndarray:
            """[row, question, other], for edges at [row, other] places."""
            ends = self.graph.base.neighbours[self.edges[others]][:, None]
            seen = (heads[..., None] == self.heads[others][:, None]) & (ends != heads[..., None])
            seen &= ~(cold[..., None] & (ends < self.num_candidates))
            return seen & (ends != tails[..., None]) if self.masking.whole_pairs else seen

        steps_back = places[:, None] - places[..., None]
        skipped = rng.integers(self.masking.horizon, size=(*heads.shape, 1))
        in_order = steps_back > skipped if self.masking.timed else steps_back != 0
        rest, counts = self._outside(places, rng)
        return Rows(
            heads=heads,
            edges=edges,
            asked=real & (tails < self.num_candidates),
            visible=may_see(places) & in_order & real[:, None],
            rest=self.graph.base.neighbours[self.edges[rest]],
            rest_counts=may_see(rest) * counts[:, None],
        )

    def _outside(self, places: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """An even spread of the places that the two ends of each row cut off from their lists."""
        first, last, slots = places[:, :1], places[:, -1:], np.arange(places.shape[1])[None]
        before = first - self.list_starts[self.heads[first]]
        before *= not self.masking.timed  # Those would be later than the whole row.
        after = (
            self.list_starts[self.heads[last]] + self.graph.spans(self.heads[last])[1] - last - 1
        )
        taken = np.clip(before + after, 1, slots.size)
        picked = even_spread(slots, rng.random(before.shape), before + after, taken)
        rest = np.where(picked < before, first - picked - 1, last + picked - before + 1)
        used = slots < before + after
        return rest * used, (used * (before + after) / taken).astype(np.float32)
