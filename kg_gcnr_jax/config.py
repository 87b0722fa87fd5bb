"""Finds a config by name or path, applies overrides, and refuses what cannot work."""

import copy
import functools
import math
import operator
import os
import runpy
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from kg_gcnr_jax.errors import InputError, did_you_mean

ConfigLike: TypeAlias = str | os.PathLike[str] | ConfigDict | Mapping[str, Any] | None

FROM_THE_DATA = -1.0  # For a setting in which 0 has a meaning of its own.
MAY_BE_OPEN = {"pretrain.n3", "embedding.n3", "embedding.dropout"}  # Those settings.
_MAY_BE_ZERO = {f"embedding.{name}" for name in ("learning_rate", "batch_size", "candidates")}
_POSITIVE = {"width", "batch_size", "candidates", "learning_rate"}
_POSITIVE |= {"per_phase", "patience", "timeout"}
_FRACTIONS = {"hidden_share", "prune_share", "dropout"}


def shipped_configs(shelf: str = "") -> dict[str, Path]:
    folder = Path(str(resources.files("kg_gcnr_jax.configs")), shelf)
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def config_path(name: str | os.PathLike[str], shelf: str = "") -> Path:
    shipped = shipped_configs(shelf)
    if str(name) in shipped:
        return shipped[str(name)]
    if not Path(name).is_file():
        hint = did_you_mean(str(name), shipped, 1) or f"The shipped ones: {', '.join(shipped)}."
        raise InputError(f"There is no config named {name}, and no such file.\n{hint}")
    return Path(name)


def get_config(config: ConfigLike = None, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """The defaults, changed by a named config, a config file or a mapping, then by `overrides`.

    >>> get_config("wn18rr", {"paths.width": 16}).paths.width
    16
    """
    result = run_file(config_path("default"))
    if isinstance(config, str | os.PathLike):
        config = run_file(config_path(config))
    known = dict(flatten(result))
    for key, value in [*flatten(config or {}), *flatten(overrides or {})]:
        if key not in known:
            require_key(result, key)
        _set(result, key, copy.copy(value))
    _check(result)
    return result


def flatten(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted name."""
    for key, value in config.items():
        if isinstance(value, ConfigDict | Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def model_settings(config: ConfigDict) -> dict[str, Any]:
    """The settings that decide what is trained, rather than where."""
    return {k: v for k, v in flatten(config) if not k.startswith(("checkpoints.", "devices."))}


def require_key(config: ConfigDict, key: str) -> None:
    known = [name for name, _ in flatten(config)]
    if key not in known:
        same_end = [name for name in known if name.endswith(f".{key}")]
        hint = f"Did you mean {' or '.join(same_end)}?" if same_end else did_you_mean(key, known, 1)
        raise InputError(
            f"The config has no key {key}.\n{hint or 'configs/default.py lists them.'}"
        )


def run_file(path: Path, function: str = "get_config") -> Any:
    try:
        return runpy.run_path(str(path))[function]()
    except Exception as error:
        raise InputError(
            f"The config file {path} failed: {type(error).__name__}: {error}\n"
            f"It must define {function}(), as the files in configs/ do."
        ) from error


def _set(config: ConfigDict, key: str, value: Any) -> None:
    try:
        *sections, name = key.split(".")
        functools.reduce(operator.getitem, sections, config)[name] = value
    except TypeError:
        kind = type(dict(flatten(config))[key]).__name__
        raise InputError(f"{key} is {value!r}, but must be of type {kind}.") from None


def _check(config: ConfigDict) -> None:
    for key, value in flatten(config):
        name = key.rpartition(".")[2]
        if key.startswith("data.") or isinstance(value, str | bool):
            continue
        if key in MAY_BE_OPEN and value == FROM_THE_DATA:
            continue
        _require(value is not None and 0 <= value < math.inf, key, value, "0 or more")
        may_be_zero = name not in _POSITIVE or key in _MAY_BE_ZERO
        _require(value > 0 or may_be_zero, key, value, "above 0")
        _require(value < 1 or name not in _FRACTIONS, key, value, "under 1")
    embedding, paths = config.embedding, config.paths
    _require(config.seed < 2**31, "seed", config.seed, "under 2147483648")
    _require(embedding.width % 2 == 0, "embedding.width", embedding.width, "even")
    _require(paths.nodes == 0 or paths.nodes >= 8, "paths.nodes", paths.nodes, "8 or more")
    for phase in ("pretrain", "paths"):
        _require(config[phase].time_share > 0, f"{phase}.time_share", 0, "above 0")
    _require(config.mix.questions > 0, "mix.questions", 0, "above 0")
    losses = ("softmax", "binary")
    _require(embedding.loss in losses, "embedding.loss", embedding.loss, " or ".join(losses))
    devices = config.devices
    known = devices.platform in ("", "cpu", "gpu", "tpu")
    _require(known, "devices.platform", devices.platform, "cpu, gpu, tpu or empty")
    if devices.coordinator:
        _require(devices.distributed, "devices.distributed", False, "true with a coordinator")
        _require(devices.hosts > devices.host, "devices.hosts", devices.hosts, "over devices.host")
    if not (embedding.enabled or paths.enabled):
        raise InputError("embedding.enabled and paths.enabled are both off. Switch one on.")


def _require(holds: bool, key: str, value: Any, wanted: str) -> None:
    if not holds:
        raise InputError(f"{key} is {value!r}, but must be {wanted}.")
