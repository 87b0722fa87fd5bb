"""What is measured once on the training data, and then steers how subgraphs are cut."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from kg_gcnr_jax.data.dataset import Dataset
from kg_gcnr_jax.data.graph import both_ways, relation_counts
from kg_gcnr_jax.data.newcomers import fit_clues
from kg_gcnr_jax.data.questions import Questions

PROFILE_WIDTH = 24
PRIOR_ANSWERS = 20  # How many validation answers the estimate from training is worth.


class Statistics(NamedTuple):
    basis: np.ndarray  # [2 * relation, dim]: shortens a node's relation counts to its profile.
    novelty: np.ndarray  # [2 * relation]: the weight of a first-time answer against others.
    period: float  # The usual seconds between returns to an item; 0 unless items repeat.
    clues: np.ndarray  # The relations that tell who will answer another; none when recommending.
    clue_weights: np.ndarray  # [2 * relation, clue]


def measure(dataset: Dataset) -> Statistics:
    num_relations = len(dataset.relations)
    edges = both_ways(dataset.train, num_relations)
    counts = relation_counts(edges, dataset.num_nodes, num_relations)
    inverses = np.roll(np.arange(2 * num_relations), num_relations)
    answered = counts[: dataset.num_candidates][:, inverses]
    clues = np.zeros(0, int), np.zeros((2 * num_relations, 0), np.float32)
    return Statistics(
        _basis(counts.log1p()),
        _novelty(answered, dataset),
        _period(dataset),
        *(clues if dataset.recommends else fit_clues(answered)),
    )


def _period(dataset: Dataset) -> float:
    if not dataset.repeats:
        return 0.0
    from kg_gcnr_jax.data.events import return_gaps  # Loading a model needs no table reader.

    likes = dataset.train[dataset.is_target(dataset.train)]
    gaps, times = return_gaps(likes), likes.times[np.isfinite(likes.times)]
    return float(np.median(gaps)) if len(gaps) else max(float(np.ptp(times)) / 10, 1.0)


def _basis(profiles: scipy.sparse.csr_array) -> np.ndarray:
    width = profiles.shape[1]
    if width <= PROFILE_WIDTH:
        return np.eye(width, dtype=np.float32) / 2
    from scipy.sparse.linalg import eigsh

    moments = (profiles.T @ profiles).astype(np.float64) / profiles.shape[0]
    values, vectors = eigsh(moments, PROFILE_WIDTH, v0=np.ones(width))
    return (vectors / (2 * np.sqrt(np.maximum(values, 1e-3)))).astype(np.float32)


def _novelty(answered: scipy.sparse.csr_array, dataset: Dataset) -> np.ndarray:
    """From the share of first-time answers: in validation, and in training by Good-Turing."""
    valid, width = Questions.of(dataset.valid, dataset), answered.shape[1]
    asked = valid.relations[valid.owners]
    first_time = answered[valid.answers, asked] == 0 if len(asked) else np.zeros(0)
    expected = ((answered == 1).sum(0) + 0.5) / (answered.sum(0) + 1)
    share = np.bincount(asked, first_time, width) + PRIOR_ANSWERS * expected
    share /= np.bincount(asked, minlength=width) + PRIOR_ANSWERS
    seen = (answered > 0).sum(0)
    odds = share / (1 - share) * (seen + 1) / (answered.shape[0] - seen + 1)
    return np.sqrt(odds).astype(np.float32)  # Tempered: the walk hints at a node's sort too.
