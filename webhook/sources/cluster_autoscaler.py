"""Detects cluster-autoscaler, which shows itself by a status ConfigMap in its own namespace."""

from collections.abc import Container, Iterable
from fnmatch import fnmatchcase

from webhook.autoscalers.signs import CLUSTER_AUTOSCALER
from webhook.sources.source import Collection, Source

# Where its installers put it. Any tenant can write a ConfigMap of that name, so one elsewhere proves nothing.
USUAL_NAMESPACES = ("kube-*", "openshift-*", "*autoscaler*")

STATUS = Collection(
    "", ("v1",), "configmaps", "ConfigMap", (), lambda _: True, namespaced=True, name="cluster-autoscaler-status"
)
SOURCE = Source(CLUSTER_AUTOSCALER, (STATUS,), supplies_nodes=True)


def shows_autoscaler(keys: Iterable[str], exempt: Container[str] = ()) -> bool:
    """Returns whether one of these status ConfigMaps is in a usual namespace, or in one of the exempt ones."""
    namespaces = (key.partition("/")[0] for key in keys)
    return any(name in exempt or any(fnmatchcase(name, usual) for usual in USUAL_NAMESPACES) for name in namespaces)
