"""DaemonSets, whose pods take a part of a node that is never free: where they go, and what they request."""

from typing import NamedTuple

from webhook.kube.fields import Json, dig, mapping
from webhook.kube.pod import REQUIRED, Constraints, pod_requests, read_constraints, read_containers
from webhook.kube.resource_list import ResourceList
from webhook.sources.source import Collection, Source

_OF_THE_POD = (
    "containers.resources",
    "initContainers.resources",
    "initContainers.restartPolicy",
    "resources",
    "nodeName",
    "nodeSelector",
    "tolerations",
    ".".join(REQUIRED),
)
_FIELDS = ("metadata.deletionTimestamp", *(f"spec.template.spec.{field}" for field in _OF_THE_POD))


class DaemonSet(NamedTuple):
    constraints: Constraints
    requests: ResourceList


def read_daemonset(obj: Json) -> DaemonSet | None:
    """None for one that takes nothing of a node."""
    at = ("spec", "template", "spec")
    spec = mapping(mapping(mapping(obj, at[0], ()), at[1], at[:1]), at[2], at[:2])
    requests = pod_requests(spec, at, read_containers(spec, at))
    if not requests or dig(obj, "metadata", "deletionTimestamp"):
        return None
    return DaemonSet(read_constraints(spec, at), requests)


DAEMONSETS = Collection("apps", ("v1",), "daemonsets", "DaemonSet", _FIELDS, read_daemonset, namespaced=True)
SOURCE = Source("daemonsets", (DAEMONSETS,))
