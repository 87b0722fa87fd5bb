"""Brings a checkpoint that an earlier release wrote up to the current format."""

from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict

from kg_gcnr_jax.config import get_config
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.inference.migrations import embedding_from_format_1
from kg_gcnr_jax.training.runtime.checkpoints import SEPARATOR, Snapshot

# Format 1 had other defaults for these, and none of them shapes a parameter.
_RETUNED = {
    "pretrain": ("time_share",),
    "embedding": ("triples", "batch_size", "candidates", "dropout", "n3", "steps", "time_share"),
}
HOPS_THEN_AND_NOW = (2, 1)  # The default.


def with_hops_of_format_1(config: ConfigDict, description: dict[str, Any]) -> ConfigDict:
    """The hops shape the parameters, so a run goes on under the default that it began with."""
    hops = (description["config"]["embedding"]["hops"], config.embedding.hops)
    if description.get("format_version", 1) == 1 and hops == HOPS_THEN_AND_NOW:
        return get_config(config, {"embedding.hops": hops[0]})
    return config


def settings_from_format_1(config: dict[str, Any], now: ConfigDict) -> dict[str, Any]:
    """With today's value of each setting that a run may go on under."""
    config = config | {
        section: config[section] | {key: now[section][key] for key in keys}
        for section, keys in _RETUNED.items()
    }
    if (config["embedding"]["hops"], now.embedding.hops) == HOPS_THEN_AND_NOW:
        config["embedding"]["hops"] = now.embedding.hops
    if config["paths"]["hidden_share"] == 0.08:  # Its own choice for large data; either serves.
        config["paths"] = config["paths"] | {"hidden_share": now.paths.hidden_share}
    return config


def checkpoint_from_format_1(saved: Snapshot, dataset: Dataset) -> Snapshot:
    """The encoder's optimiser differs, so that phase begins again, from its best parameters."""
    trees, run = traverse_util.unflatten_dict(saved.arrays, SEPARATOR), saved.metadata["run"]
    if "embedding" in trees["params"]:
        params = trees["params"]
        params["embedding"] = embedding_from_format_1(params["embedding"], run, dataset)
    if "sharpness" in trees.get("best", {}):
        trees = {
            "params": trees["params"],
            "best": embedding_from_format_1(trees["best"], run, dataset),
        }
    return Snapshot.of(trees, saved.metadata)
