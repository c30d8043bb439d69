"""Answers "which nodes have this much free now, and who holds the rest?" by look-up, as the fleet's index does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from webhook.engine.context import GpuPodContext
from webhook.fleet.candidates import Candidate
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import Ladder, NodeSet
from webhook.gpus.sharing import CARD_LIMITS
from webhook.kube.quantity import ONE
from webhook.running.owners import Ref
from webhook.running.usage import Allocation, held_devices

DRA_GPUS = "DRA GPUs"  # stands for the devices of claims, as if they were a resource of the node


class Holder(NamedTuple):
    """A top owner, and how much of one resource some of its pods hold."""

    owner: Ref
    amount: int
    since: str = ""  # when the oldest of those pods started
    failing: str = ""  # why one of them does not run


def summed(holders: Iterable[Holder]) -> list[Holder]:
    """Returns one holder for each owner. Those that fail come first, then those that hold most, then the oldest."""
    by_owner: dict[Ref, Holder] = {}
    for holder in holders:
        if earlier := by_owner.get(holder.owner):
            since = min(filter(None, (earlier.since, holder.since)), default="")
            holder = Holder(holder.owner, earlier.amount + holder.amount, since, max(earlier.failing, holder.failing))
        by_owner[holder.owner] = holder
    return sorted(by_owner.values(), key=lambda each: (not each.failing, -each.amount, each.since, each.owner))


def needs_of(context: GpuPodContext) -> dict[str, int]:
    """Returns what a pod takes of a node, with its GPUs first. What no node counts for the scheduler is left out."""
    fleet, claims = context.fleet, context.claims
    needs = {DRA_GPUS: (claims.least_gpus - claims.shared_gpus) * ONE} if claims else {}
    for name in sorted(context.request.need, key=lambda name: (not fleet.policy.resources.get(name), name)):
        if name in fleet.index.resources and name not in CARD_LIMITS:
            needs[name] = context.request.need[name]
    return {name: amount for name, amount in needs.items() if amount} | {"pods": ONE}


class Room:
    """What is free on the live nodes. Many waiting pods ask the same, so the answers are kept."""

    def __init__(self, fleet: Fleet, allocation: Allocation) -> None:
        self._fleet, self._allocation, self._devices = fleet, allocation, held_devices(fleet, allocation)
        self.available = NodeSet.of(c.position for c in fleet.candidates_in(fleet.live) if not c.node.unavailable)
        self._pods: dict[str, list[Ref]] = defaultdict(list)
        for ref, usage in allocation.pods.items():
            self._pods[usage.node].append(ref)
        self._ladder = cache(self._new_ladder)
        self.total_free = cache(self._total_free)
        self.holders = cache(self._holders)

    def is_gpu(self, resource: str) -> bool:
        """Returns whether the resource counts GPUs, or a part of one."""
        return resource == DRA_GPUS or bool(self._fleet.policy.resources.get(resource))

    def free(self, candidate: Candidate, resource: str) -> int:
        """Returns how much of the resource is not requested on a live node."""
        name = candidate.node.name
        if resource == DRA_GPUS:
            held = self._devices.by_node[name].total() if self._devices else 0
            return (sum(self._fleet.devices.gpus.get(name, {}).values()) - held) * ONE
        has = max(self._fleet.index.amount(candidate, resource), candidate.node.allocatable.get(resource, 0))
        claimed = self._devices.as_requests(name)[resource] if self._devices and candidate.served else 0
        return max(has - max(self._allocation.used(name)[resource], claimed), 0)

    def with_free(self, nodes: NodeSet, needs: Mapping[str, int]) -> NodeSet:
        """Returns those of the nodes that have all these amounts free."""
        for resource, amount in needs.items():
            nodes &= self._ladder(resource).at_least(amount)
        return nodes

    def with_most_free(self, nodes: NodeSet, resource: str) -> Candidate:
        """Returns the one of these nodes that has the most of a resource free."""
        return self._fleet.first(self._ladder(resource).largest(nodes))

    def places(self, nodes: NodeSet, needs: Mapping[str, int]) -> int:
        """Returns how many pods with these needs the nodes have room for."""
        roomy = self._fleet.candidates_in(self.with_free(nodes, needs))
        return sum(min(self.free(node, name) // amount for name, amount in needs.items()) for node in roomy)

    def _new_ladder(self, resource: str) -> Ladder:
        live = self._fleet.candidates_in(self._fleet.live)
        return Ladder(NodeSet.by_key((candidate.position, self.free(candidate, resource)) for candidate in live))

    def _total_free(self, nodes: NodeSet, resource: str) -> int:
        """Returns how much of the resource these nodes have free together."""
        with_some = self._fleet.candidates_in(self.with_free(nodes, {resource: 1}))
        return sum(self.free(candidate, resource) for candidate in with_some)

    def _holders(self, nodes: NodeSet, resource: str) -> "Holders":
        """Returns who holds the resource on these nodes."""
        pods = (
            pod for candidate in self._fleet.candidates_in(nodes) for pod in self._pods.get(candidate.node.name, ())
        )
        return first_holders(self.held_by(pods, resource))

    def held_by(self, pods: Iterable[Ref], resource: str) -> Iterator[Holder]:
        """Yields a holder for each of these bound pods that holds some of the resource."""
        for pod in pods:
            usage = self._allocation.pods[pod]
            amount = usage.amounts.get(resource, 0)
            if resource == DRA_GPUS and self._devices:
                amount = len(self._devices.by_pod.get(pod, ())) * ONE
            elif self._devices and (served := self._devices.served.get(usage.node, {}).get(resource)):
                amount = max(amount, sum(each in served for each in self._devices.by_pod.get(pod, ())) * ONE)
            if amount:
                yield Holder(self._allocation.owners.top(pod), amount, usage.since, usage.failing)


class Holders(NamedTuple):
    """The holders that a message names, and how many others there are."""

    first: list[Holder]
    others: int


def first_holders(holders: Iterable[Holder]) -> Holders:
    """Returns the three owners that come first in the order of `summed`."""
    everyone = summed(holders)
    return Holders(everyone[:3], len(everyone[3:]))
