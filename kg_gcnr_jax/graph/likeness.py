"""How alike two items are, going by their audiences and by what describes them."""

import dataclasses

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.content import FACTS, dense_row
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.graph.graph import Graph

DESCRIPTION_SHARE = 0.5  # Of the likeness, where items have attributes or facts.
CONTENT_SHARE = 0.5  # Of the way to 1, that equal words or vectors raise the likeness by.
AMOUNT_WEIGHT = 0.5  # A shared range of prices or dates says less than a shared category.
SHRINKAGE = 10  # Users added to each audience, so that one shared user proves little.
MOST_CROSSED = 500_000  # Edges, in the search for an item's like.


def amounts(dataset: Dataset) -> np.ndarray:
    """The relations that lead to numbers or dates."""
    columns = (pair for rules in dataset.rules.attributes.values() for pair in rules.items())
    names = (name for name, rule in columns if rule.kind in ("number", "date"))
    return dataset.relations.rows(map(dataset.rules.background_relation, names))


@dataclasses.dataclass(frozen=True)
class Likeness:
    """From 0 to 1: the mean cosine of two audiences and two descriptions, raised by words."""

    graph: Graph
    dataset: Dataset

    def between(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[item, other]"""
        features = self._features(np.append(items, others))
        in_graph = (features[: len(items)] @ features[len(items) :].T).toarray()
        if not self._content:
            return in_graph
        in_content = np.mean([table[items][:, others].toarray() for table in self._content], 0)
        return in_graph + CONTENT_SHARE * in_content * (1 - in_graph)

    def nearness(self, item: int) -> np.ndarray:
        """[candidate]: a quick estimate, by which to pick the items that are worth comparing."""
        _, nodes, weights = self._entries(np.array([item]))
        degrees = self.graph.spans(nodes)[1]
        order = np.argsort(degrees, kind="stable")
        order = order[np.cumsum(degrees[order]) - degrees[order] <= MOST_CROSSED]
        nodes, weights, size = nodes[order], weights[order], self.dataset.num_candidates
        places, edges = self.graph.edges_from(nodes)
        ends = np.minimum(self.graph.of_edges("neighbours", edges), size)
        is_user = nodes >= self.dataset.users.start
        users, description = (
            np.bincount(ends, (weights**2 * side)[places], size + 1)[:size]
            for side in (is_user, ~is_user)
        )
        audiences = self.graph.counts(self.dataset.task.target) + SHRINKAGE
        nearness = description + users * np.sqrt(audiences[item] / audiences[:size])
        for table in self._content:
            nearness += dense_row(table, item) * max(nearness.max(), 1)
        return nearness

    @property
    def _content(self) -> list[scipy.sparse.csr_array]:
        """The cosines by words and by vectors. Facts are in the graph already."""
        return [table for name, table in self.dataset.content.likeness.items() if name != FACTS]

    def _features(self, items: np.ndarray) -> scipy.sparse.csr_array:
        """[item, feature]: rows whose inner products are the likenesses."""
        places, nodes, weights = self._entries(items)
        shared, columns = np.unique(nodes, return_inverse=True)
        return scipy.sparse.csr_array((weights, (places, columns)), (len(items), len(shared)))

    def _entries(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each neighbour of each item: the item's place, the neighbour and its weight."""
        places, edges = self.graph.edges_from(items)
        pairs, firsts = np.unique(places << 32 | self.graph.of_edges("neighbours", edges), True)
        places, nodes = pairs >> 32, pairs & 0xFFFFFFFF
        is_user, degrees = nodes >= self.dataset.users.start, self.graph.spans(nodes)[1]
        # What few items have says most about them.
        weights = np.log1p(self.dataset.num_candidates / np.maximum(degrees, 1))
        is_amount = np.isin(self.graph.of_edges("relations", edges[firsts]), amounts(self.dataset))
        weights[is_amount] *= AMOUNT_WEIGHT
        groups = 2 * places + is_user
        sizes = np.bincount(groups)[groups]
        squares = np.bincount(groups, weights**2)[groups] * (1 + is_user * SHRINKAGE / sizes)
        share = DESCRIPTION_SHARE if len(self.dataset.entities) else 0
        return places, nodes, weights * np.sqrt(np.where(is_user, 1 - share, share) / squares)
