"""Dynamic resource allocation: the classes of device, which can stand in for an extended resource."""

from dataclasses import dataclass

from webhook.kube.fields import Json, mapping, text
from webhook.sources.source import Collection, Source


@dataclass(frozen=True, slots=True)
class DeviceClass:
    extended_resource: str


def _read(obj: Json) -> DeviceClass:
    return DeviceClass(text(mapping(obj, "spec", ()), "extendedResourceName", ("spec",)))


DEVICE_CLASSES = Collection(
    "resource.k8s.io", ("v1",), "deviceclasses", "DeviceClass", ("spec.extendedResourceName",), _read, namespaced=False
)
SOURCE = Source("dra", (DEVICE_CLASSES,), supplies_nodes=True)
