"""Reads the queue that a workload has in Volcano or KAI, and the least that it needs against that queue's cap."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from webhook.engine.annotations import is_expression
from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.checks.workload.members import Member, least_total, read_members, who_needs
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.kube.fields import Json, text_at
from webhook.kube.quantity import format_exact
from webhook.queues import kai, volcano
from webhook.sources.queues import KAI_QUEUES, VOLCANO_QUEUES
from webhook.text import quote
from webhook.workloads.templates import controller_of

Found = Iterator[tuple[Verdict, Finding]]


class _Queued(NamedTuple):
    name: str
    members: list[Member]
    sure: bool  # else an operator may or may not hand the pods to this scheduler


def check_volcano_queue(judged: JudgedWorkload) -> Found:
    snapshot = judged.fleet.snapshot
    queues, known = snapshot.objects(VOLCANO_QUEUES), snapshot.knows(VOLCANO_QUEUES)
    if not (queued := (queues or known) and _queued(judged, volcano.SCHEDULER, volcano.queue_name)):
        return
    for resource, cap in queues.get(queued.name, {}).items():
        amounts = [(m, m.totals.requests.get(resource, 0) * m.surely_requests(resource)) for m in queued.members]
        yield from _over(judged, queued, f"its capability is {format_exact(cap)} {resource}", cap, amounts, resource)
    if known and queued.name not in queues and queued.name != volcano.DEFAULT_QUEUE:
        yield _missing("Volcano", queued)


def check_kai_queue(judged: JudgedWorkload) -> Found:
    snapshot = judged.fleet.snapshot
    queues, known = snapshot.objects(KAI_QUEUES), snapshot.knows(KAI_QUEUES)
    if not (queued := (queues or known) and _queued(judged, kai.SCHEDULER, kai.queue_name)):
        return
    amounts = [(member, _kai_cards(member)) for member in queued.members]
    found: list[tuple[Verdict, Finding]] = []
    for holder, limit in sorted(kai.limits(queued.name, queues).items(), key=lambda pair: pair[1]):
        whose = "its GPU limit" if holder == queued.name else f"the GPU limit of {holder}, above it,"
        found += _over(judged, queued, f"{whose} is {format_exact(limit)}", limit, amounts, kai.GPUS[0])
    yield from sorted(found, key=lambda pair: pair[1].mild)[:1]
    if known and queued.name not in queues:
        yield _missing("KAI", queued)


def _kai_cards(member: Member) -> int:
    pod = member.verdict.pod
    return kai.cards(member.totals.requests, pod.request.share, pod.request.cards) if pod else 0


def _queued(judged: JudgedWorkload, scheduler: str, queue_name: Callable[[Json, Any], str]) -> _Queued | None:
    """A pod that has an owner takes its queue from there, and so is not judged."""
    obj, templates = judged.workload.object, judged.workload.templates
    if judged.is_created_pod and templates[0].spec.get("schedulerName") != scheduler:
        return None
    names = {queue_name(obj, template.metadata) for template in templates} - {""}
    if len(names) != 1 or is_expression(name := names.pop()) or controller_of(obj.get("metadata")):
        return None
    members, sure = [], True
    for member in read_members(judged):
        template = member.template
        named = text_at(member.spec, "schedulerName") or volcano.scheduler_of_job(obj)
        if queue_name(obj, template.metadata) and (named == scheduler or not (named or template.built_in)):
            members.append(member)
            sure = sure and bool(named)
    return _Queued(name, members, sure) if any(member.essential for member in members) else None


def _over(
    judged: JudgedWorkload, queued: _Queued, limit: str, cap: int, amounts: list[tuple[Member, int]], resource: str
) -> Found:
    workload = judged.workload
    member, least = least_total(judged, amounts)
    everything = sum(each.pod_set.at_once * amount for each, amount in amounts)
    if least > cap:
        # A cap of zero closes a queue for now, which says nothing of the workload.
        certain = queued.sure and cap > 0 and not member.template.dormant
        need = f"{who_needs(workload)} {format_exact(least)}"
    elif everything > cap and workload.queued_whole and not workload.gang and not member.template.built_in:
        certain, need = False, f"its pods together need {format_exact(everything)}, and may be scheduled as a gang"
    else:
        return
    headline = f"queue {queued.name} {'can never' if certain else 'may never'} admit it"
    lines = (headline, f"{limit}, but {need}", "Ask for less, or use another queue.")
    yield member.verdict, Finding("queue-never-admits", member.field(resource), lines, mild=not certain)


def _missing(scheduler: str, queued: _Queued) -> tuple[Verdict, Finding]:
    member = next(member for member in queued.members if member.essential)
    lines = (f"{scheduler} has no Queue {quote(queued.name)}", "Its pods are not scheduled until there is.")
    return member.verdict, Finding("missing-object", member.template.path, lines)
