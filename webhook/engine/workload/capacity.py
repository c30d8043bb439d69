"""Counts how many of a workload's GPU pods the empty fleet could hold at once. Every doubt counts as room."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.autoscalers.node_group import NodeGroup
from webhook.engine.workload.packing import MAX_STEPS, Bound, Nodes, Pods, find_shortfall, most_at_once
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.candidates import Candidate
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.base import UNLIMITED
from webhook.kube.quantity import ONE, format_short
from webhook.text import counted, listed, quote, shorten
from webhook.workloads.metadata import MODELS

_ENDLESS = 2**31  # more pods than any workload can ask for


class DomainLimit(NamedTuple):
    """The most pods of some sets that one domain can hold. A domain is the nodes with one value of a label."""

    topology_key: str
    pod_sets: Sequence[JudgedPodSet]
    most: int
    cause: str  # a sentence that says what sets the limit


# Each yields the limits that a workload's pod sets put on themselves.
DOMAIN_LIMITS: list[Callable[[Sequence[JudgedPodSet]], Iterable[DomainLimit]]] = []


class _Room(NamedTuple):
    """One way to count the room for some pod sets. Each way gives an upper bound."""

    needs: Sequence[dict[str, int]]  # of one pod of each set
    nodes: list[Nodes]
    limited: Sequence[NodeGroup] = ()  # the groups whose limits it counts. Those can be raised, so it is then no proof
    cause: str = ""  # of a DomainLimit


class NoRoom(NamedTuple):
    """Why some pod sets cannot run together: `needed` pods must, and the fleet holds only `held`."""

    pod_sets: list[JudgedPodSet]  # those that show it
    needed: int
    held: int
    resource: str  # the one that runs out first
    limited: Sequence[NodeGroup]
    cause: str

    def describe(self, fleet: Fleet) -> list[str]:
        """Returns the cause, in sentences."""
        nodes = NodeSet.union(each.nodes for each in self.pod_sets) - fleet.index.partial
        sizes = sorted({each.need.get(self.resource, 0) for each in self.pod_sets} - {0})
        lines = [self.cause] if self.cause else []
        if sizes and self.resource != "pods":
            amounts = " or ".join(map(format_short, sizes)) if len(sizes) < 4 else f"{format_short(sizes[0])} or more"
            lines.append(f"A pod takes {amounts} {shorten(self.resource)}, all on one node.")
        if nodes:
            total = sum(_amount(fleet, candidate, self.resource) for candidate in fleet.candidates_in(nodes))
            has = f", with {format_short(total)} {shorten(self.resource)} in all" if 0 < total < UNLIMITED else ""
            lines.append(f"They may use {counted(len(nodes), 'node')} ({fleet.names(nodes)}){has}.")
        for kind in dict.fromkeys(group.kind for group in self.limited):
            names = listed(group.name for group in self.limited if group.kind == kind)
            lines.append(f"The limits of {kind} {names} allow no more.")
        placements = [each.context.placement for each in self.pod_sets if each.context]
        ruled_out = (item for placement in placements for item in placement.ruled_out)
        if rule := next((rule for rule, others in ruled_out if rule and others & fleet.gpu_nodes), None):
            lines.append(f"Rule {quote(rule)} keeps them off other cards.")
        additions = (a for each in self.pod_sets if each.verdict.mutation for a in each.verdict.mutation.additions)
        defaults = [placement.default.step for placement in placements if placement.default]
        if rules := next((rules for _, value, rules in additions if (value, rules) in defaults), None):
            lines.append(f"Rule {quote(rules[0])} gives them a default model. Name another in {MODELS}.")
        return lines


def find_no_room(fleet: Fleet, pod_sets: Sequence[JudgedPodSet], least: Sequence[int], total: int) -> NoRoom | None:
    """Returns why `total` pods can never run at once with the `least` of each set among them, or None if they may."""
    if total < 2:
        return None
    has_a_node_each = all(len(each.nodes & fleet.live) >= total for each in pod_sets)
    for room in _rooms(fleet, pod_sets, by_size=not has_a_node_each):
        counts = zip(room.needs, least, pod_sets, strict=True)
        pods = [Pods(need, fewest, max(fewest, each.at_once)) for need, fewest, each in counts]
        if shortfall := find_shortfall(pods, total, room.nodes):
            showing = [pod_sets[index] for index in shortfall.indexes]
            return NoRoom(showing, shortfall.needed, *shortfall.bound, room.limited, room.cause)
    return None


def most_held(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Bound | None:
    """Returns how many pods like these the fleet holds, in any mix, or None if there is no end to them."""
    offered = dict.fromkeys(range(len(pod_sets)), UNLIMITED)
    rooms = reversed(list(_rooms(fleet, pod_sets, by_size=True)))
    bounds = (most_at_once([Pods(need, 0, UNLIMITED) for need in room.needs], offered, room.nodes) for room in rooms)
    return min((bound for bound in bounds if bound.pods < _ENDLESS), key=lambda bound: bound.pods, default=None)


def _rooms(fleet: Fleet, pod_sets: Sequence[JudgedPodSet], by_size: bool) -> Iterator[_Room]:
    """Yields each way to count the room. Those that prove a shortfall come first."""
    needs = [each.need for each in pod_sets]
    if by_size:
        yield _Room(needs, _nodes(fleet, pod_sets, ()))
    for limit in (limit for find in DOMAIN_LIMITS for limit in find(pod_sets)):
        places = [{limit.topology_key: 1} if each in limit.pod_sets else {} for each in pod_sets]
        yield _Room(places, _domains(fleet, pod_sets, limit), cause=limit.cause)
    if by_size and (limited := _limited_groups(fleet, pod_sets)):
        yield _Room(needs, _nodes(fleet, pod_sets, limited), limited)


def _limited_groups(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> list[NodeGroup]:
    """Returns the groups with limits that could add a node for these pods.

    One that may share its cards is left out, since its limits may not count what its pods ask for.
    """
    templates = list(fleet.candidates_in(NodeSet.union(each.nodes for each in pod_sets) & fleet.index.partial))
    sharing = {each.group for each in templates if each.template and each.template.shares_cards}
    groups = dict.fromkeys(each.group for each in templates)
    return [group for group in groups if group and group.limits and group not in sharing]


def _nodes(fleet: Fleet, pod_sets: Sequence[JudgedPodSet], limited: Sequence[NodeGroup]) -> list[Nodes]:
    """Returns the candidates, with those that are alike for these pods as one. A limited group is one large node."""
    resources = sorted({resource for each in pod_sets for resource in each.need})
    candidates = NodeSet.union(each.nodes for each in pod_sets)
    if len(candidates) * (len(pod_sets) + len(resources)) > MAX_STEPS:
        return [Nodes(UNLIMITED, dict.fromkeys(resources, UNLIMITED), frozenset(range(len(pod_sets))))]
    by_label = {group.node_label: group for group in limited if group.node_label}
    keys = {key for key, _ in by_label}
    alike: dict[NodeGroup | None, Counter[tuple[tuple[int, ...], frozenset[int]]]] = defaultdict(Counter)
    for candidate in fleet.candidates_in(candidates):
        marked = (by_label.get((key, candidate.node.labels.get(key, ""))) for key in keys)
        group = candidate.group if candidate.group in limited else next(filter(None, marked), None)
        takes = frozenset(index for index, each in enumerate(pod_sets) if candidate.position in each.nodes)
        amounts = tuple(_amount(fleet, candidate, resource) for resource in resources)
        alike[group][amounts, takes] += UNLIMITED if candidate.origin.partial else 1
    found = []
    for group, kinds in alike.items():
        nodes = [Nodes(n, dict(zip(resources, amounts, strict=True)), takes) for (amounts, takes), n in kinds.items()]
        found += [_whole_group(nodes, group)] if group else nodes
    return found


def _whole_group(nodes: Sequence[Nodes], group: NodeGroup) -> Nodes:
    """Returns one node that has all that the group may ever have."""
    most_nodes = group.limits.get("nodes", UNLIMITED) // ONE
    allocatable = {
        resource: min(group.limits.get(resource, UNLIMITED), most_nodes * max(n.allocatable[resource] for n in nodes))
        for resource in nodes[0].allocatable
    }
    return Nodes(1, allocatable, frozenset(index for each in nodes for index in each.takes))


def _domains(fleet: Fleet, pod_sets: Sequence[JudgedPodSet], limit: DomainLimit) -> list[Nodes]:
    """Returns each domain as one node with places for `limit.most` pods. A node that is in none has endless places."""

    def takes(nodes: NodeSet) -> frozenset[int]:
        return frozenset(index for index, each in enumerate(pod_sets) if each.nodes & nodes)

    by_value, labelled = fleet.index.values(limit.topology_key)
    seen = labelled - fleet.index.partial  # a node that is yet to come may be in a new domain
    domains = Counter(takes(nodes & seen) for nodes in by_value.values())
    outside = Nodes(1, {limit.topology_key: UNLIMITED}, takes(fleet.index.everything - seen))
    return [outside, *(Nodes(number, {limit.topology_key: limit.most}, sets) for sets, number in domains.items())]


def _amount(fleet: Fleet, candidate: Candidate, resource: str) -> int:
    """Returns what all pods together may have of a resource. That can be more than one pod may, as of shared cards."""
    return max(fleet.index.amount(candidate, resource), candidate.node.allocatable.get(resource, 0))
