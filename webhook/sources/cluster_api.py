"""Reads Cluster API's MachineDeployments, which say what nodes cluster-autoscaler can add."""

from webhook.autoscalers.cluster_api import API_GROUP, read_machine_deployment
from webhook.autoscalers.machine_group import CAPACITY_ANNOTATIONS, size_annotations
from webhook.sources.source import Collection, Source

_FIELDS: tuple[str | tuple[str, ...], ...] = (
    "metadata.deletionTimestamp",
    *(("metadata", "annotations", key) for key in (*size_annotations(API_GROUP), *CAPACITY_ANNOTATIONS)),
    "spec.template.metadata.labels",
    "spec.template.spec.taints",
)

MACHINE_DEPLOYMENTS = Collection(
    API_GROUP,
    ("v1beta2", "v1beta1"),
    "machinedeployments",
    "MachineDeployment",
    _FIELDS,
    read_machine_deployment,
    namespaced=True,
)
SOURCE = Source("cluster-api", (MACHINE_DEPLOYMENTS,), supplies_nodes=True)
