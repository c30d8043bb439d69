"""Calls the Flask application directly on the event loop.

A review is a fraction of a millisecond of pure computation, so threads would only add switching. The loop does all the
waiting, which is why an idle or slow connection holds nobody up.
"""

import asyncio
import contextlib
import io
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import flask

from webhook.server.app import MAX_BODY_BYTES, WAIT_FOR, WAITED
from webhook.server.state import State

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_BODY_SECONDS = 30  # the API server never waits longer than this for a webhook
_DISCARD_SECONDS = 1
_ENVIRON = {
    "SCRIPT_NAME": "",
    "QUERY_STRING": "",
    "SERVER_NAME": "gpu-policy",
    "SERVER_PORT": "443",
    "SERVER_PROTOCOL": "HTTP/1.1",
    "wsgi.version": (1, 0),
    "wsgi.url_scheme": "https",
    "wsgi.errors": sys.stderr,
}


class Adapter:
    """An ASGI application that reads each request whole, and hands it to Flask."""

    def __init__(self, app: flask.Flask, state: State) -> None:
        self._app, self._state = app, state

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        body, size = await _read_body(scope, receive)
        if body is None:
            status, headers, content = 408, [(b"content-length", b"0")], b""
        else:
            environ = {
                **_ENVIRON,
                "REQUEST_METHOD": scope["method"],
                "PATH_INFO": scope["path"].encode(errors="replace").decode("latin-1"),  # as WSGI wants it
                "CONTENT_LENGTH": str(size),
            }
            status, headers, content = self._call(environ, body)
            if WAIT_FOR in environ:
                environ[WAITED] = await asyncio.to_thread(environ.pop(WAIT_FOR))
                status, headers, content = self._call(environ, body)
        if self._state.draining or status in (408, 413):
            # The API server does not retry a POST, so it must be the one to give the connection up.
            headers.append((b"connection", b"close"))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    def _call(self, environ: dict[str, Any], body: bytes) -> tuple[int, list[tuple[bytes, bytes]], bytes]:
        """Calls Flask, and returns the status, the headers and the body of its response."""
        started: list[Any] = []
        environ["wsgi.input"] = io.BytesIO(body)
        content = b"".join(self._app.wsgi_app(environ, lambda *head: started.extend(head)))  # type: ignore[arg-type]
        return int(started[0][:3]), [(name.encode(), value.encode()) for name, value in started[1]], content


async def _read_body(scope: Message, receive: Receive) -> tuple[bytes | None, int]:
    """Returns the body and its size. The body is empty if it is too large, and None if it never ends."""
    declared = int(dict(scope["headers"]).get(b"content-length", 0))
    if declared > MAX_BODY_BYTES:
        await _discard(receive)
        return b"", declared
    parts, size, deadline = [], 0, time.monotonic() + _BODY_SECONDS
    # gunicorn reports a client that has gone quiet as disconnected; the deadline is for one that trickles.
    while (message := await receive())["type"] == "http.request" and time.monotonic() < deadline:
        parts.append(message["body"])
        size += len(parts[-1])
        if not message.get("more_body"):
            return b"".join(parts), size
        if size > MAX_BODY_BYTES:
            await _discard(receive)
            return b"", size
    return None, size


async def _discard(receive: Receive) -> None:
    """Reads on for a moment. Otherwise a client that is still sending would see a reset instead of our answer."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_DISCARD_SECONDS):
            while (await receive()).get("more_body"):
                pass
