"""Brings what an earlier release saved up to the current format."""

from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.networks.mix import MISFIT_LOG_ODDS
from kg_gcnr_jax.ranking.folding import fit_fold_in

# Format 1 kept the mix's weights in arrays, in this order.
_EVIDENCE = ("embedding", "damped", "paths", "kept", "popularity", "novel", "owned", "newcomer")


def config_from_format_1(config: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    """Format 1 recorded a fifteenth of the `embedding.n3` that many interactions trained with."""
    pretrain, embedding = config["pretrain"], config["embedding"]
    factorised = dataset.task.asker == "user" and pretrain["enabled"] and pretrain["factorise"]
    if factorised and dataset.is_target(dataset.train).sum() >= 250_000:
        return config | {"embedding": embedding | {"n3": round(15 * embedding["n3"], 12)}}
    return config


def arrays_from_format_1(tree: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    mix = tree["params"]["mix"] | {"misfit": np.float32(MISFIT_LOG_ODDS)}
    for group in ("weights", "if_kept", "by_history", "by_relation"):
        mix[group] = dict(zip(_EVIDENCE, mix[group].T, strict=True))
    params = tree["params"] | {"mix": mix}
    fold_in = fit_fold_in(dataset, params, tree["learned"])
    renamed = {"newcomer_relations": tree["clues"], "newcomer_weights": tree["clue_weights"]}
    return tree | renamed | {"params": params, "fold_in": fold_in._asdict()}
