"""Which nodes are of the kind that answers a relation, going by the relations that they have.

A disease that no drug treats yet can still answer `treats`: like those that do, it has symptoms.
"""

import functools

import numpy as np

from kg_gcnr_jax.graph.graph import Graph

# Two relations take the same kind if they share at least this part of the nodes that chance would
# give them. A few wrong facts then join no kinds.
LEAST_OVERLAP = 0.5


class Kinds:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._answers = graph.answer_lists.matrix(graph.spare_node + 1).sign()
        self._num_linked = np.count_nonzero(graph.degrees)
        self.can_answer = functools.lru_cache(256)(self._can_answer)

    def can_ask(self, heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """[query]: whether each head is of the kind that has the relation."""
        pairs = zip(heads.tolist(), self._graph.inverse(relations).tolist(), strict=True)
        return np.array([self.can_answer(inverse)[head] for head, inverse in pairs], bool)

    def _can_answer(self, relation: int) -> np.ndarray:
        """[node]; all of them, if the graph has no fact of the relation."""
        answered, sizes = self._graph.counts(relation) > 0, np.diff(self._answers.indptr)
        if not answered.any():
            return ~answered
        by_chance = sizes * answered.sum() / self._num_linked
        alike = answered.astype(np.float32) @ self._answers >= LEAST_OVERLAP * by_chance
        return self._answers @ alike.astype(np.float32) > 0
