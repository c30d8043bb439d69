"""Counts how many of a workload's GPU pods the empty fleet could hold at once. Every doubt counts as room."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from webhook.autoscalers.node_group import NodeGroup
from webhook.engine.workload.domains import WHOLE_CLUSTER, DomainLimit, room_under, surely_holds, total_amount
from webhook.engine.workload.limits.affinity import affinity_limits, anti_affinity_limits, separation_limits
from webhook.engine.workload.limits.claims import claim_limits
from webhook.engine.workload.limits.host_ports import host_port_limits
from webhook.engine.workload.limits.spread import spread_limits
from webhook.engine.workload.packing import MAX_STEPS, Bound, Nodes, Pods, Room, find_shortfall, most_at_once
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.base import UNLIMITED
from webhook.kube.quantity import ONE, format_short
from webhook.text import counted, listed, quote, shorten
from webhook.workloads.metadata import MODELS

_ENDLESS = 2**31  # more pods than any workload can ask for
# Each limit visits every node, so a large fleet has fewer of them counted. Leaving one out only adds room.
_MOST_LIMITS, _MOST_VISITS = 8, 15_000
_MOST_POD_SETS = 16  # that are searched for limits, since each is compared with every other

# Each is given the pod sets that run at one time, and yields the limits that they put on themselves.
DOMAIN_LIMITS: list[Callable[[Fleet, Sequence[JudgedPodSet]], Iterable[DomainLimit]]] = [
    claim_limits,
    host_port_limits,
    anti_affinity_limits,
    spread_limits,
    affinity_limits,
    separation_limits,
]


class _Way(NamedTuple):
    """One way to count the room for some of a workload's pod sets. The others are taken to fit."""

    pod_sets: Sequence[JudgedPodSet]
    room: Room
    limited: Sequence[NodeGroup] = ()  # the groups whose limits it counts
    limit: DomainLimit | None = None


