"""Reads Karpenter's NodePools and NodeOverlays, which say what nodes it can launch."""

from webhook.autoscalers.karpenter.objects import read_node_overlay, read_node_pool
from webhook.sources.source import Collection, Source

_GROUP = "karpenter.sh"
_REQUIREMENT = ("key", "operator", "values")
_POOL_FIELDS = (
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
)
_OVERLAY_FIELDS = ("spec.capacity", *(f"spec.requirements.{field}" for field in _REQUIREMENT))

NODE_POOLS = Collection(
    _GROUP, ("v1", "v1beta1"), "nodepools", "NodePool", _POOL_FIELDS, read_node_pool, namespaced=False
)
NODE_OVERLAYS = Collection(
    _GROUP, ("v1alpha1",), "nodeoverlays", "NodeOverlay", _OVERLAY_FIELDS, read_node_overlay, namespaced=False
)
SOURCE = Source("karpenter", (NODE_POOLS, NODE_OVERLAYS), supplies_nodes=True)
