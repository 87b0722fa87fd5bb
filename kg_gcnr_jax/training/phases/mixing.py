"""Fits the mix of the two scores, and its calibration, on validation questions."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.networks.mix import (
    MISFIT_LOG_ODDS,
    SLOPES_PAST_CEILING,
    Evidence,
    calibrated_log_odds,
    mix_logits,
)
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.ranker import Scored
from kg_gcnr_jax.sampling.content import CROWD, HEAD, HISTORY, LIKED, PEERS, TASTE
from kg_gcnr_jax.training.run import Run

LEADERS = 96  # A question's shortlist has its answers and best rivals, then a sample of the rest.
PLACES, ALL_PLACES = (128, 512), 2**20  # Of one shortlist, and what all together aim for.
WEIGHTS = ("weights", "if_kept", "by_history", "by_relation", "if_new")
STIFFNESS = {
    "weights": 1,
    "if_kept": 1,
    "by_history": 30,
    "by_relation": 100,
    "if_new": 3,
    "calibration": 0.3,
}
# What content is worth for a new candidate, until validation has enough of those to say otherwise.
USUAL_IF_NEW = {HISTORY: 0.4, TASTE: 0.7, CROWD: -0.5, LIKED: 0.0, HEAD: 0.0, PEERS: 0.7}
FALLING_COST = 100.0
LEAST_QUESTIONS = 1024  # Gathered even when time is up; as many as the quick config takes.


class Shortlists(NamedTuple):
    evidence: Evidence
    stands_for: Any  # [question, place]: how many candidates this one represents; 0 for padding.
    labels: Any
    relations: Any
    degrees: Any
    right_kind: Any  # [question, place]: whether the candidate suits the relation.


class CalibrationPairs(NamedTuple):
    """Each question's answers, against as many candidates drawn evenly from their kind."""

    log_ratios: Any  # [question, place]
    true: Any  # [question, place]: its weight as an answer.
    false: Any
    degrees: Any


def fit_mix(run: Run, params: Params, time_is_up: Callable[[], bool]) -> Params:
    """The parameters of the mix, from as many questions as there is time for."""
    if not run.config.mix.enabled and "embedding" in params:
        params = params | {"mix": _as_trained(params)}
    questions = run.valid_sample(run.config.mix.questions)
    if run.config.mix.enabled:
        params = params | {"mix": _trusting_content(params["mix"])}
    if not len(questions):
        return params["mix"]
    shortlist, gathered = functools.partial(_shortlist, run, questions), []
    for batch in run.ranker(params).map(shortlist, questions.heads, questions.relations):
        gathered.append(batch)
        if time_is_up() and len(gathered) * len(batch.labels) >= LEAST_QUESTIONS:
            break
    lists = jax.tree.map(lambda *parts: np.concatenate(parts), *gathered)
    answers = lists.labels.sum(1, dtype=np.float32)
    weights = np.minimum(answers, 1) if run.dataset.task.judges_lists else answers
    mix = params["mix"] | {"misfit": _misfit_log_odds(run)}
    if run.config.mix.enabled:
        mix |= _minimise(_ranking_losses, _part(mix, WEIGHTS), lists, weights)
        mix["ceilings"] = _ceilings(lists)
    return mix | _minimise(_pair_losses, _part(mix, ["calibration"]), _pairs(mix, lists), weights)


def _part(mix: Params, groups: Iterable[str]) -> Params:
    return {group: mix[group] for group in groups if group in mix}


def _trusting_content(mix: Params) -> Params:
    if_new = {name: np.float32(USUAL_IF_NEW[name.split()[1]]) for name in mix.get("if_new", ())}
    return mix | {"if_new": if_new} if if_new else mix


def _ceilings(lists: Shortlists) -> Params:
    names = sorted(lists.evidence.keys() & SLOPES_PAST_CEILING.keys())
    return {name: lists.evidence[name].max() for name in names}


def _misfit_log_odds(run: Run) -> np.float32:
    """How seldom a validation fact has an end that its other facts would not have suggested."""
    if not run.dataset.task.both_ends:
        return np.float32(MISFIT_LOG_ODDS)
    facts, kinds = run.dataset.valid, run.view.kinds
    inverses = run.dataset.inverses[facts.relations]
    fitting = kinds.can_ask(facts.heads, facts.relations) & kinds.can_ask(facts.tails, inverses)
    return np.float32(min(np.log((np.sum(~fitting) + 0.1) / (fitting.sum() + 1)), 0))


def _as_trained(params: Params) -> Params:
    """A mix that bends the embedding score as its loss did. Raw, it compares ill across heads."""
    straight, bent, _ = params["embedding"]["link"] / (2 if "paths" in params else 1)
    weights = params["mix"]["weights"] | {"embedding": straight, "damped": bent}
    return params["mix"] | {"weights": weights}


