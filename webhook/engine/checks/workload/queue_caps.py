"""Reads the queue that a workload has in Volcano or KAI, and the least that it needs against that queue's cap."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from webhook.engine.annotations import is_expression
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.pod_sets import Ceiling, JudgedPodSet, JudgedWorkload
from webhook.fleet.derived import is_in_use
from webhook.kube.fields import Json, text_at
from webhook.kube.quantity import format_exact
from webhook.queues import kai, volcano
from webhook.sources.queues import KAI_QUEUES, VOLCANO_QUEUES
from webhook.text import quote
from webhook.workloads.identity import controller_of
from webhook.workloads.templates import Template

QUEUEING_SCHEDULERS = (volcano.SCHEDULER, kai.SCHEDULER)

Found = Iterator[tuple[Verdict, Finding]]


class _Queued(NamedTuple):
    """A queue's name, and the pod sets of a workload that go to it."""

    name: str
    pod_sets: list[JudgedPodSet]
    sure: bool  # False where an operator may or may not hand the pods to this scheduler and queue


def check_queue_caps(judged: JudgedWorkload) -> Found:
    """Yields a finding if the workload's queue is missing or has too low a cap. An error comes before a warning."""
    for queued, caps in _queues(judged):
        if caps is None:
            pod_set = next(pod_set for pod_set in queued.pod_sets if pod_set.essential)
            lines = (f"there is no Queue {quote(queued.name)}", "Its pods are not scheduled until there is.")
            yield pod_set.verdict, Finding("missing-object", pod_set.template.path, lines)
        else:
            found = (pair for cap in caps for pair in _over(judged, queued, cap))
            yield from sorted(found, key=lambda pair: pair[1].warn_only)[:1]


def ceilings(judged: JudgedWorkload) -> Iterator[Ceiling]:
    """Yields the caps of the queues that the workload surely goes to."""
    return (cap for queued, found in _queues(judged) if queued.sure for cap in found or ())


def _queues(judged: JudgedWorkload) -> Iterator[tuple[_Queued, list[Ceiling] | None]]:
    """Yields the workload's queue in Volcano and in KAI, each with its caps, or with None if it does not exist."""
    snapshot = judged.fleet.snapshot
    if judged.is_created_pod and judged.workload.templates[0].spec.get("schedulerName") not in QUEUEING_SCHEDULERS:
        return
    if is_in_use(judged.fleet, VOLCANO_QUEUES) and (queued := _queued(judged, volcano.SCHEDULER, volcano.queue_name)):
        if not volcano.is_sure(queued.name, judged.workload.object, queued.pod_sets[0].template):
            queued = queued._replace(sure=False)
        if (capability := snapshot.objects(VOLCANO_QUEUES).get(queued.name)) is not None:
            yield queued, [_capability(queued, resource, most) for resource, most in capability.items()]
        elif snapshot.knows(VOLCANO_QUEUES) and queued.name != volcano.DEFAULT_QUEUE:
            yield queued, None
    if is_in_use(judged.fleet, KAI_QUEUES) and (queued := _queued(judged, kai.SCHEDULER, kai.queue_name)):
        if queued.name in (queues := snapshot.objects(KAI_QUEUES)):
            amounts = [(pod_set, _kai_cards(pod_set)) for pod_set in queued.pod_sets]
            limits = sorted(kai.limits(queued.name, queues).items(), key=lambda pair: pair[1])
            yield queued, [Ceiling(f"the limit of Queue {name}", kai.GPUS[0], most, amounts) for name, most in limits]
        elif snapshot.knows(KAI_QUEUES):
            yield queued, None


def _capability(queued: _Queued, resource: str, most: int) -> Ceiling:
    """Returns a Volcano queue's cap on one resource, with what one pod of each set counts for."""
    amounts = [
        (each, each.created.totals.requests.get(resource, 0) if each.surely_requests(resource) else 0)
        for each in queued.pod_sets
    ]
    return Ceiling(f"the capability of Queue {queued.name}", resource, most, amounts)


def _kai_cards(pod_set: JudgedPodSet) -> int:
    """Returns what one pod of the set counts for in KAI, in thousandths of a card."""
    context = pod_set.context
    return kai.cards(pod_set.created.totals.requests, context.request.share, context.request.cards) if context else 0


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


def _over(judged: JudgedWorkload, queued: _Queued, cap: Ceiling) -> Found:
    """Yields a finding if the least that the workload needs is over the cap, or a warning if a likely gang is."""
    workload = judged.workload
    pod_set, least = judged.least_total(cap.amounts)
    everything = sum(each.at_once * amount for each, amount in cap.amounts)
    if least > cap.most:
        # A cap of zero closes a queue for now, which says nothing of the workload.
        certain = queued.sure and cap.most > 0 and not pod_set.template.dormant
        need = f"{judged.who_needs} {format_exact(least)}"
    elif everything > cap.most and workload.queued_whole and not workload.gang and not pod_set.template.built_in:
        certain, need = False, f"its pods together need {format_exact(everything)}, and may be scheduled as a gang"
    else:
        return
    lines = (
        f"queue {queued.name} {'can never' if certain else 'may never'} admit it",
        f"{cap.title} is {format_exact(cap.most)} {cap.resource}, but {need}",
        "Ask for less, or use another queue.",
    )
    yield pod_set.verdict, Finding("queue-never-admits", pod_set.field(cap.resource), lines, warn_only=not certain)
