"""The calibrated probability of a pair or a fact."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.networks.mix import calibrated_log_odds
from kg_gcnr_jax.ranking.ranker import Ranker, Scored

CERTAIN = 1 - 1e-12  # Only a pair that the graph holds gets exactly 1.
NO_EVIDENCE = 0.49  # For an unknown id: even odds, on the side that a threshold of 0.5 refuses.

# From a batch, and the query and the tail of each of its pairs.
Reader = Callable[[Scored, np.ndarray, np.ndarray], np.ndarray]


def probabilities(ranker: Ranker, pairs: Edges) -> np.ndarray:
    """Each pair's calibrated probability."""
    return of_pairs(ranker, pairs, functools.partial(pair_probabilities, ranker))


def of_pairs(
    ranker: Ranker, pairs: Edges, read: Reader, advance: Callable[[int], object] = int
) -> np.ndarray:
    """What `read` finds for each pair, on the first axis. Pairs of one question share its work."""
    keys = np.stack([pairs.relations, pairs.heads], axis=1)
    asked, owners = np.unique(keys, axis=0, return_inverse=True)
    order, found = np.argsort(owners, kind="stable"), []
    starts = np.searchsorted(owners[order], np.arange(len(asked) + 1))

    def look_up(scored: Scored) -> np.ndarray:
        rows = order[starts[scored.rows[0]] : starts[scored.rows[-1] + 1]]
        return read(scored, owners[rows] - scored.rows[0], pairs.tails[rows])

    for values in ranker.map(look_up, asked[:, 1], asked[:, 0]):
        found.append(values)
        advance(len(values))
    return np.concatenate(found)[np.argsort(order)] if found else np.zeros(0)


def pair_probabilities(
    ranker: Ranker, scored: Scored, queries: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    """The chance that each pair of a batch is true, where half are drawn at random."""
    known, asked = scored.batch.known, scored.batch.queries
    right_heads, right_answers = ranker.view.right_kinds(asked.heads, asked.relations)
    drawn_from = np.maximum((right_answers & ~known).sum(1, keepdims=True), 1)
    unknown = (tails >= known.shape[1]) | (asked.heads[queries] == ranker.view.dataset.num_nodes)
    pairs = (queries, np.where(unknown, 0, tails))
    misfits = ~(right_heads[queries] & right_answers[pairs])
    log_ratios = (scored.scores[pairs] + np.log(drawn_from[queries, 0]))[:, None]
    log_odds: Any = calibrated_log_odds(
        ranker.params["mix"], log_ratios, asked.degrees[queries], np
    )
    log_odds = log_odds[:, 0] + misfits * ranker.params["mix"]["misfit"]
    chances = np.minimum(np.exp(-np.logaddexp(0, -log_odds)), CERTAIN)
    return np.where(unknown, NO_EVIDENCE, np.where(known[pairs], 1.0, chances))
