"""How far a phase has come, by steps or by the clock, and the learning rate that follows."""

import dataclasses
import math

import jax
import optax

WARM_UP, COOL_DOWN = 0.02, 0.6  # The shares of a phase over which the rate rises, and falls.
# The learning rate as a share of its peak, at a position from 0 to 1.
RATE_CURVE = optax.join_schedules(
    [
        optax.linear_schedule(0.05, 1.0, WARM_UP - 1e-3),  # type: ignore[arg-type]
        optax.linear_schedule(1.0, 0.0, COOL_DOWN),  # type: ignore[arg-type]
    ],
    [1 - COOL_DOWN],  # type: ignore[list-item]
)
TRIAL_CHECKS = 4  # Under a budget, a phase on trial is checked this many times as often.
WORK_PER_CHECK = 4  # Under a budget, steps get at least this many times a check's seconds.


@dataclasses.dataclass
class Schedule:
    steps: float  # Infinite when time alone ends the phase.
    deadline: float  # Of all training, in seconds of the run; infinite without a budget.
    share: float  # Of the time left, that this phase may take.
    checks: int
    patience: int  # Checks without a new best, after which the phase cools down and ends.
    least_steps: float = 1  # Taken even if the time is up.

    progress: float = 0.0
    end: float = 1.0
    cool_down: float = COOL_DOWN  # The last stretch, over which the rate falls to zero.
    _next_check: float = 1
    _started: float = math.nan
    _stepped: float = math.nan
    _check_seconds: float = 0.0
    _no_check_before: float = -math.inf

    @property
    def position(self) -> float:
        """On `RATE_CURVE`. A phase that stops early runs through the rest of its fall faster."""
        left = (self.end - self.progress) / self.cool_down
        return self.progress if left >= 1 else 1 - COOL_DOWN * left

    @property
    def rate(self) -> float:
        with jax.numpy_dtype_promotion("standard"):
            return float(RATE_CURVE(self.position))

    @property
    def finished(self) -> bool:
        return self.progress >= self.end

    @property
    def check_is_due(self) -> bool:
        reached = self.progress >= self._next_check / self.checks
        return self.finished or (reached and self._stepped >= self._no_check_before)

    def start_trial(self) -> None:
        """For a phase that may not help at all, so that validation can say so early."""
        if math.isfinite(self.deadline):
            self._next_check = 1 / TRIAL_CHECKS

    def advance(self, steps: int, now: float) -> None:
        self._stepped = now
        if steps == 1:  # Compiling is paid for by all phases together.
            self._started = self._stepped
        seconds = self.share * (self.deadline - self._started) - self._check_seconds
        by_clock = (self._stepped - self._started) / seconds if seconds > 0 else 1.0
        self.progress = max(steps / self.steps, min(by_clock, steps / self.least_steps))
        if (self.end - by_clock) * seconds < self._check_seconds:  # The last would follow at once.
            self._no_check_before = math.inf

    def checked(self, stale_checks: int, now: float, on_trial: bool = False) -> None:
        self._check_seconds = now - self._stepped  # To leave room for the last one.
        if math.isfinite(self.deadline):
            self._no_check_before = now + WORK_PER_CHECK * self._check_seconds
        often = TRIAL_CHECKS if on_trial and math.isfinite(self.deadline) else 1
        self._next_check = (int(self.progress * self.checks * often + 1e-9) + 1) / often
        stretch = 1 / (self.checks * often)
        if stale_checks == self.patience and self.progress + stretch < self.end:
            self.end, self.cool_down = self.progress + stretch, stretch / self.rate
