"""Reads PersistentVolumeClaims and PersistentVolumes."""

from webhook.kube.volumes import read_claim, read_volume
from webhook.sources.source import Collection, Source

_CLAIM_FIELDS = (
    "metadata.deletionTimestamp",
    "spec.accessModes",
    "spec.storageClassName",
    "spec.volumeName",
    "status.accessModes",
    "status.phase",
)
_VOLUME_FIELDS = ("spec.nodeAffinity", "spec.storageClassName", "status.phase")

VOLUME_CLAIMS = Collection(
    "",
    ("v1",),
    "persistentvolumeclaims",
    "PersistentVolumeClaim",
    _CLAIM_FIELDS,
    read_claim,
    namespaced=True,
    namespace_bytes=16 * 2**20,
    revision=2,  # the first kept only the bound claims, and only the volumes with a node affinity
)
VOLUMES = Collection(
    "", ("v1",), "persistentvolumes", "PersistentVolume", _VOLUME_FIELDS, read_volume, namespaced=False
)
SOURCE = Source("volumes", (VOLUME_CLAIMS, VOLUMES))
