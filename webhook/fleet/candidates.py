"""Whatever a pod might run on, behind one type: a node, a pool, or a node as it was or should be."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from webhook.fleet.node_pools import Launch, NodePools
from webhook.fleet.snapshot import Snapshot
from webhook.gpus import supply
from webhook.gpus.identify import Card, identify, signature
from webhook.kube.node import Node, lasting
from webhook.policy.policy import Policy


class Origin(NamedTuple):
    """How we know of a candidate."""

    noun: str
    doubt: str = ""  # why a pod that fits only such a candidate is `unknown`; {} stands for the candidate
    partial: bool = False  # it is described and not seen, so what it leaves out is no obstacle


LIVE = Origin("node")
POOL = Origin("pool", partial=True)
REPAIRED = Origin("node", "{} advertises fewer devices than it has; its plugin may be down")
REMEMBERED = Origin("node", "{} would take it, and was seen in the last seven days")
# What a NodePool can launch: a type of the table, one that the table lacks, and either with its cards shared.
KNOWN_TYPE = Origin("NodePool", partial=True)
OTHER_TYPE = Origin("NodePool", "{} may take it: not all that the pool can launch is known", partial=True)
SHARED_TYPE = Origin("NodePool", "{} may advertise other numbers than the type's", partial=True)
ORIGINS = (LIVE, POOL, KNOWN_TYPE, REPAIRED, OTHER_TYPE, SHARED_TYPE, REMEMBERED)  # the surest first

CardLabels = tuple[tuple[str, str], ...]


@dataclass(slots=True, eq=False)
class Candidate:
    position: int  # in a NodeSet
    origin: Origin
    node: Node
    card_labels: CardLabels
    card: Card
    amounts: Mapping[str, int]  # what a pod's requests are compared with
    ailing: bool = False  # a live node that is entered a second time, as REPAIRED
    launch: Launch | None = None  # for what a NodePool can launch

    @property
    def title(self) -> str:
        details = filter(None, (self.launch and self.launch.shape.name, self.card.name and self.card.title))
        return f"{self.origin.noun} {self.node.name} ({', '.join(details)})".removesuffix(" ()")


def read_candidates(snapshot: Snapshot, policy: Policy, node_pools: NodePools) -> list[Candidate]:
    """The live nodes come first, by name, so they have the same positions under every policy."""
    found: list[Candidate] = []
    cards: dict[CardLabels, tuple[CardLabels, Card]] = {}

    def add(origin: Origin, nodes: Iterable[Node]) -> None:
        for node in nodes:
            labels = signature(node.labels, policy.catalogue, node.annotations)
            if (key := tuple(labels.items())) not in cards:
                cards[key] = key, identify(labels, policy.catalogue)
            key, card = cards[key]
            found.append(Candidate(len(found), origin, node, key, card, supply.offered(node, card, policy)))

    startup_taints = snapshot.startup_taints

    def started(node: Node) -> Node:
        taints = tuple(taint for taint in node.taints if taint.key not in startup_taints)
        return node if taints == node.taints else replace(node, taints=taints, away=True)

    add(LIVE, (started(snapshot.nodes[name]) for name in sorted(snapshot.nodes)))
    add(POOL, _declared_pools(policy))
    add(REMEMBERED, sorted((started(seen.node) for seen in snapshot.departed()), key=lambda node: node.name))
    # A node that advertises fewer cards than it has is entered a second time, as it would be if repaired.
    for candidate in [candidate for candidate in found if not candidate.origin.partial]:
        node = candidate.node
        if more := supply.recovered(node, candidate.card, policy):
            candidate.ailing = candidate.origin is LIVE
            add(REPAIRED if candidate.ailing else REMEMBERED, [replace(node, allocatable=node.allocatable | more)])
    for launch in node_pools.launches([(c.node, c.card) for c in found if not c.origin.partial]):
        add(SHARED_TYPE if launch.shared else KNOWN_TYPE if launch.shape.exact else OTHER_TYPE, [launch.node])
        found[-1].launch = launch
    return found


def _declared_pools(policy: Policy) -> list[Node]:
    return [
        Node(pool.name, pool.labels, lasting(tuple(t.compiled() for t in pool.taints)), pool.allocatable, {})
        for pool in policy.source.pools
    ]
