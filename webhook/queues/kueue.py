"""Works out which of Kueue's flavors a pod set can be given, and whether they hold a whole workload."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.kube.fields import Json, dig, mapping, mappings_with_paths, text, text_at, text_map
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE, format_exact
from webhook.kube.resource_list import ResourceList
from webhook.kube.selectors import HOSTNAME, Requirement, describe_clause
from webhook.kube.taints import Taint, Toleration, read_taints, read_tolerations, untolerated
from webhook.queues.cohorts import CohortMember, FlavorResource, ResourceGroup, read_stop_policy
from webhook.text import counted, listed, shorten

ADMISSION_GATE = "kueue.x-k8s.io/admission"
MULTIKUEUE = "kueue.x-k8s.io/multikueue"  # the controller of the check that sends a workload to another cluster
PROVISIONING = "kueue.x-k8s.io/provisioning-request"  # the controller of the check that asks an autoscaler for nodes
DEFAULT_QUEUE = "default"  # the LocalQueue of a workload that names none
REQUIRED_TOPOLOGY = "kueue.x-k8s.io/podset-required-topology"
# Any of these annotations asks for topology-aware scheduling.
_TOPOLOGY_REQUESTS = (
    REQUIRED_TOPOLOGY,
    "kueue.x-k8s.io/podset-preferred-topology",
    "kueue.x-k8s.io/podset-unconstrained-topology",
    "kueue.x-k8s.io/podset-slice-required-topology",
    "kueue.x-k8s.io/podset-slice-required-topology-constraints",
)

Ceilings = Mapping[FlavorResource, int]


class LocalQueue(NamedTuple):
    cluster_queue: str
    stop_policy: str


class Flavor(NamedTuple):
    node_labels: dict[str, str]
    taints: tuple[Taint, ...]  # the hard ones that its own tolerations leave
    tolerations: tuple[Toleration, ...] = ()  # Kueue adds them to the pods, as it does the labels
    topology: str | None = ""  # the name of its Topology; None where it is not known whether it has one
    levels: tuple[str, ...] | None = None  # of that Topology, once it has been looked up and found

    @property
    def sees_nodes(self) -> bool:
        """Returns whether Kueue fits the pods to single nodes, as it does only in a topology that goes down to them."""
        return self.levels is not None and self.levels[-1:] == (HOSTNAME,)


class TopologyRequest(NamedTuple):
    """What a pod set asks of topology-aware scheduling."""

    is_made: bool
    required_level: str  # all its pods must be in one domain of this label; "" if they need not


class Reason(NamedTuple):
    """Why a flavor or a queue does not take a pod set, and what to do about it."""

    text: str
    fix: str
    certain: bool = True
    rules: tuple[str, ...] = ()
    is_admitted: bool = False  # Kueue does give the flavor, and the pods then find no node


class Ask(NamedTuple):
    """A pod set, as Kueue sees it."""

    pods: int
    requests: ResourceList  # of one pod
    constraints: Constraints
    gains_tolerations: bool  # Kueue may see the pod itself, after every webhook
    topology: TopologyRequest | None  # None where it is not known
    barred: Callable[[Flavor], Reason | None]  # why the policy keeps its pods off a flavor that Kueue would give
    stranded: Callable[[str], Reason | None]  # why the nodes of the flavor with this name cannot run its pods

    def total(self, resource: str) -> int:
        """Returns what all its pods request of a resource. Kueue counts the pods themselves as the resource `pods`."""
        return self.pods * (ONE if resource == "pods" else self.requests.get(resource, 0))


class Obstacle(NamedTuple):
    """What keeps a ClusterQueue from admitting a pod set, or several together."""

    ask: int | None  # the position of the pod set; None for several together
    reasons: tuple[Reason, ...]
    certain: bool


def read_local_queue(obj: Json) -> LocalQueue:
    spec = mapping(obj, "spec", ())
    return LocalQueue(text(spec, "clusterQueue", ("spec",)), read_stop_policy(spec))


def read_topology(obj: Json) -> tuple[str, ...]:
    """Returns the node labels that are a Topology's levels."""
    levels = mappings_with_paths(mapping(obj, "spec", ()), "levels", ("spec",))
    return tuple(text(level, "nodeLabel", at) for level, at in levels)


def read_topology_request(metadata: object) -> TopologyRequest:
    """Returns what the annotations of a pod template ask of topology-aware scheduling."""
    is_made = any(dig(metadata, "annotations", key) is not None for key in _TOPOLOGY_REQUESTS)
    return TopologyRequest(is_made, text_at(metadata, "annotations", REQUIRED_TOPOLOGY))


def read_admission_check(obj: Json) -> str:
    """Returns the name of the controller that decides an AdmissionCheck."""
    return text(mapping(obj, "spec", ()), "controllerName", ("spec",))


def read_flavor(obj: Json) -> Flavor:
    spec, at = mapping(obj, "spec", ()), ("spec",)
    taints = read_taints({"taints": spec.get("nodeTaints")}, at)
    hard = [taint for taint in taints if taint.effect != "PreferNoSchedule"]
    labels, tolerations = text_map(spec, "nodeLabels", at), read_tolerations(spec, at)
    return Flavor(labels, tuple(untolerated(hard, tolerations)), tolerations, text(spec, "topologyName", at))


