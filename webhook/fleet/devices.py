"""Maps the GPUs that DRA drivers publish to cards and candidates."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from webhook.autoscalers.karpenter.node_groups import LaunchTemplate
from webhook.dra.inventory import Inventory
from webhook.dra.matching import Classes
from webhook.dra.products import GPU_DRIVERS, Product, card_of, catalogued, parent_of
from webhook.fleet.candidates import LIVE, Candidate
from webhook.fleet.node_set import NodeSet
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.base import Card
from webhook.policy.policy import Policy
from webhook.sources.dra import DEVICE_CLASSES, SLICES
from webhook.text import listed

_TAINTS = {driver.resource for driver in GPU_DRIVERS.values()}


def read_classes(snapshot: Snapshot) -> Classes:
    """Returns the snapshot's DeviceClasses, with the devices that its nodes can reach."""
    labels = {name: node.labels for name, node in snapshot.nodes.items()}
    return Classes(snapshot.objects(DEVICE_CLASSES), Inventory(snapshot.objects(SLICES).values(), labels))


class Devices:
    """The fleet's DRA devices. `gpus` counts each node's GPUs by product, and `cards` gives each product's card."""

    def __init__(self, snapshot: Snapshot, policy: Policy, classes: Classes, candidates: Sequence[Candidate]) -> None:
        self._policy, self._candidates, self.classes = policy, candidates, classes
        self.inventory = inventory = classes.inventory
        self.cards = {product: card_of(product, policy.catalogue) for product in inventory.gpu_products}
        self._positions: dict[str, list[int]] = defaultdict(list)
        if inventory.nodes:
            for candidate in candidates:
                if candidate.is_in_cluster:
                    self._positions[candidate.node.name].append(candidate.position)
        self.gpus = {name: gpus for name in inventory.nodes if (gpus := inventory.gpus(name))}
        self.with_gpus = self.named(self.gpus)
        everything = NodeSet((1 << len(candidates)) - 1)
        # These may have GPUs that no ResourceSlice shows, because the driver is down or the node is yet to come.
        self.unseen = self._find_unseen() if self.gpus and snapshot.knows(SLICES) else everything
        # For each extended resource whose class is for GPUs, the candidates on which its amount is known.
        self.counted = NodeSet.by_key((c.position, name) for c in candidates for name in c.served if c.served[name])

    def named(self, names: Iterable[str]) -> NodeSet:
        """Returns the candidates that stand for the live nodes with these names. It is empty if no node has devices."""
        return NodeSet.of(chain.from_iterable(map(self._positions.__getitem__, names)))

    def _find_unseen(self) -> NodeSet:
        """Returns the candidates that show a sign of GPUs but are not known to be served by a driver or plugin."""
        with_plugin = {
            c.node.name for c in self._candidates if c.origin is LIVE and c.gpus.advertised.keys() - c.served
        }
        # Unless some node runs both, a node that a device plugin serves has no DRA driver.
        served = self.gpus.keys() | (with_plugin if with_plugin.isdisjoint(self.gpus) else set())
        unserved = (c for c in self._candidates if not (c.is_in_cluster and c.node.name in served))
        return NodeSet.of(c.position for c in unserved if c.node.name in with_plugin or _may_have_gpus(c))

    @cached_property
    def all_cards(self) -> dict[Product, Card]:
        """Returns `cards`, with the catalogue's products that no node has yet.

        A claim's selector cannot be changed later, so it must allow for those too.
        """
        seen = {(product.name, product.profile) for product in self.cards}
        others = catalogued(self._policy.catalogue).items()
        return self.cards | {product: card for product, card in others if (product.name, product.profile) not in seen}

    def examples(self, nodes: NodeSet) -> list[str]:
        """Returns the name of one of these nodes for each distinct set of devices. Nodes without GPUs are left out."""
        names = {self._candidates[position].node.name for position in nodes & self.with_gpus}
        return [next(iter(found)) for alike in self.inventory.groups([], []) if (found := names.intersection(alike))]

    def whole_cards(self, node: str) -> Counter[str]:
        """Returns how many cards of each model the node has. The slices of one card count once, if they name it."""
        inventory, found = self.inventory, set()
        for number in inventory.numbers(inventory.nodes[node]):
            if product := inventory.products[number]:
                found.add((self.cards[product].name, parent_of(inventory.devices[number]) or number))
        return Counter(model for model, _ in found)

    def describe(self, node: str) -> str:
        """Returns the node's GPUs in words, such as "1 x h100, 2 x t4"."""
        counts: dict[str, int] = defaultdict(int)
        for product, count in self.gpus.get(node, {}).items():
            counts[self.cards[product].title] += count
        return listed(f"{count} x {title}" for title, count in sorted(counts.items()))


def _may_have_gpus(candidate: Candidate) -> bool:
    """Returns whether its template, labels or taints leave room for a GPU."""
    template, node = candidate.template, candidate.node
    if template and (candidate.origin.doubt or candidate.gpus.advertised or not isinstance(template, LaunchTemplate)):
        return True
    has_label = bool(candidate.card_labels) or any(key.startswith("nvidia.com/gpu.") for key in node.labels)
    return has_label or any(taint.key in _TAINTS for taint in node.taints)
