"""Runs the phases in turn, inside the budget, and returns the model."""

import contextlib
import math
import os
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from kg_gcnr_jax.caches import use_compile_cache
from kg_gcnr_jax.compiling import jit, require_unforked
from kg_gcnr_jax.config import ConfigLike, get_config
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.networks.scorer import Params, Scorer, example_inputs
from kg_gcnr_jax.ranking.folding import fit_fold_in
from kg_gcnr_jax.training.loop import Phase, fit
from kg_gcnr_jax.training.phases.embedding import embedding_phase
from kg_gcnr_jax.training.phases.factors import LINK, SHARPNESS, Factors, candidate_factors
from kg_gcnr_jax.training.phases.mixing import fit_mix
from kg_gcnr_jax.training.phases.paths import path_phase
from kg_gcnr_jax.training.phases.pretrain import PRETRAINED, facts_of, pretrain_phase
from kg_gcnr_jax.training.progress import Course
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime import hosts, workdirs
from kg_gcnr_jax.training.runtime.clock import Clock
from kg_gcnr_jax.training.runtime.memory import require_room
from kg_gcnr_jax.training.runtime.monitor import Monitor
from kg_gcnr_jax.training.schedule import Schedule
from kg_gcnr_jax.training.settings import factorises, resolve

# Kept back from a budget: for gathering the mix's questions, then for fitting it and saving.
GATHER_SHARE, MOST_GATHER_SECONDS = 0.025, 30.0
FINISH_SHARE, FINISH_SECONDS = 0.004, 6.0
# However short the budget: pre-training gets the steps of the quick config, and a path score that
# has been compiled gets enough to be of use.
LEAST_STEPS = {"pretrain": 1500, "embedding": 1, "paths": 100}
LEFT_OUT = {
    "embedding": "the training of the encoder, so the embedding score is the pre-trained one",
    "paths": "the path score",
}

_init = jit(0)(Scorer.init)


def train(
    dataset: Dataset,
    config: ConfigLike = None,
    *,
    modules: Modules | None = None,
    workdir: str | os.PathLike[str] | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    verbose: bool = True,
    started: float | None = None,
) -> Model:
    """Trains a model on what `read` gave.

    Args:
        dataset: The graph and its split.
        config: A shipped config's name, a config file, a ConfigDict, or a mapping of changes to
            the defaults, such as `{"paths.width": 16}`.
        modules: Your own Flax modules, in place of built-in parts.
        workdir: Where to log and save. An unfinished run there goes on; a finished one is refused.
        minutes: The wall-clock budget. Without one, the same seed gives the same model on a CPU.
        seed: Of the initial parameters and the rounds.
        verbose: Whether to write the input account and the progress to standard error.
        started: The `time.monotonic()` that the budget counts from; by default, now.

    Raises:
        Unfinished: After SIGTERM or Ctrl-C, once a checkpoint is in `workdir`.
    """
    started = time.monotonic() if started is None else started
    if not isinstance(dataset, Dataset):
        raise InputError("train takes what read returns, as in train(read('my-folder')).")
    given = {"minutes": minutes, "seed": seed}
    overrides = {key: value for key, value in given.items() if value is not None}
    run = Run(
        dataset, resolve(get_config(config, overrides), dataset, modules), modules or Modules()
    )
    require_unforked()
    hosts.join(run.config.devices)
    require_room(run.config, dataset, on_cpu=jax.default_backend() == "cpu")
    use_compile_cache()
    clock, deadline = Clock(started), 60 * run.config.minutes or math.inf
    with workdirs.opened(workdir, run) as work, contextlib.ExitStack() as stack:
        if workdir is not None:
            stack.enter_context(clock.hearing_signals())
        monitor = Monitor(
            _time_shares(run), clock, deadline, work.log, verbose and hosts.is_first()
        )
        stack.callback(monitor.close)
        for sentence in (*dataset.account, hosts.describe()):
            monitor.say(sentence)
        course = Course(clock, monitor, work.checkpoints, run.config.checkpoints.seconds)
        course.begin(initial_params(run), work.saved)
        if work.saved:
            monitor.say(f"Going on from the checkpoint at step {course.steps}.")
        devices = {"devices": jax.device_count(), "platform": jax.default_backend()}
        monitor.record(start_step=course.steps, **devices)
        model = _model(run, _run_phases(run, course, deadline), monitor)
        if (late := clock.tick() - deadline) > 0:
            monitor.say(f"The run ended {math.ceil(late)} s over its budget.")
        if workdir is not None and hosts.is_first():
            model.save(workdir)
        clock.tick()  # No host is done before the model is saved.
    return model


def _model(run: Run, params: Params, monitor: Monitor) -> Model:
    config = get_config(run.config, {"paths.enabled": "paths" in params})
    fold_in = fit_fold_in(run.dataset, params, run.learned)
    measured = (run.view.statistics, run.learned, fold_in)
    return Model(run.dataset, config, params, *measured, monitor.history, run.modules)


