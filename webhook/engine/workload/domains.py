"""Defines a limit on the pods in each domain, and counts the room that the empty fleet has under one.

A domain is the nodes with one value of a label, such as one host or one zone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from webhook.engine.workload.packing import Nodes, Room
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.candidates import Candidate
from webhook.fleet.derived import derived_from
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.base import UNLIMITED
from webhook.kube.selectors import HOSTNAME, NODE_NAME

EACH_NODE = NODE_NAME  # as a topology key, it makes each node a domain
WHOLE_CLUSTER = ""  # as a topology key, it makes one domain of all the nodes that there may ever be
_MOST_RESOURCES = 8


class DomainLimit(NamedTuple):
    """How many pods of some sets one domain can hold, and over how many domains they can spread.

    A node without the label is in no domain, and holds all that fits on it. The sets must have known candidates, unless
    the key is WHOLE_CLUSTER.
    """

    topology_key: str
    pod_sets: Sequence[JudgedPodSet]
    most: int  # in one domain; UNLIMITED where only the nodes bound them
    cause: str  # a sentence that says what sets the limit
    name: str = "room in each domain"  # what runs out, for `explain`
    fix: str = ""  # a sentence, where there is better advice than to ask for fewer pods
    domains: int = UNLIMITED  # the most domains that the pods can use together
    is_proof: bool = True  # False where other pods, a driver or another scheduler could lift it
    spans_updates: bool = True  # it counts a rolling update's old and new pods together
    inner: "DomainLimit | None" = None  # another limit on the same pods, which holds inside each domain


class Domain(NamedTuple):
    """The empty nodes of one domain that some pod sets may use."""

    room: int  # an upper bound on their pods, in any mix
    positions: Sequence[int]  # of its candidates


class Topology(NamedTuple):
    """The candidates of some pod sets, divided by one label."""

    domains: dict[str | int, Domain]  # by the label's value, or by the position of a template that stands for many
    outside: Domain  # the nodes without the label, and those that may yet come


def total_amount(fleet: Fleet, candidate: Candidate, resource: str) -> int:
    """Returns what all pods together may have of a resource. That can be more than one pod may, as of shared cards."""
    return max(fleet.index.amount(candidate, resource), candidate.node.allocatable.get(resource, 0))


def reaches(fleet: Fleet, pod_sets: Sequence[JudgedPodSet], key: str, domains: int) -> bool:
    """Returns whether each set has a live node in so many domains. It is far quicker than counting their room."""
    by_value = fleet.index.values(key)[0].values()
    for each in pod_sets:
        live = each.nodes & fleet.live
        if len(live) < domains or len([*islice(filter(live.__and__, by_value), domains)]) < domains:
            return False
    return True


@derived_from()
def _amounts_by_resource(fleet: Fleet) -> dict[str, list[int]]:
    """Returns the table that `_amounts` fills."""
    return {}


def _amounts(fleet: Fleet, resource: str) -> list[int]:
    """Returns each candidate's `total_amount`. It is kept only for what some node has, so requests cannot add to it."""
    table = _amounts_by_resource(fleet) if resource in fleet.index.resources else {}
    if resource not in table:
        table[resource] = [total_amount(fleet, candidate, resource) for candidate in fleet.candidates]
    return table[resource]


def _smallest_need(pod_sets: Sequence[JudgedPodSet]) -> dict[str, int]:
    """Returns the least that any of the pods takes of each resource, for the first few resources that all take."""
    least = ((resource, min(each.need.get(resource, 0) for each in pod_sets)) for resource in pod_sets[0].need)
    return dict(islice((pair for pair in least if pair[1]), _MOST_RESOURCES))


