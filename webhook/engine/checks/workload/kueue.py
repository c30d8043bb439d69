"""Reads the label that names a LocalQueue, and the pod sets against that queue's flavors and ceilings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from webhook.engine.annotations import is_expression
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import CardFilter, describe_rule
from webhook.engine.verdict import Verdict
from webhook.engine.workload.flavors import barred_by, is_complete, reserved_by
from webhook.engine.workload.pod_sets import Ceiling, JudgedPodSet, JudgedWorkload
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
from webhook.workloads.templates import QUEUE_LABEL, RUNS_ELSEWHERE, Template, gates

_MOST_REASONS = 4
_MOST_QUEUES = 10  # that one workload's templates name
_MOST_STEPS = 2_000  # of pod sets times flavors

Found = Iterator[tuple[Verdict, Finding]]


class _Queued(NamedTuple):
    """How a pod set is queued: the LocalQueue that it names, and the label that names it."""

    name: str  # of the LocalQueue
    field: FieldPath
    whole: bool  # Kueue admits the workload as a whole; if False, its pods wait one by one


@derived_from(CLUSTER_QUEUES, COHORTS)
def cohorts_of(fleet: Fleet) -> Cohorts:
    return Cohorts(fleet.snapshot.objects(CLUSTER_QUEUES), fleet.snapshot.objects(COHORTS))


def check_kueue(judged: JudgedWorkload) -> Found:
    """Yields a finding for each Kueue object that is missing, and for each reason why a queue cannot admit the pods."""
    if is_in_use(judged.fleet, LOCAL_QUEUES) and any(each.template.queued for each in judged.workload.pod_sets):
        for queued, pod_sets in _by_queue(judged):
            yield from _check(judged, queued, pod_sets)


def ceilings(judged: JudgedWorkload) -> Iterator[Ceiling]:
    """Yields, for each resource of the workload's ClusterQueues, what all the flavors give together."""
    snapshot = judged.fleet.snapshot
    for queued, pod_sets in _by_queue(judged):
        name = snapshot.objects(LOCAL_QUEUES).get(f"{judged.workload.namespace}/{queued.name}", "")
        totals: Counter[str] = Counter()
        for (_, resource), ceiling in (_ceilings(judged.fleet, name) or {}).items():
            totals[resource] += ceiling
        for resource, most in totals.items():
            amounts = [(each, _ask(judged, each, queued)._replace(pods=1).total(resource)) for each in pod_sets]
            yield Ceiling(f"ClusterQueue {name}", resource, most, amounts)


def _ceilings(fleet: Fleet, name: str) -> Ceilings | None:
    """Returns the most that a ClusterQueue can get of each flavor and resource, or None if that is not known.

    A file that holds a few queues does not show who else is in their cohorts.
    """
    queue = fleet.snapshot.objects(CLUSTER_QUEUES).get(name)
    if not queue or (queue.parent and not fleet.snapshot.knows(CLUSTER_QUEUES)):
        return None
    return cohorts_of(fleet).ceilings(queue)


def _by_queue(judged: JudgedWorkload) -> list[tuple[_Queued, list[JudgedPodSet]]]:
    """Returns the workload's LocalQueues, each with its pod sets. One that no GPU pod depends on is left out."""
    together: dict[_Queued, list[JudgedPodSet]] = {}
    for pod_set in (each.without_rules() for each in judged.counted):  # Kueue reads a template as it is written
        if queued := _queue_of(judged, pod_set.template):
            together.setdefault(queued, []).append(pod_set)
    return [pair for pair in together.items() if any(pod_set.essential for pod_set in pair[1])][:_MOST_QUEUES]


def _queue_of(judged: JudgedWorkload, template: Template) -> _Queued | None:
    """Returns the LocalQueue that a template's pods wait in, or None if they wait in none or it is filled in later."""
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


def _check(judged: JudgedWorkload, queued: _Queued, pod_sets: list[JudgedPodSet]) -> Found:
    """Yields the findings for the pod sets that go to one LocalQueue."""
    snapshot, namespace = judged.fleet.snapshot, judged.workload.namespace
    first = next(pod_set.verdict for pod_set in pod_sets if pod_set.essential)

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
    if len(pod_sets) * len(names) > _MOST_STEPS or (most_by_flavor := _ceilings(judged.fleet, name)) is None:
        return

    find = partial(find_obstacles, queue, most_by_flavor, flavors)

    def obstacles(all_rules: bool) -> list[Obstacle]:
        asks = [_ask(judged, pod_set, queued, all_rules) for pod_set in pod_sets]
        if not queued.whole:
            essential = (position for position, pod_set in enumerate(pod_sets) if pod_set.essential)
            return [o._replace(ask=position) for position in essential for o in find([asks[position]])]
        if not (found := list(find(asks))):
            return []
        # An obstacle is certain only if it also stands where Kueue counts less.
        lesser = [_undercounted(judged, pod_set, ask) for pod_set, ask in zip(pod_sets, asks, strict=True)]
        proven = {o.ask for o in (found if lesser == asks else find(lesser)) if o.certain}
        return [o._replace(certain=o.certain and o.ask in proven) for o in found]

    found = obstacles(all_rules=False)
    if any((context := pod_set.context) and context.rules != context.placement.rules for pod_set in pod_sets):
        known = {obstacle.ask for obstacle in found if obstacle.certain}
        found += [o for o in obstacles(all_rules=True) if o.ask not in known and o not in found]
    for obstacle in found:
        yield _finding(judged, f"queue {queued.name} (ClusterQueue {name})", queued, pod_sets, obstacle)


