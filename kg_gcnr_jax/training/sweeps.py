"""Trains each point of a grid, and writes one table and its figures."""

import itertools
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from kg_gcnr_jax.buckets import is_bucket
from kg_gcnr_jax.config import get_config, model_settings
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.evaluation import methods
from kg_gcnr_jax.evaluation.evaluation import evaluate
from kg_gcnr_jax.evaluation.held_out import own_part
from kg_gcnr_jax.files import atomic_path, damage_of
from kg_gcnr_jax.inference.answers import Answers
from kg_gcnr_jax.inference.model import Model, load
from kg_gcnr_jax.inference.saving import is_finished
from kg_gcnr_jax.reading.reading import read
from kg_gcnr_jax.reporting.sweeps import RunResult, sweep_table, write_sweep_figures
from kg_gcnr_jax.training.grids import GridLike, Point, points_of
from kg_gcnr_jax.training.runtime.identity import digest, fingerprint
from kg_gcnr_jax.training.trainer import train

K, DEPTH = 10, 50
TABLE = "results.tsv"


def sweep(
    grid: GridLike,
    workdir: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    *,
    minutes: float | None = None,
    seeds: int = 1,
    on_test: bool = False,
    job: int = 1,
    jobs: int = 1,
    platform: str = "",
    verbose: bool = True,
    **tables: Any,
) -> Answers | None:
    """One row for each point: its mean figures over the seeds, and their standard deviations.

    `data` and `tables` are as in `read`, options included. Each run has a folder in `workdir`,
    and is not trained again. Runs are scored on the valid part, unless `on_test`.
    Several `jobs` take the runs in turn, and give None while another's are unfinished.
    """
    options = get_config().data
    overrides = {f"data.{name}": tables.pop(name) for name in list(tables) if name in options}
    overrides |= {"devices.platform": platform} if platform else {}
    points = points_of(grid, overrides | ({} if minutes is None else {"minutes": minutes}))
    if seeds < 1:
        raise InputError(f"seeds is {seeds}, but must be 1 or more.")
    if not 1 <= job <= jobs:
        raise InputError(f"job is {job}, but must be from 1 to jobs, which is {jobs}.")
    if is_bucket(workdir):
        raise InputError(
            "A sweep cannot work in a bucket.\nName a folder that all its jobs can see."
        )
    results: dict[str, list[Path]] = {}
    turns = itertools.cycle(range(1, jobs + 1))
    for point in points:
        dataset = read(data, **tables, **point.config.data.to_dict())
        if not len(dataset.test if on_test else dataset.valid):
            raise InputError(f"The data has no {'test' if on_test else 'valid'} rows to score on.")
        for seed in range(point.config.seed, point.config.seed + seeds):
            config = get_config(point.config, {"seed": seed})
            run = Path(workdir, _folder_name(point, config, dataset))
            result = run / ("test.json" if on_test else "valid.json")
            results.setdefault(point.name, []).append(result)
            if next(turns) != job:
                continue
            if verbose:
                state = "finished" if is_finished(run) else "training"
                print(f"{point.name}, seed {seed}: {state} in {run}", file=sys.stderr)
            if not result.exists():
                _write_result(result, dataset, config, on_test)
    if not all(path.exists() for paths in results.values() for path in paths):
        return None
    found = {name: list(map(_read_result, paths)) for name, paths in results.items()}
    table = sweep_table(found)
    table.write(Path(workdir, TABLE))
    write_sweep_figures(found, Path(workdir))
    return table


def _folder_name(point: Point, config: ConfigDict, dataset: Dataset) -> str:
    """Ends in a digest of the config and the data, so that no other run passes for this one."""
    words = re.sub(r"[^\w=.]+", "-", point.name).strip(".-")[:80]
    return f"{words}-seed{config.seed}-{digest([model_settings(config), fingerprint(dataset)])}"


def _write_result(path: Path, dataset: Dataset, config: ConfigDict, on_test: bool) -> None:
    run = path.parent
    model = load(run) if is_finished(run) else train(dataset, config, workdir=run, verbose=False)
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(_score(model, on_test)), encoding="utf-8")


def _read_result(path: Path) -> RunResult:
    with damage_of(str(path)):
        return json.loads(path.read_bytes())


def _score(model: Model, on_test: bool) -> RunResult:
    held = own_part(model.dataset, model.ranker_on, "test" if on_test else "valid")
    evaluation = evaluate(held, DEPTH, {methods.MODEL: methods.model})
    metrics = evaluation.judged.metrics(K) | (
        evaluation.pairs.metrics() if evaluation.pairs else {}
    )
    return {"metrics": metrics, "curves": evaluation.judged.curves(DEPTH)}
