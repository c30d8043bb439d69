"""Pods, which are changed and judged when they are created, and never afterwards."""

from collections.abc import Mapping

from webhook.admission.decision import Decision
from webhook.admission.request import Request
from webhook.engine.checks.request_form import MALFORMED
from webhook.engine.engine import Engine, Verdict
from webhook.engine.findings import Finding
from webhook.kube.templates import find_templates

Namespaces = Mapping[str, Mapping[str, str]]


def mutate(request: Request, engine: Engine, namespaces: Namespaces) -> Decision:
    """Only what validation will never see is reported here. A later webhook may still mend the rest."""
    title, verdict = _judge(request, engine, namespaces, final=False)
    decision = Decision(title, lacks_namespace=verdict.lacks_namespace)
    if any(map(_stops_before_validation, verdict.findings)):
        decision.findings = verdict.findings
    if verdict.draft and verdict.allowed:
        decision.patch = verdict.patch
        decision.rules = list(dict.fromkeys(rule for addition in verdict.draft.additions for rule in addition.rules))
    return decision


def validate_pod(request: Request, engine: Engine, namespaces: Namespaces) -> Decision:
    title, verdict = _judge(request, engine, namespaces, final=True)
    return Decision(title, verdict.findings, lacks_namespace=verdict.lacks_namespace)


def _judge(request: Request, engine: Engine, namespaces: Namespaces, final: bool) -> tuple[str, Verdict]:
    if request.object and request.is_pod and request.operation == "CREATE":
        for template in find_templates(request.object, request.namespace):
            template.partial = False  # nothing completes a Pod that has reached the API server
            return template.title, engine.judge(template, namespaces.get(template.namespace), final)
    return "", Verdict()


def _stops_before_validation(finding: Finding) -> bool:
    """Kubernetes itself refuses these, in its own words, between the two webhooks."""
    return finding.code in MALFORMED or (finding.code == "unknown-gpu-resource" and "/" not in str(finding.field[-1]))
