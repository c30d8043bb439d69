"""The GPUs that DRA drivers publish, as cards on candidates."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from webhook.autoscalers.karpenter.node_groups import LaunchTemplate
from webhook.dra.inventory import Inventory
from webhook.dra.matching import Classes
from webhook.dra.products import GPU_DRIVERS, Product, card_of, catalogued, parent_of
from webhook.fleet.candidates import LIVE, REPAIRED, Candidate
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.identify import Card
from webhook.policy.policy import Policy
from webhook.sources.dra import DEVICE_CLASSES, SLICES
from webhook.text import listed

_TAINTS = {driver.resource for driver in GPU_DRIVERS.values()}


class Devices:
    def __init__(self, snapshot: Snapshot, policy: Policy, candidates: Sequence[Candidate]) -> None:
        self._policy, self._candidates, self._known = policy, candidates, snapshot.knows(SLICES)
        labels = {name: node.labels for name, node in snapshot.nodes.items()}
        self.inventory = inventory = Inventory(snapshot.objects(SLICES).values(), labels)
        self.classes = Classes(snapshot.objects(DEVICE_CLASSES), inventory)
        self.cards = {product: card_of(product, policy.catalogue) for product in inventory.gpu_products}
        self._positions: dict[str, list[int]] = defaultdict(list)
        for candidate in candidates if inventory.nodes else ():
            if candidate.origin in (LIVE, REPAIRED):
                self._positions[candidate.node.name].append(candidate.position)
        self.gpus = {name: gpus for name in inventory.nodes if (gpus := inventory.gpus(name))}
        self.with_gpus = self.named(self.gpus) if self.gpus else NO_NODES
        self._unseen = self._find_unseen() if self.gpus else None

    def named(self, names: Iterable[str]) -> NodeSet:
        return NodeSet.of(chain.from_iterable(map(self._positions.__getitem__, names)))

    @property
    def unseen(self) -> NodeSet:
        """The candidates that may have GPUs which no slice shows: the driver is down, or the node is yet to come."""
        return NodeSet((1 << len(self._candidates)) - 1) if self._unseen is None else self._unseen

    def _find_unseen(self) -> NodeSet | None:
        if not self._known:
            return None
        live = [candidate for candidate in self._candidates if candidate.origin is LIVE]
        with_plugin = {c.node.name for c in live if c.gpus.advertised}
        # Unless some node runs both, a node that a device plugin serves has no DRA driver.
        served = self.gpus.keys() | (with_plugin if with_plugin.isdisjoint(self.gpus) else set())
        return NodeSet.of(
            c.position
            for c in self._candidates
            if not (c.origin in (LIVE, REPAIRED) and c.node.name in served)
            and (
                (c.template and (c.origin.doubt or c.gpus.advertised or not isinstance(c.template, LaunchTemplate)))
                or c.card_labels
                or c.node.name in with_plugin
                or any(key.startswith("nvidia.com/gpu.") for key in c.node.labels)
                or any(taint.key in _TAINTS for taint in c.node.taints)
            )
        )

    @cached_property
    def foreseen(self) -> dict[Product, Card]:
        """With the cards that no node has yet, since a claim's selector cannot be changed later."""
        seen = {(product.name, product.profile) for product in self.cards}
        others = catalogued(self._policy.catalogue).items()
        return self.cards | {product: card for product, card in others if (product.name, product.profile) not in seen}

    def examples(self, nodes: NodeSet) -> list[str]:
        """Of these nodes, one for each set of devices."""
        names = {self._candidates[position].node.name for position in nodes & self.with_gpus}
        return [name for alike in self.inventory.groups([], []) for name in [*names.intersection(alike)][:1]]

    def whole_cards(self, node: str) -> Counter[str]:
        """By model. The slices of one card count as one, if they name it."""
        inventory, found = self.inventory, set()
        for number in inventory.numbers(inventory.nodes[node]):
            if product := inventory.products[number]:
                found.add((self.cards[product].name, parent_of(inventory.devices[number]) or number))
        return Counter(model for model, _ in found)

    def describe(self, node: str) -> str:
        """Its GPUs, such as "2 x t4, 1 x h100"."""
        counts: dict[str, int] = defaultdict(int)
        for product, count in self.gpus.get(node, {}).items():
            counts[self.cards[product].title] += count
        return listed(f"{count} x {title}" for title, count in sorted(counts.items()))
