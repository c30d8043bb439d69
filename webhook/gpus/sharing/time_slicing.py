"""Time-slicing and MPS, by NVIDIA's device plugin or GKE's: the node advertises several replicas of each card."""

from webhook.gpus.base import NVIDIA_GPU, GpuNode, GpuResource, whole_number
from webhook.gpus.sharing.scheme import Scheme
from webhook.kube.node import Node

SHARED = "nvidia.com/gpu.shared"
REPLICAS = "nvidia.com/gpu.replicas"

_PRODUCT = "nvidia.com/gpu.product"
_STRATEGIES = ("nvidia.com/gpu.sharing-strategy", "cloud.google.com/gke-gpu-sharing-strategy")
_GKE_CLIENTS = "cloud.google.com/gke-max-shared-clients-per-gpu"


def replicas(node: Node) -> int:
    return max(whole_number(node.labels.get(REPLICAS, "")), whole_number(node.labels.get(_GKE_CLIENTS, "")), 1)


def _strategy(node: Node) -> str:
    """GPU Feature Discovery says `none` where it is GKE that shares the cards."""
    return next((value for value in map(node.labels.get, _STRATEGIES) if value and value != "none"), "")


def is_time_shared(node: Node) -> bool:
    """Whether its nvidia.com/gpu are replicas of a card."""
    suffixed = node.labels.get(_PRODUCT, "").endswith("-SHARED")
    return suffixed or ((bool(_strategy(node)) or replicas(node) > 1) and not node.allocatable.get(SHARED))


def is_replica(resource: str) -> bool:
    """Whether the name alone shows it."""
    return resource.endswith(".shared")


class TimeSlicing(Scheme):
    resources = (GpuResource(SHARED, taint=NVIDIA_GPU, piece="replica"),)

    def mode(self, node: GpuNode) -> str:
        if is_time_shared(node.node) or SHARED in node.advertised:
            return "MPS" if _strategy(node.node) == "mps" else "time-slicing"
        return ""

    def expected(self, node: GpuNode) -> tuple[str, ...] | None:
        labels = node.node.labels
        product = labels.get(_PRODUCT)
        if product and whole_number(labels.get(REPLICAS, "")) > 1 and not product.endswith("-SHARED"):
            return (SHARED,) if SHARED in node.node.allocatable else (SHARED, NVIDIA_GPU)
        return None
