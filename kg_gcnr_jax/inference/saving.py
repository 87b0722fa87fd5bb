"""A model on disk: the folder `model` of a run, with JSON and NumPy files and no pickle."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util
from ml_collections import ConfigDict

from kg_gcnr_jax.buckets import Location, copy_files, is_bucket, path_of, scratch_folder
from kg_gcnr_jax.config import get_config
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.storage import load_dataset, save_dataset
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import atomic_path, damage_of, writing_to
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.inference import migrations
from kg_gcnr_jax.inference.mapped import Mapped, load_mapped, save_mapped
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.ranking.folding import FoldIn

FORMAT_VERSION = 2
FOLDER, DESCRIPTION, ARRAYS = "model", "model.json", "parameters.npz"


class Saved(NamedTuple):
    dataset: Dataset
    config: ConfigDict
    trained_params: dict[str, Any]
    statistics: Statistics
    learned: np.ndarray
    fold_in: FoldIn
    history: list[dict[str, Any]]
    modules: Modules


def is_finished(run: Location) -> bool:
    folder = path_of(run) / FOLDER
    return (folder / DESCRIPTION if is_bucket(run) else folder).exists()


def require_free(run: Location) -> None:
    if is_finished(run):
        raise InputError(f"{run} holds a finished model.\nName another folder, or delete that one.")


def save(saved: Saved, run: Location, overwrite: bool, to_map: Callable[[], Mapped | None]) -> None:
    if not overwrite or is_bucket(run):  # A bucket cannot swap one model for another at once.
        require_free(run)
    if is_bucket(run):
        with scratch_folder() as scratch, writing_to(run):
            save(saved, scratch, overwrite, to_map)
            copy_files(scratch / FOLDER, path_of(run) / FOLDER, last=DESCRIPTION)
        return
    description = {
        "format_version": FORMAT_VERSION,
        "config": saved.config.to_dict(),
        "modules": saved.modules.names(),
        "history": saved.history,
    }
    tree = {"params": saved.trained_params, "learned": saved.learned, **saved.statistics._asdict()}
    tree["fold_in"] = saved.fold_in._asdict()
    arrays: Any = traverse_util.flatten_dict(tree, sep="/")
    try:
        Path(run).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {run}: {error.strerror}.") from error
    mapped = to_map()
    with atomic_path(Path(run, FOLDER)) as folder:
        save_dataset(saved.dataset, folder)
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=1), encoding="utf-8")
        np.savez(folder / ARRAYS, allow_pickle=False, **arrays)
        if mapped:
            save_mapped(mapped, saved.dataset, folder)


def load(run: Location, modules: Modules) -> tuple[Saved, Mapped | None]:
    if not is_finished(run):
        raise InputError(f"{run} holds no finished model.\nName the --workdir of a `train` run.")
    folder = path_of(run) / FOLDER
    with damage_of(f"The model in {folder}"):
        if not is_bucket(run):
            return _load(folder, modules)
        with scratch_folder() as scratch:
            copy_files(folder, scratch)
            return _load(scratch, modules)


def _load(folder: Path, modules: Modules) -> tuple[Saved, Mapped | None]:
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if (version := description["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"The model in {folder} has format {version}, and this version reads up to "
            f"{FORMAT_VERSION}.\nUpgrade kg-gcnr."
        )
    _require_modules(folder, description["modules"], modules)
    with (folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        tree = traverse_util.unflatten_dict(dict(arrays), sep="/")
    dataset = load_dataset(folder)
    if (len(tree["learned"]), len(tree["basis"])) != (
        dataset.num_nodes + 1,
        2 * len(dataset.relations),
    ):
        raise ValueError(f"{ARRAYS} belongs to another graph")
    if version == 1:
        tree = migrations.arrays_from_format_1(tree, description, dataset)
        description["config"] = migrations.config_from_format_1(description["config"], dataset)
    statistics = Statistics(*map(tree.__getitem__, Statistics._fields))
    statistics = statistics._replace(period=float(statistics.period))
    config = get_config(description["config"])
    parts = {"mix", *(name for name in ("embedding", "paths") if config[name].enabled)}
    if tree["params"].keys() != parts:
        raise ValueError(f"{ARRAYS} does not hold the parts that {DESCRIPTION} names")
    found = (tree["params"], statistics, tree["learned"], _fold_in(**tree["fold_in"]))
    mapped = load_mapped(folder, dataset, config.embedding.enabled)
    return Saved(dataset, config, *found, description["history"], modules), mapped


def _fold_in(matrix: np.ndarray, power: Any, fact_score: Any) -> FoldIn:
    return FoldIn(matrix, float(power), float(fact_score))


def _require_modules(folder: Path, trained: dict[str, str], given: Modules) -> None:
    if trained.keys() != given.names().keys():
        parts = ", ".join(f"{part}={name}(...)" for part, name in trained.items())
        raise InputError(
            f"The model in {folder} was trained with {'its own' if trained else 'the built-in'} "
            f"modules.\nLoad it in Python: kg.load(run, kg.Modules({parts}))."
        )
