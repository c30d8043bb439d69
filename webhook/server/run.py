"""Starts the server under gunicorn: one worker, whose event loop answers reviews and whose threads watch."""

import contextlib
import ctypes
import gc
import logging
import os
import resource
import socket
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger
from gunicorn.workers.gasgi import ASGIWorker
from werkzeug.serving import WSGIRequestHandler, make_server

from webhook import __version__
from webhook.cluster.api import Api
from webhook.cluster.certificate_keeper import CertificateKeeper
from webhook.cluster.fleet_watch import FleetWatch
from webhook.cluster.reading import fetch_policy
from webhook.cluster.registration import Registration
from webhook.files.document import InputError
from webhook.install.resources import SECRET_NAME, service_hosts
from webhook.log import log
from webhook.policy.loader import load_policy
from webhook.server import reloads
from webhook.server.app import create_app
from webhook.server.asgi import Adapter
from webhook.server.metrics import Metrics
from webhook.server.state import State

_KEEP_ALIVE_SECONDS = 120  # longer than the API server's 90, so that it is never we who close an idle connection
_FINISH_SECONDS = 2  # for requests in flight, once the port is closed
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


@dataclass
class Settings:
    """What the `serve` command was given, with its ports already open."""

    listener: socket.socket
    metrics_listener: socket.socket | None
    api: Api | None
    policy_file: str | None
    policy_from_cluster: bool
    cert_dir: Path | None  # None: the replicas keep their certificates in a Secret
    hosts: tuple[str, ...]
    drain_seconds: float


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log("server", record.levelname.lower(), message=self.format(record))


class _JsonLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's messages, and those of other libraries, to our own log."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers = logging.root.handlers = [_JsonHandler()]


class _Worker(ASGIWorker):  # type: ignore[misc]
    def notify(self) -> None:
        """Sends the heartbeat and frees memory. gunicorn calls it each second.

        A closed connection is a reference cycle with large TLS buffers, and reviews start no garbage collection.
        """
        super().notify()
        gc.collect()
        if _malloc_trim:  # otherwise the freed buffers of one large review stay with us, and add to the next one's peak
            _malloc_trim(0)

    def handle_exit_signal(self) -> None:
        """Reports that we are not ready, and stops only after the drain.

        Kubernetes sends traffic for a while after SIGTERM, so the port stays open meanwhile.
        """
        if not self.app.state.draining:
            self.app.state.draining = True
            log("draining", seconds=self.app.settings.drain_seconds)
            self.cfg.set("graceful_timeout", _FINISH_SECONDS)  # in this process only; idle connections count too
            self.loop.call_later(self.app.settings.drain_seconds, super().handle_exit_signal)


class _Arbiter(Arbiter):  # type: ignore[misc]
    def handle_hup(self) -> None:
        """Ignores the signal. All that could be reloaded is followed already, and there is only ever one worker."""

    handle_ttin = handle_ttou = handle_usr2 = handle_hup

    def spawn_worker(self) -> Any:
        """Starts a worker, and counts a death unless it is the first.

        It inherits the count, and shows it as a metric.
        """
        if self.worker_age:
            self.app.state.worker_deaths += 1
            log("worker-died", "error", deaths=self.app.state.worker_deaths)
        return super().spawn_worker()


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, state: State, settings: Settings) -> None:
        self.state, self.settings = state, settings
        self._port = settings.listener.getsockname()[1]
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.settings.listener.detach()}",
            "workers": 1,
            "worker_class": _Worker,
            "asgi_lifespan": "off",
            "asgi_disconnect_grace_period": 0,  # there is nothing to clean up after a client that has gone
            "keepalive": _KEEP_ALIVE_SECONDS,
            "graceful_timeout": int(self.settings.drain_seconds) + _FINISH_SECONDS + 5,
            "certfile": os.devnull,  # only switches TLS on; the context comes from the hook
            "ssl_context": lambda _config, _default: self.state.certificate.listener,
            "control_socket_disable": True,  # it would go in the home folder, which is read-only
            "forwarded_allow_ips": "",
            "logger_class": _JsonLogger,
            "loglevel": "warning",  # at this level it names the signal that ended a worker
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Adapter:
        """Loads the policy, starts the threads, and returns the ASGI application.

        It runs in the worker, since threads do not survive a fork.
        """
        state, settings, metrics = self.state, self.settings, Metrics(self.state)
        if settings.api:
            settings.api.reconnect()
        try:  # a worker that replaces a dead one must not go back to the policy of the start
            if settings.policy_file:
                state.start_with(load_policy(settings.policy_file))
            elif settings.api and settings.policy_from_cluster:
                installed = fetch_policy(settings.api, state.own_namespace)
                state.start_with(installed.policy)
                if installed.problem:
                    state.policy_valid = False
                    log("last-good-policy-used", "warning", error=str(installed.problem))
                reloads.follow_policy_config_map(state, settings.api, installed)
        except InputError as error:
            log("policy-not-loaded", "error", error=str(error))
            sys.exit(Arbiter.WORKER_BOOT_ERROR)
        state.engine.prepare()  # not before the fork: each worker needs an evaluator of its own
        if settings.api:
            _follow_cluster(state, settings, settings.api, self._port)
        if settings.policy_file:
            reloads.follow_policy_file(state, settings.policy_file)
        if settings.cert_dir:
            reloads.follow_certificate_folder(state, settings.cert_dir)
        if settings.metrics_listener:
            _serve_plain(create_app(state, metrics, reviews=False), settings.metrics_listener)
        adapter = Adapter(create_app(state, metrics), state)
        gc.freeze()  # what has been built so far lasts, and each second's collection would walk through it all
        return adapter


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log(self, type: str, message: str, *args: object) -> None:
        """Logs nothing, since a probe every two seconds would drown the log."""


def _serve_plain(app: flask.Flask, listener: socket.socket) -> None:
    """Serves the probes and the metrics over plain HTTP, on threads, so that a scrape never holds up a review."""
    host, port = listener.getsockname()[:2]
    server = make_server(host, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, name="plain-http", daemon=True).start()


def _follow_cluster(state: State, settings: Settings, api: Api, port: int) -> None:
    """Starts the watches of the fleet and the registration, and of the Secret unless certificates are in a folder."""
    namespace = state.own_namespace
    state.watch = FleetWatch(api, namespace, lambda: state.engine.policy, state.set_snapshot)
    state.watch.start()
    if settings.cert_dir:
        registration = Registration(api, lambda: None, port)
    else:
        hosts = [*service_hosts(namespace), *settings.hosts]
        keeper = CertificateKeeper(api, namespace, SECRET_NAME, hosts, state.certificate)
        keeper.start()
        registration = keeper.registration
    reloads.follow_registration(state, registration)


def run(state: State, settings: Settings) -> None:
    """Serves until the process is told to stop."""
    with contextlib.suppress(ValueError, OSError):  # idle connections must not use up the descriptors
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    policy, (host, port) = state.engine.policy, settings.listener.getsockname()[:2]
    if settings.api:
        fleet = "cluster"
    elif state.engine.fleet.given:
        fleet = "file"
    else:
        fleet = "none: fit is not checked"
    log("starting", version=__version__, host=host, port=port, revision=policy.revision, mode=policy.mode, fleet=fleet)
    gc.freeze()  # keeps the pages that the worker inherits shared, and its collections short
    _Arbiter(_Server(state, settings)).run()
