"""Runs the phases in turn inside the budget, and then fits the mix."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.training.choices import paths_come_first, quick_steps, time_shares
from kg_gcnr_jax.training.encoder_choices import factorises
from kg_gcnr_jax.training.loop import Phase, fit
from kg_gcnr_jax.training.mixing.mix import fit_mix
from kg_gcnr_jax.training.phases.embedding import embedding_phase
from kg_gcnr_jax.training.phases.factors import Factors, best_factors
from kg_gcnr_jax.training.phases.paths import compile_ahead, path_phase
from kg_gcnr_jax.training.phases.pretrain import pretrain_phase
from kg_gcnr_jax.training.phases.start import initial_params, start_from_factors
from kg_gcnr_jax.training.progress import Progress
from kg_gcnr_jax.training.run import Run
from kg_gcnr_jax.training.runtime.checkpoints import Snapshot
from kg_gcnr_jax.training.schedule import Schedule

# Kept back from a budget: for gathering the mix's questions, then for fitting it and saving.
GATHER_SHARE, MOST_GATHER_SECONDS = 0.025, 30.0
FINISH_SHARE, FINISH_SECONDS = 0.003, 3.0
SECONDS_PER_SOURCE = 1.0  # Each source of content gives the mix more to fit.
LEAST_PATH_STEPS = 100  # Once it has been compiled, the path score gets enough to be of use.
LACKING = {
    "pretrain": "the embedding score",
    "embedding": "a trained encoder, and has the pre-trained one",
    "paths": "the path score",
}


class PlannedPhase(NamedTuple):
    name: str  # Also its section of the config.
    score: str  # Whose parameters it trains.
    build: Callable[[Run, Params], Phase]
    least_steps: int  # However short the budget.
    is_needed: bool = False  # Even if the time is up before it starts.


def begin(run: Run, progress: Progress, saved: Snapshot | None, beside: Executor) -> Factors | None:
    """Gives `progress` its first parameters, and returns the factors that they start from, if any.

    Compiling takes one core. Meanwhile, `beside` factorises, and then compiles the path score.
    """
    finished = saved.metadata["finished"] if saved else ()
    factoring = None
    if factorises(run.config, run.dataset) and "embedding" not in finished:
        width = run.config.embedding.width
        factoring = beside.submit(best_factors, run.dataset, width, run.rng("pretrain"))
    first = initial_params(run)
    # Several devices must take their steps in one order. The phase itself meets any error again.
    if "paths" in first and "paths" not in finished and run.layout.mesh is None:
        beside.submit(compile_ahead, run, dict(first))
    untrained = first.get("embedding", {})
    progress.begin(first, saved)
    if factoring:
        progress.params["embedding"] = start_from_factors(factoring.result(), untrained)
    return factoring.result() if factoring else None


def run_phases(run: Run, progress: Progress, factors: Factors | None, deadline: float) -> Params:
    seconds, checks = 60 * run.config.minutes, run.config.checks
    gathered_by = deadline - FINISH_SECONDS - FINISH_SHARE * seconds
    gathered_by -= SECONDS_PER_SOURCE * len(run.dataset.content.likeness)
    trained_by = gathered_by - min(GATHER_SHARE * seconds, MOST_GATHER_SECONDS)
    shares, params = time_shares(run.config, run.dataset), progress.params
    phases = [one for one in _plan(run, factors) if one.name in shares]
    phases = [one for one in phases if one.name not in progress.finished]
    for place, (name, score, build, least_steps, is_needed) in enumerate(phases):
        is_late = not progress.is_midway and progress.clock.tick() >= trained_by
        if is_late and not is_needed and _can_do_without_phases(run):
            tell_left_out(progress, name)
            continue
        # Time that a phase saves is passed on.
        share = shares[name] / sum(shares[later.name] for later in phases[place:])
        steps = run.config[name].steps or math.inf
        limits = (checks.per_phase, checks.patience, min(steps, least_steps))
        params[score] |= fit(
            build(run, params), Schedule(steps, trained_by, share, *limits), progress
        )
        progress.finished.append(name)
        progress.pause()

    def time_is_up() -> bool:
        now = progress.clock.tick()
        if progress.clock.stopping:
            progress.pause()
        return now > gathered_by

    return _mixed(run, progress, params, time_is_up)


def _plan(run: Run, factors: Factors | None) -> list[PlannedPhase]:
    """No budget gives less than the quick config."""
    paths_first = paths_come_first(run.config, run.dataset)
    least_steps = 1 if paths_first else quick_steps(run.config, run.dataset)
    return [
        PlannedPhase("pretrain", "embedding", pretrain_phase, least_steps, is_needed=True),
        PlannedPhase(
            "embedding", "embedding", functools.partial(embedding_phase, factors=factors), 1
        ),
        PlannedPhase("paths", "paths", path_phase, LEAST_PATH_STEPS, is_needed=paths_first),
    ]


def _mixed(run: Run, progress: Progress, params: Params, time_is_up: Callable[[], bool]) -> Params:
    """With the mix fitted, and without a path score that the budget left too raw to help."""

    def with_mix(params: Params) -> Params:
        return params | {"mix": fit_mix(run, params, time_is_up)}

    checks = [record for record in progress.monitor.history if record.get("phase") == "paths"]
    steps = max((record["step"] for record in checks), default=0)
    all_steps_taken = 0 < steps == run.config.paths.steps
    is_raw = "paths" in params and steps <= LEAST_PATH_STEPS and not all_steps_taken
    if not (is_raw and _can_do_without_phases(run)):
        return with_mix(params)
    without = with_mix({name: part for name, part in params.items() if name != "paths"})
    if not steps:
        return without
    whole = with_mix(params)
    if run.validate(whole).sum() > run.validate(without).sum():
        return whole
    tell_left_out(progress, "paths")
    return without


def _can_do_without_phases(run: Run) -> bool:
    """Under a budget, where a pre-trained table would still answer and no user's module waits."""
    config, dataset = run.config, run.dataset
    starts_trained = factorises(config, dataset) or "pretrain" in time_shares(config, dataset)
    return bool(config.minutes and starts_trained and not run.modules.given())


def tell_left_out(progress: Progress, phase: str) -> None:
    progress.monitor.record(left_out=phase)
    progress.monitor.say(f"Warning: the budget is too short, so the model lacks {LACKING[phase]}.")
