"""A cluster's NodePools, and the nodes that they stand for under one policy."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webhook.fleet.snapshot import Snapshot
from webhook.gpus import supply
from webhook.gpus.base import UNLIMITED
from webhook.gpus.identify import Card
from webhook.gpus.instance_types import INSTANCE_TYPE_KEYS, VENDOR_RESOURCES, instance_type, instance_type_of
from webhook.karpenter.labels import NODE_POOL, UNKNOWN_PROVIDER
from webhook.karpenter.objects import NodeOverlay, NodePool
from webhook.karpenter.shapes import Shape, closed_families, shapes_of
from webhook.kube.node import Node
from webhook.kube.quantity import ONE
from webhook.kube.selectors import Requirement
from webhook.policy.policy import Policy
from webhook.sources.karpenter import NODE_OVERLAYS, NODE_POOLS

_SIZED = re.compile(r"([a-z0-9-]+)\.([0-9]*x?large|metal(-[0-9]+xl)?)")


class Launch(NamedTuple):
    """One way in which a shape's node may turn out."""

    shape: Shape
    node: Node
    shared: bool = False
    obstacle: str = ""  # why Karpenter would launch it for no pod

    @property
    def any_gpu(self) -> bool:
        """Whether it may advertise any amount of a GPU resource that `node` does not state."""
        return self.shared or self.shape.pool.provider is UNKNOWN_PROVIDER


class NodePools:
    def __init__(self, snapshot: Snapshot, policy: Policy) -> None:
        self._policy, used = policy, policy.source.autoscaler != "absent"
        pools: list[NodePool] = sorted(snapshot.objects(NODE_POOLS).values(), key=_name) if used else []
        overlays: list[NodeOverlay] = sorted(snapshot.objects(NODE_OVERLAYS).values(), key=_name) if pools else []
        self.pools = [pool for pool in pools if not pool.problem]
        self._overlays = tuple(overlay for overlay in overlays if not overlay.problem)
        self.problems = [f"NodePool {pool.name} cannot be read ({pool.problem})" for pool in pools if pool.problem]
        self.problems += [f"NodeOverlay {o.name} cannot be read ({o.problem})" for o in overlays if o.problem]
        # Whether Karpenter can launch nothing but what `launches` gives.
        self.complete = snapshot.knows(NODE_POOLS) and not self.problems
        self._families = {family: pool.name for pool in self.pools for family in closed_families(pool)}

    def launches(self, seen: Iterable[tuple[Node, Card]]) -> Iterator[Launch]:
        """`seen` are the nodes of today and of the last days, which may show that a pool shares its cards."""
        sharing = self._sharing(seen) if self.pools else set()
        for pool in self.pools:
            idle = f"NodePool {pool.name} {pool.idle}" if pool.idle else ""
            for shape in shapes_of(pool, self._overlays):
                overlaid = {name: amount for name, amount in shape.overlaid.items() if self._policy.resources.get(name)}
                if whole := _whole(shape, overlaid):
                    yield Launch(shape, _node(shape, whole), obstacle=idle or _uncounted(shape))
                if overlaid or (whole and (shape.shared or pool.name in sharing)):
                    why = "" if overlaid else "it counts whole cards, unless a NodeOverlay says otherwise"
                    amounts = {name: UNLIMITED * (name in shape.amounts) for name in VENDOR_RESOURCES.values()}
                    yield Launch(shape, _node(shape, amounts | dict.fromkeys(overlaid, UNLIMITED)), True, idle or why)

    def _sharing(self, seen: Iterable[tuple[Node, Card]]) -> set[str]:
        names: set[str] = set()
        for node, card in seen:
            if (name := node.labels.get(NODE_POOL)) and name not in names and self._shares(node, card):
                names.add(name)
        return names

    def _shares(self, node: Node, card: Card) -> bool:
        if not (advertised := supply.advertised(node, self._policy)):
            return False
        known = instance_type_of(node.labels)
        return (
            not advertised.keys() <= set(VENDOR_RESOURCES.values())
            or bool(known and known.count and max(advertised.values()) > known.count * ONE)
            or (supply.sharing_mode(node, card, self._policy) != "whole" and not (known and known.fractional))
        )

    def unlisted_size(self, requirements: Iterable[Requirement]) -> str:
        """In words, where a pod names a type that the table lacks, of a family that a pool allows."""
        for key, operator, names in requirements if self._families else ():
            for name in names if key in INSTANCE_TYPE_KEYS and operator == "In" else ():
                if (parts := _SIZED.fullmatch(name)) and parts[1] in self._families and not instance_type(name):
                    return f"NodePool {self._families[parts[1]]} allows {name}, if there is such a type"
        return ""


def _name(each: NodePool | NodeOverlay) -> str:
    return each.name


def _whole(shape: Shape, overlaid: dict[str, int]) -> dict[str, int]:
    """The cards that it has, whether or not the overlays count."""
    if overlaid and shape.type and shape.type.fractional:
        return {}
    cards = {name: shape.amounts[name] for name in VENDOR_RESOURCES.values() if shape.amounts.get(name)}
    return {name: min(amount, overlaid.get(name, amount)) for name, amount in cards.items()}


def _uncounted(shape: Shape) -> str:
    fractional = shape.type and shape.type.fractional and shape.type.cloud == "aws"
    return f"it counts no card on {shape.name}, unless a NodeOverlay gives it one" if fractional else ""


def _node(shape: Shape, gpus: dict[str, int]) -> Node:
    amounts = {"cpu": shape.amounts["cpu"], "memory": shape.amounts["memory"]}
    return Node(shape.pool.name, shape.labels, shape.pool.taints, amounts | gpus, {})
