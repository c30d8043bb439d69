"""Workloads, which are judged when they are applied and never changed."""

from dataclasses import replace

from webhook.admission.decision import Decision
from webhook.admission.pods import Namespaces
from webhook.admission.request import Request
from webhook.engine.annotations import our_annotations
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.kube.fields import Json, dig
from webhook.workloads.templates import Template, find_templates


def validate_workload(request: Request, engine: Engine, namespaces: Namespaces) -> Decision:
    decision = Decision()
    if not request.object or dig(request.object, "metadata", "deletionTimestamp"):
        return decision
    for template in find_templates(request.object, request.namespace):
        verdict = engine.judge(template, namespaces.get(template.namespace))
        decision.title = template.title
        decision.lacks_namespace |= verdict.lacks_namespace
        findings = verdict.findings
        if request.old and not verdict.allowed:
            findings = _forgive_old_errors(findings, template, request, engine, namespaces)
        decision.findings += findings
    return decision


def _forgive_old_errors(
    findings: list[Finding], template: Template, request: Request, engine: Engine, namespaces: Namespaces
) -> list[Finding]:
    """Only an error that the update brings denies it, so that scaling, unsuspending and deleting always work."""
    before = find_templates(request.old or {}, request.namespace)
    # Kueue writes its flavor's selector into a template in the update that unsuspends it, and takes it out again.
    suspension_changes = _is_suspended(request.old) != _is_suspended(request.object)
    known = set()
    for old in before:
        in_place = old.path == template.path
        # A template that only moved in a list has other field paths, but no new error.
        moved = not in_place and (old.spec, old.metadata) == (template.spec, template.metadata)
        if moved or (suspension_changes and in_place and _authors_part(old) == _authors_part(template)):
            known |= {(finding.code, finding.field) for finding in findings}
        elif in_place:
            # Judged in today's circumstances: going from zero replicas to one must not count as a new error.
            same = replace(old, dormant=template.dormant, queued=template.queued, owned=False)
            known |= {
                (f.code, f.field)
                for f in engine.judge(same, namespaces.get(template.namespace)).findings
                if f.severity == "error"
            }
    return [
        f._replace(severity="warning") if f.severity == "error" and (f.code, f.field) in known else f for f in findings
    ]


def _authors_part(template: Template) -> object:
    """What Kueue never changes."""
    annotations = dig(template.metadata, "annotations")
    ours = our_annotations(annotations) if isinstance(annotations, dict) else ()
    return template.spec.get("containers"), template.spec.get("initContainers"), ours


def _is_suspended(workload: Json | None) -> bool:
    return bool(dig(workload, "spec", "suspend") or dig(workload, "spec", "runPolicy", "suspend"))
