"""Works out which of Kueue's flavors a pod set can be given, and whether they hold a whole workload."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.kube.fields import Json, mapping, text, text_map
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE, format_exact
from webhook.kube.resource_list import ResourceList
from webhook.kube.selectors import Requirement, describe_clause
from webhook.kube.taints import Taint, read_taints, read_tolerations, untolerated
from webhook.queues.cohorts import CohortMember, FlavorResource, ResourceGroup
from webhook.text import counted, listed

ADMISSION_GATE = "kueue.x-k8s.io/admission"
MULTIKUEUE = "kueue.x-k8s.io/multikueue"  # the controller of the check that sends a workload to another cluster

Ceilings = Mapping[FlavorResource, int]


class Flavor(NamedTuple):
    node_labels: dict[str, str]
    taints: tuple[Taint, ...]  # the hard ones that its own tolerations leave


class Reason(NamedTuple):
    """Why a flavor or a queue does not take a pod set, and what to do about it."""

    text: str
    fix: str
    certain: bool = True
    rules: tuple[str, ...] = ()


class Ask(NamedTuple):
    """A pod set, as Kueue sees it."""

    pods: int
    requests: ResourceList  # of one pod
    constraints: Constraints
    gains_tolerations: bool  # Kueue sees the pod itself, after every webhook
    barred: Callable[[Flavor], Reason | None]  # why its pods could not run on a flavor that Kueue would give

    def total(self, resource: str) -> int:
        """Returns what all its pods request of a resource. Kueue counts the pods themselves as the resource `pods`."""
        return self.pods * (ONE if resource == "pods" else self.requests.get(resource, 0))


class Obstacle(NamedTuple):
    """What keeps a ClusterQueue from admitting a pod set, or several together."""

    ask: int | None  # the position of the pod set; None for several together
    reasons: tuple[Reason, ...]
    certain: bool


def read_local_queue(obj: Json) -> str:
    """Returns the name of the ClusterQueue that a LocalQueue leads to."""
    return text(mapping(obj, "spec", ()), "clusterQueue", ("spec",))


def read_admission_check(obj: Json) -> str:
    """Returns the name of the controller that decides an AdmissionCheck."""
    return text(mapping(obj, "spec", ()), "controllerName", ("spec",))


def read_flavor(obj: Json) -> Flavor:
    spec, at = mapping(obj, "spec", ()), ("spec",)
    taints = read_taints({"taints": spec.get("nodeTaints")}, at)
    hard = [taint for taint in taints if taint.effect != "PreferNoSchedule"]
    return Flavor(text_map(spec, "nodeLabels", at), tuple(untolerated(hard, read_tolerations(spec, at))))


def find_obstacles(
    queue: CohortMember, ceilings: Ceilings, flavors: Mapping[str, Flavor], asks: Sequence[Ask]
) -> Iterator[Obstacle]:
    """Yields what keeps the queue from admitting these pod sets as one workload.

    A flavor that does not exist yet may come with any labels, so only its quota counts against it.
    """
    for group in queue.groups:
        usable: dict[int, frozenset[str]] = {}
        for position, ask in enumerate(asks):
            if not group.flavors or not any(map(ask.total, group.resources)):
                continue
            unfit = {name: _mismatch(ask, name, flavors[name]) for name in group.flavors if name in flavors}
            possible = [name for name in group.flavors if not (reason := unfit.get(name)) or not reason.certain]
            short = {name: _shortage(ask, name, group, ceilings) for name in possible}
            usable[position] = frozenset(name for name in possible if not short[name])
            reasons = tuple(filter(None, (short.get(name) or unfit.get(name) for name in group.flavors)))
            if len(reasons) == len(group.flavors):
                # Flavors that have nothing at all are closed for now, which says nothing of the workload.
                closed = bool(short) and not any(reason and reason.certain for reason in short.values())
                yield Obstacle(position, reasons, not (closed or usable[position]))
        yield from _shortage_together(asks, {at: names for at, names in usable.items() if names}, group, ceilings)
    covered = {resource for group in queue.groups for resource in group.resources}
    for position, ask in enumerate(asks):
        if uncovered := listed(name for name in ask.requests if name not in covered and ask.total(name)):
            fix = "Unless Kueue is set to leave that out, have it added to the queue, or use another."
            yield Obstacle(position, (Reason(f"it does not cover {uncovered}", fix),), certain=False)


def _mismatch(ask: Ask, name: str, flavor: Flavor) -> Reason | None:
    """Returns why the flavor's labels, taints or nodes do not suit the pod set, or None if they do."""
    labels, constraints, found = flavor.node_labels, ask.constraints, []

    def unmet(requirement: Requirement) -> bool:  # Kueue compares only the keys that the flavor has
        return requirement.key in labels and not requirement.holds(labels[requirement.key])

    clashes = list(filter(unmet, constraints.selector))[:1]
    if not clashes and all(any(map(unmet, term)) for term in constraints.terms or ()):
        clashes = [next(filter(unmet, term)) for term in constraints.terms or ()]
    if clashes:
        has, wants = listed(f"{r.key}={labels[r.key]}" for r in clashes), describe_clause(tuple((r,) for r in clashes))
        fix = "Change its choice of nodes, or its queue."
        return Reason(f"flavor {name} has {has}, but the pod wants {wants}", fix)
    if taints := untolerated(flavor.taints, constraints.tolerations):
        taint = taints[0]
        fix = f"Write the toleration {{key: {taint.key}, operator: Exists}} into the template, where Kueue reads it."
        found.append(Reason(f"flavor {name} has the taint {taint}", fix, not ask.gains_tolerations))
    if barred := ask.barred(flavor):
        found.insert(0, barred._replace(text=f"flavor {name} {barred.text}"))
        if not barred.rules:  # these are another team's nodes, so the toleration that opens them is not named
            return found[0]._replace(certain=any(reason.certain for reason in found))
    return max(found, key=lambda reason: reason.certain, default=None)


