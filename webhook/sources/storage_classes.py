"""Reads StorageClasses. They are a source of their own, so that an install which may not list them keeps `volumes`."""

from webhook.kube.volumes import read_storage_class
from webhook.sources.source import Collection, Source

_FIELDS = ("allowedTopologies",)

STORAGE_CLASSES = Collection(
    "storage.k8s.io", ("v1",), "storageclasses", "StorageClass", _FIELDS, read_storage_class, namespaced=False
)
SOURCE = Source("storage-classes", (STORAGE_CLASSES,))
