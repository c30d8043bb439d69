"""NVIDIA's MIG: slices with names of their own (`mixed`), or that pass for nvidia.com/gpu (`single`)."""

from webhook.gpus.base import NVIDIA_GPU, GpuNode, GpuPod, GpuRequest, GpuResource, keys_starting, whole_number
from webhook.gpus.catalogue import slice_memory
from webhook.gpus.sharing.scheme import Scheme
from webhook.gpus.sharing.time_slicing import REPLICAS, replicas
from webhook.kube.quantity import ONE
from webhook.kube.selectors import Requirement

DRIVER_COUNT = "nvidia.com/gpu.count"  # under `single` it counts slices, and only a cloud's label counts cards
MOST_SLICES = 7


def is_slice(resource: str) -> bool:
    return "/mig-" in resource


def slice_size(resource: str) -> float | None:
    """Returns the GB of the MIG slice that a resource counts, or None for any other resource."""
    return slice_memory(resource) if is_slice(resource) else None


class Mig(Scheme):
    resources = (
        GpuResource(
            pattern=r"nvidia\.com/mig-([0-9]+c\.)?[0-9]+g\.[0-9]+gb([.-][a-z.]+)?", taint=NVIDIA_GPU, piece="slice"
        ),
    )
    # NVIDIA's mig.strategy is no such sign: it says `single` on nodes whose cards are not cut too.
    signs = (("cloud.google.com/gke-", Requirement("cloud.google.com/gke-gpu-partition-size", "DoesNotExist")),)

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        if pod.containers and all(map(slice_size, request.gpus)):
            request.smallest_slice = min(filter(None, map(slice_size, request.gpus)))

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use MIG."""
        if any(map(is_slice, node.advertised)):
            return "MIG mixed"
        return "MIG single" if node.card.mig else ""

    def counts_slices_as_cards(self, node: GpuNode) -> bool:
        """Returns whether the driver's label for the number of cards counts slices, as it does under `single`."""
        return not any(map(is_slice, node.advertised))

    def expected(self, node: GpuNode) -> tuple[str, ...] | None:
        """Returns () if the node's labels promise no whole card, because all are cut into slices, and else None."""
        return () if self.recovered(node) or node.node.labels.get(REPLICAS) == "0" else None

    def recovered(self, node: GpuNode) -> dict[str, int]:
        """Returns how many slices of each profile the node's labels promise, in thousandths, by resource."""
        labels, amounts = node.node.labels, {}
        for key in keys_starting(labels, ("nvidia.com/mig-",)):
            if key.endswith(".count"):
                name = key.removesuffix(".count")
                copies = max(whole_number(labels.get(f"{name}.replicas", "")), replicas(node.node))
                renamed = f"{name}.shared" in node.node.allocatable
                amounts[f"{name}.shared" if renamed else name] = whole_number(labels[key]) * copies * ONE
        return amounts
