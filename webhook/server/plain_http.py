"""The probes and the metrics over plain HTTP, on threads, so that a scrape never stands in front of a review."""

import socket
import threading

import flask
from werkzeug.serving import WSGIRequestHandler, make_server


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log(self, type: str, message: str, *args: object) -> None:
        """A probe every two seconds would drown the log."""


def serve_plain(app: flask.Flask, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    server = make_server(host, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, name="plain-http", daemon=True).start()
