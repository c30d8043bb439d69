"""Workloads, which are judged when they are applied and never changed."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from operator import le

import orjson

from webhook.admission.decision import Decision
from webhook.admission.pods import Namespaces
from webhook.admission.request import Request
from webhook.engine.annotations import our_annotations
from webhook.engine.engine import Engine
from webhook.engine.verdict import Verdict
from webhook.kube.fields import FieldPath, Json, dig
from webhook.workloads.templates import Template
from webhook.workloads.workload import Workload, read_workload


def validate_workload(
    request: Request, engine: Engine, namespaces: Namespaces, out_of_time: Callable[[], bool]
) -> Decision:
    if not request.object or dig(request.object, "metadata", "deletionTimestamp"):
        return Decision()
    workload = read_workload(request.object, request.namespace)
    verdicts = engine.judge_workload(workload, namespaces, out_of_time=out_of_time)
    if request.old and not all(verdict.allowed for verdict in verdicts):
        if out_of_time():  # what it was cannot be told, so every error is forgiven
            before = replace(workload, pod_sets=(), too_large="it would take too long")
        else:
            before = _in_todays_circumstances(read_workload(request.old, request.namespace), workload)
        _forgive_old_errors(verdicts, workload, before, engine.judge_workload(before, namespaces, False, out_of_time))
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    return Decision(workload.title, findings, lacks_namespace=any(verdict.lacks_namespace for verdict in verdicts))


def _in_todays_circumstances(before: Workload, now: Workload) -> Workload:
    """Going from zero replicas to one must not count as a new error."""
    today = {template.path: template for template in now.templates}
    for template in before.templates:
        template.owned = False
        if same := today.get(template.path):
            template.dormant, template.queued = same.dormant, same.queued
    counts = {pod_set.template.path: pod_set for pod_set in now.pod_sets}
    if not any(pod_set.at_once for pod_set in before.pod_sets):
        before.gang = now.gang
        before.pod_sets = tuple(
            counts.get(old.template.path, old)._replace(template=old.template) for old in before.pod_sets
        )
    return before


def _forgive_old_errors(verdicts: list[Verdict], now: Workload, before: Workload, old_verdicts: list[Verdict]) -> None:
    """Only an error that the update brings denies it, so that scaling, unsuspending and deleting always work."""
    # Kueue writes its flavor's selector into a template in the update that unsuspends it, and takes it out again.
    suspension_changes = _is_suspended(before.object) != _is_suspended(now.object)
    scaled_down = _is_scaled_down(before, now)
    old_templates = {template.path: template for template in before.templates}
    old_errors = {
        verdict.template.path: {(f.code, f.field) for f in verdict.findings if f.severity == "error"}
        for verdict in old_verdicts
        if verdict.template
    }
    places: dict[bytes, set[FieldPath]] = defaultdict(set)
    for old in before.templates:
        places[_content(old)].add(old.path)

    for verdict in verdicts:
        if verdict.allowed or not (template := verdict.template):
            continue
        earlier, elsewhere = old_templates.get(template.path), places[_content(template)]
        forgiven = (
            (elsewhere and template.path not in elsewhere)  # it moved in a list: other field paths, but no new error
            or scaled_down
            or before.too_large
            or (earlier and template.path not in old_errors)  # there was no time to judge what it was
            or (earlier and suspension_changes and _authors_part(earlier) == _authors_part(template))
        )
        known = old_errors.get(template.path, ())
        verdict.findings = [
            f._replace(severity="warning") if f.severity == "error" and (forgiven or (f.code, f.field) in known) else f
            for f in verdict.findings
        ]


def _is_scaled_down(before: Workload, now: Workload) -> bool:
    """A finding on the whole may then pass to another template, and is no new error for that."""
    if list(map(_content, before.templates)) != list(map(_content, now.templates)):
        return False
    old, new = ([each.gang, *(n for s in each.pod_sets for n in (s.at_once, s.queued))] for each in (before, now))
    return new != old and all(map(le, new, old))


def _content(template: Template) -> bytes:
    return orjson.dumps((template.spec, template.metadata), option=orjson.OPT_SORT_KEYS)


def _authors_part(template: Template) -> object:
    """What Kueue never changes."""
    annotations = dig(template.metadata, "annotations")
    ours = our_annotations(annotations) if isinstance(annotations, dict) else ()
    return template.spec.get("containers"), template.spec.get("initContainers"), ours


def _is_suspended(workload: Json | None) -> bool:
    return bool(dig(workload, "spec", "suspend") or dig(workload, "spec", "runPolicy", "suspend"))
