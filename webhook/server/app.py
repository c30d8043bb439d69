"""Builds the Flask application: the two review routes, the probes and the metrics."""

import time
from collections.abc import Callable

import flask
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException

from webhook.admission.decision import write_response
from webhook.admission.policy_changes import changes_policy
from webhook.admission.request import BadReview, read_request
from webhook.log import log_fault
from webhook.server.lean_flask import JsonBytes, LeanFlask
from webhook.server.metrics import WEBHOOKS, Metrics
from webhook.server.reviews import (
    claims_to_watch_for,
    decide,
    drop_outdated_findings,
    have_come,
    log_decision,
    wait_for_watch,
)
from webhook.server.state import State

MAX_BODY_BYTES = 7 * 2**20  # an UPDATE carries two objects of up to 3 MiB
# A view that needs something slow leaves a function under WAIT_FOR. The adapter runs it off the event loop, and calls
# the view again with the result under WAITED.
WAIT_FOR, WAITED = "gpu_policy.wait_for", "gpu_policy.waited"
_DECIDED = "gpu_policy.decided"  # a decision that was reached off the event loop


def _text(message: str, status: int = 200) -> flask.Response:
    return flask.Response(message + "\n", status, content_type="text/plain; charset=utf-8")


def create_app(state: State, metrics: Metrics, reviews: bool = True) -> flask.Flask:
    """Returns the application. Without `reviews` it has only the probes and the metrics, for the plain HTTP port."""
    app = LeanFlask()

    @app.get("/healthz")
    def health() -> flask.Response:
        return _text("ok")

    @app.get("/readyz")
    def readiness() -> flask.Response:
        reason = state.why_not_ready()
        return _text(reason or "ok", 503 if reason else 200)

    @app.get("/metrics")
    def exposition() -> flask.Response:
        return flask.Response(metrics.render(), content_type=CONTENT_TYPE_LATEST)

    @app.errorhandler(HTTPException)
    def plain_error(error: HTTPException) -> flask.Response:
        return _text(error.name, error.code or 500)

    if reviews:
        for webhook in WEBHOOKS:
            app.add_url_rule(f"/{webhook}", webhook, _review_view(state, metrics, webhook), methods=["POST"])
    return app


def _review_view(state: State, metrics: Metrics, webhook: str) -> Callable[[], flask.Response]:
    return lambda: _review(state, metrics, webhook)  # Flask inspects a partial slowly, on every request


def _review(state: State, metrics: Metrics, webhook: str) -> flask.Response:
    """Returns the response to the AdmissionReview in hand, and counts it.

    If a claim or the namespace has not come yet, it leaves a function under WAIT_FOR and counts nothing.
    """
    started, environ = time.perf_counter(), flask.request.environ
    findings = []
    try:
        if int(environ.get("CONTENT_LENGTH") or 0) > MAX_BODY_BYTES:
            result, response = "invalid", _text(f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB", 413)
        else:
            body = environ["wsgi.input"].read()
            request = read_request(body)
            claims = claims_to_watch_for(state, request, body)
            may_wait = state.watch and WAITED not in environ  # a review waits at most once
            if may_wait and changes_policy(request, state.own_namespace):  # lint is too slow for the event loop
                environ[WAIT_FOR] = lambda: environ.update({_DECIDED: decide(state, webhook, request)})
                return _text("the policy is being checked", 503)
            decision = environ.get(_DECIDED)
            if decision is None and (not (may_wait and claims) or have_come(state, claims)):
                decision = decide(state, webhook, request, claims, environ.get(WAITED))
            missing = drop_outdated_findings(state, decision) if decision and decision.findings else frozenset()
            if decision is None or (may_wait and (decision.lacks_namespace or missing)):
                environ[WAIT_FOR] = wait_for_watch(state, request, claims | missing)
                return _text("the namespace or a claim is being looked up", 503)
            result, findings = decision.result, decision.findings
            response = JsonBytes(write_response(request.uid, decision))
            if findings or decision.patch or decision.withheld:
                metrics.history.count(request, findings)
                log_decision(state, webhook, request, decision, result)
    except BadReview as error:
        result, response = "invalid", _text(str(error), 400)
    except Exception as error:
        # We never allow what we failed to judge. The registration's failurePolicy decides.
        log_fault(error, webhook=webhook)
        result, response = "error", _text("gpu-policy failed on this review; see its log", 500)
    metrics.count(webhook, result, findings, time.perf_counter() - started)
    return response
