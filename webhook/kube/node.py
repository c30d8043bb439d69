"""Reads a Node, and keeps only what can keep a pod off it for good."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from webhook.kube.fields import Json, mapping, mappings, text, text_map
from webhook.kube.quantity import format_exact, read_quantity, round_up
from webhook.kube.taints import Taint, read_taints

# Taints that come and go with a node's state, so they never mean "never".
_SCALE_DOWN_KEYS = ("DeletionCandidateOfClusterAutoscaler", "ToBeDeletedByClusterAutoscaler")
_TRANSIENT_KEYS = frozenset(
    {
        *_SCALE_DOWN_KEYS,
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/unschedulable",
        "node.kubernetes.io/memory-pressure",
        "node.kubernetes.io/disk-pressure",
        "node.kubernetes.io/pid-pressure",
        "node.kubernetes.io/network-unavailable",
        "node.kubernetes.io/out-of-service",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "node.cloudprovider.kubernetes.io/shutdown",
        "cloud.google.com/impending-node-termination",
        "NodeWithImpairedVolumes",
        "node.cluster.x-k8s.io/uninitialized",
        "autoscaling.gke.io/defrag-candidate",
        "node.gke.io/balloon-pod-resize",
        "buffer.gke.io/standby-capacity-node-suspended",
        "buffer.gke.io/standby-capacity-node-buffer",
        "autoscaling.cast.ai/draining",
        "skyhook.nvidia.com",
        "cni.istio.io/not-ready",
        "karpenter.sh/unregistered",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "amd-gpu-unhealthy",
        "amd-gpu-driver-upgrade",
        "amd-dcm",
        "node.coreweave.cloud/evict",
        "node.coreweave.cloud/reserved",
        "sunk.coreweave.com/lock",
        "remediator.aks.microsoft.com/unschedulable",
        "remediator.kubernetes.azure.com/unschedulable",
    }
)
_TRANSIENT_PREFIXES = (
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
    "aws-node-termination-handler/",
)
# A device plugin that shares cards lists them in such an annotation, for its scheduler.
_DEVICE_LIST = re.compile(r"[^/]+/node-[a-z]+-register")


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]  # the hard ones that stay
    allocatable: dict[str, int]
    capacity: dict[str, int]  # only of devices, and only where some are unhealthy
    # It is cordoned, not ready or under a transient taint. No verdict depends on this, so equality ignores it.
    unavailable: bool = field(default=False, compare=False)
    annotations: Mapping[str, str] = field(default_factory=dict)  # only those that list its devices
    provider: str = ""  # the start of its providerID, such as "aws" or "k3s"
    is_scaling_down: bool = False  # cluster-autoscaler has tainted it for removal


def is_transient(taint: Taint) -> bool:
    key = taint.key
    return key in _TRANSIENT_KEYS or key.startswith(_TRANSIENT_PREFIXES) or key.endswith("/agent-not-ready")


def lasting(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """Returns, sorted, the taints that keep pods off and do not pass with the node's state."""
    return tuple(sorted(t for t in taints if t.effect != "PreferNoSchedule" and not is_transient(t)))


def read_node(obj: Json) -> Node:
    metadata, spec, status = (mapping(obj, key, ()) for key in ("metadata", "spec", "status"))
    taints = read_taints(spec, ("spec",))
    capacity = _amounts(status, "capacity")
    allocatable = _amounts(status, "allocatable") or capacity  # the API server's default
    conditions = mappings(status, "conditions", ("status",))
    degraded = {name: amount for name, amount in capacity.items() if "/" in name and amount > allocatable.get(name, 0)}
    return Node(
        name=text(metadata, "name", ("metadata",)),
        # Thousands of nodes repeat the same keys and most values.
        labels={sys.intern(k): sys.intern(v) for k, v in text_map(metadata, "labels", ("metadata",)).items()},
        taints=lasting(taints),
        allocatable=allocatable,
        capacity=degraded,
        unavailable=spec.get("unschedulable") is True
        or any(is_transient(taint) and taint.effect != "PreferNoSchedule" for taint in taints)
        or any(c.get("type") == "Ready" and c.get("status") not in ("True", True) for c in conditions),
        annotations={
            key: value
            for key, value in mapping(metadata, "annotations", ("metadata",)).items()
            if isinstance(value, str) and _DEVICE_LIST.fullmatch(key)
        },
        provider=_provider(text(spec, "providerID", ("spec",))),
        is_scaling_down=any(taint.key in _SCALE_DOWN_KEYS for taint in taints),
    )


def _provider(provider_id: str) -> str:
    """Returns the scheme of a providerID. A few clouds write none, and all of those are "other"."""
    scheme, separator, _ = provider_id.partition("://")
    return sys.intern(scheme) if separator or not provider_id else "other"


def _amounts(status: Json, key: str) -> dict[str, int]:
    """Returns a resource list of the node's status, rounded as the scheduler counts it."""
    written, path = mapping(status, key, ("status",)), ("status", key)
    amounts = {sys.intern(name): read_quantity(written, name, path) for name in written}
    return {name: amount if name == "cpu" else round_up(amount) for name, amount in amounts.items()}


def node_to_json(node: Node) -> Json:
    """Returns a Node object that `read_node` reads back to the same."""
    status = {"allocatable": node.allocatable, "capacity": node.capacity}
    annotations = {"annotations": dict(sorted(node.annotations.items()))} if node.annotations else {}
    spec: Json = {"taints": [taint.to_json() for taint in node.taints]}
    if node.is_scaling_down:
        spec["taints"].append({"key": _SCALE_DOWN_KEYS[0], "effect": "PreferNoSchedule"})
    if node.unavailable:
        spec["unschedulable"] = True
    if node.provider:
        spec["providerID"] = f"{node.provider}://"
    return {
        "metadata": {"name": node.name, "labels": dict(sorted(node.labels.items())), **annotations},
        "spec": spec,
        "status": {
            key: {name: format_exact(amount) for name, amount in sorted(amounts.items())}
            for key, amounts in status.items()
            if amounts
        },
    }
