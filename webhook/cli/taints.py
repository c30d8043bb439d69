"""Which taints keep GPU pods off the GPU nodes."""

from collections.abc import Sequence

from webhook.fleet.fleet import Fleet
from webhook.fleet.index import NodeSet, positions
from webhook.kube.taints import Taint, Toleration
from webhook.policy.policy import Policy
from webhook.text import listed


def blocking_taints(policy: Policy, fleet: Fleet, more: Sequence[Toleration] = ()) -> dict[Taint, NodeSet]:
    """For a pod that asks for what the node offers, names its model, and has the policy's tolerations and `more`."""
    found = {}
    for taint, nodes in fleet.index.blocking((*policy.tolerations, *more)):
        nodes &= fleet.gpu_nodes & ~_tolerated_as_vendors(taint, policy, fleet)
        for group in fleet.groups:
            if any(t.tolerates(taint) for models in group.card.readings for t in policy.tolerations_for(models)):
                nodes &= ~group.nodes
        if nodes:
            found[taint] = nodes
    return found


def _tolerated_as_vendors(taint: Taint, policy: Policy, fleet: Fleet) -> NodeSet:
    def brings_toleration(name: str) -> bool:
        resource = policy.resources.get(name)
        return resource is not None and resource.taint == taint.key and taint.effect == "NoSchedule"

    nodes, silent = 0, fleet.gpu_nodes
    for name, offering in fleet.offering.items():
        silent &= ~offering
        nodes |= offering if brings_toleration(name) else 0
    # A node whose plugin is down will offer the resource that its taint names.
    return nodes | silent if brings_toleration(taint.key) else nodes


def node_names(fleet: Fleet, nodes: NodeSet) -> str:
    return listed((("pool " if fleet.pools >> i & 1 else "") + fleet.index.nodes[i].name for i in positions(nodes)), 3)
