"""Starts the server: the address, the token, the live model, and the watch for a new run."""

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kg_gcnr_jax.buckets import is_bucket
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.serving.log import EventLog, log_of

if TYPE_CHECKING:
    import uvicorn

    from kg_gcnr_jax.networks.modules import Modules
    from kg_gcnr_jax.serving.live import LiveModel

Location = str | os.PathLike[str]
TOKEN_VARIABLE, SHORTEST_TOKEN = "KG_GCNR_TOKEN", 8
LOOK_SECONDS = 0.5  # Between looks at the run's folder.
MOST_CONNECTIONS, PARTING_SECONDS = 2048, 30


def serve(
    run: Location,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    events: Location | None = None,
    token_file: Location | None = None,
    modules: "Modules | None" = None,
) -> None:
    """Answers over HTTP until SIGTERM or Ctrl-C. Port 0 takes any free one.

    `events` is the event log. The token is in `token_file`, or in `KG_GCNR_TOKEN`.
    """
    with started(run, host, port, events, token_file, modules) as (server, listener):
        server.run([listener])


@contextlib.contextmanager
def started(
    run: Location,
    host: str,
    port: int,
    events: Location | None = None,
    token_file: Location | None = None,
    modules: "Modules | None" = None,
) -> Iterator[tuple["uvicorn.Server", socket.socket]]:
    """A server that is ready to run, and its socket. The quick checks come before the model."""
    require_extra()
    import uvicorn

    from kg_gcnr_jax.serving.app import build_app
    from kg_gcnr_jax.serving.live import LiveModel

    token, log = _token(host, token_file), EventLog(_log_path(run, events))
    with _bound(host, port) as listener, contextlib.closing(log):
        live = LiveModel(os.fspath(run), log, _tell, modules)
        config = uvicorn.Config(
            build_app(live, token),
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=PARTING_SECONDS,
        )
        listener.listen(config.backlog)
        _tell(f"Serving {run} at {_address(listener)}. Events go to {log.path}.")
        with _watching(live):
            yield uvicorn.Server(config), listener


def require_extra() -> None:
    try:
        import fastapi  # noqa: F401
        import prometheus_client  # noqa: F401
        import uvicorn  # noqa: F401
    except ImportError as error:
        raise InputError(
            f'Serving needs {error.name}.\nInstall it from the checkout: pip install ".[serve]"'
        ) from error


def _token(host: str, file: Location | None) -> str | None:
    from kg_gcnr_jax.serving.guards import is_loopback

    try:
        token = (Path(file).read_text("utf-8") if file else os.getenv(TOKEN_VARIABLE, "")).strip()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the token from {file}: {error}.") from error
    if (token or file) and (len(token) < SHORTEST_TOKEN or not token.isascii() or "\n" in token):
        raise InputError(
            f"The token in {file or TOKEN_VARIABLE} must be one line of at least {SHORTEST_TOKEN} "
            "ASCII characters.\nMake one with: openssl rand -hex 24"
        )
    if not token and not is_loopback(host):
        raise InputError(
            f"Other machines could reach {host or 'every address'}, so it needs a token.\n"
            f"Set {TOKEN_VARIABLE}, or name a file that holds one with --token-file."
        )
    return token or None


def _log_path(run: Location, events: Location | None) -> Path:
    if events is None and is_bucket(run):
        raise InputError(f"The event log cannot lie in {run}.\nName a local file with --events.")
    return log_of(events or run) if events is None or Path(events).is_dir() else Path(events)


def _bound(host: str, port: int) -> socket.socket:
    """It does not listen yet, so a health check fails at once until the model is ready."""
    # With the protocol named, asyncio turns off the delay of small packets.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}.\nName another --host or --port."
        ) from error
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextlib.contextmanager
def _watching(live: "LiveModel") -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(LOOK_SECONDS):
            live.look_for_new_run()

    thread = threading.Thread(target=watch, name="watch for a new run")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _tell(text: str) -> None:
    from kg_gcnr_jax.inference.answers import printable

    with contextlib.suppress(OSError):  # A full disk must not stop the answers.
        print(*map(printable, text.split("\n")), file=sys.stderr, flush=True)
