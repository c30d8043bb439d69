"""Reviews workloads, which are judged when they are applied and never changed."""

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
from webhook.engine.findings import Finding, with_grown_excess
from webhook.engine.verdict import Verdict
from webhook.kube.fields import FieldPath, Json, dig
from webhook.workloads.identity import controller_of
from webhook.workloads.templates import Template
from webhook.workloads.workload import Workload, read_workload


def validate_workload(
    request: Request, engine: Engine, namespaces: Namespaces, out_of_time: Callable[[], bool]
) -> Decision:
    """Returns the decision on a workload. On an update, the errors that it already had become warnings."""
    if not request.object or dig(request.object, "metadata", "deletionTimestamp"):
        return Decision()
    workload = read_workload(request.object, request.namespace)
    is_owned = controller_of(request.object.get("metadata")) is not None
    workload.owner_in_doubt = is_owned and not request.is_from_controller
    verdicts = engine.judge_workload(workload, namespaces, out_of_time=out_of_time)
    if request.old and not all(verdict.allowed for verdict in verdicts):
        if out_of_time():  # there is no time to judge the old object, so every error is forgiven
            before = replace(workload, pod_sets=(), too_large="it would take too long", owner_in_doubt=False)
        else:
            before = read_workload(request.old, request.namespace)
        ran_pods = any(pod_set.at_once for pod_set in before.pod_sets)
        before = _in_todays_circumstances(before, workload, ran_pods)
        old_verdicts = engine.judge_workload(before, namespaces, out_of_time=out_of_time)
        grown = _grown(verdicts, workload, before, old_verdicts, ran_pods)
        _forgive_old_errors(verdicts, workload, before, old_verdicts, grown)
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    return Decision(workload.title, findings, lacks_namespace=any(verdict.lacks_namespace for verdict in verdicts))


def _in_todays_circumstances(before: Workload, now: Workload, ran_pods: bool) -> Workload:
    """Changes the old workload to be as dormant or queued as the new one, and returns it.

    If it ran no pods, it gets the new counts too: going from zero replicas to one must not count as a new error.
    """
    before.owner_in_doubt = False
    today = {template.path: template for template in now.templates}
    for template in before.templates:
        template.owned = False
        if same := today.get(template.path):
            template.dormant, template.queued = same.dormant, same.queued
    counts = {pod_set.template.path: pod_set for pod_set in now.pod_sets}
    if not ran_pods:
        before.gang = now.gang
        before.pod_sets = tuple(
            counts.get(old.template.path, old)._replace(template=old.template) for old in before.pod_sets
        )
    return before


def _grown(
    verdicts: list[Verdict], now: Workload, before: Workload, old_verdicts: list[Verdict], ran_pods: bool
) -> set[Finding]:
    """Returns the findings on a cap that the update passes by more than the workload did. None of them is forgiven."""
    judged = {verdict.template.path for verdict in old_verdicts if verdict.template}
    if before.too_large or any(template.path not in judged for template in before.templates):
        return set()  # there was no time to judge the old object
    is_being_suspended = _is_suspended(now.object) and not _is_suspended(before.object)
    if is_being_suspended and any(template.queued for template in now.templates):
        return set()  # Kueue is putting back the count of a workload that it had admitted in part
    earlier = [
        finding
        for verdict in old_verdicts
        for finding in verdict.findings
        # One that ran no pods was judged with today's counts, but its pods together had no excess.
        if ran_pods or not (verdict.template and finding.field == verdict.template.written_at(verdict.template.path))
    ]
    return set(with_grown_excess((finding for verdict in verdicts for finding in verdict.findings), earlier))


def _forgive_old_errors(
    verdicts: list[Verdict], now: Workload, before: Workload, old_verdicts: list[Verdict], grown: set[Finding]
) -> None:
    """Turns the errors in `verdicts` that the workload already had into warnings, apart from those in `grown`.

    Only an error that the update brings denies it, so that scaling, unsuspending and deleting always work.
    """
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
            or (earlier and template.path not in old_errors)  # there was no time to judge the old template
            or (earlier and suspension_changes and _authors_part(earlier) == _authors_part(template))
        )
        known = old_errors.get(template.path, ())
        for index, finding in enumerate(verdict.findings):
            is_old = forgiven or (finding.code, finding.field) in known
            if finding.severity == "error" and is_old and finding not in grown:
                verdict.findings[index] = finding._replace(severity="warning")


def _is_scaled_down(before: Workload, now: Workload) -> bool:
    """Returns whether the update lowers some counts, raises none, and changes no template.

    A finding on the whole may then pass to another template, and is no new error for that.
    """
    if list(map(_content, before.templates)) != list(map(_content, now.templates)):
        return False
    old, new = ([each.gang, *(n for s in each.pod_sets for n in (s.at_once, s.queued))] for each in (before, now))
    return new != old and all(map(le, new, old))


def _content(template: Template) -> bytes:
    """Returns the template's spec and metadata in a form that can be compared and hashed."""
    return orjson.dumps((template.spec, template.metadata), option=orjson.OPT_SORT_KEYS)


def _authors_part(template: Template) -> object:
    """Returns the parts of a template that Kueue never changes."""
    annotations = dig(template.metadata, "annotations")
    ours = our_annotations(annotations) if isinstance(annotations, dict) else ()
    return template.spec.get("containers"), template.spec.get("initContainers"), ours


def _is_suspended(workload: Json | None) -> bool:
    return bool(dig(workload, "spec", "suspend") or dig(workload, "spec", "runPolicy", "suspend"))
