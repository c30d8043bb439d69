"""Reads the status ConfigMap by which cluster-autoscaler shows itself, in its own namespace."""

from collections.abc import Container, Iterable
from fnmatch import fnmatchcase

from webhook.autoscalers.cluster_autoscaler import read_status
from webhook.autoscalers.signs import CLUSTER_AUTOSCALER
from webhook.sources.source import Collection, Source

# Where its installers put it. Any tenant can write a ConfigMap of that name, so one elsewhere proves nothing.
USUAL_NAMESPACES = ("kube-*", "openshift-*", "*autoscaler*")
_NAME = "cluster-autoscaler-status"

STATUS = Collection("", ("v1",), "configmaps", "ConfigMap", ("data.status",), read_status, namespaced=True, name=_NAME)
SOURCE = Source(CLUSTER_AUTOSCALER, (STATUS,), supplies_nodes=True)


def is_the_platforms(key: str, exempt: Container[str] = ()) -> bool:
    """Returns whether the object with this key is in a usual namespace, or in one of the exempt ones."""
    namespace = key.partition("/")[0]
    return namespace in exempt or any(fnmatchcase(namespace, usual) for usual in USUAL_NAMESPACES)


def shows_autoscaler(keys: Iterable[str], exempt: Container[str] = ()) -> bool:
    """Returns whether one of these status ConfigMaps is in a namespace of the platform's."""
    return any(is_the_platforms(key, exempt) for key in keys)
