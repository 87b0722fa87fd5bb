"""What is counted on the training data, and then steers how subgraphs are cut."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, both_ways, return_gaps
from kg_gcnr_jax.graph.neighbour_lists import relation_counts
from kg_gcnr_jax.graph.newcomers import fit_newcomers

PROFILE_WIDTH = 24
MOST_NEW = 0.98
RECENT_SHARE = 0.05  # With times, these last rows show how often an answer is new.


class Statistics(NamedTuple):
    """`basis` and `period` are units of measure, and hold for a whole run.

    The others predict answers, so each round takes them from its visible edges alone.
    """

    basis: np.ndarray  # [2 * relation, dim]: shortens a node's relation counts to its profile.
    novelty: np.ndarray  # [2 * relation]: the weight of a first-time answer against others.
    period: float  # The usual seconds between returns to an item; 0 unless items repeat.
    newcomer_relations: np.ndarray  # See `fit_newcomers`; none unless both ends are asked for.
    newcomer_weights: np.ndarray  # [2 * relation, feature]


def graph_statistics(dataset: Dataset, new_answers: float = 0.0) -> Statistics:
    """From the training rows. `new_answers` is `Hiding.new_answers`."""
    counts = _relation_counts(dataset.train, dataset)
    linked = counts[np.diff(counts.indptr) > 0]
    novelty, *newcomers = _predictors(dataset.train, counts, dataset, new_answers)
    return Statistics(_basis(linked.log1p()), novelty, _period(dataset), *newcomers)


def round_statistics(
    whole: Statistics, edges: Edges, dataset: Dataset, new_answers: float
) -> Statistics:
    """For a graph of some of the training `edges`."""
    novelty, *newcomers = _predictors(edges, _relation_counts(edges, dataset), dataset, new_answers)
    return Statistics(whole.basis, novelty, whole.period, *newcomers)


def _relation_counts(edges: Edges, dataset: Dataset) -> scipy.sparse.csr_array:
    directed = both_ways(edges, dataset.inverses)
    return relation_counts(directed, dataset.num_nodes, len(dataset.relations))


def _predictors(
    edges: Edges, counts: scipy.sparse.csr_array, dataset: Dataset, new_answers: float
) -> tuple[np.ndarray, ...]:
    width = counts.shape[1]
    answered = counts[: dataset.num_candidates][:, dataset.inverses]
    newcomers = np.zeros(0, int), np.zeros((width, 0), np.float32)
    novelty = _novelty(answered, edges, dataset, new_answers)
    return novelty, *(fit_newcomers(answered) if dataset.task.both_ends else newcomers)


def _period(dataset: Dataset) -> float:
    if not dataset.task.repeats:
        return 0.0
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


def _novelty(
    answered: scipy.sparse.csr_array, edges: Edges, dataset: Dataset, new_answers: float
) -> np.ndarray:
    """From the share of first-time answers: by Good-Turing, or in the latest rows."""
    targets = list(dataset.task.targets)
    share = ((answered == 1).sum(0) + 0.5) / (answered.sum(0) + 1)
    if len(timed := edges[dataset.is_target(edges) & np.isfinite(edges.times)]):
        recent = timed.times >= np.quantile(timed.times, 1 - RECENT_SHARE)
        first_time = ~np.isin(timed.tails[recent], timed.tails[~recent])
        share[targets] = (first_time.sum() + 0.5) / (len(first_time) + 1)
    share[targets] = np.minimum(share[targets] + new_answers, MOST_NEW)
    seen = (answered > 0).sum(0)
    odds = share / (1 - share) * (seen + 1) / (answered.shape[0] - seen + 1)
    return np.sqrt(odds).astype(np.float32)  # Tempered: the walk hints at a node's sort too.
