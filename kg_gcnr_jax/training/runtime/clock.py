"""The time that a run has used, and whether it must stop, as all hosts agree."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from kg_gcnr_jax.training.runtime import hosts


class Clock:
    """Its fields change at a `tick` alone, so the hosts decide everything alike."""

    def __init__(self, started: float) -> None:
        self._started, self._signalled = started, False
        self.earlier = 0.0  # The seconds that earlier starts of this run used.
        self.now, self.stopping = 0.0, False

    def tick(self) -> float:
        own = [self.earlier + time.monotonic() - self._started, self._signalled]
        now, signalled = hosts.gather(np.array(own, np.float32)).max(0)
        self.now, self.stopping = float(now), bool(signalled)
        return self.now

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """SIGTERM and Ctrl-C only set `stopping`; a second Ctrl-C interrupts as usual."""

        def catch(number: int, _: Any) -> None:
            self._signalled = True
            if number == signal.SIGINT:
                signal.signal(number, signal.default_int_handler)

        with contextlib.ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGTERM, signal.SIGINT):
                    earlier = signal.signal(number, catch)
                    restore.callback(signal.signal, number, earlier or signal.SIG_DFL)
            yield
