"""Reads GKE's ComputeClasses, which say what nodes a pod that selects one can get."""

from webhook.autoscalers.compute_class import KIND, read_compute_class
from webhook.sources.source import Collection, Source

_FIELDS = (
    "spec.whenUnsatisfiable",
    *(f"spec.nodePoolConfig.{field}" for field in ("nodeLabels", "taints")),
    *(f"spec.priorities.{field}" for field in ("gpu", "machineType", "nodepools", "nodeLabels", "taints")),
)

COMPUTE_CLASSES = Collection(
    "cloud.google.com", ("v1",), "computeclasses", KIND, _FIELDS, read_compute_class, namespaced=False
)
SOURCE = Source("compute-classes", (COMPUTE_CLASSES,), supplies_nodes=True)
