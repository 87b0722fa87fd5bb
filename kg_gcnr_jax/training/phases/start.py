"""The parameters that the first phase starts from."""

import math
from typing import Any

import jax
import numpy as np

from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.networks.embedding import FIRST_SCALE, identity_relation
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ops.inputs import Inputs
from kg_gcnr_jax.ranking.scorers import example_inputs, transformer_answers_alone
from kg_gcnr_jax.training.encoder_choices import has_far_to_go, refits_factors
from kg_gcnr_jax.training.phases.factors import LINK, SHARPNESS, Factors
from kg_gcnr_jax.training.run import Run

HINT_SCALE = 0.3
NEIGHBOUR_WEIGHT = 0.5
USER_WEIGHT = 0.1  # In an item's convolution. Its users are sampled, and so bring much noise.
LAST_ITEM_DECAY = 8.0  # The first interest is then the last item.


@jit(0, once=True)
def _init(scorer: Scorer, seed: int, inputs: Inputs) -> Params:
    """Without the table and the relations, which NumPy draws in less time than this compiles."""
    key = jax.random.key(seed, impl="unsafe_rbg")  # The quickest to compile.
    params = scorer.init(key, inputs)
    if "embedding" in params:
        params["embedding"] |= {"table": None, "relations": None}
    return params


def initial_params(run: Run) -> Params:
    with jax.default_device(_cpu()):  # A GPU takes ten seconds to compile the random draws.
        params = _init(run.scorer, run.config.seed, example_inputs(run.view.builder))
        params = jax.tree.map(np.array, params)
    if (score := run.scorer.embedding) is not None:
        embedding, rng = params["embedding"], run.rng("pretrain", 2**31)
        for name, rows in {"table": score.num_rows, "relations": score.num_relations}.items():
            embedding[name] = FIRST_SCALE * rng.standard_normal((rows, score.width), np.float32)
        embedding["relations"] += identity_relation(score.width)
        # Where a binary loss wants an average candidate's logit.
        embedding["link"][2] = -1 - math.log(run.dataset.num_candidates)
    return params


def _cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves it out.
        return None


def start_from_factors(factors: Factors, embedding: Params) -> Params:
    scales = {"sharpness": [SHARPNESS, 0], "link": [*LINK, embedding["link"][2]]}
    start = embedding | {name: np.array(at, np.float32) for name, at in scales.items()}
    # A trace of the random table lets the columns that the factors left empty start learning.
    return start | {"table": factors.table + start["table"] / 10}


def start_for_histories(run: Run, embedding: Params) -> Params:
    """The pre-trained parameters, with room for the encoder to learn.

    A table that knows the answers by heart leaves the other parts no error to learn from. Scaled
    down, it ranks as before, but is only a hint. The convolution takes part from the first step.
    """
    config = run.config.embedding
    start: Params = embedding | {"link": np.array([1, 0, embedding["link"][2]], np.float32)}
    if transformer_answers_alone(config, run.dataset, run.modules):
        return _start_for_sequences(run, start)
    if has_far_to_go(run.dataset):
        start["table"] = HINT_SCALE * start["table"]
        start["loop_scores"] = HINT_SCALE**2 * start["loop_scores"]
        start["sharpness"] = np.zeros(2, np.float32)
    if config.layers and not refits_factors(run.config, run.dataset):
        others = NEIGHBOUR_WEIGHT * np.eye(config.width, dtype=np.float32)
        start["convolutions_0"] = start["convolutions_0"] | {"others": others}
    return start


def _start_for_sequences(run: Run, embedding: Params) -> Params:
    """The transformer starts from the last item, on a random table: factors know the answers."""
    start, rng = jax.tree.map(np.copy, embedding), run.rng("pretrain", 1)
    start["table"] = FIRST_SCALE * rng.standard_normal(start["table"].shape, np.float32)
    start["sharpness"] = np.zeros(2, np.float32)
    start["stand_in_weight"] = np.array(USER_WEIGHT, np.float32)
    block = start["encoder"]["block"]
    block["alone"], block["blend"][0] = np.ones((), np.float32), 0
    block["kinds"] /= 15
    if recency := start.get("interests", {}).get("recency"):
        recency["decays"][:] = LAST_ITEM_DECAY
    if run.config.embedding.layers:
        np.fill_diagonal(start["convolutions_0"]["others"], NEIGHBOUR_WEIGHT)
    return start
