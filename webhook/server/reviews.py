"""Answers one review, and leaves its trace in the log and the metrics."""

import time
from collections import ChainMap
from collections.abc import Callable, Mapping

from webhook.admission.claims import awaited_claims, review_claim
from webhook.admission.decision import Decision
from webhook.admission.pods import review_pod
from webhook.admission.questions import answer, is_question
from webhook.admission.request import Request
from webhook.admission.validation import validate
from webhook.dra.evaluator import EVALUATOR
from webhook.engine.engine import Engine
from webhook.engine.unenforced import addition_for_log
from webhook.kube.fields import dig
from webhook.log import log
from webhook.server.state import LINGER_SECONDS, State
from webhook.text import shorten
from webhook.workloads.annotations import APPLIED

_SHORT_LINGER_SECONDS = 1.25
# Everyone waits for the review in hand. What is left of a workload after this is judged when its pods are made.
_WORKLOAD_SECONDS = 0.1
# `kubectl apply` sends a pod right after its template, which the watch may not have brought yet.
_CLAIM_SECONDS, _POLL_SECONDS = 0.5, 0.005
_MOST_BYTES_TO_WAIT_FOR = 2**17


def what_to_wait_for(
    state: State, engine: Engine, request: Request, body: bytes, decision: Decision
) -> Callable[[], Mapping[str, str] | None] | None:
    """Something slow that may change the decision, which `engine` or a later one made. It returns the labels of the
    namespace."""
    names_claims = b'"resourceClaims"' in body and len(body) <= _MOST_BYTES_TO_WAIT_FOR
    has_come = awaited_claims(request, engine) if names_claims else None
    if not (watch := state.watch) or not (has_come or decision.lacks_namespace):
        return None
    deadline = time.monotonic() + _CLAIM_SECONDS  # from now, so that those who queue for a thread wait no longer

    def wait() -> Mapping[str, str] | None:
        while has_come and not has_come(state.engine.fleet.snapshot) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return state.namespaces.get(request.namespace) or watch.look_up_namespace(request.namespace)

    return wait


def decide(state: State, webhook: str, request: Request, looked_up: Mapping[str, str] | None = None) -> Decision:
    state.keep_date()
    namespaces = state.namespaces
    if looked_up is not None:
        namespaces = ChainMap({request.namespace: looked_up}, namespaces)  # type: ignore[arg-type]
    if webhook == "mutate" and request.is_claim:
        return review_claim(request, state.engine, namespaces)
    if webhook == "mutate" and not is_question(request):
        return review_pod(request, state.engine, namespaces, final=False)
    deadline = _processor_time() + _WORKLOAD_SECONDS
    if webhook == "mutate":
        return answer(request, state.engine, namespaces, lambda: _processor_time() > deadline)
    decision = validate(request, state.engine, namespaces, lambda: _processor_time() > deadline)
    if state.neighbours and request.is_pod and request.operation == "CREATE" and not decision.allowed:
        # It may have been placed under the policy before or after this one. Anyone can write the annotation, but no
        # author can bring about placement-undone, since mutation under this policy would have narrowed the pod.
        patched = bool(dig(request.object, "metadata", "annotations", APPLIED))
        undone = all(f.code == "placement-undone" for f in decision.findings if f.severity == "error")
        if not (patched or undone):
            return decision
        linger = LINGER_SECONDS if patched and undone else _SHORT_LINGER_SECONDS
        for engine, left in state.neighbours:
            if time.monotonic() - left < linger and (other := validate(request, engine, namespaces)).allowed:
                return other
    return decision


def _processor_time() -> float:
    """Returns the seconds that this thread has worked, with those that it has waited for selectors to be evaluated."""
    return time.thread_time() + EVALUATOR.seconds


def log_decision(state: State, webhook: str, request: Request, decision: Decision, result: str) -> None:
    """The patch's values stay out, like everything else that the pod or the policy might keep secret."""
    log(
        "review",
        webhook=webhook,
        result=result,
        object=shorten(decision.title, 400),
        operation=request.operation,
        uid=shorten(request.uid),
        user=shorten(request.user, 200),
        dryRun=request.dry_run,
        revision=state.engine.policy.revision,
        findings=[finding.to_json() for finding in decision.findings[:20]],
        patched=[operation["path"] for operation in decision.patch[:20]],
        rules=decision.rules,
        wouldAdd=[addition_for_log(addition) for addition in decision.withheld[:20]],
    )
