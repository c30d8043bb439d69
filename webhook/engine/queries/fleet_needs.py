"""Finds what a fleet calls for in a policy, so that `init` proposes what `lint` looks for."""

from typing import NamedTuple

from webhook.autoscalers.karpenter.labels import KARPENTER
from webhook.engine.placement.whole_cards import sharing_by_resource
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.base import NVIDIA_GPU
from webhook.kube.quantity import ONE
from webhook.sources.daemonsets import DAEMONSETS
from webhook.sources.runtime_classes import RUNTIME_CLASSES


class NeededRuntime(NamedTuple):
    """A RuntimeClass without which a container may start and find no GPU."""

    name: str
    daemonset: str  # the device plugin that names it, as "namespace/name"
    other_vendors: NodeSet  # nodes with another vendor's cards, whose pods must not be given it


def needed_runtime(fleet: Fleet) -> NeededRuntime | None:
    """Returns the RuntimeClass that exists and that NVIDIA's device plugin runs under, or None if there is none.

    A plugin that has to name the runtime to see the cards is a sign that it is not the nodes' default.
    """
    classes = fleet.snapshot.objects(RUNTIME_CLASSES)
    for key, daemonset in sorted(fleet.snapshot.objects(DAEMONSETS).items()):
        if daemonset.plugin_runtime in classes:
            resources = {name: fleet.policy.resources.get(name) for name in fleet.offering}
            others = (name for name, each in resources.items() if each and each.taint not in ("", NVIDIA_GPU))
            return NeededRuntime(daemonset.plugin_runtime, key, NodeSet.union(map(fleet.offering.__getitem__, others)))
    return None


def with_several_cards(fleet: Fleet) -> NodeSet:
    """Returns the nodes and node groups on which one pod could have several whole cards. Packing keeps those free."""
    table = sharing_by_resource(fleet).items()
    advertised = NodeSet.union(sharing.whole & fleet.index.at_least(name, 2 * ONE) for name, sharing in table)
    published = (node for node, gpus in fleet.devices.gpus.items() if sum(gpus[p] for p in gpus if p.is_whole) > 1)
    return advertised | fleet.devices.named(published)


def packing_harms(fleet: Fleet, nodes: NodeSet) -> list[tuple[str, str]]:
    """Returns the harm and the remedy for each way in which packing does harm to pods that may use these nodes."""
    found = []
    if shared := nodes & fleet.time_shared & fleet.gpu_nodes:
        harm = f"packing would crowd pods onto the shared cards of {fleet.names(shared)}, while other cards are idle"
        found.append((harm, "Add wholeCards: true to the rule, or match only pods that keep off those nodes."))
    if KARPENTER in fleet.unknown.autoscalers and nodes & fleet.launchable:
        harm = "Karpenter takes the preference for a requirement at first, so each new node takes it more work"
        remedy = "It packs its own nodes. Match only pods on fixed nodes, or set its PREFERENCE_POLICY to Ignore."
        found.append((harm, remedy))
    return found
