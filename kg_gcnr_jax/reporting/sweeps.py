"""A sweep's table and figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kg_gcnr_jax.files import atomic_path
from kg_gcnr_jax.inference.answers import Answers
from kg_gcnr_jax.reporting import figures

RunResult = dict[str, dict[str, Any]]  # A run's `metrics`, and its `curves` against k.


def _gathered(found: Mapping[str, list[RunResult]], kind: str) -> dict[str, dict[str, np.ndarray]]:
    """By metric and then by point, the values of each seed."""
    names = next(iter(found.values()))[0][kind]
    return {
        name: {
            point: np.array([r[kind].get(name, np.nan) for r in runs])
            for point, runs in found.items()
        }
        for name in names
    }


def sweep_table(found: Mapping[str, list[RunResult]]) -> Answers:
    columns: dict[str, list] = {"point": list(found), "seeds": [len(of) for of in found.values()]}
    for name, values in _gathered(found, "metrics").items():
        columns[name] = [float(of.mean()) for of in values.values()]
        if min(columns["seeds"]) > 1:
            columns[f"{name} sd"] = [float(of.std(ddof=1)) for of in values.values()]
    return Answers(columns)


def write_sweep_figures(found: Mapping[str, list[RunResult]], folder: Path) -> None:
    charts = {
        name.replace("@", "-at-"): figures.by_point(values, name)
        for name, values in _gathered(found, "metrics").items()
    }
    for name, values in _gathered(found, "curves").items():
        charts[f"{name}-at-k"] = figures.points_against_k(values, name)
    for name, chart in charts.items():
        with atomic_path(folder / f"{name}.svg") as partial:
            partial.write_text(chart, encoding="utf-8")
