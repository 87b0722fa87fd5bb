"""Requests wait here for a thread, and those that can share a call are gathered into one."""

import asyncio
import collections
import functools
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

MOST_WAITING = 256


class Busy(Exception):
    """Too many requests are waiting."""


class _Job(NamedTuple):
    value: Any
    kind: Hashable | None
    result: asyncio.Future[Any]


class Gatherer:
    """No job waits for company: a batch is what came while the threads were at work.

    `work` gives a result or an exception for each of its values. Use it from the event loop alone.
    """

    def __init__(
        self, work: Callable[[Sequence[Any]], Sequence[Any]], threads: int, most_at_once: int
    ) -> None:
        self._work, self._idle, self._most_at_once = work, threads, most_at_once
        self._pool = ThreadPoolExecutor(threads)
        self._waiting: collections.deque[_Job] = collections.deque()

    def __len__(self) -> int:
        return len(self._waiting)

    async def ask(self, value: Any, kind: Hashable | None = None) -> Any:
        """Values of one `kind` may be worked on together. One of no kind is taken alone."""
        if len(self._waiting) >= MOST_WAITING:
            raise Busy(f"{MOST_WAITING} requests are waiting already. Try again in a moment.")
        job = _Job(value, kind, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._start()
        if isinstance(result := await job.result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._pool.shutdown()

    def _start(self) -> None:
        while self._idle and self._waiting:
            jobs, self._idle = self._next_batch(), self._idle - 1
            values = [job.value for job in jobs]
            running = asyncio.get_running_loop().run_in_executor(self._pool, self._work, values)
            running.add_done_callback(functools.partial(self._finish, jobs))

    def _next_batch(self) -> list[_Job]:
        jobs = [first := self._waiting.popleft()]
        for _ in range(0 if first.kind is None else len(self._waiting)):
            job = self._waiting.popleft()
            fits = job.kind == first.kind and len(jobs) < self._most_at_once
            (jobs if fits else self._waiting).append(job)
        return jobs

    def _finish(self, jobs: list[_Job], running: asyncio.Future[Any]) -> None:
        self._idle += 1
        self._start()
        error = running.exception()
        for job, result in zip(
            jobs, [error] * len(jobs) if error else running.result(), strict=True
        ):
            if not job.result.done():  # Its request may have been cancelled.
                job.result.set_result(result)
