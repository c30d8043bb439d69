"""Reads OpenShift's MachineSets."""

from webhook.autoscalers.machine_group import MachineGroup, amounts_of, read_machine_group
from webhook.gpus.base import NVIDIA_GPU
from webhook.gpus.instance_types import INSTANCE_TYPE, instance_type
from webhook.kube.fields import Json, mapping, mapping_at, text_at, text_map
from webhook.kube.taints import read_taints

API_GROUP = "machine.openshift.io"
# The platform's controller writes these from the instance type. Some platforms write no GPU.
SHAPE_ANNOTATIONS = tuple(f"{API_GROUP}/{name}" for name in ("vCPU", "memoryMb", "GPU"))
TYPE_FIELDS = ("instanceType", "machineType", "vmSize")  # on AWS, Google Cloud and Azure
_SPEC = ("spec", "template", "spec")


def read_machine_set(obj: Json) -> MachineGroup | None:
    """Returns the MachineSet as a group of machines, or None if no MachineAutoscaler has annotated it."""
    spec = mapping_at(obj, _SPEC)
    labels = text_map(mapping(spec, "metadata", _SPEC), "labels", (*_SPEC, "metadata"))
    name = next(filter(None, (text_at(spec, "providerSpec", "value", field) for field in TYPE_FIELDS)), "")
    cpus, mib, cards = (text_at(obj, "metadata", "annotations", key) for key in SHAPE_ANNOTATIONS)
    resource = NVIDIA_GPU
    if machine := instance_type(name):
        resource, cards = machine.resource or resource, cards or str(machine.count or "")
    amounts = amounts_of({"cpu": cpus, "memory": f"{mib}Mi" if mib else "", resource: cards})
    labels = labels | {INSTANCE_TYPE: name} if name else labels
    return read_machine_group(obj, API_GROUP, labels, read_taints(spec, _SPEC), amounts)
