"""Pods, which are changed and judged when they are created, and never afterwards."""

from collections.abc import Mapping

from webhook.admission import pod_cache
from webhook.admission.decision import Decision
from webhook.admission.request import Request
from webhook.engine.checks.request_form import MALFORMED
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.kube.fields import Json, text_at
from webhook.workloads.templates import find_templates

Namespaces = Mapping[str, Mapping[str, str]]


def review_pod(request: Request, engine: Engine, namespaces: Namespaces, final: bool) -> Decision:
    """`final` is for the validating webhook."""
    pod = request.object
    if pod is None or not request.is_pod or request.operation != "CREATE":
        return Decision()
    metadata = pod.get("metadata")
    namespace = text_at(metadata, "namespace") or request.namespace
    labels = namespaces.get(namespace)
    key = pod_cache.key_of(pod, namespace, labels, final)
    found = pod_cache.recall(engine, key) if key else None
    if found is None:
        found = decide_pod(pod, namespace, labels, engine, final)
        if key:
            pod_cache.keep(engine, key, found)
    title = f"Pod {namespace}/{text_at(metadata, 'name') or text_at(metadata, 'generateName')}"
    return Decision(title, found.findings, found.patch, found.rules, found.lacks_namespace)


def decide_pod(pod: Json, namespace: str, labels: Mapping[str, str] | None, engine: Engine, final: bool) -> Decision:
    decision = Decision()
    for template in find_templates(pod, namespace):
        template.partial = False  # nothing completes a Pod that has reached the API server
        verdict = engine.judge(template, labels, final)
        decision.lacks_namespace = verdict.lacks_namespace
        # Mutation reports only what validation will never see. A later webhook may still mend the rest.
        if final or any(map(_stops_before_validation, verdict.findings)):
            decision.findings = verdict.findings
        if not final and verdict.draft and verdict.allowed:
            decision.patch = verdict.patch
            decision.rules = list(dict.fromkeys(rule for added in verdict.draft.additions for rule in added.rules))
    return decision


def _stops_before_validation(finding: Finding) -> bool:
    """Kubernetes itself refuses these, in its own words, between the two webhooks."""
    return finding.code in MALFORMED or (finding.code == "unknown-gpu-resource" and "/" not in str(finding.field[-1]))
