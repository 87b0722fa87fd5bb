"""Pre-trains layer 0 for recommending: ridge-shrunk factors of the graph around the items."""

import dataclasses
from typing import TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, both_ways

FACT_WEIGHTS = (0.0, 0.4)  # Against an interaction. At 0, a graph that misleads does no harm.
EVIDENCE_WEIGHT = 0.5  # Of another event than the target.
RIDGE = 4.0  # In units of the last kept eigenvalue.
DEGREE_POWER = -0.25
POWER_STEPS = 4
JUDGED_ROWS, JUDGED_RIVALS = 4096, 4096
TRAINED_LOGIT = 6.0  # What an interaction scores on average, which sets the table's scale.
SHARPNESS = 0.5  # The power of the history's length that the table is scaled for.
LINK = (0.1, 2.0)  # The weights of their score, and of its damped form, in a logit.

Matrix: TypeAlias = scipy.sparse.csr_array


@dataclasses.dataclass(frozen=True)
class Factors:
    """A [row, width] table, and how it was made."""

    dataset: Dataset
    fact_weight: float
    table: np.ndarray

    def shift(self, visible: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What to add to the table so that it is as if fitted on the `visible` edges alone.

        Factors remember the edges that they were fitted on, so an encoder that was asked for
        those would learn to trust them far too much.
        """
        graph = _ItemGraph.of(self.dataset.train[visible], self.dataset)
        width, items = self.table.shape[1], slice(self.dataset.items.stop)
        table = graph.table(*graph.leading_factors(self.fact_weight, width, rng), width)
        turn, _ = scipy.linalg.orthogonal_procrustes(table[items], self.table[items])
        return table @ turn - self.table


def best_factors(dataset: Dataset, width: int, rng: np.random.Generator) -> Factors:
    """With the items' facts or without, as validation prefers."""
    graph, found = _ItemGraph.of(dataset.train, dataset), []
    for weight in FACT_WEIGHTS if graph.facts.nnz else FACT_WEIGHTS[:1]:
        values, vectors = graph.leading_factors(weight, width, rng)
        found.append(Factors(dataset, weight, graph.table(values, vectors, width)))
    if len(found) == 1:
        return found[0]
    asked = dataset.valid[rng.permutation(len(dataset.valid))[:JUDGED_ROWS]]
    judged = (asked.heads - dataset.users.start, asked.tails)
    rivals = rng.permutation(dataset.items.stop)[:JUDGED_RIVALS]
    return max(found, key=lambda factors: graph.quality(factors.table, *judged, rivals))


@dataclasses.dataclass(frozen=True)
class _ItemGraph:
    history: Matrix  # [user, item]
    facts: Matrix  # [row, item]

    @classmethod
    def of(cls, edges: Edges, dataset: Dataset) -> "_ItemGraph":
        def to_items(edges: Edges, first: int, last: int) -> Matrix:
            edges = edges[(edges.tails < dataset.items.stop) & (edges.heads < last)]
            entries = (np.ones(len(edges), np.float32), (edges.heads - first, edges.tails))
            return Matrix(entries, shape=(last - first, dataset.items.stop))

        is_event, rows = dataset.is_event(edges), dataset.entities.stop
        likes, events = (
            to_items(edges[kept], rows, dataset.num_nodes).minimum(1)
            for kept in (dataset.is_target(edges), is_event)
        )
        history = likes.maximum(events * EVIDENCE_WEIGHT)
        return cls(history, to_items(both_ways(edges[~is_event]), 0, rows))

    def leading_factors(
        self, fact_weight: float, width: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Eigenvalues and vectors of the items' similarity, by randomised subspace iteration."""
        parts = [self.history, self.facts * fact_weight] if fact_weight else [self.history]
        matrix = scipy.sparse.vstack(parts, "csr")
        matrix = matrix[np.diff(matrix.indptr) > 0]
        matrix *= np.diff(matrix.indptr)[:, None] ** DEGREE_POWER
        matrix = (matrix * (self.history.sum(0) + 1) ** DEGREE_POWER).astype(np.float32).tocsr()
        items = matrix.shape[1]
        rank = max(1, min(width, items // 4))
        basis = rng.standard_normal((items, min(rank + 20, items)), np.float32)
        for _ in range(POWER_STEPS):
            basis = _orthonormal(matrix.T @ (matrix @ basis))
        image = matrix @ basis
        values, turn = np.linalg.eigh(image.T @ image)
        least = max(1e-4 * values[-1], 1e-9)
        return np.maximum(values[::-1][:rank], least), basis @ turn[:, ::-1][:, :rank]

    def table(self, values: np.ndarray, vectors: np.ndarray, width: int) -> np.ndarray:
        """Any other entity gets the mean of its items."""
        used = (self.history.sum(0) > 0).astype(np.float32)
        items = vectors * np.sqrt(values / (values + RIDGE * values[-1])) * used[:, None]
        items *= self._scale(items)
        table = self.facts @ items / np.maximum(self.facts @ used, 1)[:, None]
        table[: len(items)] = items
        return np.pad(table, ((0, 0), (0, width - len(values)))).astype(np.float32)

    def quality(
        self, table: np.ndarray, users: np.ndarray, answers: np.ndarray, rivals: np.ndarray
    ) -> float:
        """The discounted gain of held-out answers. An unused item has its facts' mean vector."""
        of_facts = self.facts.T @ table / np.maximum(self.facts.sum(0), 1)[:, None]
        items = np.where(self.history.sum(0)[:, None] > 0, table[: len(of_facts)], of_facts)
        histories = self.history[users]
        tastes = histories @ items
        is_above = tastes @ items[rivals].T >= (tastes * items[answers]).sum(1, keepdims=True)
        is_above[histories[:, rivals].nonzero()] = False
        above = np.count_nonzero(is_above & (rivals != answers[:, None]), axis=1)
        return float(np.sum(1 / np.log2(2 + above)))

    def _scale(self, items: np.ndarray) -> float:
        sizes = self.history.sum(1)
        sums = ((self.history @ items) ** 2).sum(1)
        logits = sums / np.maximum(sizes, 1) ** 2 * (1 + sizes) ** SHARPNESS
        return float(np.sqrt(TRAINED_LOGIT * np.count_nonzero(sizes) / max(logits.sum(), 1e-9)))


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Through the small Gram matrix, which is several times faster than a QR of a tall one."""
    columns = columns.astype(np.float64)
    values, turn = np.linalg.eigh(columns.T @ columns)
    scales = np.where(values > 1e-12 * values[-1], np.maximum(values, 1e-300) ** -0.5, 0)
    return (columns @ (turn * scales)).astype(np.float32)
