"""Time-slicing and MPS, by NVIDIA's device plugin or GKE's: the node advertises several replicas of each card."""

from collections.abc import Mapping

from webhook.gpus.base import NVIDIA_GPU, Card, GpuNode, GpuResource, whole_number
from webhook.gpus.sharing.scheme import Scheme
from webhook.kube.node import Node
from webhook.kube.selectors import Requirement

SHARED = "nvidia.com/gpu.shared"
REPLICAS = "nvidia.com/gpu.replicas"

_RENAMED = (f"{NVIDIA_GPU}.", f"{NVIDIA_GPU}-")
_PRODUCT = "nvidia.com/gpu.product"
_STRATEGIES = ("nvidia.com/gpu.sharing-strategy", "cloud.google.com/gke-gpu-sharing-strategy")
_GKE_CLIENTS = "cloud.google.com/gke-max-shared-clients-per-gpu"


def replicas(node: Node) -> int:
    """Returns how many replicas of each card the node's labels state, which is at least 1."""
    return max(whole_number(node.labels.get(REPLICAS, "")), whole_number(node.labels.get(_GKE_CLIENTS, "")), 1)


def _strategy(node: Node) -> str:
    """Returns the sharing strategy that the node's labels state, or "" if they state none.

    GPU Feature Discovery says `none` where it is GKE that shares the cards.
    """
    return next((value for value in map(node.labels.get, _STRATEGIES) if value and value != "none"), "")


def is_time_shared(node: Node) -> bool:
    """Returns whether the node's nvidia.com/gpu are replicas of a card."""
    return _has_shared_suffix(node) or ((bool(_strategy(node)) or replicas(node) > 1) and not _renames(node))


def _has_shared_suffix(node: Node) -> bool:
    return node.labels.get(_PRODUCT, "").endswith("-SHARED")


def _renames(node: Node) -> bool:
    """Returns whether the node advertises its replicas under a name of their own."""
    return any(amount for name, amount in node.allocatable.items() if name.startswith(_RENAMED))


def is_replica(resource: str) -> bool:
    """Returns whether the resource's name alone shows that it counts replicas."""
    return resource.endswith(".shared")


class TimeSlicing(Scheme):
    resources = (GpuResource(SHARED, taint=NVIDIA_GPU, piece="replica"),)
    part_labels = (*_STRATEGIES, REPLICAS, _GKE_CLIENTS)
    signs = (
        ("nvidia.com/gpu.", Requirement(_STRATEGIES[0], "NotIn", ("mps", "time-slicing"))),
        ("cloud.google.com/gke-", Requirement(_STRATEGIES[1], "DoesNotExist")),
    )

    def card_labels(self, labels: Mapping[str, str]) -> dict[str, str]:
        """Returns the node's labels that say that MPS splits its cards, and into how many parts."""
        for strategy, count in zip(_STRATEGIES, (REPLICAS, _GKE_CLIENTS), strict=True):
            if labels.get(strategy) == "mps" and whole_number(labels.get(count, "")) > 1:
                return {strategy: "mps", count: labels[count]}
        return {}

    def part(self, card: Card, labels: Mapping[str, str]) -> Card:
        """Returns an equal part of the card under MPS, which holds each replica to that much memory.

        Time-slicing holds a replica to nothing, so there it returns the whole card.
        """
        if not card.memory or not (shown := self.card_labels(labels)):
            return card
        parts = max(map(whole_number, shown.values()))
        return card._replace(memory=(card.memory[0] / parts, card.memory[1] / parts), sliced=True)

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use replicas."""
        if (
            _has_shared_suffix(node.node)
            or _strategy(node.node)
            or replicas(node.node) > 1
            or SHARED in node.advertised
        ):
            return "MPS" if _strategy(node.node) == "mps" else "time-slicing"
        return ""

    def shares(self, node: GpuNode, resource: str) -> bool:
        """Returns whether the node's replicas keep the name of the card's own resource."""
        return is_time_shared(node.node)

    def expected(self, node: GpuNode) -> tuple[str, ...] | None:
        """Returns the resources that the labels promise if the replicas may be renamed, and else None."""
        labels = node.node.labels
        product = labels.get(_PRODUCT)
        if product and whole_number(labels.get(REPLICAS, "")) > 1 and not product.endswith("-SHARED"):
            return (SHARED,) if SHARED in node.node.allocatable else (SHARED, NVIDIA_GPU)
        return None
