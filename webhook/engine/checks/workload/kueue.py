"""Reads the label that names a LocalQueue, and the pod sets against that queue's flavors and ceilings."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from webhook.engine.checks.workload.flavor_choice import Choice, check_flavor_choice
from webhook.engine.checks.workload.kueue_state import missing_objects, why_closed
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.flavor_fit import FlavorFits
from webhook.engine.workload.flavors import flavors_of
from webhook.engine.workload.pod_sets import Ceiling, JudgedPodSet, JudgedWorkload
from webhook.engine.workload.queued import Queued, ask_of, by_queue, undercounted
from webhook.fleet.derived import derived_from, is_in_use
from webhook.fleet.fleet import Fleet
from webhook.queues.cohorts import CohortMember, Cohorts
from webhook.queues.kueue import Ask, Ceilings, Obstacle, Reason, find_obstacles, offered_flavors
from webhook.sources.queues import CLUSTER_QUEUES, COHORTS, LOCAL_QUEUES
from webhook.workloads.templates import RUNS_ELSEWHERE

_MOST_REASONS = 4
_MOST_STEPS = 2_000  # of pod sets times flavors

Found = Iterator[tuple[Verdict, Finding]]


@derived_from(CLUSTER_QUEUES, COHORTS)
def cohorts_of(fleet: Fleet) -> Cohorts:
    return Cohorts(fleet.snapshot.objects(CLUSTER_QUEUES), fleet.snapshot.objects(COHORTS))


def check_kueue(judged: JudgedWorkload) -> Found:
    """Yields a finding for each Kueue object that is missing, and for each reason why a queue cannot run the pods."""
    if is_in_use(judged.fleet, LOCAL_QUEUES) and any(each.template.queued for each in judged.workload.pod_sets):
        for queued, pod_sets in by_queue(judged):
            yield from _check(judged, queued, pod_sets)


def ceilings(judged: JudgedWorkload) -> Iterator[Ceiling]:
    """Yields, for each resource of the workload's ClusterQueues, what all the flavors give together."""
    snapshot = judged.fleet.snapshot
    for queued, pod_sets in by_queue(judged):
        if not (local := snapshot.objects(LOCAL_QUEUES).get(f"{judged.workload.namespace}/{queued.name}")):
            continue
        totals: Counter[str] = Counter()
        for (_, resource), ceiling in (_ceilings(judged.fleet, local.cluster_queue) or {}).items():
            totals[resource] += ceiling
        for resource, most in totals.items():
            amounts = [(each, ask_of(judged, each, queued)._replace(pods=1).total(resource)) for each in pod_sets]
            yield Ceiling(f"ClusterQueue {local.cluster_queue}", resource, most, amounts)


def _ceilings(fleet: Fleet, name: str) -> Ceilings | None:
    """Returns the most that a ClusterQueue can get of each flavor and resource, or None if that is not known.

    A file that holds a few queues does not show who else is in their cohorts.
    """
    queue = fleet.snapshot.objects(CLUSTER_QUEUES).get(name)
    if not queue or (queue.parent and not fleet.snapshot.knows(CLUSTER_QUEUES)):
        return None
    return cohorts_of(fleet).ceilings(queue)


def _check(judged: JudgedWorkload, queued: Queued, pod_sets: list[JudgedPodSet]) -> Found:
    """Yields the findings for the pod sets that go to one LocalQueue."""
    snapshot, namespace = judged.fleet.snapshot, judged.workload.namespace
    first = next(pod_set.verdict for pod_set in pod_sets if pod_set.essential)
    for what in missing_objects(snapshot, namespace, queued.name):
        yield first, Finding("missing-object", queued.field, (what, "Kueue admits nothing to it until there is."))
    local = snapshot.objects(LOCAL_QUEUES).get(f"{namespace}/{queued.name}")
    if not (local and (queue := snapshot.objects(CLUSTER_QUEUES).get(local.cluster_queue))):
        return
    finding = partial(_finding, judged, f"queue {queued.name} (ClusterQueue {local.cluster_queue})", queued, pod_sets)
    if closed := why_closed(judged, local, queue):
        yield finding(Obstacle(None, (closed,), closed.certain))
        if closed.certain:
            return
    steps = len(pod_sets) * sum(len(group.flavors) for group in queue.groups)
    if steps > _MOST_STEPS or (most := _ceilings(judged.fleet, local.cluster_queue)) is None:
        return

    flavors = flavors_of(queue, snapshot)
    fits = FlavorFits(judged, queue, flavors, queued.whole)
    obstacles = _obstacles(judged, queued, pod_sets, queue, most, fits)
    yield from map(finding, obstacles)
    if any(obstacle.certain for obstacle in obstacles):
        return
    choices = [
        Choice(pod_set, {name: fits.get(pod_set, ask, name) for name in names})
        for pod_set, ask in ((each, ask_of(judged, each, queued)) for each in pod_sets if each.context)
        for names in offered_flavors(queue, most, flavors, ask)
    ]
    yield from check_flavor_choice(judged, queued, choices, fits.added)


