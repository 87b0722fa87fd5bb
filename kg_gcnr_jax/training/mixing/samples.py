"""Scores validation questions, and keeps a sample of each one's candidates that stands for all."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.networks.mix import (
    Evidence,
)
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.ranker import Request, Scored
from kg_gcnr_jax.ranking.shortlists import Shortlisting
from kg_gcnr_jax.sampling.spreading import in_rows, padded_rows
from kg_gcnr_jax.training.run import Run

LEADERS = 96  # A question's sample has its answers and best rivals, and then some of the rest.
PLACES, ALL_PLACES = (128, 256), 2**17  # Of one sample, and what all together aim for.
# Of its shortlists. A mix that never saw the candidates just off a list could rate them too high.
BREADTH = 3
LEAST_QUESTIONS = 1024  # Gathered even when time is up; as many as the quick config takes.


class Samples(NamedTuple):
    """Of each question's candidates."""

    evidence: Evidence
    stands_for: Any  # [question, place]: how many candidates this one represents; 0 for padding.
    labels: Any
    relations: Any
    degrees: Any
    right_kind: Any  # [question, place]: whether the candidate suits the relation.


def gather(
    run: Run, params: Params, questions: AnswerSets, time_is_up: Callable[[], bool]
) -> Samples:
    asked = _with_few_answers(questions, run.rng("mix"))
    including = padded_rows(np.split(asked.answers, asked.offsets[1:-1]), -1)
    # A node with no edge and no row is a candidate only because validation names it: no evidence.
    linked = run.view.graph.degrees[: run.dataset.num_candidates] > 0
    if (unlisted := run.dataset.content.unlisted) is not None:
        linked |= ~unlisted
    sample, gathered = functools.partial(_sample, run, asked.only(linked[asked.answers])), []
    # With one sample for all, the mix could favour a sort of candidate that only answers bring in.
    offsets = run.rng("mix", 2**31).random(len(asked))
    shortlisting = Shortlisting(including, breadth=BREADTH, offsets=offsets)
    request = Request(asked.heads, asked.relations, shortlisting=shortlisting)
    for batch in run.ranker(params).map(sample, *request):
        gathered.append(batch)
        if time_is_up() and len(gathered) * len(batch.labels) >= LEAST_QUESTIONS:
            break
    return jax.tree.map(lambda *parts: np.concatenate(parts), *gathered)


def _sample(run: Run, questions: AnswerSets, scored: Scored) -> Samples:
    count, queries, listed = len(scored.rows), scored.batch.queries, scored.shortlist
    asked = questions[np.resize(scored.rows, len(scored.scores))]
    is_answer = np.zeros((len(asked), run.dataset.num_candidates), bool)
    is_answer[asked.owners, asked.answers], is_rival = True, ~is_answer
    run.valid.mask_answers(is_rival, asked.heads, asked.relations)
    shown = listed.of(is_answer) & scored.allowed
    allowed = shown | listed.of(is_rival) & scored.allowed
    order = np.argsort(np.where(shown, -np.inf, np.where(allowed, -scored.scores, np.inf)))
    counts = allowed if listed.stands_for is None else allowed * listed.stands_for
    ranks = np.cumsum(in_rows(counts, order), 1, dtype=float)  # Among all candidates.
    places = int(np.clip(ALL_PLACES // len(questions), *PLACES))
    bands = _bands(run.dataset.num_candidates, places)
    starts, widths = (np.pad(part, (0, places - len(part))) for part in bands)
    drawn = starts + widths * run.rng("mix", 1 + scored.rows[0]).random((len(order), places))
    at_ranks = np.stack([*map(functools.partial(np.searchsorted, side="right"), ranks, drawn)])
    columns = in_rows(order, np.minimum(at_ranks, order.shape[1] - 1))

    def pick(values: Any) -> np.ndarray:
        return np.take_along_axis(values, columns, 1)[:count]

    stands_for = (widths * (drawn < ranks[:, -1:]))[:count]
    return Samples(
        jax.tree.map(pick, scored.evidence),
        stands_for,
        pick(shown) & (stands_for > 0),
        queries.relations[:count],
        queries.degrees[:count],
        pick(listed.of(run.view.right_kinds(asked.heads, asked.relations)[1])),
    )


def _with_few_answers(questions: AnswerSets, rng: np.random.Generator) -> AnswerSets:
    """At most half of the leaders' places go to answers, drawn at random."""
    owners = questions.owners
    places = np.argsort(np.argsort(owners + rng.random(len(owners)))) - questions.offsets[owners]
    return questions.only(places < LEADERS // 2)


def _bands(size: int, places: int) -> tuple[np.ndarray, np.ndarray]:
    """The first rank and the width of each band of ranks, from which one candidate is drawn.

    Bands widen with the rank. An even sample would seldom hold any of the strong rivals.

    >>> starts, widths = _bands(100_000, 128)
    >>> len(starts), int(widths[:LEADERS].max()), int(widths.sum())
    (128, 1, 100000)
    """
    widening = np.geomspace(LEADERS, max(size, LEADERS), places - LEADERS + 1).round()
    edges = np.maximum(np.append(np.zeros(LEADERS), widening), np.arange(places + 1))
    edges = np.unique(np.minimum(edges, size)).astype(int)
    return edges[:-1], np.diff(edges).astype(np.float32)
