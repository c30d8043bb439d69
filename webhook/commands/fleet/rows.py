"""Counts the fleet's GPUs by model, by node and by the workload that holds them."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from webhook.dra.products import Product
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import NVIDIA_GPU, UNLIMITED, Card
from webhook.gpus.sharing import COUNT_RESOURCES
from webhook.gpus.sharing.mig import slice_size
from webhook.gpus.supply import GpuSupply
from webhook.kube.fields import Json
from webhook.kube.node import Node
from webhook.kube.quantity import ONE
from webhook.policy.policy import Policy
from webhook.running.owners import Ref
from webhook.running.usage import Allocation, HeldDevices, held_devices, served_products
from webhook.text import counted

_DEVICE_UNITS = ("cards", "slices", "replicas", "shares")
_LEAST_SHARE = 3  # a device is of use if a third of its share of the node's CPU and memory is free beside it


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
    stranded: int = 0  # those of the free ones beside which too little of the resource `lacks` is left
    lacks: str = ""

    @property
    def closed(self) -> int:
        """Returns how many are neither held nor free, because their node takes no pods."""
        return max(self.total - (self.allocated or 0) - self.free, 0) if self.free is not None else 0

    def to_json(self) -> Json:
        return {
            "name": self.resource,
            "unit": self.unit,
            "total": self.total,
            "allocated": self.allocated,
            "free": self.free,
            "largestPod": self.largest,
            "largestPodNow": self.largest_now,
        } | ({"memoryGB": size} if (size := slice_size(self.resource)) else {})


def amount_in_words(amount: int, resource: str, unit: str) -> str:
    """Returns an amount. nvidia.com/gpu goes by its unit, and any other resource by the name that a pod asks for."""
    if resource == NVIDIA_GPU and unit:
        return counted(amount, unit.removesuffix("s"))
    return f"{amount:,} {resource}" + (f" ({unit})" if unit in ("GiB", "MiB") else "")


def _with_stranded(offer: Allocatable, node: Node, used: Counter[str] | None, devices: int) -> Allocatable:
    """Returns the offer with what is stranded of it, on a node that has so many devices in all."""
    if used is None or not offer.free or not devices:
        return offer
    usable = {}
    for name in ("cpu", "memory", "pods"):
        if has := node.allocatable.get(name):
            left = max(has - used[name], 0)
            # One pod may take all the devices, so any free place for a pod is enough.
            usable[name] = (devices if left else 0) if name == "pods" else left * devices * _LEAST_SHARE // has
    lacks = min(usable, key=usable.__getitem__, default="")
    # Memory or compute of a card goes with one device, so it is lost only if no pod can start at all.
    if not lacks or usable[lacks] >= (offer.free if offer.unit in _DEVICE_UNITS else 1):
        return offer
    most = usable[lacks]
    return offer._replace(stranded=offer.free - most, lacks=lacks, largest_now=min(offer.largest, most))


def _allocatable(
    gpus: GpuSupply, policy: Policy, used: Counter[str] | None, by_dra: Container[str]
) -> list[Allocatable]:
    """Returns each GPU resource of a node but those in `by_dra`. `used` is None where allocation is not known."""
    # A node whose plugin is down still shows what it should offer, and what its pods hold.
    missing = [name for name in gpus.recovered() if policy.resources.get(name)]
    offered = gpus.advertised
    names = {*offered, *(name for name in missing if used and used[name])} or set(missing[:1])
    found = []
    for name in sorted(name for name in names - COUNT_RESOURCES if name not in by_dra):
        total, unit = offered.get(name, 0) // ONE, gpus.unit(name)
        largest = gpus.largest_pod(name)
        if used is None:
            found.append(Allocatable(name, unit, total, None, None, largest, None))
        else:
            allocated = used[name] // ONE
            free = 0 if gpus.node.unavailable else max(total - allocated, 0)
            found.append(Allocatable(name, unit, total, allocated, free, largest, min(free, largest)))
    devices = sum(offer.total for offer in found if offer.unit in _DEVICE_UNITS)
    return [_with_stranded(offer, gpus.node, used, devices or gpus.physical_cards() or 1) for offer in found]


def _summed(resources: list[Allocatable]) -> Allocatable:
    """Returns the totals of one resource over several nodes."""
    known = resources[0].allocated is not None
    return resources[0]._replace(
        total=sum(offer.total for offer in resources),
        allocated=sum(offer.allocated or 0 for offer in resources) if known else None,
        free=sum(offer.free or 0 for offer in resources) if known else None,
        largest=max(offer.largest for offer in resources),
        largest_now=max(offer.largest_now or 0 for offer in resources) if known else None,
        stranded=sum(offer.stranded for offer in resources),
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
    device: str = ""  # the title of its card, in the row of a DRA driver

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

    @property
    def stranded(self) -> list[Json]:
        """Returns each node's whole cards that are free but of no use, as JSON."""
        return [
            {"node": row.node.name, "model": row.kind.model or None, "cards": offer.stranded, "lacks": offer.lacks}
            for row in self.nodes
            for offer in row.resources
            if offer.stranded and offer.unit == "cards"
        ]

    def to_json(self) -> Json:
        return {
            "models": [row.to_json() for row in self.models],
            "nodes": [row.to_json() for row in self.nodes],
            "workloads": None if self.holdings is None else [holding.to_json() for holding in self.holdings],
            "stranded": None if self.holdings is None else self.stranded,
        }


