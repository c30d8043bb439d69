"""Reads where DaemonSets' pods go and what they request, since they take a part of a node that is never free."""

from typing import NamedTuple

from webhook.kube.fields import Json, dig, mapping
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
    ".".join(REQUIRED),
)
_FIELDS = ("metadata.deletionTimestamp", *(f"spec.template.spec.{field}" for field in _POD_FIELDS))


class DaemonSet(NamedTuple):
    constraints: Constraints
    requests: ResourceList


def read_daemonset(obj: Json) -> DaemonSet | None:
    """Returns where its pods go and what they request, or None if they request nothing or it is being deleted."""
    at = ("spec", "template", "spec")
    template = mapping(mapping(obj, "spec", ()), "template", ("spec",))
    spec = mapping(template, "spec", ("spec", "template"))
    requests = pod_requests(spec, at, read_containers(spec, at))
    if not requests or dig(obj, "metadata", "deletionTimestamp"):
        return None
    return DaemonSet(read_constraints(spec, at), requests)


DAEMONSETS = Collection("apps", ("v1",), "daemonsets", "DaemonSet", _FIELDS, read_daemonset, namespaced=True)
SOURCE = Source("daemonsets", (DAEMONSETS,))
