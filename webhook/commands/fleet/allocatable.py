"""What one node has of each GPU resource, and in what unit."""

from collections import Counter
from typing import NamedTuple

from webhook.gpus import supply
from webhook.gpus.identify import Card
from webhook.gpus.sharing import COUNT_RESOURCES
from webhook.kube.fields import Json
from webhook.kube.node import Node
from webhook.kube.quantity import ONE
from webhook.policy.policy import Policy


class Allocatable(NamedTuple):
    """In whole units. `allocated`, `free` and `largest_now` are None where allocation is not known."""

    resource: str
    unit: str
    total: int
    allocated: int | None
    free: int | None  # nothing is free on a node that takes no pods
    largest: int  # the most that one pod can have
    largest_now: int | None

    def to_json(self) -> Json:
        return {
            "name": self.resource,
            "unit": self.unit,
            "total": self.total,
            "allocated": self.allocated,
            "free": self.free,
            "largestPod": self.largest,
            "largestPodNow": self.largest_now,
        }


def allocatable_of(node: Node, card: Card, policy: Policy, used: Counter[str] | None) -> list[Allocatable]:
    # A node whose plugin is down still shows what it should offer, and what its pods hold.
    missing = [name for name in supply.recovered(node, card, policy) if policy.resources.get(name)]
    offered = supply.advertised(node, policy)
    names = {*offered, *(name for name in missing if used and used[name])} or set(missing[:1])
    found = []
    for name in sorted(names - COUNT_RESOURCES):
        total, unit = offered.get(name, 0) // ONE, supply.unit(name, node, card, policy)
        largest = supply.largest_pod(name, node, card, policy)
        if used is None:
            found.append(Allocatable(name, unit, total, None, None, largest, None))
        else:
            allocated = used[name] // ONE
            free = 0 if node.away else max(total - allocated, 0)
            found.append(Allocatable(name, unit, total, allocated, free, largest, min(free, largest)))
    return found


def summed(resources: list[Allocatable]) -> Allocatable:
    """Of one resource on several nodes."""
    known = resources[0].allocated is not None
    return resources[0]._replace(
        total=sum(offer.total for offer in resources),
        allocated=sum(offer.allocated or 0 for offer in resources) if known else None,
        free=sum(offer.free or 0 for offer in resources) if known else None,
        largest=max(offer.largest for offer in resources),
        largest_now=max(offer.largest_now or 0 for offer in resources) if known else None,
    )