def read_rows(fleet: Fleet, allocation: Allocation | None) -> FleetRows:
    """Returns the rows of every table.

    A node has a row for its device plugin, and one for each card that a DRA driver publishes. Devices that also
    serve an extended resource are in the driver's row alone, or else, if only requests show their use, in the other.
    """
    policy, held, served = fleet.policy, held_devices(fleet, allocation), served_products(fleet)
    by_requests = allocation is not None and held is None
    by_plugin: list[NodeRow] = []
    by_driver: list[NodeRow] = []
    for candidate in fleet.candidates_in(fleet.live & fleet.gpu_nodes):
        node = candidate.node
        own = served.get(node.name, {})
        by_dra = () if by_requests else own
        requested = {product for name in own if by_requests and name in node.allocatable for product in own[name]}
        offered = (name for name in node.allocatable if name not in by_dra)
        has_plugin = node.name not in fleet.devices.gpus or any(map(policy.resources.get, offered))
        if has_plugin:
            by_plugin.append(_node_row(candidate.gpus, policy, allocation, by_dra))
        products = fleet.devices.gpus.get(node.name, Counter()).keys() - requested
        by_driver += _device_rows(node, products, fleet, held, allocation, counts_cards=not has_plugin)
    nodes = sorted(by_plugin + by_driver, key=lambda row: row.node.name)
    holdings = _holdings(allocation, by_plugin, held, fleet) if allocation else None
    return FleetRows(_model_rows(nodes), nodes, holdings)


def _device_rows(
    node: Node,
    shown: set[Product],
    fleet: Fleet,
    held: HeldDevices | None,
    allocation: Allocation | None,
    counts_cards: bool,
) -> Iterator[NodeRow]:
    """Yields a row for each card and DRA driver among the node's products that are to be `shown`.

    `counts_cards` is false where the row of the device plugin counts the same physical cards.
    """
    devices, used = fleet.devices, allocation.used(node.name) if allocation else None
    alike: dict[tuple[Card, str], list[Product]] = defaultdict(list)
    for product in sorted(shown):
        alike[devices.cards[product], product.driver].append(product)
    uncounted = devices.whole_cards(node.name) if alike and counts_cards else Counter()
    for (card, driver), products in alike.items():
        total = sum(devices.gpus[node.name][product] for product in products)
        allocated = free = None
        if held:
            allocated = sum(held.by_node[node.name][product] for product in products)
            free = 0 if node.unavailable else total - allocated
        offer = Allocatable(driver, _unit(card), total, allocated, free, total, free)
        offer = _with_stranded(offer, node, used, devices.gpus[node.name].total())
        kind = Kind(card.name, _memory(card), "DRA slices" if card.sliced else "DRA")
        yield NodeRow(node, kind, uncounted.pop(card.name, None), [offer], used, "", card.title)


def _unit(card: Card) -> str:
    return "slices" if card.sliced else "cards"


def _memory(card: Card) -> float | None:
    """Returns the card's memory in GB, or None unless it is known exactly."""
    return card.memory[0] if card.memory and card.memory[0] == card.memory[1] else None


def _node_row(gpus: GpuSupply, policy: Policy, allocation: Allocation | None, by_dra: Container[str]) -> NodeRow:
    used = allocation.used(gpus.node.name) if allocation else None
    resources = _allocatable(gpus, policy, used, by_dra)
    sizes = {slice_size(offer.resource) for offer in resources}
    memory = (sizes.pop() if len(sizes) == 1 else None) or _memory(gpus.card)
    kind = Kind(gpus.card.name, memory, gpus.sharing or "whole")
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
    for pod, (node, amounts, *_) in allocation.pods.items():
        row = rows.get(node)
        by_dra = claimed.served.get(node, {}) if claimed else {}  # these count below, as devices
        for name in filter(fleet.policy.resources.get, amounts.keys() - by_dra.keys()):
            model, resources = (row.kind.model, row.resources) if row else ("", [])
            unit = next((offer.unit for offer in resources if offer.resource == name), "")
            held[allocation.owners.top(pod), model, name, unit].append(amounts[name] // ONE)
        products = claimed.by_pod.get(pod, ()) if claimed else ()
        for product, count in Counter(products).items():
            card = fleet.devices.cards[product]
            held[allocation.owners.top(pod), card.name, product.driver, _unit(card)].append(count)
    return [Holding(*key, len(amounts), sum(amounts)) for key, amounts in sorted(held.items())]
