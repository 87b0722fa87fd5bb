"""Judges the graph's own facts, each on a graph that lacks it."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
import scipy  # It imports scipy.special on first use.

from kg_gcnr_jax.curating.progress import progress_bar
from kg_gcnr_jax.dataset.edges import Edges, among, both_ways, latest, linking
from kg_gcnr_jax.dataset.known import KnownRows
from kg_gcnr_jax.explaining.explainer import explanations
from kg_gcnr_jax.networks.mix import init_mix
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.probabilities import of_pairs, pair_probabilities
from kg_gcnr_jax.ranking.ranker import Ranker, Request, Scored
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.sampling.for_training.rounds import held_out_pairs_are_unlinked

FOLDS = 8  # Each is hidden in turn. More would cost a question for nearly every fact.
# A true fact may have lost its support to its own fold. So the worst are judged again, few at once.
SUSPECT_FOLDS, SUSPECTS_PER_PLACE, MOST_SUSPECTS = 24, 4, 4000
NO_ANSWER = -1


class Doubts(NamedTuple):
    """Facts, the least supported first."""

    facts: Edges
    probabilities: np.ndarray
    # The question at the end that seems wrong, and its likelier answer or `NO_ANSWER`.
    questions: Edges
    doubts_head: np.ndarray


def facts_to_audit(ranker: Ranker, relations: np.ndarray) -> Edges:
    edges = ranker.view.edges
    edges = edges[np.isin(edges.relations, relations)]
    return edges[latest(edges)]


def audit(ranker: Ranker, facts: Edges, k: int) -> Doubts:
    count = min(SUSPECTS_PER_PLACE * k, MOST_SUSPECTS, len(facts))
    verdicts, inverses = np.zeros((2, len(facts), 3)), ranker.view.dataset.inverses
    with progress_bar("audit", 2 * (len(facts) + count)) as bar:

        def judge(rows: np.ndarray, folds: int) -> None:
            for fold, judging in _in_folds(ranker, facts[rows], folds):
                asked = both_ways(facts[rows[fold]], inverses)
                found = of_pairs(judging, asked, functools.partial(_verdicts, judging), bar.update)
                verdicts[:, rows[fold]] = found.reshape(2, len(fold), -1)

        if count < len(facts):
            judge(np.arange(len(facts)), FOLDS)
        judge(np.argsort(verdicts[..., 0].sum(0), kind="stable")[:count], SUSPECT_FOLDS)
    log_odds, rivals, rival_scores = np.moveaxis(verdicts, 2, 0)
    worst = np.argsort(log_odds.sum(0), kind="stable")[:k]
    ends = rival_scores[:, worst].argmax(0)
    questions = both_ways(facts, inverses)[worst + ends * len(facts)]
    questions = dataclasses.replace(questions, tails=rivals[ends, worst].astype(np.int32))
    return Doubts(
        facts[worst], scipy.special.expit(log_odds[:, worst].mean(0)), questions, ends == 1
    )


def explain_likelier(ranker: Ranker, doubts: Doubts) -> dict[str, list]:
    """The paths to each likelier answer, on a graph without the fact."""
    count, rows = len(doubts.facts), np.flatnonzero(doubts.questions.tails != NO_ANSWER)
    columns: dict[str, list] = {"explanation": [""] * count, "paths": [[] for _ in range(count)]}
    with progress_bar("explain", len(rows)) as bar:
        for fold, judging in _in_folds(ranker, doubts.facts[rows], SUSPECT_FOLDS):
            asked = doubts.questions[rows[fold]]
            request = Request(asked.heads, asked.relations)
            found = explanations(judging, request, np.arange(len(fold)), asked.tails, listed=False)
            for name, values in found.items():
                for row, value in zip(rows[fold], values, strict=True):
                    columns[name][row] = value
            bar.update(len(fold))
    return columns


def _verdicts(ranker: Ranker, scored: Scored, queries: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """[fact, 3]: its log odds, a likelier answer, and that one's score."""
    scores = np.where(scored.allowed, scored.scores, -np.inf)
    best = scores.argmax(1)[queries]
    is_likelier = scores[queries, best] > scores[queries, tails]
    log_odds = scipy.special.logit(
        np.maximum(pair_probabilities(ranker, scored, queries, tails), 1e-30)
    )
    rivals = np.where(is_likelier, best, NO_ANSWER)
    return np.stack([log_odds, rivals, np.where(is_likelier, scores[queries, best], -np.inf)], 1)


def _in_folds(ranker: Ranker, facts: Edges, count: int) -> Iterator[tuple[np.ndarray, Ranker]]:
    """Some rows of `facts`, and a ranker that lacks them. A head's facts go to different folds."""
    view, lots = ranker.view, np.random.default_rng(0).random(len(facts))
    order = np.lexsort((lots, facts.relations, facts.heads))
    hides = linking if held_out_pairs_are_unlinked(view.dataset) else among
    params = _leaning_on_paths(ranker)
    for fold in filter(len, (order[start::count] for start in range(count))):
        visible = view.edges[~hides(view.edges, facts[fold])]
        known = KnownRows(visible, Edges.of(), view.known.closed)
        without = View(view.dataset, view.statistics, view.config, known)
        yield fold, dataclasses.replace(ranker, view=without, params=params)


def _leaning_on_paths(ranker: Ranker) -> Params:
    """With a mix halfway to the path score alone, since the table remembers every training fact."""
    if "paths" not in ranker.params:
        return ranker.params
    mix = ranker.params["mix"]
    alone = init_mix(mix["weights"], ranker.scorer.num_relations, mix.get("if_new", ()))
    alone["weights"] = {name: np.float32(name == "paths") for name in mix["weights"]}
    fitted = {group: mix[group] for group in alone}
    halfway = jax.tree.map(lambda first, second: (first + second) / 2, fitted, alone)
    return ranker.params | {"mix": mix | halfway}
