"""The one optax loop, which every phase of training runs through."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

import jax
import numpy as np
import optax
from jaxtyping import Array

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ranking.layout import Layout
from kg_gcnr_jax.threads import num_workers
from kg_gcnr_jax.training.progress import LoopContents, Progress
from kg_gcnr_jax.training.runtime.checkpoints import Snapshot
from kg_gcnr_jax.training.schedule import Schedule
from kg_gcnr_jax.training.steps import State, first_state, update

Job = TypeVar("Job")
# A round, and how many of its steps are done. Each round seeds its own generator, so this is the
# whole random state.
Cursor = tuple[int, int]


class Step(NamedTuple):
    cursor: Cursor  # After this step.
    parts: Sequence[Any]  # Their gradients are taken side by side, and averaged.
    rows: np.ndarray | None = None  # The distinct rows of the table that it uses; None for all.


@dataclasses.dataclass(frozen=True)
class Phase:
    name: str
    start: Params  # The parameters that it trains, as NumPy arrays.
    optimiser: optax.GradientTransformation  # Gives a direction; the loop applies the rate.
    learning_rate: float
    steps: Callable[[Cursor], Generator[Step, None, None]]  # Endless, from a cursor.
    gradient: Callable[[Params, Any], tuple[Array, Params]]  # Of the loss, for a step's rows.
    validate: Callable[[Params], np.ndarray]  # A figure for each held-out case; higher is better.
    fallback: Params | None = None  # What it must beat to be kept; by default, its start.
    averaged: bool = False  # Whether checks judge a running mean of the parameters.
    on_trial: bool = False  # Whether its start is so good that it may not help.
    grace_steps: int = 0  # Until then, not to have beaten its start is no reason to stop.
    layout: Layout = dataclasses.field(default_factory=Layout)
    # What checks leave for `steps` to read, and so a checkpoint must hold.
    notes: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)


def with_cursors(rounds: Iterable[Iterable[Job]], start: Cursor) -> Iterator[tuple[Cursor, Job]]:
    """The jobs after `start`, each with its cursor. `rounds` begin with that of `start`.

    >>> list(with_cursors(["abc", "d"], (7, 2)))
    [((7, 3), 'c'), ((8, 1), 'd')]
    """
    first, done = start
    for number, jobs in enumerate(rounds, first):
        for count, job in itertools.islice(enumerate(jobs, 1), done * (number == first), None):
            yield (number, count), job


@dataclasses.dataclass
class _Best:
    """The parameters to keep: the latest that validation cannot tell from its best."""

    params: Params
    figures: np.ndarray
    stale_checks: int = 0
    # Until a check beats the start: the last one's figure. A climb out of a dip is not stale.
    dip: float | None = math.inf

    @property
    def beats_start(self) -> bool:
        return self.dip is None

    def offer(self, params: Params, figures: np.ndarray) -> None:
        gains = figures - self.figures
        if not len(gains) or gains.mean() >= -gains.std() / np.sqrt(len(gains)):
            self.params = params
        if not len(gains) or gains.mean() > 0:
            self.figures, self.stale_checks, self.dip = figures, 0, None
        elif self.dip is None:
            self.stale_checks += 1
        else:
            self.stale_checks += bool(figures.mean() <= self.dip)
            self.dip = float(figures.mean())


def fit(phase: Phase, schedule: Schedule, progress: Progress) -> Params:
    """Trains, and returns the parameters that validation chose."""
    clock, monitor, layout = progress.clock, progress.monitor, phase.layout
    saved = progress.take_midway()
    if saved and saved.flat("state"):
        loop = _Loop.restore(phase, saved)
    else:
        if saved:
            phase = dataclasses.replace(phase, start=saved.tree("best", phase.start), fallback=None)
        loop = _Loop.start(phase, schedule)
        clock.tick()
        monitor.check(phase.name, 0, None, loop.best.figures)
    schedule, steps = loop.schedule, contextlib.closing(phase.steps(loop.cursor))
    with ThreadPoolExecutor(num_workers()) as pool, steps as stream:
        for index, step in enumerate(stream):
            side_by_side = index > 0 and len(step.parts) > 1  # The first compiles, just once.
            loop.take(step, pool if side_by_side else None)
            progress.steps += 1
            schedule.advance(loop.count, clock.tick())
            monitor.advance(phase.name, schedule.progress / schedule.end)
            if schedule.check_is_due:
                loop.settle()
                params = layout.get(loop.state.average or loop.state.params)
                figures = phase.validate(params)
                loop.best.offer(params, figures)
                now = clock.tick()
                monitor.check(phase.name, loop.count, loop.mean_loss(), figures)
                if schedule.finished:
                    break
                on_trial = phase.on_trial and not loop.best.beats_start
                if on_trial and loop.count < phase.grace_steps:
                    loop.best.stale_checks = 0
                schedule.checked(loop.best.stale_checks, now, on_trial)
            progress.pause(loop.contents)
    if not loop.best.beats_start:
        monitor.no_gain(phase.name, saved=1 - schedule.end)
    return loop.best.params


def rehearse(phase: Phase, step: Step) -> None:
    """Compiles the programs of a step, by taking it on a copy of the parameters."""
    state = first_state(
        phase.optimiser, phase.averaged, phase.layout, phase.layout.put(phase.start)
    )
    _Loop(phase, state, _Best(phase.start, np.zeros(0)), Schedule(1, 1, 1, 1, 1)).take(step, None)


@dataclasses.dataclass
class _Loop:
    """All that changes while a phase trains."""

    phase: Phase
    state: State
    best: _Best
    schedule: Schedule
    count: int = 0
    cursor: Cursor = (0, 0)
    losses: list[float] = dataclasses.field(default_factory=list)  # Since the last check.
    pending: Array | None = None  # The last step's loss. The host goes on while it is computed.

    @classmethod
    def start(cls, phase: Phase, schedule: Schedule) -> Self:
        params, layout = phase.start, phase.layout
        best = _Best(phase.fallback or params, phase.validate(phase.fallback or params))
        state = first_state(phase.optimiser, phase.averaged, layout, layout.put(params))
        if phase.on_trial:
            schedule.start_trial()
        return cls(phase, state, best, schedule)

    @classmethod
    def restore(cls, phase: Phase, saved: Snapshot) -> Self:
        params = phase.start
        shapes = first_state.jitted.eval_shape(phase.optimiser, phase.averaged, Layout(), params)
        state, metadata = phase.layout.put(saved.tree("state", shapes)), saved.metadata["loop"]
        best = _Best(saved.tree("best", params), np.array(metadata["figures"]), *metadata["best"])
        phase.notes.update(saved.flat("notes"))
        rest = (metadata["count"], tuple(metadata["place"]), metadata["losses"])
        return cls(phase, state, best, Schedule(**metadata["schedule"]), *rest)

    def contents(self) -> LoopContents:
        self.settle()
        state, best = self.phase.layout.get(self.state), self.best
        metadata = {
            "figures": best.figures.tolist(),
            "best": (best.stale_checks, best.dip),
            "schedule": dataclasses.asdict(self.schedule),
            "count": self.count,
            "place": self.cursor,
            "losses": self.losses,
        }
        return {"state": state, "best": best.params, "notes": self.phase.notes}, {"loop": metadata}

    def take(self, step: Step, pool: ThreadPoolExecutor | None) -> None:
        """With a `pool`, the parts' gradients are taken side by side."""
        phase, gradient = self.phase, functools.partial(self.phase.gradient, self.state.params)
        if pool:
            results = list(pool.map(lambda part: jax.block_until_ready(gradient(part)), step.parts))
        else:
            results = list(map(gradient, step.parts))
        self.settle()
        self.count, self.cursor = self.count + 1, step.cursor
        numbers = (phase.learning_rate, self.schedule.position, float(self.count))
        self.state, self.pending = update(
            phase.optimiser, phase.layout, self.state, results, step.rows, *numbers
        )

    def settle(self) -> None:
        """Waits for the last step."""
        if self.pending is not None:
            self.losses.append(_finite(float(self.pending), self.phase.name, self.count))
            self.pending = None

    def mean_loss(self) -> float:
        """Since the last call."""
        losses, self.losses = self.losses, []
        return float(np.mean(losses))


def _finite(loss: float, phase: str, step: int) -> float:
    if not np.isfinite(loss):
        raise InputError(
            f"The loss became {loss} at step {step} of the {phase} phase, so no model was saved.\n"
            f"Lower the rate with --config.{phase}.learning_rate, in a new work directory."
        )
    return loss
