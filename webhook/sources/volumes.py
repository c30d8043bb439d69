"""Reads bound PersistentVolumeClaims, and the volumes that only some nodes can reach."""

from webhook.kube.volumes import read_bound_volume, read_node_affinity
from webhook.sources.source import Collection, Source

VOLUME_CLAIMS = Collection(
    "",
    ("v1",),
    "persistentvolumeclaims",
    "PersistentVolumeClaim",
    ("metadata.deletionTimestamp", "spec.volumeName", "status.phase"),
    read_bound_volume,
    namespaced=True,
    namespace_bytes=8 * 2**20,
)
VOLUMES = Collection(
    "", ("v1",), "persistentvolumes", "PersistentVolume", ("spec.nodeAffinity",), read_node_affinity, namespaced=False
)
SOURCE = Source("volumes", (VOLUME_CLAIMS, VOLUMES))
