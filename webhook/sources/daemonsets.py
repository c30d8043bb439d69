"""DaemonSets: where their pods go, and what they request."""

from webhook.kube.daemonsets import read_daemonset
from webhook.kube.pod import REQUIRED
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

DAEMONSETS = Collection("apps", ("v1",), "daemonsets", "DaemonSet", _FIELDS, read_daemonset, namespaced=True)
SOURCE = Source("daemonsets", (DAEMONSETS,))
