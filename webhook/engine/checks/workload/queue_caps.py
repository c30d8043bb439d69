"""Reads the queue that a workload has in Volcano or KAI, and the least that it needs against that queue's cap."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from webhook.engine.annotations import is_expression
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.pod_sets import Ceiling, JudgedPodSet, JudgedWorkload
from webhook.fleet.derived import derived_from, is_in_use
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import Json, text_at
from webhook.kube.quantity import format_exact
from webhook.queues import kai, volcano
from webhook.sources.priority_classes import PRIORITY_CLASSES
from webhook.sources.queues import KAI_QUEUES, VOLCANO_QUEUES
from webhook.text import listed, quote
from webhook.workloads.identity import controller_of
from webhook.workloads.templates import Template

QUEUEING_SCHEDULERS = (volcano.SCHEDULER, kai.SCHEDULER)

Found = Iterator[tuple[Verdict, Finding]]


class _Queued(NamedTuple):
    """A queue's name, and the pod sets of a workload that go to it."""

    name: str
    pod_sets: list[JudgedPodSet]
    sure: bool  # False where an operator may or may not hand the pods to this scheduler and queue
    is_default: bool = False  # the workload does not name it


class _Cap(NamedTuple):
    """A ceiling of a queue, with what a finding says of it."""

    ceiling: Ceiling
    note: str = ""  # a sentence that says why it binds this workload
    fix: str = "Ask for less, or use another queue."
    certain: bool = True


def check_queue_caps(judged: JudgedWorkload) -> Found:
    """Yields a finding if the workload's queue is missing, takes no work or has too low a cap. Errors come first."""
    for queued, stopped, caps in _queues(judged):
        pod_set = next(pod_set for pod_set in queued.pod_sets if pod_set.essential)
        found = [(pod_set.verdict, stopped._replace(field=pod_set.template.path))] if stopped else []
        found += (pair for cap in caps for pair in _over(judged, queued, cap))
        yield from sorted(found, key=lambda pair: pair[1].warn_only)[:1]


def ceilings(judged: JudgedWorkload) -> Iterator[Ceiling]:
    """Yields the caps of the queues that the workload surely goes to."""
    return (cap.ceiling for queued, _, caps in _queues(judged) if queued.sure for cap in caps if cap.certain)


def _queues(judged: JudgedWorkload) -> Iterator[tuple[_Queued, Finding | None, list[_Cap]]]:
    """Yields the workload's queue in Volcano and in KAI, each with why it takes no work at all, and with its caps."""
    fleet, snapshot = judged.fleet, judged.fleet.snapshot
    if judged.is_created_pod and judged.workload.templates[0].spec.get("schedulerName") not in QUEUEING_SCHEDULERS:
        return
    if is_in_use(fleet, VOLCANO_QUEUES) and (queued := _queued(judged, volcano.SCHEDULER, volcano.queue_name)):
        if not volcano.is_sure(queued.name, judged.workload.object, queued.pod_sets[0].template):
            queued = queued._replace(sure=False)
        if queue := snapshot.objects(VOLCANO_QUEUES).get(queued.name):
            closed = _takes_no_work(queued, "it is closed", "It waits until the queue is opened.", certain=False)
            caps = [_Cap(_capability(queued, resource, most)) for resource, most in queue.capability.items()]
            yield queued, closed if queue.is_closed else None, caps
        elif snapshot.knows(VOLCANO_QUEUES) and queued.name != volcano.DEFAULT_QUEUE:
            yield queued, _missing(f"there is no Queue {quote(queued.name)}"), []
    if is_in_use(fleet, KAI_QUEUES) and (queued := _queued_in_kai(judged)):
        yield queued, _stopped_in_kai(judged, queued), _kai_caps(judged, queued)


def _missing(what: str, fix: str = "Its pods are not scheduled until there is.") -> Finding:
    """Returns the finding on a missing queue, without its field."""
    return Finding("missing-object", (), (what, fix), warn_only=True)


def _takes_no_work(queued: _Queued, why: str, fix: str, certain: bool) -> Finding:
    """Returns the finding on a queue that admits nothing, without its field."""
    lines = (f"queue {queued.name} {'can never' if certain else 'may never'} admit it", why, fix)
    return Finding("queue-never-admits", (), lines, warn_only=not certain)


def _capability(queued: _Queued, resource: str, most: int) -> Ceiling:
    """Returns a Volcano queue's cap on one resource, with what one pod of each set counts for."""
    amounts = [
        (each, each.created.totals.requests.get(resource, 0) if each.surely_requests(resource) else 0)
        for each in queued.pod_sets
    ]
    return Ceiling(f"the capability of Queue {queued.name}", resource, most, amounts)


def _queued_in_kai(judged: JudgedWorkload) -> _Queued | None:
    """Returns the workload's queue in KAI. The default queue is never sure, since KAI may be set to another label."""
    if any(kai.queue_name(judged.workload.object, template) for template in judged.workload.templates):
        return _queued(judged, kai.SCHEDULER, kai.queue_name)
    queued = _queued(judged, kai.SCHEDULER, kai.default_queue_name)
    return queued._replace(sure=False, is_default=True) if queued and queued.sure else None


@derived_from(KAI_QUEUES)
def kai_children(fleet: Fleet) -> dict[str, list[str]]:
    """Returns the names of each KAI queue's children."""
    children: dict[str, list[str]] = {}
    for name, queue in sorted(fleet.snapshot.objects(KAI_QUEUES).items()):
        children.setdefault(queue.parent, []).append(name)
    return children


