"""`train`: sets a run up in its work directory, runs its phases, and returns the model."""

import contextlib
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import jax
from ml_collections import ConfigDict

from kg_gcnr_jax.caches import use_compile_cache
from kg_gcnr_jax.compiling import require_unforked
from kg_gcnr_jax.config import ConfigLike, get_config
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.folding import fit_fold_in
from kg_gcnr_jax.training.choices import resolve, time_shares
from kg_gcnr_jax.training.progress import Progress
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime import hosts, workdirs
from kg_gcnr_jax.training.runtime.clock import Clock
from kg_gcnr_jax.training.runtime.memory import require_room
from kg_gcnr_jax.training.runtime.monitor import Monitor
from kg_gcnr_jax.training.sequence import begin, run_phases, tell_left_out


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
    config = workdirs.config_to_go_on_with(workdir, get_config(config, overrides))
    run = Run(dataset, resolve(config, dataset, modules), modules or Modules())
    require_unforked()
    hosts.join(run.config.devices)
    require_room(run.config, dataset, on_cpu=jax.default_backend() == "cpu")
    use_compile_cache()
    clock, deadline = Clock(started), 60 * run.config.minutes or math.inf
    with workdirs.opened(workdir, run.identity) as work, contextlib.ExitStack() as stack:
        if workdir is not None:
            stack.enter_context(clock.catching_signals())
        monitor = Monitor(
            time_shares(run.config, dataset),
            clock,
            deadline,
            work.log,
            verbose and hosts.is_first(),
        )
        stack.callback(monitor.close)
        for sentence in (*dataset.account, hosts.describe()):
            monitor.say(sentence)
        progress = Progress(clock, monitor, work.checkpoints, run.config.checkpoints.seconds)
        factors = begin(run, progress, work.saved, stack.enter_context(ThreadPoolExecutor(1)))
        if work.saved:
            monitor.say(f"Going on from the checkpoint at step {progress.steps}.")
        devices = {"devices": jax.device_count(), "platform": jax.default_backend()}
        monitor.record(start_step=progress.steps, **devices)
        if not work.saved and (phase := _planned_away(config, run.config)):
            tell_left_out(progress, phase)
        model = _model(run, run_phases(run, progress, factors, deadline), monitor)
        if (late := clock.tick() - deadline) > 0:
            monitor.say(f"The run ended {math.ceil(late)} s over its budget.")
        if workdir is not None and hosts.is_first():
            model.save(workdir)
        clock.tick()  # No host is done before the model is saved.
    return model


def _planned_away(wanted: ConfigDict, resolved: ConfigDict) -> str | None:
    """The first phase that the budget has no room for."""
    if wanted.embedding.enabled != resolved.embedding.enabled:
        return "pretrain"
    return (
        "embedding" if wanted.embedding.learning_rate != resolved.embedding.learning_rate else None
    )


def _model(run: Run, params: Params, monitor: Monitor) -> Model:
    config = get_config(run.config, {"paths.enabled": "paths" in params})
    fold_in = fit_fold_in(run.dataset, params, run.learned)
    measured = (run.view.statistics, run.learned, fold_in)
    return Model(run.dataset, config, params, *measured, monitor.history, run.modules)
