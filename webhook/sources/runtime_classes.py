"""Reads RuntimeClasses, which add a node selector, tolerations and overhead to the pods that name them."""

from webhook.kube.runtime_class import read_runtime_class
from webhook.sources.source import Collection, Source

_FIELDS = ("scheduling", "overhead")

RUNTIME_CLASSES = Collection(
    "node.k8s.io", ("v1",), "runtimeclasses", "RuntimeClass", _FIELDS, read_runtime_class, namespaced=False
)
SOURCE = Source("runtime-classes", (RUNTIME_CLASSES,))
