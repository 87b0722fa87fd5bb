"""Lists and probabilities for questions that are already rows."""

from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.explaining.explainer import Explainer
from kg_gcnr_jax.graph.graph import with_guest
from kg_gcnr_jax.networks.mix import calibrated_log_odds
from kg_gcnr_jax.ranking.ranker import Edit, Ranker, Scored, best

CERTAIN = 1 - 1e-12  # Only a pair that the graph holds gets exactly 1.
NO_EVIDENCE = 0.49  # For an unknown id: even odds, on the side that a threshold of 0.5 refuses.

_log_odds = jit()(calibrated_log_odds)


class Ask(NamedTuple):
    """The arguments of `Ranker.map`."""

    heads: np.ndarray
    relations: np.ndarray
    among: np.ndarray | None = None
    edit: Edit | None = None


class Listed(NamedTuple):
    """One entry for each answer given, by question and then best first."""

    questions: np.ndarray
    answers: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray


def ask_as_guest(
    ranker: Ranker, relations: np.ndarray, nodes: np.ndarray, among: np.ndarray | None = None
) -> Ask:
    """What to recommend to a new user who has these edges."""
    view = ranker.view
    graph = with_guest(view.builder.graph, relations, nodes, view.statistics.basis)
    return Ask(
        np.array([graph.guest]),
        np.array([view.dataset.task.target]),
        among,
        Edit(graph, graph.guest),
    )


def top_lists(
    ranker: Ranker, ask: Ask, k: int, closed: tuple[np.ndarray, Edges] | None = None
) -> Listed:
    """Each question's `k` best answers, or fewer. `closed` is what `Lookup.exclusions` gives."""
    closed_pairs = AnswerSets.of(closed[1], ranker.view.dataset) if closed else None

    def pick(scored: Scored) -> Listed:
        if closed and closed_pairs is not None:
            scored.allowed[:, closed[0]] = False
            closed_pairs.mask_answers(
                scored.allowed, ask.heads[scored.rows], ask.relations[scored.rows]
            )
        nodes, scores = best(scored, k)
        rows, places = np.nonzero(scores > -np.inf)
        return Listed(scored.rows[rows], nodes[rows, places], places + 1, scores[rows, places])

    nothing = Listed(*np.zeros((3, 0), int), np.zeros(0, np.float32))  # type: ignore[call-arg]
    return Listed(*map(np.concatenate, zip(nothing, *ranker.map(pick, *ask), strict=True)))


def probabilities(ranker: Ranker, pairs: Edges) -> np.ndarray:
    """Each pair's calibrated probability."""
    keys = np.stack([pairs.heads, pairs.relations], axis=1)
    asked, owners = np.unique(keys, axis=0, return_inverse=True)
    order, result = np.argsort(owners, kind="stable"), np.zeros(len(pairs))
    starts = np.searchsorted(owners[order], np.arange(len(asked) + 1))

    def look_up(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        rows = order[starts[scored.rows[0]] : starts[scored.rows[-1] + 1]]
        queries = owners[rows] - scored.rows[0]
        return rows, pair_probabilities(ranker, scored, queries, pairs.tails[rows])

    for rows, values in ranker.map(look_up, *asked.T):
        result[rows] = values
    return result


def pair_probabilities(
    ranker: Ranker, scored: Scored, queries: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    """The chance that each pair of a batch is true, where half are drawn at random."""
    known, asked = scored.batch.known, scored.batch.queries
    right_heads, right_answers = ranker.view.right_kinds(asked.heads, asked.relations)
    drawn_from = np.maximum((right_answers & ~known).sum(1, keepdims=True), 1)
    log_ratios = scored.scores + np.log(drawn_from, dtype=np.float32)
    table = np.asarray(_log_odds(ranker.params["mix"], log_ratios, asked.degrees))
    unknown = (tails >= table.shape[1]) | (asked.heads[queries] == ranker.view.dataset.num_nodes)
    pairs = (queries, np.where(unknown, 0, tails))
    misfits = ~(right_heads[queries] & right_answers[pairs])
    log_odds = table[pairs].astype(float) + misfits * ranker.params["mix"]["misfit"]
    chances = np.minimum(np.exp(-np.logaddexp(0, -log_odds)), CERTAIN)
    return np.where(unknown, NO_EVIDENCE, np.where(known[pairs], 1.0, chances))


def explanations(
    ranker: Ranker, ask: Ask, questions: np.ndarray, answers: np.ndarray, listed: bool = True
) -> dict[str, list]:
    """The `explanation` and `paths` columns for answers, each to one of the asked questions.

    Answers that the model has not `listed` itself may be known already, or pruned.
    """
    found: list[Any] = [None] * len(answers)
    order = np.argsort(questions, kind="stable")
    for rows in filter(len, np.split(order, np.flatnonzero(np.diff(questions[order])) + 1)):
        head, relation = ask.heads[questions[rows[0]]], ask.relations[questions[rows[0]]]
        edit = ask.edit or Edit(ranker.view.builder.graph, head)
        explainer = Explainer(ranker, edit, relation, ask.among)
        explained = (explainer.explain if listed else explainer.explain_any)(answers[rows])
        for row, explanation in zip(rows, explained, strict=True):
            found[row] = explanation
    return {"explanation": [one.text for one in found], "paths": [one.paths for one in found]}
