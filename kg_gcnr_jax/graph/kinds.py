"""Which nodes are of the kind that answers a relation.

A table of entities may declare their kinds. Otherwise they follow from the relations that nodes
have: a disease that no drug treats yet can still answer `treats`, since it too has symptoms.
"""

import functools

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.graph.graph import Graph

# Two relations take the same kind if they share at least this part of the nodes that chance would
# give them. A few wrong facts then join no kinds.
LEAST_OVERLAP = 0.5
# A relation takes a declared kind that has this share of its answers, or of which this many answer.
LEAST_OF_ANSWERS, LEAST_OF_KIND = 0.02, 0.1
MOST_LONE = 0.05  # If more of its answers are alone of their kind, it may take any kind.


class Kinds:
    def __init__(self, graph: Graph, dataset: Dataset) -> None:
        self._graph = graph
        self._answers = graph.answer_lists.matrix(graph.spare_node + 1).sign()
        self._num_linked = np.count_nonzero(graph.degrees)
        self._members = _members(dataset, graph.spare_node + 1)
        self._is_declared = self._members.sum(1) > 0
        self.can_answer = functools.lru_cache(256)(self._can_answer)
        self.is_taken = functools.lru_cache(256)(self._is_taken)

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
        inferred = self._answers @ alike.astype(np.float32) > 0
        return np.where(self._is_declared, self.is_taken(relation), inferred)

    def _is_taken(self, relation: int) -> np.ndarray:
        """[node]: False only for one whose declared kinds the relation does not take."""
        counts = self._graph.counts(relation)
        facts, nodes = counts @ self._members, np.sign(counts) @ self._members
        if not facts.any() or np.sum(facts == 1) > MOST_LONE * facts.sum():
            return np.ones(len(counts), bool)
        taken = facts >= LEAST_OF_ANSWERS * facts.sum()
        taken |= nodes >= LEAST_OF_KIND * self._members.sum(0)
        return (self._members @ taken.astype(np.float32) > 0) | ~self._is_declared


def _members(dataset: Dataset, num_nodes: int) -> scipy.sparse.csc_array:
    """[node, declared kind]"""
    groups = (dataset.entities.rows(ids) for ids in dataset.rules.entities_by_kind.values())
    rows = [group[group != UNKNOWN] for group in groups]
    offsets = np.cumsum([0, *map(len, rows)])
    entries = (np.ones(offsets[-1], np.float32), np.concatenate([offsets[:0], *rows]), offsets)
    return scipy.sparse.csc_array(entries, (num_nodes, len(rows)))
