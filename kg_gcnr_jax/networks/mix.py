"""The weighted sum of all evidence for a candidate, and its calibration to a probability.

Evidence and its weights are matched by name. Evidence that has no weights takes no part, so a
saved model is unchanged by a score that was added after it.

`xp` is `jax.numpy` or `numpy`. On a shortlist NumPy is as fast, and has nothing to compile.
"""

import functools
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

# What can be weighed:
#   embedding   the EIP score
#   damped      the same, growing only as its logarithm
#   paths       the path score above that of a pruned node; 0 for a pruned node
#   walk        when recommending: the log of one plus the walk score
#   kept        1 for a node of the question's subgraph
#   popularity  the log of one plus how often the node answers the relation
#   novel       1 for a node that never does
#   trend       with times: the log of one plus the node's recent rows
#   owned       where items repeat: grows with how often and how lately the head had it
#   newcomer    when completing: grows with the odds of answering for a first time
#   and the content score's parts, such as `words history`, which `sampling/content.py` names.
Evidence = dict[str, Float[Array, "query candidate"]]
MixParams = dict[str, Any]

FIRST_WEIGHTS = {"embedding": 0.5, "paths": 0.5}
# Fitted weights say nothing about values above any that validation showed, such as those of an
# item that has just taken off. Past its ceiling, each of these counts with this slope instead.
SLOPES_PAST_CEILING = {"embedding": 0.0, "damped": 1.0, "popularity": 1.0, "trend": 1.0}
MISFIT_LOG_ODDS = -5.0  # Of a fact with an end of the wrong kind, until validation says otherwise.


def damped(scores: Array, xp: Any = jnp) -> Array:
    """The inverse hyperbolic sine, without the care for extremes that makes `arcsinh` slow."""
    sign = 1 - 2 * (scores < 0).astype(scores.dtype)
    return sign * xp.log(sign * scores + xp.sqrt(scores**2 + 1))


def init_mix(names: Iterable[str], num_relations: int, content: Iterable[str] = ()) -> MixParams:
    """The two scores count equally, and nothing else does. `num_relations` includes inverses.

    The `content` among the names has a second weight, for a candidate that has never answered.
    """
    names, if_new = list(names), {name: np.float32(0) for name in content}
    if_reached = {name: np.float32(0) for name in names if "walk" in names}
    if_cold = {"popularity": np.float32(0)} if "walk" in names and "popularity" in names else {}
    optional = {"if_new": if_new, "if_reached": if_reached, "if_cold": if_cold}
    return {group: weights for group, weights in optional.items() if weights} | {
        "weights": {name: np.float32(FIRST_WEIGHTS.get(name, 0)) for name in names},
        "if_kept": {name: np.float32(0) for name in names},
        "by_history": {name: np.float32(0) for name in names},
        "by_relation": {name: np.zeros(num_relations, np.float32) for name in names},
        "calibration": np.array([1, 0, 0], np.float32),
        "misfit": np.float32(MISFIT_LOG_ODDS),
    }


def mix_logits(
    params: MixParams,
    evidence: Evidence,
    relations: Int[Array, " query"],
    degrees: Float[Array, " query"],
    xp: Any = jnp,
) -> Float[Array, "query candidate"]:
    """The weights vary with the relation, the length of the head's history, and pruning.

    A pruned node has only the other evidence to go by. A kept node's path score has seen much of
    it already, and would be spoilt by the same weights. So it is with a candidate that much of
    the walk reaches. Content has one weight for a new candidate, which gives way to the others as
    the candidate gathers answers.

    Popularity's weight is often negative, since the scores count it already. So it has another for
    a *cold* question, whose walk reaches nothing.
    """
    if_new, length = params.get("if_new", {}), _history_length(degrees, xp)
    newness = xp.exp(-evidence["popularity"]) if if_new else None
    by_walk = params if "walk" in evidence else {}
    if_reached, if_cold = by_walk.get("if_reached", {}), by_walk.get("if_cold", {})
    reach = 1 - xp.exp(-evidence["walk"] / 2) if if_reached else None
    evidence, logits = _up_to_ceilings(evidence, params.get("ceilings", {}), xp)
    for name in sorted(evidence.keys() & params["weights"].keys()):
        weight = params["weights"][name] + xp.asarray(params["by_relation"][name])[relations]
        weight = (weight + params["by_history"][name] * length)[:, None]
        if "kept" in evidence:
            weight = weight + params["if_kept"][name] * evidence["kept"]
        if name in if_reached:
            weight = weight + if_reached[name] * reach
        if name in if_cold:
            is_cold = evidence["walk"].max(1, keepdims=True) == 0
            weight = xp.where(is_cold, if_cold[name], weight)
        if name in if_new:
            weight = weight + newness * (if_new[name] - weight)
        logits = logits + weight * evidence[name]
    return logits


def _up_to_ceilings(
    evidence: Evidence, ceilings: dict[str, Array], xp: Any
) -> tuple[Evidence, Any]:
    """The evidence cut off at its ceilings, and the most that any of it gains past them."""
    names = evidence.keys() & ceilings.keys()
    gains = (
        SLOPES_PAST_CEILING[name] * (evidence[name] - ceilings[name]) for name in sorted(names)
    )
    cut_off = {name: xp.minimum(evidence[name], ceilings[name]) for name in sorted(names)}
    return evidence | cut_off, functools.reduce(xp.maximum, gains, np.float32(0))


def calibrated_log_odds(
    params: MixParams,
    log_ratios: Float[Array, "query candidate"],
    degrees: Float[Array, " query"],
    xp: Any = jnp,
) -> Float[Array, "query candidate"]:
    """That a pair is true, rather than drawn at random from the candidates of the right kind.

    `log_ratios` say how much likelier each candidate is than the average one of that kind.
    A pair with an end of another kind has `params["misfit"]` added to its log odds.
    """
    slope, by_history, level = params["calibration"]
    return slope * log_ratios + by_history * _history_length(degrees, xp)[:, None] + level


def _history_length(degrees: Float[Array, " query"], xp: Any) -> Float[Array, " query"]:
    """On a log scale, and near zero for a usual one."""
    return xp.log1p(degrees) / 2 - 1
