"""Reads Cluster API's MachineDeployments."""

from webhook.autoscalers.machine_group import MachineGroup, read_machine_group
from webhook.kube.fields import Json, mapping_at, text_map
from webhook.kube.taints import read_taints

API_GROUP = "cluster.x-k8s.io"
_METADATA, _SPEC = ("spec", "template", "metadata"), ("spec", "template", "spec")
# Cluster API copies a Machine's labels to its node only under these domains.
_COPIED = (".node-role.kubernetes.io", ".node-restriction.kubernetes.io", ".node.cluster.x-k8s.io")


def read_machine_deployment(obj: Json) -> MachineGroup | None:
    """Returns the MachineDeployment as a group of machines, or None if the autoscaler does not scale it."""
    labels = text_map(mapping_at(obj, _METADATA), "labels", _METADATA)
    copied = {key: value for key, value in labels.items() if f".{key.partition('/')[0]}".endswith(_COPIED)}
    return read_machine_group(obj, API_GROUP, copied, read_taints(mapping_at(obj, _SPEC), _SPEC), {})
