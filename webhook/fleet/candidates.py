"""Gives one type to whatever a pod might run on: a node, a node template, or a node as it was or should be."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from webhook.autoscalers.karpenter.node_groups import LaunchTemplate
from webhook.autoscalers.node_group import Autoscaler, NodeGroup, NodeTemplate
from webhook.dra.extended_resources import served_gpus
from webhook.dra.matching import Classes
from webhook.fleet.node_groups import AUTOSCALERS
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.base import Card
from webhook.gpus.identify import identify, signature
from webhook.gpus.supply import GpuSupply
from webhook.kube.node import Node
from webhook.kube.quantity import ONE
from webhook.policy.policy import Policy


class Origin(NamedTuple):
    """Says how we know of a candidate, and so how sure a verdict that rests on it is."""

    doubt: str = ""  # why a pod that fits only such a candidate is `unknown`; {} stands for the candidate
    partial: bool = False  # it is described and not seen, so what it leaves out is no obstacle


LIVE = Origin()
REPAIRED = Origin("{} advertises fewer devices than it has; its driver or device plugin may be down")
REMEMBERED = Origin("{} would take it, and was seen in the last seven days")
# A node group's template is of a known type, or stands for types that we do not know, or has its cards shared.
KNOWN_TYPE = Origin(partial=True)
OTHER_TYPE = Origin("{} may take it: not all that the pool can launch is known", partial=True)
SHARED_TYPE = Origin("{} may advertise other numbers than the type's", partial=True)
ORIGINS = (LIVE, KNOWN_TYPE, REPAIRED, OTHER_TYPE, SHARED_TYPE, REMEMBERED)  # the surest first

CardLabels = tuple[tuple[str, str], ...]
KeepsTemplate = Callable[[NodeGroup, NodeTemplate], bool]  # False leaves a template out, as if it were retired


@dataclass(slots=True, eq=False)
class Candidate:
    """One place where a pod might run, with its card and its GPUs already worked out."""

    origin: Origin
    node: Node
    card_labels: CardLabels  # those of its labels that say something about its cards
    card: Card
    gpus: GpuSupply
    amounts: Mapping[str, int]  # what a pod's requests are compared with
    group: NodeGroup | None = None  # the group that would add it, with its `template`
    template: NodeTemplate | None = None
    plugin_down: bool = False  # a live node that is entered a second time, as REPAIRED
    # The extended resources that DRA serves on it, and for each whether `amounts` has the exact number.
    served: Mapping[str, bool] = field(default_factory=dict)
    position: int = 0  # its index in `Fleet.candidates`, and so its bit in a NodeSet

    @property
    def is_in_cluster(self) -> bool:
        """Returns whether it stands for a node that exists today, as it is or as it would be if repaired."""
        return self.origin in (LIVE, REPAIRED)

    @property
    def name(self) -> str:
        """Returns a node's name, or else the kind and the name of its group."""
        return f"{self.group.kind} {self.node.name}" if self.group else self.node.name

    @property
    def title(self) -> str:
        """Returns what a message calls it, such as "node a (t4)" or "NodePool gpu (g6.xlarge, l4)"."""
        name = self.name if self.group else f"node {self.name}"
        details = [self.template.instance_type if self.template else "", self.card.title if self.card.name else ""]
        return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def read_candidates(
    snapshot: Snapshot, policy: Policy, classes: Classes, keeps: KeepsTemplate | None = None
) -> tuple[list[Candidate], list[Autoscaler]]:
    """Returns the candidates, and the autoscalers whose templates are among them.

    The live nodes come first, by name, so they have the same positions under every policy.
    """
    cards: dict[CardLabels, tuple[CardLabels, Card]] = {}  # thousands of nodes share a few sets of labels

    by_dra = served_gpus(classes)

    def candidate(origin: Origin, node: Node) -> Candidate:
        # The scheduler goes by the devices only where no plugin advertises the resource.
        of_node = ((name, nodes.get(node.name)) for name, nodes in by_dra.items() if origin is LIVE)
        served = {name: each for name, each in of_node if each and not node.allocatable.get(name)}
        if amounts := {name: each.number * ONE for name, each in served.items() if each.number}:
            node = replace(node, allocatable=node.allocatable | amounts)
        products = [(product.name, product.gb_of_card) for each in served.values() for product in each.products]
        labels = signature(node.labels, policy.catalogue, node.annotations, products)
        if (key := tuple(labels.items())) not in cards:
            cards[key] = key, identify(labels, policy.catalogue)
        key, card = cards[key]
        gpus = GpuSupply(node, card, policy)
        exact = {name: each.number is not None for name, each in served.items()}
        return Candidate(origin, node, key, card, gpus, gpus.offered(), served=exact)

    transient = {*policy.source.transient_taints}
    passing = transient | snapshot.startup_taints
    nodes = (_without_taints(snapshot.nodes[name], passing) for name in sorted(snapshot.nodes))
    live = [candidate(LIVE, node) for node in nodes]
    departed = sorted((_without_taints(seen.node, passing) for seen in snapshot.departed()), key=lambda node: node.name)
    doubtful = [candidate(REMEMBERED, node) for node in departed]
    # A node that advertises fewer cards than it has is entered a second time, as it would be if repaired.
    for each in live + doubtful:
        if more := each.gpus.recovered():
            each.plugin_down = each.origin is LIVE
            repaired = replace(each.node, allocatable=each.node.allocatable | more)
            doubtful.append(candidate(REPAIRED if each.plugin_down else REMEMBERED, repaired))
    autoscalers = [read(snapshot, policy, [each.gpus for each in live + doubtful]) for read in AUTOSCALERS]
    # A message names the first candidate of a set, so a template that states all its labels comes early.
    stated: list[Candidate] = []
    launched: list[Candidate] = []
    for group in (group for autoscaler in autoscalers for group in autoscaler.groups):
        for template in group.templates:
            if keeps and not keeps(group, template):
                continue
            each = candidate(_origin_of(template), _without_taints(template.node, transient))
            each.group, each.template = group, template
            (launched if isinstance(template, LaunchTemplate) else stated).append(each)
    candidates = live + stated + doubtful + launched
    for position, each in enumerate(candidates):
        each.position = position
    return candidates, autoscalers


def _without_taints(node: Node, keys: Container[str]) -> Node:
    """Returns the node as it will be once the taints with these keys are lifted. Until then it is `unavailable`."""
    taints = tuple(taint for taint in node.taints if taint.key not in keys)
    return node if taints == node.taints else replace(node, taints=taints, unavailable=True)


def _origin_of(template: NodeTemplate) -> Origin:
    """Returns how sure a verdict is that rests on this template."""
    if template.shares_cards:
        return SHARED_TYPE
    return KNOWN_TYPE if template.is_exact else OTHER_TYPE