def _time_shares(run: Run) -> dict[str, float]:
    """The phases that go through the loop, in order."""
    config = run.config
    pretrains = (
        config.pretrain.enabled
        and not factorises(run.config, run.dataset)
        and len(facts_of(run.dataset)) > 0
    )
    wanted = {
        "pretrain": config.embedding.enabled and pretrains,
        "embedding": config.embedding.enabled and config.embedding.learning_rate > 0,
        "paths": config.paths.enabled,
    }
    return {name: config[name].time_share for name, runs in wanted.items() if runs}


def _run_phases(run: Run, course: Course, deadline: float) -> Params:
    seconds, checks = 60 * run.config.minutes, run.config.checks
    gathered_by = deadline - FINISH_SECONDS - FINISH_SHARE * seconds
    trained_by = gathered_by - min(GATHER_SHARE * seconds, MOST_GATHER_SECONDS)
    params, shares, factors = course.params, _time_shares(run), None
    shares = {name: share for name, share in shares.items() if name not in course.finished}

    def run_phase(phase: Phase, part: str, start: Params) -> None:
        share = shares[phase.name] / sum(shares.values())  # Time that a phase saves is passed on.
        del shares[phase.name]
        steps = run.config[phase.name].steps or math.inf
        least = min(steps, LEAST_STEPS[phase.name])
        schedule = Schedule(steps, trained_by, share, checks.per_phase, checks.patience, least)
        params[part] |= fit(phase, start, schedule, course)
        course.finished.append(phase.name)
        course.pause()

    def has_time_for(phase: str) -> bool:
        if course.is_midway or course.clock.tick() < trained_by or not _can_spare(run, phase):
            return True
        del shares[phase]
        if phase == "embedding":  # The path score is told of once the mix is settled.
            _tell_left_out(course, phase)
        return False

    def time_is_up() -> bool:
        now = course.clock.tick()
        if course.clock.stopping:
            course.pause()
        return now > gathered_by

    if factorises(run.config, run.dataset) and "embedding" not in course.finished:
        start = initial_params(run) if course.clock.earlier else params  # Resumed ones have moved.
        factors, params["embedding"] = _best_factors(run, start)
    if "pretrain" in shares:
        bare = {name: params["embedding"][name] for name in PRETRAINED}
        run_phase(pretrain_phase(run, params), "embedding", bare)
    if "embedding" in shares and has_time_for("embedding"):
        run_phase(embedding_phase(run, params, factors), "embedding", params["embedding"])
    if "paths" in shares and has_time_for("paths"):
        run_phase(path_phase(run, params), "paths", params["paths"])
    return _mixed(run, course, params, time_is_up)


def _mixed(run: Run, course: Course, params: Params, time_is_up: Callable[[], bool]) -> Params:
    """With the mix fitted, and without a path score that the budget left too raw to help."""

    def with_mix(params: Params) -> Params:
        return params | {"mix": fit_mix(run, params, time_is_up)}

    checks = [record for record in course.monitor.history if record.get("phase") == "paths"]
    steps = max((record["step"] for record in checks), default=0)
    cut_short = steps <= LEAST_STEPS["paths"] and steps != run.config.paths.steps
    if not (run.config.paths.enabled and _can_spare(run, "paths") and (cut_short or not steps)):
        return with_mix(params)
    without = with_mix({name: part for name, part in params.items() if name != "paths"})
    if steps:
        whole = with_mix(params)
        if run.validate(whole).sum() > run.validate(without).sum():
            return whole
    _tell_left_out(course, "paths")
    return without


def _can_spare(run: Run, phase: str) -> bool:
    """Whether a budget may drop the phase: a pre-trained start remains, and no user's module."""
    config = run.config
    starts_trained = factorises(config, run.dataset) or "pretrain" in _time_shares(run)
    return bool(config.minutes and phase in LEFT_OUT and starts_trained and not run.modules.given())


def _tell_left_out(course: Course, phase: str) -> None:
    course.monitor.record(left_out=phase)
    course.monitor.say(f"Warning: the budget is too short, and the model lacks {LEFT_OUT[phase]}.")


def initial_params(run: Run) -> Params:
    with jax.default_device(_cpu()):  # A GPU takes ten seconds to compile the random draws.
        key = jax.random.key(run.config.seed, impl="unsafe_rbg")  # By far the quickest to compile.
        params = jax.tree.map(np.array, _init(run.scorer, key, example_inputs(run.view.builder)))
    if run.config.embedding.enabled:  # Where a binary loss wants an average candidate's logit.
        params["embedding"]["link"][2] = -1 - math.log(run.dataset.num_candidates)
    return params


def _cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves it out.
        return None


def _best_factors(run: Run, params: Params) -> tuple[Factors, Params]:
    """The factors that validation prefers, and the embedding parameters that start from them."""
    scales = {"sharpness": [SHARPNESS, 0], "link": [*LINK, params["embedding"]["link"][2]]}
    start = params["embedding"] | {name: np.array(at, np.float32) for name, at in scales.items()}

    def embedding(factors: Factors) -> Params:
        # A trace of the random table lets the columns that the factors left empty start learning.
        return start | {"table": factors.table + start["table"] / 10}

    def quality(factors: Factors) -> Any:
        return run.validate({"embedding": embedding(factors), "mix": params["mix"]}).sum()

    width = run.config.embedding.width
    best = max(candidate_factors(run.dataset, width, run.rng("pretrain")), key=quality)
    return best, embedding(best)
