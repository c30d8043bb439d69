"""Karpenter's NodePools: the nodes that it can launch."""

from dataclasses import dataclass

from webhook.kube.fields import Json, mapping, mappings, text
from webhook.sources.source import Collection, Source

KARPENTER = "Karpenter"


@dataclass(frozen=True, slots=True)
class NodePool:
    startup_taints: frozenset[str]  # the keys of taints that a new node soon loses


def _read(obj: Json) -> NodePool:
    template = mapping(mapping(obj, "spec", ()), "template", ("spec",))
    spec, path = mapping(template, "spec", ("spec", "template")), ("spec", "template", "spec")
    taints = enumerate(mappings(spec, "startupTaints", path))
    return NodePool(frozenset(text(taint, "key", (*path, "startupTaints", index)) for index, taint in taints))


NODE_POOLS = Collection(
    "karpenter.sh",
    ("v1", "v1beta1"),
    "nodepools",
    "NodePool",
    ("spec.template.spec.startupTaints.key",),
    _read,
    namespaced=False,
)
SOURCE = Source("karpenter", (NODE_POOLS,), supplies_nodes=True)
