"""Answers one review, and leaves its trace in the log and the metrics."""

import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Set
from typing import Any

from webhook.admission.claims import claims_named_by, review_claim
from webhook.admission.decision import Decision
from webhook.admission.pods import review_pod
from webhook.admission.questions import answer, is_question
from webhook.admission.request import NAMES_CLAIMS, Request
from webhook.admission.validation import validate
from webhook.dra.evaluator import EVALUATOR
from webhook.engine.claims.pod_claims import with_current_claims
from webhook.engine.queries.would_add import addition_for_log
from webhook.kube.fields import dig
from webhook.log import log
from webhook.server.state import LINGER_SECONDS, State
from webhook.sources.dra import CLAIM_TEMPLATES
from webhook.sources.source import Collection
from webhook.text import shorten
from webhook.workloads.metadata import APPLIED

_SHORT_LINGER_SECONDS = 1.25
# Everyone waits for the review in hand. What is left of a workload after this is judged when its pods are made.
_WORKLOAD_SECONDS = 0.1
# `kubectl apply` sends a pod right after its template, which the watch may not have brought yet.
_CLAIM_SECONDS, _POLL_SECONDS = 0.5, 0.005
_MOST_BYTES_TO_WAIT_FOR = 2**17


ClaimKeys = Set[tuple[Collection[Any], str]]
Wait = Callable[[], Mapping[str, str] | None]  # something slow, which ends by returning the labels of the namespace


def claims_to_watch_for(state: State, request: Request, body: bytes) -> ClaimKeys:
    """Returns the claims and templates that the object names, if a watch could have news of them."""
    names_claims = NAMES_CLAIMS in body and len(body) <= _MOST_BYTES_TO_WAIT_FOR
    if names_claims and state.watch and state.engine.fleet.snapshot.knows(CLAIM_TEMPLATES):
        return claims_named_by(request)
    return set()


def have_come(state: State, claims: ClaimKeys) -> bool:
    """Returns whether the watch has all of these claims."""
    return all(state.watch and state.watch.current(*claim) for claim in claims)


def drop_outdated_findings(state: State, decision: Decision) -> ClaimKeys:
    """Drops each finding on a missing object that the watch has by now, and returns the objects that it still lacks.

    `kubectl apply` sends a workload right after its volume claim, and the snapshot may take a second to follow.
    """
    missing = {finding.missing for finding in decision.findings if finding.missing}
    lacking = {each for each in missing if not have_come(state, {each})}
    if lacking != missing:
        decision.findings = [each for each in decision.findings if not each.missing or each.missing in lacking]
    return lacking


def wait_for_watch(state: State, request: Request, claims: ClaimKeys) -> Wait:
    """Returns a function that waits a moment for the claims, and looks the namespace up if the watch lacks it."""
    deadline = time.monotonic() + _CLAIM_SECONDS  # from now, so that those who queue for a thread wait no longer

    def wait() -> Mapping[str, str] | None:
        while not have_come(state, claims) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        labels = state.namespaces.get(request.namespace)
        return state.watch.look_up_namespace(request.namespace) if state.watch and not labels else labels

    return wait


def decide(
    state: State,
    webhook: str,
    request: Request,
    claims: ClaimKeys = frozenset(),
    looked_up: Mapping[str, str] | None = None,
) -> Decision:
    """Returns the decision on a request to `webhook`, which is "mutate" or "validate".

    `claims` are those that the object names. `looked_up` has the labels of its namespace, if the review has waited for
    them.
    """
    state.keep_date()
    namespaces = state.namespaces
    if looked_up is not None:
        namespaces = ChainMap({request.namespace: looked_up}, namespaces)  # type: ignore[arg-type]
    # Claims come straight from the watch, since the snapshot may be waiting for a rebuild of the fleet.
    current = {claim: state.watch.current(*claim) for claim in claims} if claims and state.watch else {}
    engine = state.engine
    if current:
        engine = engine.with_fleet(with_current_claims(engine.fleet, current))
    if webhook == "mutate":
        if request.is_claim:
            return review_claim(request, engine, namespaces)
        if is_question(request):
            return answer(request, engine, namespaces, _start_timer())
        return review_pod(request, engine, namespaces, final=False, may_write_warnings=state.may_write_warnings)
    if not request.is_pod:
        return validate(request, engine, namespaces, _start_timer())
    decision = review_pod(request, engine, namespaces, final=True)
    if state.engines_in_grace and request.operation == "CREATE" and not decision.allowed:
        # It may have been placed under the policy before or after this one. Anyone can write the annotation, but no
        # author can bring about placement-undone, since mutation under this policy would have narrowed the pod.
        patched = bool(dig(request.object, "metadata", "annotations", APPLIED))
        undone = all(f.code == "placement-undone" for f in decision.findings if f.severity == "error")
        if not (patched or undone):
            return decision
        linger = LINGER_SECONDS if patched and undone else _SHORT_LINGER_SECONDS
        for other, replaced in state.engines_in_grace:
            if time.monotonic() - replaced < linger:
                retried = validate(request, other.with_fleet(with_current_claims(other.fleet, current)), namespaces)
                if retried.allowed:
                    return retried
    return decision


def _start_timer() -> Callable[[], bool]:
    """Returns a function that tells whether the review has used up _WORKLOAD_SECONDS since this call."""
    deadline = _processor_time() + _WORKLOAD_SECONDS
    return lambda: _processor_time() > deadline


def _processor_time() -> float:
    """Returns the seconds that this thread has worked, with those that it has waited for selectors to be evaluated."""
    return time.thread_time() + EVALUATOR.seconds


def log_decision(state: State, webhook: str, request: Request, decision: Decision, result: str) -> None:
    """Logs a review. The patch's values are left out, like all else that the pod or the policy might keep secret."""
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