def _stopped_in_kai(judged: JudgedWorkload, queued: _Queued) -> Finding | None:
    """Returns the finding on a KAI queue that has children, is missing or lacks an ancestor, or else None."""
    snapshot = judged.fleet.snapshot
    lineage = kai.lineage(queued.name, snapshot.objects(KAI_QUEUES))
    if lineage and (children := kai_children(judged.fleet).get(queued.name)):
        certain = queued.sure and any(each.essential and not each.template.dormant for each in queued.pod_sets)
        fix = f"Use a queue below it, such as {listed(children, 3)}."
        return _takes_no_work(queued, "KAI schedules nothing in a queue that has children", fix, certain)
    if not snapshot.knows(KAI_QUEUES):
        return None
    if not lineage and queued.is_default:
        what = f"it names no queue, and there is no Queue {quote(queued.name)}"
        return _missing(what, f"Name one in the label {kai.QUEUE_LABEL}.")
    if not lineage:
        return _missing(f"there is no Queue {quote(queued.name)}")
    name, top = [*lineage.items()][-1]
    is_orphan = top.parent and top.parent not in lineage
    return _missing(f"Queue {name} has the parent {quote(top.parent)}, and there is none") if is_orphan else None


def _kai_caps(judged: JudgedWorkload, queued: _Queued) -> list[_Cap]:
    """Returns the caps that a KAI queue and its ancestors put on the workload. Limits come first, the lowest first."""
    snapshot, obj = judged.fleet.snapshot, judged.workload.object
    causes = [kai.why_non_preemptible(obj, e.template, snapshot.objects(PRIORITY_CLASSES)) for e in queued.pod_sets]
    # The pods of one group are preempted together, so the quota counts only if their templates agree.
    fixed = min(filter(None, causes), key=lambda cause: cause.certain) if all(causes) else None

    @cache
    def amounts(resource: str) -> list[tuple[JudgedPodSet, int]]:
        return [(pod_set, _kai_amount(pod_set, resource)) for pod_set in queued.pod_sets]

    limits, quotas = [], []
    for name, queue in kai.lineage(queued.name, snapshot.objects(KAI_QUEUES)).items():
        is_whole = snapshot.has_all_fields(KAI_QUEUES, name)  # an older snapshot has only the limit on GPUs
        for resource, most in queue.limits.items():
            if is_whole or resource in kai.GPUS:
                cap = _Cap(Ceiling(f"the limit of Queue {name}", resource, most, amounts(resource)))
                limits.append(
                    cap if most else cap._replace(fix="A limit that is left out is 0. Have it set, or to -1.")
                )
        if fixed and is_whole:
            note = f"The quota binds work that cannot be preempted, and {fixed.cause}."
            fix = f"Ask for less, or set the label {kai.PREEMPTIBILITY_LABEL}: preemptible."
            for resource, most in queue.quotas.items():
                ceiling = Ceiling(f"the quota of Queue {name}", resource, most, amounts(resource))
                quotas.append(_Cap(ceiling, note, fix, fixed.certain))
    return sorted(limits, key=lambda cap: cap.ceiling.most) + quotas


def _kai_amount(pod_set: JudgedPodSet, resource: str) -> int:
    """Returns what one pod of the set counts for in KAI, in thousandths."""
    context, pod = pod_set.context, pod_set.created
    if resource not in kai.GPUS:
        return kai.request(pod.containers, resource) if pod_set.surely_requests(resource) else 0
    return kai.cards(pod.totals.requests, context.request.share, context.request.cards) if context else 0


def _queued(judged: JudgedWorkload, scheduler: str, queue_name: Callable[[Json, Template], str]) -> _Queued | None:
    """Returns the one queue that the workload has in this scheduler, or None if it has none or that cannot be told.

    An object that has an owner takes its queue from there, and so is not judged.
    """
    obj, templates = judged.workload.object, judged.workload.templates
    names = {queue_name(obj, template) for template in templates} - {""}
    if len(names) != 1 or is_expression(name := names.pop()) or controller_of(obj.get("metadata")):
        return None
    pod_sets, sure = [], True
    for pod_set in judged.counted:
        template = pod_set.template
        named = text_at(pod_set.created.spec, "schedulerName") or volcano.scheduler_of_job(obj)
        if queue_name(obj, template) and (named == scheduler or not (named or template.built_in)):
            pod_sets.append(pod_set)
            sure = sure and bool(named)
    return _Queued(name, pod_sets, sure) if any(pod_set.essential for pod_set in pod_sets) else None


def _over(judged: JudgedWorkload, queued: _Queued, bound: _Cap) -> Found:
    """Yields a finding if the least that the workload needs is over the cap, or a warning if a likely gang is."""
    workload, cap = judged.workload, bound.ceiling
    pod_set, least = judged.least_total(cap.amounts)
    everything = sum(each.at_once * amount for each, amount in cap.amounts)
    if least > cap.most:
        # A cap of zero closes a queue for now, which says nothing of the workload.
        certain = queued.sure and bound.certain and cap.most > 0 and not pod_set.template.dormant
        need = f"{judged.who_needs} {format_exact(least)}"
    elif everything > cap.most and workload.queued_whole and not workload.gang and not pod_set.template.built_in:
        certain, need = False, f"its pods together need {format_exact(everything)}, and may be scheduled as a gang"
    else:
        return
    lines = (
        f"queue {queued.name} {'can never' if certain else 'may never'} admit it",
        f"{cap.title} is {format_exact(cap.most)} {cap.resource}, but {need}",
        *filter(None, (bound.note, bound.fix)),
    )
    yield pod_set.verdict, Finding("queue-never-admits", pod_set.field(cap.resource), lines, warn_only=not certain)
