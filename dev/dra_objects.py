"""DRA objects in the shape that the drivers publish. No driver runs here, so tests, the demo and bench/ share these."""

from typing import Any

Json = dict[str, Any]

API_VERSION = "resource.k8s.io/v1"
NVIDIA, AMD, NIC, MIG = "gpu.nvidia.com", "gpu.amd.com", "nic.example.com", "mig.nvidia.com"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
CARDS = {
    "t4": ("Tesla T4", "15Gi", "7.5.0"),
    "l4": ("NVIDIA L4", "23034Mi", "8.9.0"),
    "a100": ("NVIDIA A100-SXM4-40GB", "40Gi", "8.0.0"),
    "h100": ("NVIDIA H100 80GB HBM3", "81559Mi", "9.0.0"),
}


def _object(kind: str, name: str, spec: Json, **metadata: Any) -> Json:
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _selectors(expressions: tuple[str, ...]) -> Json:
    return {"selectors": [{"cel": {"expression": text}} for text in expressions]} if expressions else {}


def device_class(name: str, *expressions: str, **spec: Any) -> Json:
    return _object("DeviceClass", name, _selectors(expressions) | spec)


CLASSES = [
    device_class(NVIDIA, f"device.driver == '{NVIDIA}' && device.attributes['{NVIDIA}'].type == 'gpu'"),
    device_class(MIG, f"device.driver == '{NVIDIA}' && device.attributes['{NVIDIA}'].type == 'mig'"),
    device_class(AMD, f"device.driver == '{AMD}'"),
    device_class(NIC, f"device.driver == '{NIC}'"),
]


def device(attributes: Json, memory: str = "", **fields: Any) -> Json:
    """An attribute is a string, an integer, a boolean, or written out."""
    kinds = {str: "string", int: "int", bool: "bool"}
    typed = {name: {kinds[type(v)]: v} if type(v) in kinds else v for name, v in attributes.items()}
    return {"attributes": typed, **({"capacity": {"memory": {"value": memory}}} if memory else {}), **fields}


def card(model: str, attributes: Json | None = None, **fields: Any) -> Json:
    name, memory, capability = CARDS[model]
    usual = {"type": "gpu", "productName": name, "brand": "Nvidia", "cudaComputeCapability": {"version": capability}}
    return device(usual | (attributes or {}), memory, **fields)


def mig(model: str, profile: str, memory: str, parent: str = "GPU-0") -> Json:
    return device({"type": "mig", "productName": CARDS[model][0], "profile": profile, "parentUUID": parent}, memory)


def resource_slice(
    node: str, *devices: Json, driver: str = NVIDIA, generation: int = 1, part: int = 0, of: int = 1, **spec: Any
) -> Json:
    """It serves the node, unless `spec` says which nodes it serves."""
    pool = {"name": node, "generation": generation, "resourceSliceCount": of}
    named = [{"name": f"device-{part}-{index}", **fields} for index, fields in enumerate(devices)]
    spec = {"driver": driver, "pool": pool, "devices": named, **(spec or {"nodeName": node})}
    return _object("ResourceSlice", f"{node}-{driver}-{generation}-{part}", spec)


def ask(*expressions: str, count: int | str = 1, of: str = NVIDIA, **fields: Any) -> Json:
    """`count` may be "All"."""
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of, **amount, **_selectors(expressions), **fields}


def claim_spec(*requests: Json | list[Json], constraints: list[Json] | None = None) -> Json:
    """The requests are named r0, r1 and so on. A list is one of alternatives, named s0, s1 and so on."""
    named = [
        {"name": f"r{index}", "firstAvailable": [{"name": f"s{i}", **way} for i, way in enumerate(request)]}
        if isinstance(request, list)
        else {"name": f"r{index}", "exactly": request}
        for index, request in enumerate(requests or [ask()])
    ]
    return {"devices": {"requests": named, **({"constraints": constraints} if constraints else {})}}


def claim(name: str, *requests: Any, constraints: Any = None, annotations: Any = None, namespace: str = "") -> Json:
    spec = claim_spec(*requests, constraints=constraints)
    return _object("ResourceClaim", name, spec, namespace=namespace, annotations=annotations)


def template(name: str, *requests: Any, constraints: Any = None, annotations: Any = None, namespace: str = "") -> Json:
    spec = {"spec": claim_spec(*requests, constraints=constraints)}
    metadata = {"metadata": {"annotations": annotations}} if annotations else {}
    return _object("ResourceClaimTemplate", name, spec | metadata, namespace=namespace)


def claiming(name: str, *claims: Json, metadata: Json | None = None, **spec: Any) -> Json:
    """A pod that names these claims and templates."""
    fields = {"ResourceClaim": "resourceClaimName", "ResourceClaimTemplate": "resourceClaimTemplateName"}
    entries = [{"name": f"c{i}", fields[obj["kind"]]: obj["metadata"]["name"]} for i, obj in enumerate(claims)]
    resources = {"claims": [{"name": entry["name"]} for entry in entries]}
    spec = {"containers": [{"name": "main", "image": "example/app", "resources": resources}], **spec}
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {**spec, "resourceClaims": entries}}
