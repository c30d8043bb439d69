"""Reads OpenShift's MachineSets, which say what nodes cluster-autoscaler can add."""

from webhook.autoscalers.machine_group import CAPACITY_ANNOTATIONS, size_annotations
from webhook.autoscalers.openshift import API_GROUP, SHAPE_ANNOTATIONS, TYPE_FIELDS, read_machine_set
from webhook.sources.source import Collection, Source

_ANNOTATIONS = (*size_annotations(API_GROUP), *CAPACITY_ANNOTATIONS, *SHAPE_ANNOTATIONS)
_FIELDS: tuple[str | tuple[str, ...], ...] = (
    "metadata.deletionTimestamp",
    *(("metadata", "annotations", key) for key in _ANNOTATIONS),
    "spec.template.spec.metadata.labels",
    "spec.template.spec.taints",
    *(f"spec.template.spec.providerSpec.value.{field}" for field in TYPE_FIELDS),
)

MACHINE_SETS = Collection(
    API_GROUP, ("v1beta1",), "machinesets", "MachineSet", _FIELDS, read_machine_set, namespaced=True
)
SOURCE = Source("openshift-machines", (MACHINE_SETS,), supplies_nodes=True)
