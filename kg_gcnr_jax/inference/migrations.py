"""Brings what an earlier release saved up to the current format."""

from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.networks.layers import ATTENTION_HEADS
from kg_gcnr_jax.networks.mix import MISFIT_LOG_ODDS
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.folding import fit_fold_in

# Format 1 kept the mix's weights in arrays, in this order.
_EVIDENCE = ("embedding", "damped", "paths", "kept", "popularity", "novel", "owned", "newcomer")
_BLOCK_PARTS = {
    "LayerNorm_0": "token_norm",
    "LayerNorm_1": "state_norm",
    "Dense_0": "narrow",
    "Dense_1": "widen",
    "Dense_2": "output",
}
_UNREAD = np.float32(-1e9)  # A bias under which attention gives an edge no weight.


def config_from_format_1(config: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    """Format 1 recorded a fifteenth of the `embedding.n3` that many interactions trained with."""
    pretrain, embedding = config["pretrain"], config["embedding"]
    factorised = dataset.task.asker == "user" and pretrain["enabled"] and pretrain["factorise"]
    if factorised and dataset.is_target(dataset.train).sum() >= 250_000:
        return config | {"embedding": embedding | {"n3": round(15 * embedding["n3"], 12)}}
    return config


def arrays_from_format_1(
    tree: dict[str, Any], description: dict[str, Any], dataset: Dataset
) -> dict[str, Any]:
    mix = tree["params"]["mix"] | {"misfit": np.float32(MISFIT_LOG_ODDS)}
    for group in ("weights", "if_kept", "by_history", "by_relation"):
        mix[group] = dict(zip(_EVIDENCE, mix[group].T, strict=True))
    params = tree["params"] | {"mix": mix}
    if "embedding" in params:
        params["embedding"] = embedding_from_format_1(params["embedding"], description, dataset)
    fold_in = fit_fold_in(dataset, params, tree["learned"])
    renamed = {"newcomer_relations": tree["clues"], "newcomer_weights": tree["clue_weights"]}
    return tree | renamed | {"params": params, "fold_in": fold_in._asdict()}


def embedding_from_format_1(
    params: Params, description: dict[str, Any], dataset: Dataset
) -> Params:
    """Its encoder is this one with the head's edges unread, and Eq. 7 as the only recency.

    `description` has the run's `config`, and the names of its own `modules`.
    """
    config, params = description["config"]["embedding"], dict(params)
    params["stand_in_weight"] = np.float32(1)
    weighs_time = config["time_weight"] and dataset.task.timed
    built_in = params.keys() - description["modules"].keys()
    for name in built_in & {"interests", "candidate_interests"} if weighs_time else ():
        part = params[name] = dict(params[name])
        part["recency"] = {"decays": np.zeros(1, np.float32)}
        if "log_epsilon" in part:  # It counted in tens.
            part["recency"]["log_epsilon"] = part.pop("log_epsilon") + np.float32(np.log(10))
    encoder = dict(params["encoder"]) if "encoder" in built_in else {}
    if "hop_gates" in encoder:
        encoder["hop_gates"] = np.repeat(encoder["hop_gates"], config["width"], axis=2)
    if "TransformerBlock_0" in encoder:
        block = encoder["block"] = _block(encoder.pop("TransformerBlock_0"), params["relations"])
        if weighs_time:
            learned = {} if config["epsilon"] else {"log_epsilon": np.float32(0)}
            block["recency"] = {"decays": np.zeros(ATTENTION_HEADS, np.float32), **learned}
    return params | {"encoder": encoder} if encoder else params


def _block(old: Params, relations: np.ndarray) -> Params:
    return {
        **{name: old[former] for former, name in _BLOCK_PARTS.items()},
        **old["MultiHeadDotProductAttention_0"],
        "places": old["places"][None],
        "blend": np.eye(old["places"].shape[1], dtype=np.float32)[0],
        "kinds": np.zeros((2, *relations.shape), np.float32),
        "history_bias": _UNREAD,
        "alone": np.float32(0),
    }
