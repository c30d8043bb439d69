"""What one node has of each GPU resource, and in what unit."""

from collections import Counter
from typing import NamedTuple

from webhook.gpus import supply
from webhook.gpus.identify import Card
from webhook.gpus.resources import ACK_COUNT, ACK_MEMORY, NVIDIA_SHARED
from webhook.kube.fields import Json
from webhook.kube.node import Node
from webhook.kube.quantity import ONE
from webhook.policy.policy import Policy

# In these modes a request is a number of different cards, or a part of each, though the node advertises a sum.
_PER_CARD_MODES = ("HAMi", "Volcano vGPU")


class Stock(NamedTuple):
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


def stocks_of(node: Node, card: Card, policy: Policy, used: Counter[str] | None) -> list[Stock]:
    sharing, cards = supply.sharing_mode(node, card, policy), physical_cards(node, card, policy)
    # A node whose plugin is down still shows what it should offer, and what its pods hold.
    missing = [name for name in supply.recovered(node, card, policy) if policy.resources.get(name)]
    offered = supply.advertised(node, policy)
    names = {*offered, *(name for name in missing if used and used[name])} or set(missing[:1])
    found = []
    for name in sorted(names - {ACK_COUNT}):  # ACK_COUNT only says how many cards the memory is on
        total, unit = offered.get(name, 0) // ONE, _unit(name, node, card, sharing, policy)
        largest = total
        if name == ACK_MEMORY:
            largest = supply.offered(node, card, policy).get(supply.SHARE_OF_ONE_CARD, total * ONE) // ONE
        elif cards and sharing in _PER_CARD_MODES:
            largest = min(total, cards) if unit == "shares" else total // cards
        if used is None:
            found.append(Stock(name, unit, total, None, None, largest, None))
        else:
            allocated = used[name] // ONE
            free = 0 if node.away else max(total - allocated, 0)
            found.append(Stock(name, unit, total, allocated, free, largest, min(free, largest)))
    return found


def summed(stocks: list[Stock]) -> Stock:
    """Of one resource on several nodes."""
    known = stocks[0].allocated is not None
    return stocks[0]._replace(
        total=sum(stock.total for stock in stocks),
        allocated=sum(stock.allocated or 0 for stock in stocks) if known else None,
        free=sum(stock.free or 0 for stock in stocks) if known else None,
        largest=max(stock.largest for stock in stocks),
        largest_now=max(stock.largest_now or 0 for stock in stocks) if known else None,
    )


def physical_cards(node: Node, card: Card, policy: Policy) -> int | None:
    """None where the node shows only slices or shares."""
    sharing = supply.sharing_mode(node, card, policy)
    if sharing == "MIG single":  # the driver's label counts slices there, and only a cloud's counts cards
        labels = {key: value for key, value in node.labels.items() if key != "nvidia.com/gpu.count"}
        return supply.card_count(Node(node.name, labels, (), {}, {}), policy) or None
    if count := supply.card_count(node, policy):
        return count
    amounts = node.allocatable | node.capacity
    devices = sum(n for name, n in amounts.items() if (kind := policy.resources.get(name)) and not kind.unit) // ONE
    if sharing in ("whole", "ACK topology"):
        return devices or None
    return devices // supply.replicas(node) or None if supply.replicas(node) > 1 else None


def _unit(name: str, node: Node, card: Card, sharing: str, policy: Policy) -> str:
    resource = policy.resources.get(name)
    if resource and resource.unit:
        return resource.unit if not resource.gb else "GiB" if resource.gb == 1 else "MiB"
    if name == NVIDIA_SHARED or supply.is_time_shared(node):
        return "replicas"
    if "/mig-" in name or "px_nps" in name or card.sliced:
        return "slices"
    return "shares" if sharing in _PER_CARD_MODES else "cards"
