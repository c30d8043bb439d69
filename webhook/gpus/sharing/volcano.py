"""Volcano's vGPU: a pod asks for a number of cards, and for memory and compute on each."""

from collections.abc import Mapping, Sequence

from webhook.gpus.base import MIB, NVIDIA_GPU, UNLIMITED, Device, GpuNode, GpuPod, GpuRequest, GpuResource, whole_number
from webhook.gpus.sharing.device_list import read_devices
from webhook.gpus.sharing.scheme import CardLimit, Scheduler, Scheme
from webhook.kube.quantity import ONE

_NUMBER = "volcano.sh/vgpu-number"
_MEMORY = "volcano.sh/vgpu-memory"
_CORES = "volcano.sh/vgpu-cores"
_CARDS = CardLimit(f"{_NUMBER} for one container", "Each is a different card. Ask for at most {most}.", _NUMBER)
_MEMORY_OF_CARD = CardLimit(f"{_MEMORY} on one card", resource=_MEMORY)


class Volcano(Scheme):
    scheduler = Scheduler("Volcano", "volcano", ("volcano",))
    resources = (
        GpuResource(_NUMBER, taint=NVIDIA_GPU, piece="share"),
        GpuResource(_MEMORY, taint=NVIDIA_GPU, unit="memory", gb=MIB),
        GpuResource(_CORES, taint=NVIDIA_GPU, unit="compute"),
        GpuResource("volcano.sh/vgpu-memory-percentage", taint=NVIDIA_GPU, unit="memory", percent=True, virtual=True),
        GpuResource("volcano.sh/gpu-number", taint=NVIDIA_GPU),
        GpuResource("volcano.sh/gpu-memory", taint=NVIDIA_GPU, unit="memory"),
    )
    limits = (_CARDS, _MEMORY_OF_CARD)
    per_card = True

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        for limit in self.limits:
            if limit.resource in request.need:
                request.need[limit.name] = pod.most(limit.resource)

    def devices(self, annotations: Mapping[str, str]) -> Sequence[Device]:
        """Returns the cards that Volcano's plugin lists in a node's annotations."""
        return read_devices(annotations.get("volcano.sh/node-vgpu-register", ""))

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use Volcano."""
        return "Volcano vGPU" if any(name.startswith("volcano.sh/") for name in node.advertised) else ""

    def _card_memory(self, node: GpuNode) -> int:
        """Returns the memory of one card in the node's own units, or 0 where that does not show."""
        listed = max((device.memory for device in self.devices(node.node.annotations)), default=0)
        total = node.advertised.get(_MEMORY, 0)
        # The total omits a lost card, so the count comes from another total where there is one.
        cards = min(node.cards, node.advertised.get(_CORES, 0) // (100 * ONE) or node.cards)
        return listed or (total // cards // ONE if cards and total != UNLIMITED else 0)

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Returns the memory of one of the node's cards and the number of its cards, in thousandths, if they show."""
        if _NUMBER not in node.advertised:
            return {}
        # The plugin reports 0 when the total is too large for it.
        amounts = {} if _MEMORY in node.advertised else {_MEMORY: UNLIMITED}
        if memory := self._card_memory(node):
            amounts[_MEMORY_OF_CARD.name] = memory * ONE
        if node.cards and node.advertised[_NUMBER] != UNLIMITED:
            amounts[_CARDS.name] = max(node.cards, node.advertised.get(_CORES, 0) // (100 * ONE)) * ONE
        return amounts

    def unit_sizes(self, node: GpuNode) -> dict[str, float]:
        """Returns the GB in one unit of its memory resource.

        Its gpuMemoryFactor is not published, but follows from the card's size.
        """
        if not (node.card.memory and (units := self._card_memory(node))):
            return {}
        ratio = node.card.memory[0] / MIB / units
        return {_MEMORY: max(round(ratio * _reported_part(node)), 1) * MIB}

    def picks_card(self, request: GpuRequest, node: GpuNode | None) -> bool:
        """Returns whether the pod asks for a vGPU, for which only Volcano picks a card, on whatever node."""
        return _NUMBER in request.gpus


def _reported_part(node: GpuNode) -> float:
    """Returns the fraction of a card's nominal memory that the driver reports, or a usual one if no label shows it.

    The plugin counts what the driver reports, which is up to 7% less than the nominal size.
    """
    reported = whole_number(node.node.labels.get("nvidia.com/gpu.memory", "")) * MIB
    return min(reported / node.card.memory[0], 1) if reported and node.card.memory else 0.965
