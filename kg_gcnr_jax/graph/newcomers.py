"""Who is likely to answer a relation for the first time, going by the relations that they have.

Someone with a spouse and no kind of marriage probably lacks that fact, wherever the walk goes.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

MOST_FEATURES, MOST_NEWCOMERS = 512, 2048
RIDGE = 30.0
CHANCES = (0.005, 0.98)  # What the regression's output is clipped to.


class Newcomers(NamedTuple):
    nodes: np.ndarray  # The likeliest first.
    odds: np.ndarray  # As a multiple of the least odds, less one.


def fit_newcomers(answered: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """A ridge regression of having each relation on having the others.

    From [node, relation] counts, it gives the commonest relations, which are its features, and the
    [relation, feature] weights.
    """
    has = (answered > 0).astype(np.float32)
    common = np.sort(np.argsort(-has.sum(0), kind="stable")[:MOST_FEATURES])
    features = newcomer_features(answered, common).astype(np.float64)
    inverse = np.linalg.inv((features.T @ features).toarray() + RIDGE * np.eye(len(common)))
    weights = (has.T @ features) @ inverse
    own = weights[common, np.arange(len(common))] / np.diag(inverse)
    weights[common] -= own[:, None] * inverse  # As if no relation had been its own feature.
    return common, weights.astype(np.float32)


def newcomer_features(
    answered: scipy.sparse.sparray, relations: np.ndarray
) -> scipy.sparse.sparray:
    return answered[:, relations].log1p()


def likeliest(chances: np.ndarray, counts: np.ndarray) -> Newcomers:
    """Those of the nodes with no count whose chance is highest."""
    chances, size = np.where(counts > 0, 0, chances), min(MOST_NEWCOMERS, len(chances))
    nodes = np.argpartition(-chances, size - 1)[:size].astype(np.int32)
    nodes = nodes[np.argsort(-chances[nodes], kind="stable")]
    clipped = np.clip(np.append(chances[nodes], np.float32(0)), *CHANCES)
    odds = clipped / (1 - clipped)
    return Newcomers(nodes, odds[:-1] / odds[-1] - 1)
