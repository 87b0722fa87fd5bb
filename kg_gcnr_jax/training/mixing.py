"""Fits the mix of the two scores, and its calibration, on validation questions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.data.questions import Questions
from kg_gcnr_jax.inference.ranking import Scored
from kg_gcnr_jax.networks.mix import Evidence, Mix
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.training.run import Run

LEADERS = 96  # A question's shortlist has its answers and best rivals, then a sample of the rest.
PLACES, ALL_PLACES = (128, 512), 2**20  # Of one shortlist, and what all together aim for.
STIFFNESS = {"weights": 1, "if_kept": 1, "by_history": 30, "by_relation": 100, "calibration": 0.3}
LEAST_QUESTIONS = 256  # Gathered even when time is up.


class Shortlists(NamedTuple):
    evidence: Evidence
    stands_for: Any  # [question, place]: how many candidates this one represents; 0 for padding.
    labels: Any
    relations: Any
    degrees: Any


class Pairs(NamedTuple):
    """Each question's answers, against as many candidates drawn evenly from the rest."""

    lifts: Any  # [question, place]
    true: Any  # [question, place]: its weight as an answer.
    false: Any
    degrees: Any


def fit_mix(run: Run, params: Params, time_is_up: Callable[[], bool]) -> Params:
    """The parameters of the mix, from as many questions as there is time for."""
    if not run.config.mix.enabled and "embedding" in params:
        params = params | {"mix": _as_trained(params)}
    questions = run.valid_sample(run.config.mix.questions)
    if not len(questions):
        return params["mix"]
    shortlist, gathered = functools.partial(_shortlist, run, questions), []
    for batch in run.ranker(params).map(shortlist, questions.heads, questions.relations):
        gathered.append(batch)
        if time_is_up() and len(gathered) * len(batch.labels) >= LEAST_QUESTIONS:
            break
    lists = jax.tree.map(lambda *parts: np.concatenate(parts), *gathered)
    answers = lists.labels.sum(1, dtype=np.float32)
    weights = np.minimum(answers, 1) if run.dataset.recommends else answers
    mix, fitted = run.scorer.mix, params["mix"]
    if run.config.mix.enabled:
        fitted = _minimise(_ranking_losses, mix, fitted, lists, weights)
    return _minimise(_pair_losses, mix, fitted, _pairs(mix, fitted, lists), weights)


def _as_trained(params: Params) -> Params:
    """A mix that bends the embedding score as its loss did. Raw, it compares ill across heads."""
    weights = np.array(params["mix"]["weights"])
    weights[:2] = params["embedding"]["link"][:2] / (2 if "paths" in params else 1)
    return params["mix"] | {"weights": weights}


def _shortlist(run: Run, questions: Questions, scored: Scored) -> Shortlists:
    count, size = len(scored.rows), scored.scores.shape[1]
    allowed, rng = scored.allowed[:count], run.rng("mix", scored.rows[0])
    # A node without any edge is a candidate only because validation names it, which is no clue.
    linked = run.view.builder.graph.degrees[:size] > 0
    asked = _with_few_answers(questions[scored.rows], rng)
    shown = asked.labels(np.arange(size)) & allowed & linked
    run.valid.strike(allowed, asked.heads, asked.relations)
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
    )


def _with_few_answers(questions: Questions, rng: np.random.Generator) -> Questions:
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


def _logits(mix: Mix, params: Params, lists: Shortlists) -> Any:
    return mix.apply({"params": params}, lists.evidence, lists.relations, lists.degrees)


def _ranking_losses(mix: Mix, params: Params, lists: Shortlists) -> Array:
    logits = _logits(mix, params, lists) + jnp.log(jnp.maximum(lists.stands_for, 1e-9))
    return ops.softmax_cross_entropy(logits, lists.labels, where=lists.stands_for > 0)


@jit(0)
def _pairs(mix: Mix, params: Params, lists: Shortlists) -> Pairs:
    logits, shares = _logits(mix, params, lists), _normalise(lists.stands_for)
    lifts = logits - jax.nn.logsumexp(logits + jnp.log(shares + 1e-30), 1, keepdims=True)
    true = _normalise(lists.labels.astype(jnp.float32))
    false = _normalise(jnp.where(lists.labels, 0, lists.stands_for))
    return Pairs(lifts, true, false, lists.degrees)


def _pair_losses(mix: Mix, params: Params, pairs: Pairs) -> Array:
    odds: Any = mix.apply({"params": params}, pairs.lifts, pairs.degrees, method="calibrate")
    return (pairs.true * jax.nn.softplus(-odds) + pairs.false * jax.nn.softplus(odds)).sum(1)


def _normalise(weights: Array) -> Array:
    return weights / jnp.maximum(weights.sum(1, keepdims=True), 1e-9)


@jit(0, 1)
@functools.partial(jax.value_and_grad, argnums=2)
def _objective(
    losses: Callable[..., Array], mix: Mix, params: Params, start: Params, *data: Any
) -> Array:
    lists, weights = data
    pull = sum(STIFFNESS[name] * ((params[name] - start[name]) ** 2).sum() / 2 for name in params)
    return (weights @ losses(mix, params, lists) + pull) / jnp.maximum(weights.sum(), 1)


def _minimise(losses: Callable[..., Array], mix: Mix, start: Params, *data: Any) -> Params:
    (leaves, tree), data = jax.tree.flatten(start), jax.device_put(data)

    # In NumPy: `ravel_pytree` would compile a program for each leaf.
    def flatten(params: Params) -> np.ndarray:
        return np.concatenate(jax.tree.leaves(params), axis=None, dtype=float)

    def unflatten(point: np.ndarray) -> Params:
        parts = np.split(point.astype(np.float32), np.cumsum([leaf.size for leaf in leaves[:-1]]))
        return jax.tree.unflatten(tree, map(np.reshape, parts, map(np.shape, leaves)))

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = _objective(losses, mix, unflatten(point), start, *data)
        return float(value), flatten(slope)

    options = {"maxfun": 90, "maxcor": 60}  # The features overlap, so a long memory pays.
    flat = flatten(start)
    found = scipy.optimize.minimize(evaluate, flat, jac=True, method="L-BFGS-B", options=options)
    return unflatten(found.x)
