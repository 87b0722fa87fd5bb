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
    "pretrain": ("time_share", "n3"),
    "embedding": ("triples", "batch_size", "candidates", "dropout", "n3", "steps", "time_share"),
}
FIRST_FORMAT = "first_format_version"  # In the description of a run that went on in a later one.
HOPS_THEN_AND_NOW = (2, 1)  # The default.
_NOW_CHOSEN_OTHERWISE = ("layers", "nodes", "edges", "walk_steps", "walk_edges", "hidden_share")


def began_in_format_1(description: dict[str, Any]) -> bool:
    return description.get(FIRST_FORMAT, description.get("format_version", 1)) == 1


def as_begun_in_format_1(config: ConfigDict, description: dict[str, Any]) -> ConfigDict:
    """A run goes on with the shapes that it began with, where today's defaults give others."""
    if not began_in_format_1(description):
        return config
    then, embedding = description["config"], config.embedding
    kept = {
        f"paths.{key}": config.paths[key] or then["paths"][key] for key in _NOW_CHOSEN_OTHERWISE
    }
    # With a share of its own, the encoder is never left out.
    kept["embedding.time_share"] = embedding.time_share or then["embedding"]["time_share"]
    if (then["embedding"]["hops"], embedding.hops) == HOPS_THEN_AND_NOW:
        kept["embedding.hops"] = then["embedding"]["hops"]
    return get_config(config, kept)


def settings_from_format_1(config: dict[str, Any], now: ConfigDict) -> dict[str, Any]:
    """With today's value of each setting that a run may go on under."""
    return config | {
        section: config[section] | {key: now[section][key] for key in keys}
        for section, keys in _RETUNED.items()
    }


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
