"""What makes a run this one and no other: its settings, modules and data."""

import dataclasses
import hashlib
import json
import platform
from collections.abc import Iterable
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.config import get_config, model_settings
from kg_gcnr_jax.dataset.dataset import PARTS, Dataset
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.training.runtime.checkpoints import FORMAT_VERSION
from kg_gcnr_jax.training.runtime.migrations import settings_from_format_1

PACKAGES = ("kg-gcnr", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "numba")


class RunIdentity(NamedTuple):
    dataset: Dataset
    config: ConfigDict  # With every open setting filled in.
    modules: Modules


def describe(run: RunIdentity) -> dict[str, Any]:
    versions = {name: found.version for name in PACKAGES for found in _installed(name)}
    return {
        "format_version": FORMAT_VERSION,
        "config": run.config.to_dict(),
        "modules": run.modules.names(),
        "data": fingerprint(run.dataset),
        "versions": {"python": platform.python_version(), **versions},
    }


def _installed(name: str) -> list[metadata.Distribution]:
    return list(metadata.distributions(name=name))[:1]


def fingerprint(dataset: Dataset) -> dict[str, str]:
    """The size and a digest of each part, so that a change can be named."""
    found = {}
    for name in ("items", "entities", "users", "relations"):
        ids = getattr(dataset, name).ids
        found[name] = f"{len(ids):,} ids, {digest(ids)}"
    for name in PARTS:
        edges = getattr(dataset, name)
        found[name] = f"{len(edges):,} rows, {_digest_of_arrays(edges.columns)}"
    found["names"] = f"{len(dataset.names):,} names, {digest(sorted(dataset.names.items()))}"
    found["attribute values"] = digest(dataset.rules.holders)
    # What was read, and not what was computed from it, which another machine may round otherwise.
    text, arrays = dataclasses.replace(dataset.content, likeness={}, summaries=None).to_stored()
    found["words and vectors"] = digest([text, _digest_of_arrays(arrays.values())])
    return found


def _digest_of_arrays(arrays: Iterable[np.ndarray]) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()[:12]


def digest(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def essence(description: dict[str, Any]) -> dict[str, Any]:
    """The parts of a description that must not change, each under the name that a user knows."""
    found = {f"the data's {name}": value for name, value in description["data"].items()}
    found |= {f"the {name} module": value for name, value in description["modules"].items()}
    return json.loads(json.dumps(found | model_settings(get_config(description["config"]))))


def differences(before: dict[str, Any], run: RunIdentity) -> list[str]:
    """How a run differs from the one that `before` describes."""
    now = describe(run)
    if before.get("format_version", 1) == 1:  # It described fewer parts of the data.
        config = settings_from_format_1(before["config"], run.config)
        before = before | {"config": config, "data": now["data"] | before["data"]}
    old, new = essence(before), essence(now)
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    return [f"{name} was {old.get(name)!r} and is {new.get(name)!r}" for name in changed]
