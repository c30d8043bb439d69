"""Reads dynamic resource allocation: the classes of device, the devices that drivers publish, and the claims."""

from webhook.dra.claims import read_claim, read_class, read_template
from webhook.dra.slices import read_slice
from webhook.sources.source import Collection, Source
from webhook.workloads.metadata import KEYS

_API = "resource.k8s.io", ("v1",)
_CLASS_FIELDS = ("metadata.creationTimestamp", "spec.selectors", "spec.extendedResourceName")
_SLICE_FIELDS = tuple(
    f"spec.{name}" for name in ("driver", "pool", "nodeName", "nodeSelector", "perDeviceNodeSelection", "devices")
)
_CLAIM_FIELDS = (
    ("spec", "devices", "requests"),
    ("spec", "devices", "constraints"),
    *(("metadata", "annotations", key) for key in KEYS),
)
_ALLOCATION_FIELDS = (
    *(f"status.allocation.devices.results.{name}" for name in ("driver", "pool", "device", "adminAccess")),
    "status.reservedFor.name",
)

DEVICE_CLASSES = Collection(*_API, "deviceclasses", "DeviceClass", _CLASS_FIELDS, read_class, namespaced=False)
SLICES = Collection(*_API, "resourceslices", "ResourceSlice", _SLICE_FIELDS, read_slice, namespaced=False)
RESOURCE_CLAIMS = Collection(
    *_API,
    "resourceclaims",
    "ResourceClaim",
    _CLAIM_FIELDS + _ALLOCATION_FIELDS,
    read_claim,
    namespaced=True,
    namespace_bytes=24 * 2**20,  # more than for other kinds, since each pod may have a claim
)
CLAIM_TEMPLATES = Collection(
    *_API,
    "resourceclaimtemplates",
    "ResourceClaimTemplate",
    tuple(("spec", *field) for field in _CLAIM_FIELDS),
    read_template,
    namespaced=True,
    namespace_bytes=8 * 2**20,
)
SOURCE = Source("dra", (DEVICE_CLASSES, SLICES, RESOURCE_CLAIMS, CLAIM_TEMPLATES), supplies_nodes=True)
