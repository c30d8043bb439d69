"""Strips Flask of the work for each request that a webhook has no use for. That work costs as much as a verdict."""

from collections.abc import Iterable
from typing import Any

import flask
from flask.sessions import NullSession, SessionInterface
from werkzeug.routing import MapAdapter

_NO_SESSION = NullSession()


class _NoSessions(SessionInterface):
    def open_session(self, app: flask.Flask, request: flask.Request) -> NullSession:
        return _NO_SESSION


class LeanFlask(flask.Flask):
    session_interface = _NoSessions()

    def __init__(self) -> None:
        self._adapters: dict[str, MapAdapter] = {}
        super().__init__(__name__, static_folder=None)

    def create_url_adapter(self, request: flask.Request | None) -> MapAdapter | None:
        """Returns what matches the request to a route. None depends on host or query, so a POST route is bound once."""
        if request is None or request.method != "POST":
            return super().create_url_adapter(request)
        if request.path not in self._adapters:
            adapter = self.url_map.bind("gpu-policy", path_info=request.path, default_method="POST")
            if not adapter.test():
                return adapter
            self._adapters[request.path] = adapter
        return self._adapters[request.path]

    # No view is async, and no hook is registered.
    def ensure_sync(self, func: Any) -> Any:
        return func

    def preprocess_request(self) -> None:
        pass

    def process_response(self, response: flask.Response) -> flask.Response:
        return response

    def do_teardown_request(self, exc: Any = None) -> None:
        pass

    def do_teardown_appcontext(self, exc: Any = None) -> None:
        pass


class JsonBytes(flask.Response):
    """A finished JSON body, whose headers need no working out."""

    def __init__(self, body: bytes) -> None:
        self.response = self._body = [body]

    def __call__(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        start_response("200 OK", [("content-type", "application/json"), ("content-length", str(len(self._body[0])))])
        return self._body
