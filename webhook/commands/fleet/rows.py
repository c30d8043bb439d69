"""Counts the fleet's GPUs by model, by node and by the workload that holds them, and lists Karpenter's NodePools."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from webhook.autoscalers.karpenter.node_groups import NODE_POOL_KIND
from webhook.dra.products import Product
from webhook.fleet.candidates import KNOWN_TYPE, OTHER_TYPE, SHARED_TYPE, Candidate
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import UNLIMITED, Card
from webhook.gpus.sharing import COUNT_RESOURCES
from webhook.gpus.supply import GpuSupply
from webhook.kube.fields import Json
from webhook.kube.node import Node
from webhook.kube.quantity import ONE
from webhook.policy.policy import Policy
from webhook.running.owners import Ref
from webhook.running.usage import Allocation, HeldDevices, held_devices


class Allocatable(NamedTuple):
    """Says how much of one GPU resource is offered and held, in whole units.

    `allocated`, `free` and `largest_now` are None where allocation is not known.
    """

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


def _allocatable(gpus: GpuSupply, policy: Policy, used: Counter[str] | None) -> list[Allocatable]:
    """Returns each GPU resource of a node's device plugin. `used` is None where allocation is not known."""
    # A node whose plugin is down still shows what it should offer, and what its pods hold.
    missing = [name for name in gpus.recovered() if policy.resources.get(name)]
    offered = gpus.advertised
    names = {*offered, *(name for name in missing if used and used[name])} or set(missing[:1])
    found = []
    for name in sorted(names - COUNT_RESOURCES):
        total, unit = offered.get(name, 0) // ONE, gpus.unit(name)
        largest = gpus.largest_pod(name)
        if used is None:
            found.append(Allocatable(name, unit, total, None, None, largest, None))
        else:
            allocated = used[name] // ONE
            free = 0 if gpus.node.unavailable else max(total - allocated, 0)
            found.append(Allocatable(name, unit, total, allocated, free, largest, min(free, largest)))
    return found


def _summed(resources: list[Allocatable]) -> Allocatable:
    """Returns the totals of one resource over several nodes."""
    known = resources[0].allocated is not None
    return resources[0]._replace(
        total=sum(offer.total for offer in resources),
        allocated=sum(offer.allocated or 0 for offer in resources) if known else None,
        free=sum(offer.free or 0 for offer in resources) if known else None,
        largest=max(offer.largest for offer in resources),
        largest_now=max(offer.largest_now or 0 for offer in resources) if known else None,
    )


class Kind(NamedTuple):
    """Nodes of one kind share a row."""

    model: str  # empty: no label names it
    memory: float | None  # GB of one card, or of one slice where the node has only one size of them
    sharing: str

    def to_json(self) -> Json:
        return {"model": self.model or None, "memoryGB": self.memory, "sharing": self.sharing}


class NodeRow(NamedTuple):
    node: Node
    kind: Kind
    cards: int | None
    resources: list[Allocatable]
    used: Counter[str] | None
    problem: str

    def to_json(self) -> Json:
        return {
            "name": self.node.name,
            **self.kind.to_json(),
            "cards": self.cards,
            "schedulable": not self.node.unavailable,
            "problem": self.problem or None,
            "resources": [offer.to_json() for offer in self.resources],
        }


class ModelRow(NamedTuple):
    kind: Kind
    nodes: int
    cards: int | None
    resources: list[Allocatable]

    def to_json(self) -> Json:
        resources = [offer.to_json() for offer in self.resources]
        return {**self.kind.to_json(), "nodes": self.nodes, "cards": self.cards, "resources": resources}


class Holding(NamedTuple):
    """Says how much of one resource, on one model, the pods of a workload hold."""

    owner: Ref
    model: str
    resource: str
    unit: str  # empty where the node does not list the resource
    pods: int
    amount: int

    def to_json(self) -> Json:
        what = {"model": self.model or None, "resource": self.resource, "unit": self.unit or None}
        return {**self.owner.to_json(), **what, "pods": self.pods, "amount": self.amount}


class FleetRows(NamedTuple):
    models: list[ModelRow]
    nodes: list[NodeRow]
    holdings: list[Holding] | None  # None where allocation is not known
    node_pools: list[Json]

    def to_json(self) -> Json:
        return {
            "models": [row.to_json() for row in self.models],
            "nodes": [row.to_json() for row in self.nodes],
            "workloads": None if self.holdings is None else [holding.to_json() for holding in self.holdings],
            **({"nodePools": self.node_pools} if self.node_pools else {}),
        }


def read_rows(fleet: Fleet, allocation: Allocation | None) -> FleetRows:
    """Returns the rows of every table.

    A node has a row for its device plugin, and one for each card that a DRA driver publishes.
    """
    policy, held = fleet.policy, held_devices(fleet)
    by_plugin: list[NodeRow] = []
    by_driver: list[NodeRow] = []
    for candidate in fleet.candidates_in(fleet.live & fleet.gpu_nodes):
        node = candidate.node
        has_plugin = node.name not in fleet.devices.gpus or any(map(policy.resources.get, node.allocatable))
        if has_plugin:
            by_plugin.append(_node_row(candidate.gpus, policy, allocation))
        by_driver += _device_rows(node, fleet, held, allocation, counts_cards=not has_plugin)
    nodes = sorted(by_plugin + by_driver, key=lambda row: row.node.name)
    holdings = _holdings(allocation, by_plugin, held, fleet) if allocation else None
    return FleetRows(_model_rows(nodes), nodes, holdings, _node_pools(fleet))


