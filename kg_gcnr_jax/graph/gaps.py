"""How many facts each node probably lacks, which makes the answers of two heads comparable.

A list's scores say which answer is next, and not whether there is one: a person who has a
birthplace lacks none.
"""

import functools

import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.newcomers import newcomer_features
from kg_gcnr_jax.graph.statistics import Statistics

CHANCES = (1e-3, 0.98)  # Of having a relation, going by the others.
PRIOR_NODES = 5.0
MOST_COUNTED = 8  # Past this many facts, a node lacks more in proportion.


class Gaps:
    """A relation's gaps sum to about its number of facts: the unit is "for each fact held"."""

    def __init__(self, graph: Graph, statistics: Statistics, num_candidates: int) -> None:
        answered = graph.answer_lists.matrix(graph.spare_node + 1)
        self._graph, self._size = graph, num_candidates
        self._answered, self._weights = answered.tocsr(), statistics.newcomer_weights
        self._features = newcomer_features(answered, statistics.newcomer_relations).tocsr()
        self._fit = functools.cache(self._fitted)
        self.totals = answered.sum(0)  # [relation]

    def as_answers(self, nodes: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """[node, relation]: the missing facts that have the node as their answer."""
        counts = self._answered[nodes][:, relations].toarray()
        factors = np.stack(list(map(self._fit, relations.tolist())))
        factors = factors[np.arange(len(relations)), np.minimum(counts, MOST_COUNTED).astype(int)]
        odds = _odds(self._features[nodes] @ self._weights[relations].T)
        return factors * np.where(counts > 0, counts, odds)

    def as_heads(self, nodes: np.ndarray, relations: np.ndarray) -> np.ndarray:
        return self.as_answers(nodes, self._graph.inverse(relations))

    def _fitted(self, relation: int) -> np.ndarray:
        """By count: the gaps for each fact, or at 0, for each unit of odds.

        By Good-Turing, the nodes with n facts lack about as many as those with n + 1 have.
        """
        counts = self._graph.counts(relation)[: self._size].astype(int)
        nodes, held = np.bincount(counts, minlength=MOST_COUNTED + 1), np.arange(1, MOST_COUNTED)
        usual = 1 - nodes[1] / (counts.sum() + 1)
        of_few = (held + 1) / held * nodes[held + 1] + PRIOR_NODES * usual
        odds = _odds(self._features @ self._weights[relation])[: self._size][counts == 0]
        of_none = (nodes[1] + 0.5) / (odds.sum() + 1)
        return np.r_[of_none, of_few / (nodes[held] + PRIOR_NODES), usual].astype(np.float32)


def _odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances, *CHANCES)
    return chances / (1 - chances)
