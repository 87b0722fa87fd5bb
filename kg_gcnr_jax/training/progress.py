"""How far a run has come: what a checkpoint holds, when one is due, and when to stop."""

import dataclasses
from collections.abc import Callable
from typing import Any

from kg_gcnr_jax.errors import Unfinished
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.training.runtime.checkpoints import Checkpoints, Snapshot
from kg_gcnr_jax.training.runtime.clock import Clock
from kg_gcnr_jax.training.runtime.monitor import Monitor

LEAST_SECONDS, WORK_PER_SAVE = 20.0, 50  # Between two checkpoints, unless the config says.

LoopContents = tuple[dict[str, Any], dict[str, Any]]  # Trees of arrays, and JSON.


@dataclasses.dataclass
class Progress:
    clock: Clock
    monitor: Monitor
    checkpoints: Checkpoints | None = None
    seconds: float = 0.0  # Between two checkpoints; 0 to choose.

    params: Params = dataclasses.field(default_factory=dict)  # As the finished phases left them.
    finished: list[str] = dataclasses.field(default_factory=list)
    steps: int = 0  # Of all phases.
    _midway: Snapshot | None = None
    _due: float = 0.0

    def begin(self, params: Params, saved: Snapshot | None) -> None:
        self.params = params
        if saved:
            # The mix is fitted after the last phase, so a checkpoint has nothing to tell of it.
            scores = {name: part for name, part in params.items() if name != "mix"}
            metadata, self.params = saved.metadata, params | saved.tree("params", scores)
            self.finished, self.steps = metadata["finished"], metadata["steps"]
            self.clock.earlier, self.monitor.history = metadata["seconds"], metadata["history"]
            self._midway = saved if "loop" in metadata else None
        self._due = self.clock.tick() + (self.seconds or LEAST_SECONDS)

    @property
    def is_midway(self) -> bool:
        return self._midway is not None

    def take_midway(self) -> Snapshot | None:
        """Once: the checkpoint, if it was written in the middle of a phase."""
        saved, self._midway = self._midway, None
        return saved

    def pause(self, loop: Callable[[], LoopContents] = lambda: ({}, {})) -> None:
        """A point that training can go on from. Saves if that is due, and stops if told to."""
        started, stopping = self.clock.now, self.clock.stopping
        if self.checkpoints is None or not (stopping or started >= self._due):
            return
        trees, metadata = loop()
        metadata |= {"finished": self.finished, "steps": self.steps}
        metadata |= {"seconds": started, "history": self.monitor.history}
        first = not self.checkpoints.is_open  # That one is slow, but says nothing of the next.
        self.checkpoints.save(Snapshot.of(trees | {"params": self.params}, metadata))
        if stopping:
            raise Unfinished(f"Saved a checkpoint at step {self.steps}.")
        now = self.clock.tick()
        chosen = max(LEAST_SECONDS, 0 if first else WORK_PER_SAVE * (now - started))
        self._due = now + (self.seconds or chosen)