def _device_rows(
    node: Node, fleet: Fleet, held: HeldDevices | None, allocation: Allocation | None, counts_cards: bool
) -> Iterator[NodeRow]:
    """Yields a row for each card and DRA driver on the node.

    `counts_cards` is false where the row of the device plugin counts the same physical cards.
    """
    devices, used = fleet.devices, allocation.used(node.name) if allocation else None
    alike: dict[tuple[Card, str], list[Product]] = defaultdict(list)
    for product in sorted(devices.gpus.get(node.name, ())):
        alike[devices.cards[product], product.driver].append(product)
    uncounted = devices.whole_cards(node.name) if alike and counts_cards else Counter()
    for (card, driver), products in alike.items():
        total = sum(devices.gpus[node.name][product] for product in products)
        allocated = free = None
        if held:
            allocated = sum(held.by_node[node.name][product] for product in products)
            free = 0 if node.unavailable else total - allocated
        offer = Allocatable(driver, _unit(card), total, allocated, free, total, free)
        kind = Kind(card.name, _memory(card), "DRA slices" if card.sliced else "DRA")
        yield NodeRow(node, kind, uncounted.pop(card.name, None), [offer], used, "")


def _unit(card: Card) -> str:
    return "slices" if card.sliced else "cards"


def _memory(card: Card) -> float | None:
    """Returns the card's memory in GB, or None unless it is known exactly."""
    return card.memory[0] if card.memory and card.memory[0] == card.memory[1] else None


def _node_row(gpus: GpuSupply, policy: Policy, allocation: Allocation | None) -> NodeRow:
    used = allocation.used(gpus.node.name) if allocation else None
    kind = Kind(gpus.card.name, _memory(gpus.card), gpus.sharing or "whole")
    resources = _allocatable(gpus, policy, used)
    return NodeRow(gpus.node, kind, gpus.physical_cards(), resources, used, _problem(gpus, policy))


def _problem(gpus: GpuSupply, policy: Policy) -> str:
    """Returns how the node's device plugin falls short of what it should advertise, or an empty string."""
    if not gpus.advertised:
        return "its device plugin advertises nothing"
    return "; ".join(
        f"it advertises {gpus.node.allocatable.get(name, 0) // ONE} of {amount // ONE} {name}"
        for name, amount in gpus.recovered().items()
        if policy.resources.get(name) and amount != UNLIMITED
    )


def _model_rows(nodes: list[NodeRow]) -> list[ModelRow]:
    by_kind: dict[Kind, list[NodeRow]] = defaultdict(list)
    for row in nodes:
        by_kind[row.kind].append(row)
    found = []
    for kind in sorted(by_kind, key=lambda kind: (not kind.model, kind.model, -(kind.memory or 0), kind.sharing)):
        rows = by_kind[kind]
        alike: dict[tuple[str, str], list[Allocatable]] = defaultdict(list)
        for offer in (offer for row in rows for offer in row.resources):
            alike[offer.resource, offer.unit].append(offer)
        # A node that shows no cards at all does not hide the count of the others.
        counts = [row.cards for row in rows if row.cards or any(offer.total for offer in row.resources)]
        cards = None if None in counts else (sum(filter(None, counts)) or None)
        found.append(ModelRow(kind, len(rows), cards, [_summed(alike[key]) for key in sorted(alike)]))
    return found


def _holdings(allocation: Allocation, nodes: list[NodeRow], claimed: HeldDevices | None, fleet: Fleet) -> list[Holding]:
    rows = {row.node.name: row for row in nodes}
    held: dict[tuple[Ref, str, str, str], list[int]] = defaultdict(list)
    for pod, (node, amounts) in allocation.pods.items():
        row = rows.get(node)
        for name in filter(fleet.policy.resources.get, amounts):
            model, resources = (row.kind.model, row.resources) if row else ("", [])
            unit = next((offer.unit for offer in resources if offer.resource == name), "")
            held[allocation.owners.chain(pod)[-1], model, name, unit].append(amounts[name] // ONE)
        products = claimed.by_pod.get(pod, ()) if claimed else ()
        for product, count in Counter(products).items():
            card = fleet.devices.cards[product]
            held[allocation.owners.chain(pod)[-1], card.name, product.driver, _unit(card)].append(count)
    return [Holding(*key, len(amounts), sum(amounts)) for key, amounts in sorted(held.items())]


def _node_pools(fleet: Fleet) -> list[Json]:
    """Returns each of Karpenter's NodePools as JSON, with the cards that it can launch."""
    by_pool: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in fleet.candidates_in(fleet.launchable):
        by_pool[candidate.node.name].append(candidate)
    rows = []
    for pool in (group for group in fleet.node_groups if group.kind == NODE_POOL_KIND):
        origins = {candidate.origin for candidate in by_pool[pool.name]}
        known = [candidate for candidate in by_pool[pool.name] if candidate.origin is KNOWN_TYPE]
        cards = (amount for candidate in known for amount in candidate.gpus.advertised.values())
        row = {
            "name": pool.name,
            "models": sorted({candidate.card.name for candidate in known} - {""}),
            "instanceTypes": [candidate.template.instance_type for candidate in known if candidate.template],
            "otherTypes": OTHER_TYPE in origins,
            "mostCards": max(cards, default=0) // ONE,
            "shared": SHARED_TYPE in origins,
            "taints": [str(taint) for taint in pool.taints],
            "idle": pool.idle,
        }
        rows.append(row)
    return rows
