"""Karpenter's NodePools and NodeOverlays: the nodes that it can launch."""

from webhook.autoscalers.karpenter.objects import read_node_overlay, read_node_pool
from webhook.sources.source import Collection, Source

_REQUIREMENT = ("key", "operator", "values")

NODE_POOLS = Collection(
    "karpenter.sh",
    ("v1", "v1beta1"),
    "nodepools",
    "NodePool",
    (
        "metadata.deletionTimestamp",
        "spec.limits",
        "spec.replicas",
        "spec.template.metadata.labels",
        "spec.template.spec.nodeClassRef",
        *(f"spec.template.spec.requirements.{field}" for field in _REQUIREMENT),
        "spec.template.spec.startupTaints.key",
        "spec.template.spec.taints",
        "status.conditions.status",
        "status.conditions.type",
    ),
    read_node_pool,
    namespaced=False,
)
NODE_OVERLAYS = Collection(
    "karpenter.sh",
    ("v1alpha1",),
    "nodeoverlays",
    "NodeOverlay",
    ("spec.capacity", *(f"spec.requirements.{field}" for field in _REQUIREMENT)),
    read_node_overlay,
    namespaced=False,
)
SOURCE = Source("karpenter", (NODE_POOLS, NODE_OVERLAYS), supplies_nodes=True)
