"""Tells how training goes: a progress bar with the time left, and a record of each check."""

import datetime
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tqdm

from kg_gcnr_jax.training.runtime.clock import Clock

Record = dict[str, Any]
_BAR = "{desc:<10} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class Monitor:
    """`shares` says what part of the whole run each phase is expected to take, in order."""

    def __init__(
        self,
        shares: dict[str, float],
        clock: Clock,
        deadline: float,
        on_record: Callable[[Record], None],
        verbose: bool,
    ) -> None:
        self.history: list[Record] = []
        self._shares, self._deadline, self._on_record = shares, deadline, on_record
        self._verbose, self._clock = verbose, clock
        # Without a terminal the bar is off, and the lines of `check` carry the time left.
        self._bar = tqdm.tqdm(total=1.0, bar_format=_BAR, disable=None if verbose else True)
        self._done, self._seconds_stepping, self._last = 0.0, 0.0, ("", 0.0)
        self._done_before = 0.0  # By an earlier start of the run.

    def say(self, text: str) -> None:
        if self._verbose:
            now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
            self._bar.write(f"{now} {text}" if self._bar.disable else text, file=sys.stderr)

    def record(self, **fields: Any) -> None:
        self.history.append({**fields, "seconds": round(self._clock.now, 2)})
        self._on_record(self.history[-1])

    def advance(self, phase: str, progress: float) -> None:
        now, (last_phase, last_time) = time.monotonic(), self._last
        self._seconds_stepping += now - last_time if phase == last_phase else 0  # Not compiling.
        self._last = phase, now
        names, shares = list(self._shares), list(self._shares.values())
        done = sum(shares[: names.index(phase)]) + self._shares[phase] * min(progress, 1)
        self._done = max(self._done, done / sum(shares))
        if not last_phase:
            self._done_before = self._done
        if not self._bar.disable:
            self._bar.set_description_str(phase, refresh=False)
            self._bar.set_postfix_str(self._time_left(), refresh=False)
            self._bar.update(self._done - self._bar.n)

    def check(self, phase: str, step: int, loss: float | None, figures: np.ndarray) -> None:
        valid = float(figures.mean()) if len(figures) else None
        self.record(phase=phase, step=step, loss=loss, valid=valid)
        if self._bar.disable or step == 0:
            named = {"loss": loss, "valid": valid}
            shown = [f"{name} {value:.4f}" for name, value in named.items() if value is not None]
            self.say(", ".join([f"{phase}: step {step}", *shown, self._time_left()]))

    def no_gain(self, phase: str, saved: float) -> None:
        """`saved` is the share of its time that the phase gave up."""
        self.record(no_gain=phase)
        passed_on = f" It leaves {saved:.0%} of its time to the other parts." if saved else ""
        self.say(f"The {phase} phase did not improve validation on this data.{passed_on}")

    def close(self) -> None:
        self._bar.close()

    def _time_left(self) -> str:
        if math.isinf(self._deadline) and self._done - self._done_before < 0.02:
            return "starting"
        left = self._deadline - self._clock.now
        if math.isinf(left):
            left = self._seconds_stepping * (1 - self._done) / (self._done - self._done_before)
        return f"{tqdm.tqdm.format_interval(max(left, 0))} left"