def _shortage(ask: Ask, name: str, group: ResourceGroup, ceilings: Ceilings) -> Reason | None:
    """Returns why the flavor's quota is too small for the pod set, or None if it is enough."""
    over = [(ceilings.get((name, r), 0), r) for r in group.resources if ask.total(r) > ceilings.get((name, r), 0)]
    if not over:
        return None
    ceiling, resource = max(over, key=lambda pair: pair[0] > 0)
    return _too_much(f"flavor {name} gives", ceiling, resource, [ask])._replace(certain=ceiling > 0)


def _shortage_together(
    asks: Sequence[Ask], usable: Mapping[int, frozenset[str]], group: ResourceGroup, ceilings: Ceilings
) -> Iterator[Obstacle]:
    """Yields an obstacle if pod sets need more together than their flavors give.

    Those that have the same choice of flavors must fit in these, and all the pod sets must fit in all their flavors.
    """
    sharing: dict[frozenset[str], list[Ask]] = defaultdict(list)
    for position, names in usable.items():
        sharing[names].append(asks[position])
    sharing[frozenset[str]().union(*sharing)] = [asks[position] for position in usable]
    for names, together in sharing.items():
        for resource in group.resources:
            ceiling = sum(ceilings.get((name, resource), 0) for name in names)
            if sum(ask.total(resource) for ask in together) > ceiling:
                givers = f"flavors {listed(sorted(names))} give" if len(names) > 1 else f"flavor {min(names)} gives"
                yield Obstacle(None, (_too_much(givers, ceiling, resource, together),), certain=True)
                return


def _too_much(givers: str, ceiling: int, resource: str, asks: Sequence[Ask]) -> Reason:
    """Returns the reason that the pod sets ask for too much. `givers` starts it, as in "flavor a100 gives"."""
    pods, total = sum(ask.pods for ask in asks if ask.total(resource)), sum(ask.total(resource) for ask in asks)
    asked = f"it asks for {format_exact(total)} in {counted(pods, 'pod')}"
    given = f"{givers} at most {format_exact(ceiling)} {resource}, with all that it may borrow"
    return Reason(f"{given}, but {asked}", "Ask for less, or use another queue.")
