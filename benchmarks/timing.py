"""The clocks that the benchmarks share."""

import dataclasses
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import jax
import numpy as np

import kg_gcnr_jax as kg
from kg_gcnr_jax.training.choices import resolve
from kg_gcnr_jax.training.loop import fit
from kg_gcnr_jax.training.phases.embedding import embedding_phase
from kg_gcnr_jax.training.phases.paths import path_phase
from kg_gcnr_jax.training.phases.start import initial_params
from kg_gcnr_jax.training.progress import Progress
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime.clock import Clock
from kg_gcnr_jax.training.runtime.monitor import Monitor
from kg_gcnr_jax.training.schedule import Schedule

_KG_GCNR = (sys.executable, "-m", "kg_gcnr_jax")
_PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - start


def steady_seconds(call: Callable[[], object], calls: int = 5, warm_up: int = 3) -> float:
    """The median of calls in a row; the first few compile and claim memory."""
    return statistics.median([seconds(call) for _ in range(warm_up + calls)][warm_up:])


def command(*words: object, code: int = 0) -> None:
    """Runs `kg-gcnr`, which must exit with `code`."""
    call, errors = [*_KG_GCNR, *map(str, words)], subprocess.DEVNULL if code else None
    if (found := subprocess.call(call, stdout=subprocess.DEVNULL, stderr=errors)) != code:
        raise subprocess.CalledProcessError(found, call)


def peak_gibibytes(*words: object) -> float:
    """Runs `kg-gcnr` from a small process, since a child's peak includes its parent's."""
    call = [sys.executable, "-c", _PEAK_OF_CHILD, *_KG_GCNR, *map(str, words)]
    return int(subprocess.check_output(call)) / 2**20


def run_of(dataset: kg.Dataset, settings: dict | None = None) -> Run:
    return Run(dataset, resolve(kg.get_config(settings), dataset))


def training_rate(run: Run, name: str, steps: int = 100) -> float:
    """Questions a second in the second half of a phase, with no validation."""
    params, stamps = initial_params(run), []
    phase = path_phase(run, params) if name == "paths" else embedding_phase(run, params, None)

    def stamp(_: object) -> np.ndarray:
        stamps.append(time.perf_counter())
        return np.zeros(0)

    clock = Clock(time.monotonic())
    progress = Progress(clock, Monitor({name: 1}, clock, math.inf, lambda _: None, verbose=False))
    schedule = Schedule(steps, math.inf, share=1, checks=2, patience=3)
    fit(dataclasses.replace(phase, validate=stamp), schedule, progress)
    return steps / 2 * run.config[name].batch_size / (stamps[-1] - stamps[-2])