def _shortlist(run: Run, questions: AnswerSets, scored: Scored) -> Shortlists:
    count, size = len(scored.rows), scored.scores.shape[1]
    allowed, rng = scored.allowed[:count], run.rng("mix", scored.rows[0])
    # A node with no edge and no row is a candidate only because validation names it: no evidence.
    linked = run.view.graph.degrees[:size] > 0
    if (unlisted := run.dataset.content.unlisted) is not None:
        linked |= ~unlisted
    asked = _with_few_answers(questions[scored.rows], rng)
    shown = asked.labels(np.arange(size)) & allowed & linked
    run.valid.mask_answers(allowed, asked.heads, asked.relations)
    allowed |= shown
    order = np.where(shown, np.inf, np.where(allowed, scored.scores[:count], -np.inf))
    starts, stands_for = _bands(size, int(np.clip(ALL_PLACES // len(questions), *PLACES)))
    drawn = starts + (rng.random((count, len(starts))) * stands_for).astype(int)
    columns = np.take_along_axis(np.argsort(-order, axis=1), drawn, 1)

    def pick(values: Any) -> np.ndarray:
        return np.take_along_axis(np.asarray(values)[:count], columns, 1)

    stands_for = stands_for * pick(allowed)
    queries = scored.batch.queries
    return Shortlists(
        jax.tree.map(pick, scored.evidence),
        stands_for,
        pick(shown) & (stands_for > 0),
        queries.relations[:count],
        queries.degrees[:count],
        pick(run.view.right_kinds(asked.heads, asked.relations)[1]),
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


def _logits(params: Params, lists: Shortlists) -> Array:
    return mix_logits(params, lists.evidence, lists.relations, lists.degrees)


def _ranking_losses(params: Params, lists: Shortlists) -> Array:
    logits = _logits(params, lists) + jnp.log(jnp.maximum(lists.stands_for, 1e-9))
    losses = ops.softmax_cross_entropy(logits, lists.labels, where=lists.stands_for > 0)
    return losses + FALLING_COST * _fall_at_the_top(params, lists.evidence) ** 2


def _fall_at_the_top(params: Params, evidence: Evidence) -> Array:
    """How fast the mix falls as a high embedding score rises, which would bury the best items."""
    if "embedding" not in evidence:
        return jnp.zeros(())
    if_kept = params["if_kept"]["embedding"] if "kept" in evidence else 0.0
    return jax.nn.relu(-params["weights"]["embedding"] - if_kept)


@jit()
def _pairs(params: Params, lists: Shortlists) -> CalibrationPairs:
    logits, drawn_from = _logits(params, lists), jnp.where(lists.right_kind, lists.stands_for, 0)
    total = jax.nn.logsumexp(logits + jnp.log(lists.stands_for + 1e-30), 1, keepdims=True)
    log_ratios = logits - total + jnp.log(jnp.maximum(drawn_from.sum(1, keepdims=True), 1))
    true = _normalise(jnp.where(lists.labels & lists.right_kind, 1.0, 0.0))
    false = _normalise(jnp.where(lists.labels, 0, drawn_from))
    # A question counts only if it has both, so that the odds stay even.
    both = true.sum(1, keepdims=True) * false.sum(1, keepdims=True)
    return CalibrationPairs(log_ratios, true * both, false * both, lists.degrees)


def _pair_losses(params: Params, pairs: CalibrationPairs) -> Array:
    odds = calibrated_log_odds(params, pairs.log_ratios, pairs.degrees)
    return (pairs.true * jax.nn.softplus(-odds) + pairs.false * jax.nn.softplus(odds)).sum(1)


def _normalise(weights: Array) -> Array:
    return weights / jnp.maximum(weights.sum(1, keepdims=True), 1e-9)


@jit(0)
@functools.partial(jax.value_and_grad, argnums=1)
def _objective(losses: Callable[..., Array], params: Params, start: Params, *data: Any) -> Array:
    lists, weights = data
    moves = jax.tree.map(lambda now, then: ((now - then) ** 2).sum() / 2, params, start)
    pull = sum(STIFFNESS[group] * sum(jax.tree.leaves(moves[group])) for group in moves)
    return (weights @ losses(params, lists) + pull) / jnp.maximum(weights.sum(), 1)


def _minimise(losses: Callable[..., Array], start: Params, *data: Any) -> Params:
    (leaves, tree), data = jax.tree.flatten(start), jax.device_put(data)

    # In NumPy: `ravel_pytree` would compile a program for each leaf.
    def flatten(params: Params) -> np.ndarray:
        return np.concatenate(jax.tree.leaves(params), axis=None, dtype=float)

    def unflatten(point: np.ndarray) -> Params:
        parts = np.split(point.astype(np.float32), np.cumsum([leaf.size for leaf in leaves[:-1]]))
        return jax.tree.unflatten(tree, map(np.reshape, parts, map(np.shape, leaves)))

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = _objective(losses, unflatten(point), start, *data)
        return float(value), flatten(slope)

    options = {"maxfun": 90, "maxcor": 60}  # The features overlap, so a long memory pays.
    flat = flatten(start)
    found = scipy.optimize.minimize(evaluate, flat, jac=True, method="L-BFGS-B", options=options)
    return unflatten(found.x)