class NoRoom(NamedTuple):
    """Why some pod sets cannot run together: `needed` pods must, and the fleet holds only `held`."""

    pod_sets: list[JudgedPodSet]  # those that show it
    needed: int
    held: int
    resource: str  # the one that runs out first
    limited: Sequence[NodeGroup]
    limit: DomainLimit | None

    @property
    def is_proof(self) -> bool:
        """Returns whether nothing but a change to the workload or to the nodes can lift it. Groups' limits can."""
        return not self.limited and (self.limit is None or self.limit.is_proof)

    @property
    def fix(self) -> str:
        """Returns the advice that goes with the cause, or "" if it is only to ask for less."""
        return self.limit.fix if self.limit else ""

    def describe(self, fleet: Fleet) -> list[str]:
        """Returns the cause, in sentences."""
        nodes = NodeSet.union(each.nodes for each in self.pod_sets) - fleet.index.partial
        sizes = sorted({each.need.get(self.resource, 0) for each in self.pod_sets} - {0})
        lines = [self.limit.cause] if self.limit else []
        if sizes and self.resource != "pods":
            amounts = " or ".join(map(format_short, sizes)) if len(sizes) < 4 else f"{format_short(sizes[0])} or more"
            lines.append(f"A pod takes {amounts} {shorten(self.resource)}, all on one node.")
        if self.limit and self.limit.topology_key == WHOLE_CLUSTER:
            return lines
        if nodes:
            total = sum(total_amount(fleet, candidate, self.resource) for candidate in fleet.candidates_in(nodes))
            has = f", with {format_short(total)} {shorten(self.resource)} in all" if 0 < total < UNLIMITED else ""
            lines.append(f"They may use {counted(len(nodes), 'node')} ({fleet.names(nodes)}){has}.")
        for kind in dict.fromkeys(group.kind for group in self.limited):
            names = listed(group.name for group in self.limited if group.kind == kind)
            lines.append(f"The limits of {kind} {names} allow no more.")
        for group in _firm_groups(fleet, self.pod_sets)[:3]:
            most = counted(group.limits["nodes"] // ONE, "node")
            lines.append(f"The policy gives {group.kind} {group.name} at most {most}.")
        placements = [each.context.placement for each in self.pod_sets if each.context]
        ruled_out = (item for placement in placements for item in placement.ruled_out)
        if rule := next((rule for rule, others in ruled_out if rule and others & fleet.gpu_nodes), None):
            lines.append(f"Rule {quote(rule)} keeps them off other cards.")
        additions = (a for each in self.pod_sets if each.verdict.mutation for a in each.verdict.mutation.additions)
        defaults = [placement.default.step for placement in placements if placement.default]
        if rules := next((rules for _, value, rules in additions if (value, rules) in defaults), None):
            lines.append(f"Rule {quote(rules[0])} gives them a default model. Name another in {MODELS}.")
        return lines


def find_no_room(
    fleet: Fleet, pod_sets: Sequence[JudgedPodSet], least: Sequence[int], total: int, updating: bool = False
) -> list[NoRoom]:
    """Returns each cause why `total` pods can never run at once with the `least` of each set among them.

    The one that leaves most pods out comes first. `updating` says that the pods are of two revisions.
    """
    if total < 2:
        return []
    counts = {each: (fewest, max(fewest, each.at_once)) for each, fewest in zip(pod_sets, least, strict=True)}
    spare = sum(most for _, most in counts.values()) - total

    def needed(part: Sequence[JudgedPodSet]) -> int:
        """Returns how many pods these sets must supply, if the others make up as much of the total as they can."""
        return max(sum(counts[each][0] for each in part), sum(counts[each][1] for each in part) - spare)

    bounded = [each for each in pod_sets if each.candidates is not None]
    wanted = needed(bounded)
    by_size = wanted > 1 and any(len(each.nodes & fleet.live) < wanted for each in bounded)
    limits = [
        limit
        for limit in _limits(fleet, pod_sets)
        if (limit.spans_updates or not updating) and not surely_holds(fleet, limit, needed(limit.pod_sets))
    ]
    found = []
    for way in _ways(fleet, bounded if by_size else (), limits):
        pods = [Pods(need, *counts[each]) for need, each in zip(way.room.needs, way.pod_sets, strict=True)]
        if shortfall := find_shortfall(pods, needed(way.pod_sets), way.room.nodes):
            showing = [way.pod_sets[index] for index in shortfall.indexes]
            found.append(NoRoom(showing, shortfall.needed, *shortfall.bound, way.limited, way.limit))
    return sorted(found, key=lambda each: (each.held - each.needed, not each.is_proof))


def most_held(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Bound | None:
    """Returns how many pods like these the fleet holds, in any mix, or None if there is no end to them.

    Under a limit on only some of the sets, the others count with the pods that they ask for.
    """
    pod_sets = [each for each in pod_sets if each.at_once]
    known = all(each.candidates is not None for each in pod_sets)
    bounds = []
    for way in _ways(fleet, pod_sets if known else (), _limits(fleet, pod_sets)):
        pods = [Pods(need, 0, UNLIMITED) for need in way.room.needs]
        held, resource = most_at_once(pods, dict.fromkeys(range(len(pods)), UNLIMITED), way.room.nodes)
        others = sum(each.at_once for each in pod_sets if each not in way.pod_sets)
        bounds.append(Bound(held + others, resource))
    return min((bound for bound in bounds if bound.pods < _ENDLESS), key=lambda bound: bound.pods, default=None)


def _ways(fleet: Fleet, sized: Sequence[JudgedPodSet], limits: Iterable[DomainLimit]) -> Iterator[_Way]:
    """Yields each way to count the room: by the size of the nodes for the `sized` sets, and then under each limit."""
    if sized:
        needs = [each.need for each in sized]
        yield _Way(sized, Room(needs, _nodes(fleet, sized, ())))
        if limited := _limited_groups(fleet, sized):
            yield _Way(sized, Room(needs, _nodes(fleet, sized, limited)), limited)
    for limit in limits:
        yield _Way(limit.pod_sets, room_under(fleet, limit), limit=limit)


def _limits(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> list[DomainLimit]:
    """Returns the limits on the pod sets. One on the number of domains is tightened by one on the pods in each."""
    searched = [each for each in pod_sets if each.is_scheduled][:_MOST_POD_SETS]
    if not any(each.context for each in searched):
        return []
    most = min(_MOST_LIMITS, 1 + _MOST_VISITS // (len(fleet.candidates) + 1))
    limits = list(islice((limit for find in DOMAIN_LIMITS for limit in find(fleet, searched)), most))
    per_domain = [each for each in limits if each.most < UNLIMITED and each.topology_key != WHOLE_CLUSTER]
    for outer in [each for each in limits if each.domains == 1]:
        if inner := next((each for each in per_domain if {*outer.pod_sets} <= {*each.pod_sets}), None):
            both = outer._replace(
                inner=inner,
                cause=f"{outer.cause} {inner.cause}",
                is_proof=outer.is_proof and inner.is_proof,
                spans_updates=outer.spans_updates and inner.spans_updates,
            )
            limits.append(both)
    return [
        limit._replace(is_proof=False) if any(each.has_unusual_scheduler for each in limit.pod_sets) else limit
        for limit in limits
    ]


def _limited_groups(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> list[NodeGroup]:
    """Returns the groups with limits that could add a node for these pods.

    One that may share its cards is left out, since its limits may not count what its pods ask for.
    """
    templates = list(fleet.candidates_in(NodeSet.union(each.nodes for each in pod_sets) & fleet.index.partial))
    sharing = {each.group for each in templates if each.template and each.template.shares_cards}
    groups = dict.fromkeys(each.group for each in templates)
    return [group for group in groups if group and group.limits and group not in sharing]


def _firm_groups(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> list[NodeGroup]:
    """Returns those of the limited groups whose size the policy states. Their limits count in every way."""
    if not any(group.has_firm_limits for group in fleet.node_groups):
        return []
    return [group for group in _limited_groups(fleet, pod_sets) if group.has_firm_limits]


def _nodes(fleet: Fleet, pod_sets: Sequence[JudgedPodSet], limited: Sequence[NodeGroup]) -> list[Nodes]:
    """Returns the candidates, with those that are alike for these pods as one. A limited group is one large node."""
    resources = sorted({resource for each in pod_sets for resource in each.need})
    candidates = NodeSet.union(each.nodes for each in pod_sets)
    if len(candidates) * (len(pod_sets) + len(resources)) > MAX_STEPS:
        return [Nodes(UNLIMITED, dict.fromkeys(resources, UNLIMITED), frozenset(range(len(pod_sets))))]
    limited = [*limited, *_firm_groups(fleet, pod_sets)]
    by_label = {group.node_label: group for group in limited if group.node_label}
    keys = {key for key, _ in by_label}
    alike: dict[NodeGroup | None, Counter[tuple[tuple[int, ...], frozenset[int]]]] = defaultdict(Counter)
    for candidate in fleet.candidates_in(candidates):
        marked = (by_label.get((key, candidate.node.labels.get(key, ""))) for key in keys)
        group = candidate.group if candidate.group in limited else next(filter(None, marked), None)
        takes = frozenset(index for index, each in enumerate(pod_sets) if candidate.position in each.nodes)
        amounts = tuple(total_amount(fleet, candidate, resource) for resource in resources)
        alike[group][amounts, takes] += UNLIMITED if candidate.origin.partial else 1
    found = []
    for group, kinds in alike.items():
        nodes = [Nodes(n, dict(zip(resources, amounts, strict=True)), takes) for (amounts, takes), n in kinds.items()]
        found += [_whole_group(nodes, group)] if group else nodes
    return found


def _whole_group(nodes: Sequence[Nodes], group: NodeGroup) -> Nodes:
    """Returns the group's nodes if only their number is limited, or else one node with all that it may ever have."""
    most_nodes = group.limits.get("nodes", UNLIMITED) // ONE
    takes = frozenset(index for each in nodes for index in each.takes)
    if group.limits.keys() == {"nodes"} and most_nodes:
        largest = {resource: max(n.allocatable[resource] for n in nodes) for resource in nodes[0].allocatable}
        return Nodes(most_nodes, largest, takes)
    allocatable = {
        resource: min(group.limits.get(resource, UNLIMITED), most_nodes * max(n.allocatable[resource] for n in nodes))
        for resource in nodes[0].allocatable
    }
    return Nodes(1, allocatable, takes)
