"""The filtered rank of each true answer."""

import math

import jax
import numpy as np
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.ranking.ranker import Ranker, Scored


def filtered_ranks(ranker: Ranker, questions: AnswerSets, true: AnswerSets) -> np.ndarray:
    """The rank of each answer, with the other answers in `true` filtered out."""

    def rank(scored: Scored) -> np.ndarray:
        asked = questions[scored.rows]
        return ranks_of(asked, scored.scores, rivals_of(asked, scored, true))

    return np.concatenate([[], *ranker.map(rank, questions.heads, questions.relations)])


def rivals_of(asked: AnswerSets, scored: Scored, true: AnswerSets) -> np.ndarray:
    """[query, candidate]: the wrong answers that may be given."""
    rivals = scored.allowed.copy()
    true.mask_answers(rivals, asked.heads, asked.relations)
    rivals[asked.owners, asked.answers] = False
    return rivals


def ranks_of(asked: AnswerSets, scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    step = 2 * len(rivals)  # Answers are ranked this many at a time, so one shape is compiled.
    size = math.ceil(len(asked.answers) / step) * step
    pairs = (np.resize(x, size).reshape(-1, step) for x in (asked.owners, asked.answers))
    arrays = jax.device_put((scores, rivals))
    ranks = [_ranks(*arrays, *pair) for pair in zip(*pairs, strict=True)]
    return np.concatenate(ranks)[: len(asked.answers)]


@jit()
def _ranks(scores: Array, rivals: Array, owners: Array, answers: Array) -> Array:
    return ops.filtered_rank(scores[owners], answers, where=rivals[owners])