def divide(fleet: Fleet, pod_sets: Sequence[JudgedPodSet], key: str, inner: DomainLimit | None = None) -> Topology:
    """Returns the room for these pods in each domain of a label, under the `inner` limit if there is one."""
    rooms = [UNLIMITED] * len(fleet.candidates)
    for resource, need in _smallest_need(pod_sets).items():
        rooms = list(map(min, rooms, [amount // need for amount in _amounts(fleet, resource)]))
    members: dict[str | int | None, list[int]] = defaultdict(list)
    used: Counter[tuple[object, object]] = Counter()  # the room so far in each domain of the inner limit
    for candidate in fleet.candidates_in(NodeSet.union(each.nodes for each in pod_sets)):
        value, position = _value(candidate, key), candidate.position
        members[value].append(position)
        if value is None and candidate.origin.partial:
            rooms[position] = UNLIMITED  # there is no end to such nodes
        elif inner and (part := _value(candidate, inner.topology_key)) is not None:
            rooms[position] = min(rooms[position], inner.most - used[value, part])
            used[value, part] += rooms[position]
    found = {value: Domain(sum(map(rooms.__getitem__, each)), each) for value, each in members.items()}
    return Topology({value: each for value, each in found.items() if value is not None}, found.get(None, Domain(0, ())))


def _value(candidate: Candidate, key: str) -> str | int | None:
    """Returns the candidate's domain, or None if it is in none.

    A node that is yet to come may be in any domain or a new one, unless each node is a domain by itself.
    """
    if candidate.origin.partial:
        return candidate.position if key in (EACH_NODE, HOSTNAME) else None
    return candidate.node.name if key == EACH_NODE else candidate.node.labels.get(key)


def surely_holds(fleet: Fleet, limit: DomainLimit, pods: int) -> bool:
    """Returns True where it is quick to see that the limit leaves room for so many pods, as in most large fleets."""
    if limit.topology_key == WHOLE_CLUSTER or not (limit.most and limit.domains):
        return False
    if limit.domains == UNLIMITED:
        return limit.most >= pods or reaches(fleet, limit.pod_sets, limit.topology_key, pods)
    if limit.inner or limit.most < pods:
        return False
    nodes = fleet.live  # those that hold all the pods by themselves
    for each in limit.pod_sets:
        nodes &= each.nodes
        for resource, amount in each.need.items():
            nodes &= fleet.index.at_least(resource, amount * pods)
    return bool(nodes)


def room_under(fleet: Fleet, limit: DomainLimit) -> Room:
    """Returns each domain as one node. It has places, under the limit's name, of which each pod takes one."""
    everyone, place = frozenset(range(len(limit.pod_sets))), {limit.name: 1}
    if limit.topology_key == WHOLE_CLUSTER:
        return Room([place] * len(everyone), [Nodes(1, {limit.name: limit.most}, everyone)])
    domains, outside = divide(fleet, limit.pod_sets, limit.topology_key, limit.inner)
    usable = [set(each.nodes) for each in limit.pod_sets]

    def takes(domain: Domain) -> frozenset[int]:
        return frozenset([index for index, nodes in enumerate(usable) if not nodes.isdisjoint(domain.positions)])

    kinds: Counter[tuple[int, frozenset[int]]] = Counter()  # the number of domains with so many places for these sets
    for value, each in domains.items():
        kinds[min(each.room, limit.most), takes(each)] += UNLIMITED if isinstance(value, int) else 1
    if limit.domains == UNLIMITED:
        nodes = [Nodes(number, {limit.name: places}, sets) for (places, sets), number in kinds.items()]
        return Room([place] * len(everyone), [Nodes(1, {limit.name: outside.room}, takes(outside)), *nodes])
    # It is not known which domains they get, so each of the roomiest stands for the best of all in every respect.
    # Places count every pod as the smallest, so pods of several sizes are held to the resources too.
    resources = _smallest_need(limit.pod_sets) if len(everyone) > 1 else {}
    best = {resource: _most_in_one(_amounts(fleet, resource), domains.values()) for resource in resources}
    nodes, left = [Nodes(1, dict.fromkeys(best, UNLIMITED) | {limit.name: outside.room}, takes(outside))], limit.domains
    for (places, _), number in sorted(kinds.items(), key=lambda kind: -kind[0][0]):
        if left:
            nodes.append(Nodes(min(number, left), best | {limit.name: places}, everyone))
            left -= nodes[-1].number
    return Room([{resource: each.need[resource] for resource in best} | place for each in limit.pod_sets], nodes)


def _most_in_one(amounts: Sequence[int], domains: Iterable[Domain]) -> int:
    """Returns the most that one domain has of a resource, given each candidate's amount."""
    return max((sum(map(amounts.__getitem__, each.positions)) for each in domains), default=0)
