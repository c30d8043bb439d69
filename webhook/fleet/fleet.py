"""A snapshot as one policy sees it: live nodes, declared pools, and nodes that may come back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from webhook.fleet.index import NodeIndex, NodeSet, first, sets_by_key
from webhook.fleet.snapshot import KARPENTER, Snapshot
from webhook.gpus import supply
from webhook.gpus.catalogue import ModelLabel
from webhook.gpus.identify import Card, identify, signature
from webhook.kube.node import Node, lasting
from webhook.policy.policy import Policy

_KARPENTER_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")


class Group(NamedTuple):
    """The nodes whose labels say the same about their cards."""

    labels: dict[str, str]
    card: Card
    nodes: NodeSet


def has_gpus(node: Node, policy: Policy) -> bool:
    return any(map(policy.resources.get, node.allocatable)) or not node.labels.keys().isdisjoint(
        policy.catalogue.labels
    )


class Fleet:
    def __init__(self, snapshot: Snapshot | None, policy: Policy) -> None:
        self.given = snapshot is not None
        self.snapshot = snapshot = snapshot or Snapshot()
        self._policy = policy
        self._cards: dict[tuple[tuple[str, str], ...], Card] = {}

        live = [self._settled(snapshot.nodes[name]) for name in sorted(snapshot.nodes)]
        pools = [
            Node(pool.name, pool.labels, lasting(tuple(t.compiled() for t in pool.taints)), pool.allocatable, {})
            for pool in policy.source.pools
        ]
        remembered = sorted((self._settled(seen.node) for seen in snapshot.departed()), key=lambda node: node.name)
        nodes = live + pools + remembered
        keys = [self._card_key(node) for node in nodes]
        self.live: NodeSet = (1 << len(live)) - 1
        self.present: NodeSet = (1 << (len(live) + len(pools))) - 1
        self.pools = self.present ^ self.live
        self.remembered = ((1 << len(nodes)) - 1) ^ self.present

        # A node that advertises fewer cards than it has is entered a second time, as it would be if repaired.
        self.repaired = self.ailing = 0
        for position in range(len(nodes)):
            node = nodes[position]
            if not self.pools >> position & 1 and (more := supply.recovered(node, self._cards[keys[position]], policy)):
                if position < len(live):
                    self.ailing |= 1 << position
                    self.repaired |= 1 << len(nodes)
                else:
                    self.remembered |= 1 << len(nodes)
                nodes.append(replace(node, allocatable=node.allocatable | more))
                keys.append(keys[position])

        self.cards = [self._cards[key] for key in keys]
        amounts = [supply.offered(node, card, policy) for node, card in zip(nodes, self.cards, strict=True)]
        self.index = NodeIndex(nodes, amounts, self.pools, self._must_state)
        self.groups = [
            Group(dict(key), self._cards[key], members) for key, members in sets_by_key(enumerate(keys)).items()
        ]
        self.time_shared = sets_by_key(enumerate(map(supply.is_time_shared, nodes))).get(True, 0)
        names = sorted(name for name in self.index.resources if policy.resources.get(name))
        self.offering = {name: members for name in names if (members := self.index.at_least(name, 1))}
        self.gpu_nodes = self.ailing | sum(group.nodes for group in self.groups if group.card.readings)
        for members in self.offering.values():
            self.gpu_nodes |= members
        self.card_names = {reading for group in self.groups for reading in group.card.readings}

        labels = policy.catalogue.labels.values()
        self.labels_in_use = [
            label for label in labels if any(map(policy.catalogue.read, self.index.values(label.key)[0]))
        ]
        self.platform_labels: list[ModelLabel] = [
            label for label in labels if any(key.startswith(tuple(label.platform)) for key in self.index.label_keys)
        ]
        self.autoscaler = self._autoscaler()
        # Whether a node may come that is like none that we know.
        self.open_ended = bool(self.autoscaler) and not policy.source.pools_complete
        self.known = bool(live) and not snapshot.stale
        self.index.holding({"cpu": 1, "memory": 1})  # so that the first review does not pay for these

    def _settled(self, node: Node) -> Node:
        taints = tuple(taint for taint in node.taints if taint.key not in self.snapshot.startup_taints)
        return node if taints == node.taints else replace(node, taints=taints, away=True)

    def _card_key(self, node: Node) -> tuple[tuple[str, str], ...]:
        labels = signature(node.labels, self._policy.catalogue)
        key = tuple(labels.items())
        if key not in self._cards:
            self._cards[key] = identify(labels, self._policy.catalogue)
        return key

    def _must_state(self, name: str, values: Sequence[str]) -> bool:
        catalogue = self._policy.catalogue
        if name in catalogue.labels:
            return not values or any(map(catalogue.read, values))  # `accelerator: nvidia` names no model
        return self._policy.resources.get(name) is not None

    def _autoscaler(self) -> str:
        setting, found = self._policy.source.autoscaler, set(self.snapshot.autoscalers)
        if any(self.index.values(key)[1] & self.live for key in _KARPENTER_LABELS):
            found.add(KARPENTER)
        if setting == "absent":
            return ""
        return " and ".join(sorted(found)) or ("an autoscaler" if setting == "present" else "")

    def titles(self, nodes: NodeSet) -> list[str]:
        return sorted({group.card.title for group in self.groups if group.nodes & nodes})

    def describe(self, nodes: NodeSet) -> str:
        """Names the first of a set."""
        position = first(nodes)
        what, card = "pool" if self.pools >> position & 1 else "node", self.cards[position]
        return f"{what} {self.index.nodes[position].name}" + (f" ({card.title})" if card.name else "")
