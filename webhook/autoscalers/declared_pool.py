"""Describes a pool that the policy declares as a node group."""

from collections.abc import Collection, Sequence

from webhook.autoscalers.node_group import NodeGroup, NodeTemplate
from webhook.autoscalers.signs import NODE_POOL_LABELS
from webhook.kube.node import Node
from webhook.kube.quantity import ONE

POOL_KIND = "pool"


def pool_group(node: Node, max_nodes: int | None, pools: Sequence[Node], live: Collection[Node]) -> NodeGroup:
    """Returns the group of the pool whose nodes are like `node`. `pools` has such a node for every declared pool.

    Live nodes count towards `max_nodes` only where a label shows that they are this pool's and no other's. Any other
    node counts as more room.
    """
    if max_nodes is None:
        return NodeGroup(POOL_KIND, node.name, [NodeTemplate(node)], taints=node.taints)
    stated = ((key, node.labels[key]) for key in NODE_POOL_LABELS if key in node.labels)
    label = next((pair for pair in stated if _count(pools, pair) == 1), None)
    most = max(max_nodes, _count(live, label) if label else 0)  # a limit that has been passed proves nothing
    templates = [NodeTemplate(node)] if max_nodes else []
    return NodeGroup(POOL_KIND, node.name, templates, {"nodes": most * ONE}, label, node.taints, has_firm_limits=True)


def _count(nodes: Collection[Node], label: tuple[str, str]) -> int:
    """Returns how many of the nodes have this label."""
    key, value = label
    return sum(node.labels.get(key) == value for node in nodes)
