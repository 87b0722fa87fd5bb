"""Who is likely to answer a relation for the first time, going by the relations that they have.

Someone with a spouse and no kind of marriage probably lacks that fact, wherever the walk goes.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from kg_gcnr_jax.graph.graph import Graph

MOST_CLUES, MOST_NEWCOMERS = 512, 2048
RIDGE = 30.0
CHANCES = (0.005, 0.98)  # What the regression's output is clipped to.


class Newcomers(NamedTuple):
    nodes: np.ndarray  # The likeliest first.
    lifts: np.ndarray  # How many times the least odds each one has, less one.


def fit_clues(answered: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """From [node, relation] counts: the commonest relations, and their [relation, clue] weights.

    The weights are a ridge regression of having a relation on having the others.
    """
    has = (answered > 0).astype(np.float32)
    clues = np.sort(np.argsort(-has.sum(0), kind="stable")[:MOST_CLUES])
    features = answered[:, clues].log1p().astype(np.float64)
    inverse = np.linalg.inv((features.T @ features).toarray() + RIDGE * np.eye(len(clues)))
    weights = (has.T @ features) @ inverse
    own = weights[clues, np.arange(len(clues))] / np.diag(inverse)
    weights[clues] -= own[:, None] * inverse  # As if no relation had been its own clue.
    return clues, weights.astype(np.float32)


def clue_table(graph: Graph, clues: np.ndarray) -> scipy.sparse.csc_array:
    """[node, clue]: the features of the regression."""
    lists = (np.log1p(graph.answer_counts), graph.answer_nodes, graph.answer_offsets)
    return scipy.sparse.csc_array(lists, (graph.guest + 1, 2 * graph.num_relations))[:, clues]


def likeliest(chances: np.ndarray, counts: np.ndarray) -> Newcomers:
    """Those of the nodes with no count whose chance is highest."""
    chances, size = np.where(counts > 0, 0, chances), min(MOST_NEWCOMERS, len(chances))
    nodes = np.argpartition(-chances, size - 1)[:size].astype(np.int32)
    nodes = nodes[np.argsort(-chances[nodes], kind="stable")]
    clipped = np.clip(np.append(chances[nodes], np.float32(0)), *CHANCES)
    odds = clipped / (1 - clipped)
    return Newcomers(nodes, odds[:-1] / odds[-1] - 1)
