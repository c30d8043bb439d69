"""Reads the label that names a LocalQueue, and the pod sets against that queue's flavors and ceilings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.engine.annotations import is_expression
from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.checks.workload.members import Cap, Member, read_members
from webhook.engine.findings import Finding
from webhook.engine.flavors import barred_by, is_complete, reserved_by
from webhook.engine.placement.allowed_cards import CardFilter, describe_rule
from webhook.engine.verdict import Verdict
from webhook.fleet.derived import derived_from, in_namespace, is_in_use
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import FieldPath, dig, text_at
from webhook.kube.limit_range import find_defaults
from webhook.kube.pod import Constraints, Container
from webhook.kube.resource_list import pod_totals, with_overhead
from webhook.kube.taints import Toleration
from webhook.policy.policy import Rule
from webhook.queues.cohorts import Cohorts
from webhook.queues.kueue import ADMISSION_GATE, Ask, Ceilings, Flavor, Obstacle, Reason, find_obstacles
from webhook.sources.queues import CLUSTER_QUEUES, COHORTS, FLAVORS, LOCAL_QUEUES
from webhook.sources.quotas import LIMIT_RANGES
from webhook.text import listed, quote
from webhook.workloads.templates import QUEUE_LABEL, Template, gates

_MOST_REASONS = 4
_MOST_QUEUES = 10  # that one workload's templates name
_MOST_STEPS = 2_000  # of pod sets times flavors

Found = Iterator[tuple[Verdict, Finding]]


class _Queued(NamedTuple):
    name: str  # of the LocalQueue
    field: FieldPath
    whole: bool  # else its pods wait one by one


@derived_from(CLUSTER_QUEUES, COHORTS)
def cohorts_of(fleet: Fleet) -> Cohorts:
    return Cohorts(fleet.snapshot.objects(CLUSTER_QUEUES), fleet.snapshot.objects(COHORTS))


def check_kueue(judged: JudgedWorkload) -> Found:
    if is_in_use(judged.fleet, LOCAL_QUEUES) and any(each.template.queued for each in judged.workload.pod_sets):
        for queued, members in _by_queue(judged):
            yield from _check(judged, queued, members)


def caps(judged: JudgedWorkload) -> Iterator[Cap]:
    """For each resource, what all the flavors give together."""
    snapshot = judged.fleet.snapshot
    for queued, members in _by_queue(judged):
        name = snapshot.objects(LOCAL_QUEUES).get(f"{judged.workload.namespace}/{queued.name}", "")
        totals: Counter[str] = Counter()
        for (_, resource), ceiling in (_ceilings(judged.fleet, name) or {}).items():
            totals[resource] += ceiling
        for resource, most in totals.items():
            amounts = [
                (member, _ask(judged, member, queued, False)._replace(pods=1).total(resource)) for member in members
            ]
            yield Cap(f"ClusterQueue {name}", resource, most, amounts)


def _ceilings(fleet: Fleet, name: str) -> Ceilings | None:
    """A file that holds a few queues does not show who else is in their cohorts."""
    queue = fleet.snapshot.objects(CLUSTER_QUEUES).get(name)
    return (
        cohorts_of(fleet).ceilings(queue)
        if queue and (fleet.snapshot.knows(CLUSTER_QUEUES) or not queue.parent)
        else None
    )


def _by_queue(judged: JudgedWorkload) -> list[tuple[_Queued, list[Member]]]:
    together: dict[_Queued, list[Member]] = {}
    for member in read_members(judged, with_rules=False):  # Kueue reads a template as it is written
        if queued := _queue_of(judged, member.template):
            together.setdefault(queued, []).append(member)
    return [pair for pair in together.items() if any(member.essential for member in pair[1])][:_MOST_QUEUES]


def _queue_of(judged: JudgedWorkload, template: Template) -> _Queued | None:
    workload = judged.workload
    if template.admitted and all(text_at(gate, "name") != ADMISSION_GATE for gate in gates(template.spec)):
        return None  # Kueue has let it through, or does not queue pods
    at = ("spec", "jobTemplate", "metadata") if workload.kind == "CronJob" else ("metadata",)
    places = [(template.metadata, template.metadata_path, False)]
    if workload.queued_whole or workload.kind == "Deployment":
        places.insert(0, (dig(workload.object, *at), at, workload.queued_whole))
    for metadata, path, whole in places:
        if name := text_at(metadata, "labels", QUEUE_LABEL):
            return None if is_expression(name) else _Queued(name, (*path, "labels", QUEUE_LABEL), whole)
    return None


def _check(judged: JudgedWorkload, queued: _Queued, members: list[Member]) -> Found:
    snapshot, namespace = judged.fleet.snapshot, judged.workload.namespace
    first = next(member.verdict for member in members if member.essential)

    def missing(what: str) -> tuple[Verdict, Finding]:
        return first, Finding("missing-object", queued.field, (what, "Kueue admits nothing to it until there is."))

    name = snapshot.objects(LOCAL_QUEUES).get(f"{namespace}/{queued.name}")
    if name is None:
        if namespace and snapshot.knows(LOCAL_QUEUES) and not snapshot.has_unread(LOCAL_QUEUES, namespace):
            yield missing(f"there is no LocalQueue {quote(queued.name)} in namespace {namespace}")
        return
    if not (queue := snapshot.objects(CLUSTER_QUEUES).get(name)):
        if snapshot.knows(CLUSTER_QUEUES):
            yield missing(f"LocalQueue {queued.name} leads to ClusterQueue {quote(name)}, and there is none")
        return
    flavors, names = snapshot.objects(FLAVORS), [flavor for group in queue.groups for flavor in group.flavors]
    if snapshot.knows(FLAVORS) and (absent := [flavor for flavor in names if flavor not in flavors]):
        yield missing(f"ClusterQueue {name} lists the ResourceFlavor {listed(absent)}, and there is none")
    if len(members) * len(names) > _MOST_STEPS or (ceilings := _ceilings(judged.fleet, name)) is None:
        return

    def obstacles(tried: bool) -> list[Obstacle]:
        asks = [_ask(judged, member, queued, tried) for member in members]
        if queued.whole:
            found = list(find_obstacles(queue, ceilings, flavors, asks))
            if found and (lesser := [_undercounted(judged, *pair) for pair in zip(members, asks, strict=True)]) != asks:
                proven = {o.ask for o in find_obstacles(queue, ceilings, flavors, lesser) if o.certain}
                return [o._replace(certain=o.certain and o.ask in proven) for o in found]
            return found
        alone = ((position, ask) for position, ask in enumerate(asks) if members[position].essential)
        return [
            o._replace(ask=position) for position, ask in alone for o in find_obstacles(queue, ceilings, flavors, [ask])
        ]

    found = obstacles(tried=False)
    if any((pod := member.verdict.pod) and pod.rules != pod.placement.rules for member in members):
        known = {obstacle.ask for obstacle in found if obstacle.certain}
        found += [o for o in obstacles(tried=True) if o.ask not in known and o not in found]
    for obstacle in found:
        yield _finding(judged, f"queue {queued.name} (ClusterQueue {name})", queued, members, obstacle)


def _ask(judged: JudgedWorkload, member: Member, queued: _Queued, tried: bool) -> Ask:
    """With `tried`, the rules that are not enforced count too."""
    template, pod, mutation = member.template, member.verdict.pod, member.verdict.mutation
    # Kueue reads a template before we add anything, and a pod after.
    as_pod = not queued.whole or judged.workload.kind in ("StatefulSet", "LeaderWorkerSet")
    constraints = mutation.constraints if mutation and as_pod else member.constraints
    if template.partial:
        constraints = Constraints(constraints.selector, constraints.terms, (Toleration("", "Exists"),))
    filters: Sequence[tuple[Rule, CardFilter]] = ()
    if pod and not template.dormant:
        filters = (pod.under(pod.rules) if tried else pod).placement.filters

    def barred(flavor: Flavor) -> Reason | None:
        if pod and (reserved := reserved_by(pod, flavor)):
            certain = is_complete(judged.fleet) and not template.dormant
            return Reason(f"leads only to nodes that are reserved for {reserved}", "Use another queue.", certain)
        if not (found := barred_by(judged.fleet, flavor, filters)):
            return None
        rules = " and ".join(describe_rule(judged.policy, rule) for rule in found.rules)
        names = tuple(rule.name for rule in found.rules)
        return Reason(f"leads only to {found.cards}, and {rules}", "Use another queue.", found.certain, names)

    requests = {r: amount for r, amount in member.totals.requests.items() if member.surely_requests(r)}
    pods = member.pod_set.queued if queued.whole else min(member.pod_set.least or member.pod_set.at_once, 1)
    return Ask(pods, requests, constraints, as_pod, barred)


def _undercounted(judged: JudgedWorkload, member: Member, ask: Ask) -> Ask:
    """For a container that states only a limit, older releases of Kueue count a LimitRange's default request."""
    ranges, path = in_namespace(judged.fleet, LIMIT_RANGES, judged.workload.namespace), member.template.path
    defaults = find_defaults(ranges, [container._replace(limits={}) for container in member.containers])

    def counted(container: Container) -> Container:
        given = {r: defaults.get((*container.path, "requests", r)) for r in container.amounts}
        lesser = {r: min(default.amount, container.amounts[r]) for r, default in given.items() if default}
        return container._replace(amounts={**container.amounts, **lesser})

    totals = with_overhead(pod_totals(member.spec, path, [*map(counted, member.containers)]), member.spec, path)
    return ask._replace(requests={r: totals.requests[r] for r in ask.requests})


def _finding(
    judged: JudgedWorkload, title: str, queued: _Queued, members: list[Member], obstacle: Obstacle
) -> tuple[Verdict, Finding]:
    member = next(m for m in members if m.essential) if obstacle.ask is None else members[obstacle.ask]
    reasons, modes = obstacle.reasons, judged.policy.modes
    more = [f"and {len(reasons) - _MOST_REASONS} more flavors"] if len(reasons) > _MOST_REASONS else []
    lines = (
        f"{title} {'can never' if obstacle.certain else 'may never'} admit it",
        *(reason.text for reason in reasons[:_MOST_REASONS]),
        *more,
        reasons[0].fix,
    )
    # The mildest of the rules behind it sets its mode.
    rules = [rule for reason in reasons for rule in reason.rules]
    rule = min(rules, key=lambda name: ("audit", "warn", "enforce").index(modes[name]), default="")
    field = queued.field if obstacle.ask is None else member.template.path
    mild = not obstacle.certain or bool(member.template.dormant)
    return member.verdict, Finding("queue-never-admits", field, lines, rule, mild)
