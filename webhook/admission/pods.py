"""Reviews Pods, which are changed only when they are created."""

from collections.abc import Callable, Mapping
from itertools import islice

from webhook.admission.decision import Decision
from webhook.admission.request import RESIZE, Request
from webhook.engine.checks.pod.request_form import MALFORMED
from webhook.engine.checks.pod.visible_devices import find_taken_cards
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding, with_grown_excess
from webhook.engine.guards import ORDINARY_POD
from webhook.engine.modes import apply_mode
from webhook.engine.queries.would_add import withheld_additions
from webhook.engine.verdict import Verdict
from webhook.gpus.sharing import POD_ANNOTATIONS, POD_LABELS
from webhook.kube.fields import Json, dig
from webhook.workloads.identity import name_of
from webhook.workloads.pod import read_visible_devices

Namespaces = Mapping[str, Mapping[str, str]]

_MOST_CONTAINERS = 20


def review_pod(
    request: Request,
    engine: Engine,
    namespaces: Namespaces,
    final: bool,
    may_write_warnings: Callable[[], bool] = lambda: True,
) -> Decision:
    """Returns the decision on a request for a Pod. `final` is True at the validating webhook.

    `may_write_warnings` is asked only for a pod whose patch would write them.
    """
    if request.object is None or not request.is_pod:
        return Decision()
    if request.subresource == RESIZE:
        return _review_resize(request, request.object, engine, namespaces) if final else Decision()
    if request.operation != "CREATE":
        return _review_update(request, request.object, engine, namespaces) if final else Decision()
    title, verdict = _judge(request.object, request, engine, namespaces, final)
    decision = Decision(title, lacks_namespace=verdict.lacks_namespace)
    # Mutation reports only what validation will never see. A later webhook may still mend the rest.
    if final or any(map(_misses_validation, verdict.findings)):
        decision.findings = verdict.findings
    if not final:
        decision.withheld = withheld_additions(engine, verdict, namespaces)
        if verdict.mutation and verdict.allowed:
            decision.patch, decision.rules = verdict.make_patch(may_write_warnings), verdict.mutation.rule_names
    return decision


def _judge(pod: Json, request: Request, engine: Engine, namespaces: Namespaces, final: bool) -> tuple[str, Verdict]:
    """Returns what messages call the pod, and the verdict on it."""
    verdict = engine.judge_created_pod(pod, request.namespace, namespaces, final)
    return verdict.template.title if verdict.template else "", verdict


def _review_resize(request: Request, pod: Json, engine: Engine, namespaces: Namespaces) -> Decision:
    """Returns the decision on a resize.

    It changes only CPU and memory, so the decision is by maxPerGpu alone. An excess may stay or shrink.
    """
    title, verdict = _judge(pod, request, engine, namespaces, final=False)
    over = [finding for finding in verdict.findings if finding.code == "too-much-per-gpu"]
    if over and request.old:
        _, before = _judge(request.old, request, engine, namespaces, final=False)
        over = with_grown_excess(over, before.findings)
    return Decision(title, over, lacks_namespace=verdict.lacks_namespace)


def _review_update(request: Request, pod: Json, engine: Engine, namespaces: Namespaces) -> Decision:
    """Returns the decision on an update, which is judged only if it can get the pod a card.

    Two updates can: an ephemeral container, and metadata that a scheduler reads a request from.
    """
    old = request.old or {}
    if request.subresource:
        if request.namespace in engine.exempt:
            return Decision()
        # The list only ever grows at its end, and what is in it already was judged when it came.
        before = read_visible_devices(old.get("spec") or {}, ("spec",), ("ephemeralContainers",))
        after = read_visible_devices(pod.get("spec") or {}, ("spec",), ("ephemeralContainers",))
        found = islice(find_taken_cards(after[len(before) :]), _MOST_CONTAINERS)
        return Decision(f"Pod {request.namespace}/{name_of(pod)}", apply_mode(found, engine.policy))
    if dig(old, "spec", "nodeName") or all(
        dig(old, "metadata", section, key) == dig(pod, "metadata", section, key)
        for section, keys in (("labels", POD_LABELS), ("annotations", POD_ANNOTATIONS))
        for key in keys
    ):
        return Decision()
    title, verdict = _judge(pod, request, engine, namespaces, final=True)
    fix = "A pod is placed only when it is created, so create it with this request."
    findings = [
        f._replace(lines=(f.lines[0], fix, *f.lines[2:])) if f.code == "placement-undone" else f
        for f in verdict.findings
    ]
    return Decision(title, findings, lacks_namespace=verdict.lacks_namespace)


def _misses_validation(finding: Finding) -> bool:
    """Returns whether a pod with this finding never reaches our validating webhook.

    Kubernetes itself refuses a malformed request, in its own words, between the two webhooks. No ordinary pod is
    validated.
    """
    if finding.code == "unknown-gpu-resource" and "/" not in str(finding.field[-1]):
        return True
    return finding.code in (*MALFORMED, ORDINARY_POD)
