"""Fits the mix of the scores, and its calibration, on validation questions."""

from collections.abc import Callable

import numpy as np

from kg_gcnr_jax.networks.mix import (
    MISFIT_LOG_ODDS,
    SLOPES_PAST_CEILING,
)
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.sampling.content import CROWD, HEAD, HISTORY, LIKED, PEERS, TASTE
from kg_gcnr_jax.training.mixing.fitting import fit_calibration, fit_weights
from kg_gcnr_jax.training.mixing.samples import Samples, gather
from kg_gcnr_jax.training.run import Run

# What content is worth for a new candidate, until validation has enough of those to say otherwise.
USUAL_IF_NEW = {HISTORY: 0.4, TASTE: 0.7, CROWD: -0.5, LIKED: 0.0, HEAD: 0.0, PEERS: 0.7}
USUAL_WALK = 1.5


def fit_mix(run: Run, params: Params, time_is_up: Callable[[], bool]) -> Params:
    """The parameters of the mix, from as many questions as there is time for."""
    if not run.config.mix.enabled and "embedding" in params:
        params = params | {"mix": _as_trained(params)}
    questions = run.valid_sample(run.config.mix.questions)
    if run.config.mix.enabled:
        params = params | {"mix": _with_usual_weights(params["mix"])}
    if not len(questions):
        return params["mix"]
    samples = gather(run, params, questions, time_is_up)
    answers = samples.labels.sum(1, dtype=np.float32)
    weights = np.minimum(answers, 1) if run.dataset.task.judges_lists else answers
    mix = params["mix"] | {"misfit": _misfit_log_odds(run)}
    if run.config.mix.enabled:
        mix |= fit_weights(mix, samples, weights) | {"ceilings": _ceilings(samples)}
    return mix | {"calibration": fit_calibration(mix, samples, weights)}


def _with_usual_weights(mix: Params) -> Params:
    """Training leaves the walk and the content out."""
    if "walk" in mix["weights"]:
        mix = mix | {"weights": mix["weights"] | {"walk": np.float32(USUAL_WALK)}}
        # The path score's share of a cold question's answer is mostly popularity too.
        mix["if_cold"] = {"popularity": 1 - mix["weights"].get("paths", np.float32(0))}
    if_new = {name: np.float32(USUAL_IF_NEW[name.split()[1]]) for name in mix.get("if_new", ())}
    return mix | {"if_new": if_new} if if_new else mix


def _ceilings(samples: Samples) -> Params:
    names = sorted(samples.evidence.keys() & SLOPES_PAST_CEILING.keys())
    return {name: samples.evidence[name].max() for name in names}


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
