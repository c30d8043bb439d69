"""DaemonSets: the part of a node that is never free."""

from typing import NamedTuple

from webhook.kube.fields import Json, dig, mapping
from webhook.kube.pod import Constraints, pod_requests, read_constraints, read_containers
from webhook.kube.resource_list import ResourceList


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
