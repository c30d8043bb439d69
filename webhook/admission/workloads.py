"""Reviews workloads, which are judged when they are applied and never changed."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import orjson

from webhook.admission.decision import Decision
from webhook.admission.pods import Namespaces
from webhook.admission.request import Request
from webhook.admission.updates import Judged, Update
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding, with_grown_excess
from webhook.kube.fields import FieldPath, dig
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
        was_queued = any(template.queued for template in before.templates)
        before = _in_todays_circumstances(before, workload, ran_pods)
        old_verdicts = engine.judge_workload(before, namespaces, out_of_time=out_of_time)
        update = Update(
            Judged(before, old_verdicts), Judged(workload, verdicts), was_queued, request.is_from_controller
        )
        _forgive_old_errors(update, _grown(update, ran_pods))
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


def _grown(update: Update, ran_pods: bool) -> set[Finding]:
    """Returns the findings on a cap that the update passes by more than the workload did. None of them is forgiven."""
    if update.restores_a_count or not update.old.is_complete:
        return set()
    earlier = [
        finding
        for verdict in update.old.verdicts
        for finding in verdict.findings
        # One that ran no pods was judged with today's counts, but its pods together had no excess.
        if ran_pods or not (verdict.template and finding.field == verdict.template.written_at(verdict.template.path))
    ]
    return set(with_grown_excess((finding for verdict in update.new.verdicts for finding in verdict.findings), earlier))


def _forgive_old_errors(update: Update, grown: set[Finding]) -> None:
    """Turns the new verdicts' errors into warnings, but for those that the author's change brings and those in `grown`.

    So scaling down, suspending and deleting always work, and so does all that a controller writes.
    """
    forgives_all = not update.old.is_complete or not update.is_authors_change
    old_errors = {
        verdict.template.path: {(f.code, f.field) for f in verdict.findings if f.severity == "error"}
        for verdict in update.old.verdicts
        if verdict.template
    }
    places: dict[bytes, set[FieldPath]] = defaultdict(set)
    for old in update.old.templates:
        places[_content(old)].add(old.path)
    for verdict in update.new.verdicts:
        if verdict.allowed or not (template := verdict.template):
            continue
        # A template that moved in a list has other field paths, but no new error.
        elsewhere = places[_content(template)]
        has_moved = bool(elsewhere) and template.path not in elsewhere
        known = old_errors.get(template.path, ())
        for index, finding in enumerate(verdict.findings):
            is_old = forgives_all or has_moved or (finding.code, finding.field) in known
            if finding.severity == "error" and is_old and finding not in grown:
                verdict.findings[index] = finding._replace(severity="warning")


def _content(template: Template) -> bytes:
    """Returns the template's spec and metadata in a form that can be compared and hashed."""
    return orjson.dumps((template.spec, template.metadata), option=orjson.OPT_SORT_KEYS)
