"""What `/metrics` tells Prometheus."""

import time
from collections.abc import Callable, Collection

import jax.monitoring
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)
_COMPILED = "/jax/core/compile/backend_compile_duration"


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("kg_gcnr_requests", "Requests.", ("path", "status"), registry=own)
        self.seconds = Histogram(
            "kg_gcnr_request_seconds", "Time to answer.", ("path",), registry=own, buckets=SECONDS
        )
        self.batches = Histogram(
            "kg_gcnr_batch_size", "Requests in one call.", registry=own, buckets=(1, 2, 4, 8, 16)
        )
        self._compiled = Counter("kg_gcnr_compilations", "Programs, once ready.", registry=own)
        jax.monitoring.register_event_duration_secs_listener(self._count_compilation)

    def watch(self, name: str, about: str, value: Callable[[], float]) -> None:
        Gauge(f"kg_gcnr_{name}", about, registry=self.registry).set_function(value)

    def close(self) -> None:
        jax.monitoring.unregister_event_duration_listener(self._count_compilation)

    def _count_compilation(self, event: str, duration_secs: float, **_: str | int) -> None:
        if event == _COMPILED:
            self._compiled.inc()


class Timing:
    """ASGI middleware. Paths other than the app's share one label, so that labels stay few."""

    def __init__(self, app: ASGIApp, metrics: Metrics, paths: Collection[str]) -> None:
        self._app, self._metrics, self._paths = app, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            path = scope["path"] if scope["path"] in self._paths else "other"
            self._metrics.requests.labels(path, status).inc()
            self._metrics.seconds.labels(path).observe(time.perf_counter() - started)
