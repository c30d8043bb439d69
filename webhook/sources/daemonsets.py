"""Reads where DaemonSets' pods go and what they request, since they take a part of a node that is never free.

Of NVIDIA's device plugin it also reads the RuntimeClass, which GPU pods may need too.
"""

import re
from typing import NamedTuple

from webhook.kube.fields import Json, dig, mapping, text_at
from webhook.kube.pod import REQUIRED, Constraints, pod_requests, read_constraints, read_containers
from webhook.kube.resource_list import ResourceList
from webhook.sources.source import Collection, Source

_POD_FIELDS = (
    "containers.resources",
    "initContainers.resources",
    "initContainers.restartPolicy",
    "resources",
    "nodeName",
    "nodeSelector",
    "tolerations",
    "runtimeClassName",
    ".".join(REQUIRED),
)
_FIELDS = ("metadata.deletionTimestamp", *(f"spec.template.spec.{field}" for field in _POD_FIELDS))
_IS_DEVICE_PLUGIN = re.compile(r"device-?plugin|nvdp").search


class DaemonSet(NamedTuple):
    constraints: Constraints
    requests: ResourceList
    plugin_runtime: str = ""  # its RuntimeClass, if it is a device plugin under one of NVIDIA's


def read_daemonset(obj: Json) -> DaemonSet | None:
    """Returns what we read of it, or None if it is being deleted, or neither requests anything nor is such a plugin."""
    at = ("spec", "template", "spec")
    template = mapping(mapping(obj, "spec", ()), "template", ("spec",))
    spec = mapping(template, "spec", ("spec", "template"))
    requests = pod_requests(spec, at, read_containers(spec, at))
    runtime = text_at(spec, "runtimeClassName")
    # Anyone can name a DaemonSet so. The class's own name keeps a tenant from having any other proposed for all pods.
    if not ("nvidia" in runtime and _IS_DEVICE_PLUGIN(text_at(obj, "metadata", "name"))):
        runtime = ""
    if not (requests or runtime) or dig(obj, "metadata", "deletionTimestamp"):
        return None
    return DaemonSet(read_constraints(spec, at), requests, runtime)


DAEMONSETS = Collection("apps", ("v1",), "daemonsets", "DaemonSet", _FIELDS, read_daemonset, namespaced=True)
SOURCE = Source("daemonsets", (DAEMONSETS,))