def offered_flavors(
    queue: CohortMember, ceilings: Ceilings, flavors: Mapping[str, Flavor], ask: Ask
) -> Iterator[list[str]]:
    """Yields, for each resource group that the pod set draws on, the flavors that Kueue may give it.

    Kueue does not look at nodes, so the pods may be unable to run on some of them.
    """
    is_mixed = _is_mixed(queue, flavors)

    def is_offered(name: str, group: ResourceGroup) -> bool:
        if _shortage(ask, name, group, ceilings):
            return False
        flavor = flavors.get(name)
        return not (flavor and (_label_clash(ask, name, flavor) or _passed_over(ask, name, flavor, group, is_mixed)))

    for group in queue.groups:
        if any(map(ask.total, group.resources)):
            yield [name for name in group.flavors if is_offered(name, group)]


def find_obstacles(
    queue: CohortMember, ceilings: Ceilings, flavors: Mapping[str, Flavor], asks: Sequence[Ask]
) -> Iterator[Obstacle]:
    """Yields what keeps the queue from admitting these pod sets as one workload.

    A flavor that does not exist yet may come with any labels, so only its quota counts against it.
    """
    is_mixed = _is_mixed(queue, flavors)
    for group in queue.groups:
        usable: dict[int, frozenset[str]] = {}
        for position, ask in enumerate(asks):
            if not group.flavors or not any(map(ask.total, group.resources)):
                continue
            known = [name for name in group.flavors if name in flavors]
            unfit = {name: _mismatch(ask, name, flavors[name], group, is_mixed) for name in known}
            for name in known:
                if not ((reason := unfit[name]) and reason.certain) and not _shortage(ask, name, group, ceilings):
                    unfit[name] = _surest(reason, ask.stranded(name))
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


def _is_mixed(queue: CohortMember, flavors: Mapping[str, Flavor]) -> bool:
    """Returns whether the queue has a flavor without a topology. If it has none, every pod set gets a topology."""
    return any(flavors[name].topology == "" for group in queue.groups for name in group.flavors if name in flavors)


def _surest(*reasons: Reason | None) -> Reason | None:
    """Returns the first of the reasons that is certain, or else the first that there is."""
    return max(filter(None, reasons), key=lambda reason: reason.certain, default=None)


def _mismatch(ask: Ask, name: str, flavor: Flavor, group: ResourceGroup, is_mixed: bool) -> Reason | None:
    """Returns why Kueue or the policy keeps the pod set from the flavor, or None if neither does."""
    if clash := _label_clash(ask, name, flavor):
        return clash
    passed_over = _passed_over(ask, name, flavor, group, is_mixed)
    if not (barred := ask.barred(flavor)):
        return passed_over
    barred = barred._replace(text=f"flavor {name} {barred.text}")
    if barred.rules:
        return _surest(barred, passed_over)
    # These are another team's nodes, so the toleration that opens them is not named.
    return barred._replace(certain=barred.certain or bool(passed_over and passed_over.certain))


def _passed_over(ask: Ask, name: str, flavor: Flavor, group: ResourceGroup, is_mixed: bool) -> Reason | None:
    """Returns why Kueue passes over the flavor for its taints or its topology, or None if it does not."""
    return _surest(_untolerated_taint(ask, name, flavor), _topology_clash(ask, name, flavor, group, is_mixed))


def _label_clash(ask: Ask, name: str, flavor: Flavor) -> Reason | None:
    """Returns how the flavor's labels contradict the pod set's selector or affinity, or None if they do not."""
    labels, constraints = flavor.node_labels, ask.constraints

    def unmet(requirement: Requirement) -> bool:  # Kueue compares only the keys that the flavor has
        return requirement.key in labels and not requirement.holds(labels[requirement.key])

    clashes = list(filter(unmet, constraints.selector))[:1]
    if not clashes and all(any(map(unmet, term)) for term in constraints.terms or ()):
        clashes = [next(filter(unmet, term)) for term in constraints.terms or ()]
    if not clashes:
        return None
    has, wants = listed(f"{r.key}={labels[r.key]}" for r in clashes), describe_clause(tuple((r,) for r in clashes))
    return Reason(f"flavor {name} has {has}, but the pod wants {wants}", "Change its choice of nodes, or its queue.")


def _untolerated_taint(ask: Ask, name: str, flavor: Flavor) -> Reason | None:
    """Returns a reason that names the first of the flavor's taints which the pod set does not tolerate, if any."""
    if not (flavor.taints and (taints := untolerated(flavor.taints, ask.constraints.tolerations))):
        return None
    fix = f"Write the toleration {{key: {taints[0].key}, operator: Exists}} into the template, where Kueue reads it."
    return Reason(f"flavor {name} has the taint {taints[0]}", fix, not ask.gains_tolerations)


def _topology_clash(ask: Ask, name: str, flavor: Flavor, group: ResourceGroup, is_mixed: bool) -> Reason | None:
    """Returns why the flavor's topology is not what the pod set asks for, or None if it may be.

    Only a required level is certain. The rest is ignored where Kueue's feature gate for topologies is off.
    """
    if ask.topology is None or flavor.topology is None:
        return None
    is_made, level = ask.topology
    if flavor.topology and not is_made and is_mixed:
        fix = 'Give the template the annotation kueue.x-k8s.io/podset-unconstrained-topology: "true".'
        return Reason(f"flavor {name} is only for pods that ask for a topology", fix, certain=False)
    if is_made and not flavor.topology and any(ask.requests.get(resource) for resource in group.resources):
        fix = "Remove the topology annotation, or use a queue whose flavors have a topologyName."
        return Reason(f"flavor {name} has no topology, and the pods ask for one", fix, certain=bool(level))
    if level and flavor.levels is not None and level not in flavor.levels:
        fix = f"Name one of its levels in {REQUIRED_TOPOLOGY}: {listed(flavor.levels)}."
        return Reason(f"flavor {name} has Topology {flavor.topology}, which lacks the level {shorten(level)}", fix)
    return None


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
