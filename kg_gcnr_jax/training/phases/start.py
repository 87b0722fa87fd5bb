"""The parameters that the first phase starts from."""

import math
from typing import Any

import jax
import numpy as np

from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ranking.scorers import example_inputs
from kg_gcnr_jax.training.encoder_choices import refits_factors, trains_in_rounds
from kg_gcnr_jax.training.phases.factors import LINK, SHARPNESS, Factors, candidate_factors
from kg_gcnr_jax.training.run import Run

HINT_SCALE = 0.3
NEIGHBOUR_WEIGHT = 0.5  # Where the table moves far, the convolution takes part from the start.

_init = jit(0)(Scorer.init)


def initial_params(run: Run) -> Params:
    with jax.default_device(_cpu()):  # A GPU takes ten seconds to compile the random draws.
        key = jax.random.key(run.config.seed, impl="unsafe_rbg")  # By far the quickest to compile.
        params = jax.tree.map(np.array, _init(run.scorer, key, example_inputs(run.view.builder)))
    if run.config.embedding.enabled:  # Where a binary loss wants an average candidate's logit.
        params["embedding"]["link"][2] = -1 - math.log(run.dataset.num_candidates)
    return params


def _cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves it out.
        return None


def best_factors(run: Run, params: Params) -> tuple[Factors, Params]:
    """The factors that validation prefers, and the embedding parameters that start from them."""
    start, scale = _around_factors(run, params["embedding"])

    def embedding(factors: Factors) -> Params:
        # A trace of the random table lets the columns that the factors left empty start learning.
        return start | {"table": scale * factors.table + start["table"] / 10}

    def quality(factors: Factors) -> Any:
        return run.validate({"embedding": embedding(factors), "mix": params["mix"]}).sum()

    width = run.config.embedding.width
    best = max(candidate_factors(run.dataset, width, run.rng("pretrain")), key=quality)
    return best, embedding(best)


def _around_factors(run: Run, embedding: Params) -> tuple[Params, float]:
    """The other parameters that suit the factors, and the factors' scale."""
    config, level = run.config.embedding, embedding["link"][2]
    sharpness, link, scale = SHARPNESS, LINK, 1.0
    if config.learning_rate and not trains_in_rounds(run.config, run.dataset, run.modules):
        link = (1.0, 0.0)
        if run.dataset.task.timed:  # Order will matter more, so the factors are only a hint.
            sharpness, scale = 0.0, HINT_SCALE
        if config.layers and not refits_factors(run.config, run.dataset):
            others = NEIGHBOUR_WEIGHT * np.eye(config.width, dtype=np.float32)
            embedding = embedding | {
                "convolutions_0": embedding["convolutions_0"] | {"others": others}
            }
    scales = {"sharpness": [sharpness, 0], "link": [*link, level]}
    return embedding | {name: np.array(at, np.float32) for name, at in scales.items()}, scale