def _ask(judged: JudgedWorkload, pod_set: JudgedPodSet, queued: _Queued, all_rules: bool = False) -> Ask:
    """Returns the pod set as Kueue sees it. With `all_rules`, the rules that are not enforced count too."""
    template, context, mutation = pod_set.template, pod_set.context, pod_set.verdict.mutation
    # Kueue reads a template before we add anything, and a pod after.
    as_pod = not queued.whole or judged.workload.kind in ("StatefulSet", "LeaderWorkerSet")
    constraints = mutation.constraints if mutation and as_pod else pod_set.created.constraints
    if template.partial:
        constraints = Constraints(constraints.selector, constraints.terms, (Toleration("", "Exists"),))
    filters: Sequence[tuple[Rule, CardFilter]] = ()
    if context and not context.pod.dormant:
        filters = (context.under_rules(context.rules) if all_rules else context).placement.filters

    def barred(flavor: Flavor) -> Reason | None:
        if context and (reserved := reserved_by(context, flavor)):
            certain = is_complete(judged.fleet) and not context.pod.dormant
            return Reason(f"leads only to nodes that are reserved for {reserved}", "Use another queue.", certain)
        if not (found := barred_by(judged.fleet, flavor, filters)):
            return None
        rules = " and ".join(describe_rule(judged.fleet.policy, rule) for rule in found.rules)
        names = tuple(rule.name for rule in found.rules)
        return Reason(f"leads only to {found.cards}, and {rules}", "Use another queue.", found.certain, names)

    requests = {r: amount for r, amount in pod_set.created.totals.requests.items() if pod_set.surely_requests(r)}
    pods = pod_set.queued if queued.whole else min(pod_set.least or pod_set.at_once, 1)
    return Ask(pods, requests, constraints, as_pod, barred)


def _undercounted(judged: JudgedWorkload, pod_set: JudgedPodSet, ask: Ask) -> Ask:
    """Returns the ask as Kueue may count it.

    For a container that states only a limit, it counts a LimitRange's default request.
    """
    ranges = in_namespace(judged.fleet, LIMIT_RANGES, judged.workload.namespace)
    pod, path = pod_set.created, pod_set.template.path
    defaults = find_defaults(ranges, [container._replace(limits={}) for container in pod.containers])

    def counted(container: Container) -> Container:
        given = {r: defaults.get((*container.path, "requests", r)) for r in container.amounts}
        lesser = {r: min(default.amount, container.amounts[r]) for r, default in given.items() if default}
        return container._replace(amounts={**container.amounts, **lesser})

    totals = with_overhead(pod_totals(pod.spec, path, [*map(counted, pod.containers)]), pod.spec, path)
    return ask._replace(requests={r: totals.requests[r] for r in ask.requests})


def _finding(
    judged: JudgedWorkload, title: str, queued: _Queued, pod_sets: list[JudgedPodSet], obstacle: Obstacle
) -> tuple[Verdict, Finding]:
    pod_set = next(each for each in pod_sets if each.essential) if obstacle.ask is None else pod_sets[obstacle.ask]
    reasons = obstacle.reasons
    details = [reason.text for reason in reasons[:_MOST_REASONS]]
    if len(reasons) > _MOST_REASONS:
        details.append(f"and {len(reasons) - _MOST_REASONS} more flavors")
    if is_optional := queued.whole and judged.workload.may_be_left_by_kueue:
        details.append(f"This holds only if Kueue is set to manage the kind {judged.workload.kind}.")
    certain = obstacle.certain and not is_optional
    lines = (f"{title} {'can never' if certain else 'may never'} admit it", *details, reasons[0].fix)
    rule = judged.fleet.policy.mildest(rule for reason in reasons for rule in reason.rules)
    field = queued.field if obstacle.ask is None else pod_set.template.path
    warn_only = not certain or pod_set.template.dormant not in ("", *RUNS_ELSEWHERE)
    return pod_set.verdict, Finding("queue-never-admits", field, lines, rule, warn_only)
