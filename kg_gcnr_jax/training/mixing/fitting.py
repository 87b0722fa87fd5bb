"""Finds the mix's weights and its calibration.

Both are linear, so a weight's *term* is what they give with that weight at one and the others at
zero. The gradient follows from the terms, in NumPy, with nothing to compile.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.optimize
import scipy.sparse

from kg_gcnr_jax.networks.mix import calibrated_log_odds, mix_logits
from kg_gcnr_jax.networks.scorer import Params, log_total
from kg_gcnr_jax.training.mixing.samples import Samples

# How hard each group of weights is pulled back to its start.
STIFFNESS = {
    "weights": 1.0,
    "if_kept": 1.0,
    "if_reached": 3.0,
    "by_history": 30.0,
    "if_new": 3.0,
    "if_cold": 10.0,
}
RELATION_STIFFNESS, CALIBRATION_STIFFNESS = 100.0, 0.3
# The least that some sums of weights may be. A mix that falls as a high embedding score rises would
# bury the best items, and a user with no likes must get popular ones.
_IF_KEPT = (("weights", "embedding"), ("if_kept", "embedding"))
FLOORS = {
    _IF_KEPT: 0.0,
    (*_IF_KEPT, ("if_reached", "embedding")): 0.0,
    (("if_cold", "popularity"),): 0.25,
}
FALLING_COST = 100.0
SEARCH = {"maxfun": 60, "maxcor": 60, "ftol": 3e-5}
# Lists show the top alone, so the order there gets a softmax of its own, which counts for more.
TOP_PLACES, TOP_WEIGHT = 64, 3.0
CURVED_QUESTIONS = 1024  # That the curvature is estimated from.

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]  # With its gradient.
Key = tuple[str, str]  # A weight's group, and its evidence.


class _Contest(NamedTuple):
    """A softmax over some of each question's candidates."""

    stands_for: np.ndarray
    wanted: np.ndarray  # [question, place]: each answer's share of its question's importance.

    @classmethod
    def of(cls, samples: Samples, importance: np.ndarray, among: np.ndarray) -> Self:
        answers = np.maximum(samples.labels.sum(1, dtype=np.float32), 1)
        return cls(
            samples.stands_for * among, (samples.labels & among) * (importance / answers)[:, None]
        )

    def chances(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each place; and the log of one candidate's."""
        logs = np.minimum(logits - log_total(logits, self.stands_for, np), 0)
        return self.stands_for * np.exp(logs), logs

    def judge(self, logits: np.ndarray) -> tuple[Any, Any]:
        """The loss, and its slope in each logit."""
        chances, logs = self.chances(logits)
        errors = chances * self.wanted.sum(1, keepdims=True) - self.wanted
        return -(self.wanted * logs).sum(dtype=float), errors


class _Weights:
    """The mix's weights as one vector: the shared ones, and then each asked relation's own."""

    def __init__(self, start: Params, samples: Samples) -> None:
        self.start, self.names = start, sorted(samples.evidence.keys() & start["weights"].keys())
        groups = [one for one in STIFFNESS if one != "if_kept" or "kept" in self.names]
        # A relation's own weights add to those of the first group, and so have the same terms.
        self.keys = [
            (one, name) for one in groups for name in self.names if name in start.get(one, ())
        ]
        self.terms = np.stack([_term(key, start, samples) for key in self.keys], axis=1)
        self.asked, self.relations = np.unique(samples.relations, return_inverse=True)
        self.first = self._vector([start[group][name] for group, name in self.keys])
        stiffness = [STIFFNESS[group] for group, _ in self.keys]
        self.stiffness = self._vector(stiffness, RELATION_STIFFNESS)
        self._sums = np.stack([self._vector([key in of for key in self.keys]) for of in FLOORS])

    def logits(self, point: np.ndarray) -> np.ndarray:
        shared, by_relation = self._parts(point)
        weights = np.tile(shared, (len(self.terms), 1))
        weights[:, : len(self.names)] += by_relation[self.relations]
        return (weights[:, None] @ self.terms)[:, 0]

    def loss(self, contests: list[_Contest], point: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient."""
        logits = self.logits(point)
        losses, errors = zip(*(one.judge(logits) for one in contests), strict=True)
        slopes = (self.terms @ np.sum(errors, 0)[..., None])[..., 0]
        by_relation = np.zeros((len(self.asked), len(self.names)))
        np.add.at(by_relation, self.relations, slopes[:, : len(self.names)])
        slope = np.append(slopes.sum(0, dtype=float), by_relation)
        floors = np.where(self._sums.any(1), [*FLOORS.values()], 0)
        falls, cost = np.maximum(floors - self._sums @ point, 0), FALLING_COST * len(logits)
        return sum(losses) + cost * falls @ falls, slope - 2 * cost * falls @ self._sums

    def units(self, contest: _Contest) -> scipy.sparse.sparray:
        """For `_minimise`. Terms overlap so much that it would take far longer without."""
        chances, _ = contest.chances(self.logits(self.first))
        curvature = np.nan_to_num(_curvature(self.terms, chances, contest.wanted.sum()))
        root = np.linalg.cholesky(curvature + np.diag(self.stiffness[: len(self.keys)]))
        shares = np.bincount(self.relations)[:, None] / len(self.relations)
        own = (shares * np.diag(curvature)[: len(self.names)] + RELATION_STIFFNESS) ** -0.5
        blocks = [np.linalg.inv(root).T, scipy.sparse.diags_array(own.ravel())]
        return scipy.sparse.block_diag(blocks)

    def params(self, point: np.ndarray) -> Params:
        shared, by_relation = self._parts(point)
        groups = {"by_relation", *(group for group, _ in self.keys)}
        fitted = {group: dict(self.start[group]) for group in sorted(groups)}
        for (group, name), weight in zip(self.keys, shared, strict=True):
            fitted[group][name] = weight
        for name, weights in zip(self.names, by_relation.T, strict=True):
            fitted["by_relation"][name] = np.zeros_like(self.start["by_relation"][name])
            fitted["by_relation"][name][self.asked] = weights
        return fitted

    def _vector(self, shared: list, of_relations: float = 0) -> np.ndarray:
        return np.append(shared, np.full(len(self.asked) * len(self.names), float(of_relations)))

    def _parts(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shared, by_relation = np.split(point.astype(np.float32), [len(self.keys)])
        return shared, by_relation.reshape(len(self.asked), len(self.names))


def fit_weights(start: Params, samples: Samples, importance: np.ndarray) -> Params:
    """Those under which the answers are likeliest. `importance` weighs each question."""
    weights = _Weights(start, samples)
    whole = _Contest.of(samples, importance, np.ones_like(samples.labels))
    space = (weights.first, weights.stiffness, weights.units(whole), importance.sum())
    rough = _minimise(*space, functools.partial(weights.loss, [whole]))
    top = _Contest.of(samples, TOP_WEIGHT * importance, _leading(weights.logits(rough), samples))
    return weights.params(_minimise(*space, functools.partial(weights.loss, [whole, top]), rough))


def _leading(logits: np.ndarray, samples: Samples) -> np.ndarray:
    logits = np.where(samples.stands_for > 0, logits, -np.inf)
    last = min(TOP_PLACES, logits.shape[1])
    return logits >= np.partition(logits, -last)[:, -last, None]


def _curvature(terms: np.ndarray, chances: np.ndarray, size: float) -> np.ndarray:
    """[term, term]: the loss's second derivatives, which are the terms' covariance."""
    some = slice(CURVED_QUESTIONS)
    terms, chances = terms[some], chances[some, None]
    spread = (terms - (terms * chances).sum(2, keepdims=True)) * np.sqrt(chances)
    spread = spread.transpose(1, 0, 2).reshape(terms.shape[1], -1).astype(float)
    return spread @ spread.T * size / len(terms)


def _term(key: Key, start: Params, samples: Samples) -> np.ndarray:
    """[question, place]"""
    group, name = key
    alone: Params = {
        one: {name: np.float32(one == group)} for one in STIFFNESS if name in start.get(one, ())
    }
    alone["by_relation"] = {name: np.zeros_like(start["by_relation"][name])}
    return _logits(alone, samples)


def fit_calibration(mix: Params, samples: Samples, importance: np.ndarray) -> np.ndarray:
    """Of each question's answers, against as many candidates drawn evenly from their kind."""
    logits, drawn_from = _logits(mix, samples), samples.right_kind * samples.stands_for
    log_ratios: Any = logits - log_total(logits, samples.stands_for, np)
    log_ratios += np.log(np.maximum(drawn_from.sum(1, keepdims=True), 1))
    true = _normalise((samples.labels & samples.right_kind).astype(np.float32))
    false = _normalise(~samples.labels * drawn_from)
    # A question counts only if it has both, so that the odds stay even.
    counts = (importance * true.sum(1) * false.sum(1))[:, None]
    true, false = (counts * true).ravel(), (counts * false).ravel()
    units = ({"calibration": unit} for unit in np.eye(len(mix["calibration"]), dtype=np.float32))
    terms = np.stack([calibrated_log_odds(one, log_ratios, samples.degrees, np) for one in units])
    terms = terms.reshape(len(terms), -1)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        odds = (point.astype(np.float32)[:, None] * terms).sum(0)
        if_false = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        losses = (true + false) * if_false - true * odds
        errors = (true + false) * np.exp(odds - if_false) - true
        return losses.sum(dtype=float), (terms * errors).sum(1, dtype=float)

    size = importance.sum()
    units = np.eye(len(terms)) / np.sqrt(max(size, 1))
    return _minimise(mix["calibration"], CALIBRATION_STIFFNESS, units, size, objective)


def _logits(mix: Params, samples: Samples) -> Any:
    return mix_logits(mix, samples.evidence, samples.relations, samples.degrees, np)


def _normalise(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)


def _minimise(
    start: np.ndarray,
    stiffness: Any,
    units: Any,
    size: float,
    objective: Objective,
    near: Any = None,
) -> np.ndarray:
    """Of a sum over `size` questions, with a pull back to the `start`. It may begin `near` its end.

    Each column of `units` is a move that should change the objective by about one.
    """
    near = start if near is None else near
    size = max(float(size), 1)

    def mean(steps: np.ndarray) -> tuple[float, np.ndarray]:
        point = near + units @ steps * size**0.5
        (loss, slope), pull = objective(point), stiffness * (point - start)
        return (loss + pull @ (point - start) / 2) / size, units.T @ (slope + pull) / size**0.5

    none = np.zeros(len(start))
    found = scipy.optimize.minimize(mean, none, jac=True, method="L-BFGS-B", options=SEARCH)
    return (near + units @ found.x * size**0.5).astype(np.float32)