def _obstacles(
    judged: JudgedWorkload,
    queued: Queued,
    pod_sets: list[JudgedPodSet],
    queue: CohortMember,
    most: Ceilings,
    fits: FlavorFits,
) -> list[Obstacle]:
    """Returns what leaves a pod set, or several together, without a flavor that they can run on."""
    find = partial(find_obstacles, queue, most, fits.flavors)

    def obstacles(all_rules: bool) -> list[Obstacle]:
        asks = [ask_of(judged, pod_set, queued, all_rules) for pod_set in pod_sets]
        asks = [a._replace(stranded=partial(_stranded, fits, each, a)) for each, a in zip(pod_sets, asks, strict=True)]
        if not queued.whole:
            essential = (position for position, pod_set in enumerate(pod_sets) if pod_set.essential)
            return [o._replace(ask=position) for position in essential for o in find([asks[position]])]
        if not (found := list(find(asks))):
            return []
        # An obstacle is certain only if it also stands where Kueue counts less.
        lesser = [undercounted(judged, pod_set, ask) for pod_set, ask in zip(pod_sets, asks, strict=True)]
        proven = {o.ask for o in (found if lesser == asks else find(lesser)) if o.certain}
        return [o._replace(certain=o.certain and o.ask in proven) for o in found]

    found = obstacles(all_rules=False)
    if any((context := pod_set.context) and context.rules != context.placement.rules for pod_set in pod_sets):
        known = {obstacle.ask for obstacle in found if obstacle.certain}
        found += [o for o in obstacles(all_rules=True) if o.ask not in known and o not in found]
    return found


def _stranded(fits: FlavorFits, pod_set: JudgedPodSet, ask: Ask, name: str) -> Reason | None:
    """Returns why the pods cannot run on a flavor's nodes. A doubt is left out if the pod is warned anyway."""
    on_flavor, anywhere = fits.get(pod_set, ask, name), pod_set.verdict.fit
    if on_flavor and (reason := on_flavor.reason) and (reason.certain or (anywhere and anywhere.verdict == "fits")):
        return reason
    return None


def _finding(
    judged: JudgedWorkload, title: str, queued: Queued, pod_sets: list[JudgedPodSet], obstacle: Obstacle
) -> tuple[Verdict, Finding]:
    pod_set = next(each for each in pod_sets if each.essential) if obstacle.ask is None else pod_sets[obstacle.ask]
    reasons = obstacle.reasons
    details = [reason.text for reason in reasons[:_MOST_REASONS]]
    if len(reasons) > _MOST_REASONS:
        details.append(f"and {len(reasons) - _MOST_REASONS} more flavors")
    if queued.doubt:
        details.append(queued.doubt)
    certain = obstacle.certain and not queued.doubt
    verb = "run" if any(reason.is_admitted for reason in reasons) else "admit"
    lines = (f"{title} {'can never' if certain else 'may never'} {verb} it", *details, reasons[0].fix)
    rule = judged.fleet.policy.mildest(rule for reason in reasons for rule in reason.rules)
    field = queued.field if obstacle.ask is None else pod_set.template.path
    warn_only = not certain or pod_set.template.dormant not in ("", *RUNS_ELSEWHERE)
    return pod_set.verdict, Finding("queue-never-admits", field, lines, rule, warn_only)
