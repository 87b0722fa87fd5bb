"""How far a phase has come, by steps or by the clock, and the learning rate that follows."""

import dataclasses
import math

WARM_UP = 0.02  # The share of a phase over which the rate rises.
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
    cool_down: float = 0.6  # The last stretch, over which the rate falls to zero.
    _next_check: int = 1
    _started: float = math.nan
    _stepped: float = math.nan
    _check_seconds: float = 0.0
    _no_check_before: float = -math.inf

    @property
    def rate(self) -> float:
        """As a share of the peak."""
        return min((self.progress + 1e-3) / WARM_UP, 1, (self.end - self.progress) / self.cool_down)

    @property
    def finished(self) -> bool:
        return self.progress >= self.end

    @property
    def check_is_due(self) -> bool:
        reached = self.progress >= self._next_check / self.checks
        return self.finished or (reached and self._stepped >= self._no_check_before)

    def advance(self, steps: int, now: float) -> None:
        self._stepped = now
        if steps == 1:  # Compiling is paid for by all phases together.
            self._started = self._stepped
        seconds = self.share * (self.deadline - self._started) - self._check_seconds
        by_clock = (self._stepped - self._started) / seconds if seconds > 0 else 1.0
        self.progress = max(steps / self.steps, min(by_clock, steps / self.least_steps))
        if (self.end - by_clock) * seconds < self._check_seconds:  # The last would follow at once.
            self._no_check_before = math.inf

    def checked(self, stale_checks: int, now: float) -> None:
        self._check_seconds = now - self._stepped  # To leave room for the last one.
        if math.isfinite(self.deadline):
            self._no_check_before = now + WORK_PER_CHECK * self._check_seconds
        self._next_check = int(self.progress * self.checks + 1e-9) + 1
        stretch = 1 / self.checks
        if stale_checks == self.patience and self.progress + stretch < self.end:
            self.end, self.cool_down = self.progress + stretch, stretch / self.rate
