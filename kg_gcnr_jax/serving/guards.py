"""What a request must pass before the app sees it: its origin, its token, its type and its size."""

import asyncio
import ipaddress
import json
import secrets
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kg_gcnr_jax.serving.schema import MOST_BYTES

BODY_SECONDS = 10
PAGE_PATHS = ("/", "/page.css", "/page.js")
OPEN_PATHS = (*PAGE_PATHS, "/health")  # They hold no data, so they need no token.


class Refusal(NamedTuple):
    status: int
    detail: str

    def response(self) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(self.status)
        body = json.dumps({"detail": self.detail})
        return Response(body, self.status, headers, "application/json")


_TOO_LARGE = Refusal(413, f"The body is over {MOST_BYTES:,} bytes. Send it in several requests.")


def is_loopback(host: str) -> bool:
    """Going by the name alone, since another site can point its own name at this machine.

    >>> [is_loopback(host) for host in ("localhost", "::1", "127.0.0.1.example.org", "0.0.0.0")]
    [True, True, False, False]
    """
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """ASGI middleware. Without a token, only requests to a loopback name pass."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        body = (
            self._of_stranger(scope["path"], headers)
            or _of_other_site(scope["path"], headers)
            or _of_wrong_body(scope["method"], headers)
            or await _body(receive)
        )
        if isinstance(body, Refusal):
            return await body.response()(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send)

    def _of_stranger(self, path: str, headers: Headers) -> Refusal | None:
        if self._token is None:
            host = headers.get("host", "")
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            detail = "This server has no token, so it answers only as localhost or 127.0.0.1."
            return None if is_loopback(name) else Refusal(403, detail)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode(), self._token.encode())
        if path in OPEN_PATHS or (scheme.lower() == "bearer" and is_right):
            return None
        return Refusal(401, "Send the server's token in the header Authorization: Bearer TOKEN.")


def _of_other_site(path: str, headers: Headers) -> Refusal | None:
    """Browsers say where a request comes from. Another site may link to the page, and no more."""
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    is_own = origin is None or origin.partition("://")[2] == headers.get("host")
    if site == "same-origin" or (is_own and (site in (None, "none") or path == "/")):
        return None
    return Refusal(403, "A page on another site may not use this server. Call it from a backend.")


def _of_wrong_body(method: str, headers: Headers) -> Refusal | None:
    kind = headers.get("content-type", "").partition(";")[0].strip().lower()
    if method == "POST" and kind != "application/json":
        return Refusal(415, "Send the body as JSON, with Content-Type: application/json.")
    return _TOO_LARGE if int(headers.get("content-length", 0)) > MOST_BYTES else None


async def _body(receive: Receive) -> bytes | Refusal:
    body, has_more = bytearray(), True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while has_more and len(body) <= MOST_BYTES:
                message = await receive()
                if message["type"] != "http.request":
                    return Refusal(400, "The body was cut off.")
                body += message.get("body", b"")
                has_more = message.get("more_body", False)
    except TimeoutError:
        return Refusal(408, f"The body took over {BODY_SECONDS} seconds to arrive.")
    return _TOO_LARGE if len(body) > MOST_BYTES else bytes(body)
