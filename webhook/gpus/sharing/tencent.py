"""Tencent's GPU Manager: a pod asks for hundredths of a card, and for memory in units of 256 MiB."""

from webhook.gpus.base import NVIDIA_GPU, GpuNode, GpuPod, GpuRequest, GpuResource
from webhook.gpus.sharing.scheme import CardLimit, Fault, Scheme
from webhook.kube.pod import Container, peak
from webhook.kube.quantity import ONE

_CORES = "tencent.com/vcuda-core"
_MEMORY = "tencent.com/vcuda-memory"
_CARD = 100 * ONE
_MEMORY_OF_CARD = CardLimit(f"{_MEMORY} on one card", "One unit is 256 MiB. Ask for at most {most}.", _MEMORY)


class Tencent(Scheme):
    resources = (
        GpuResource(_CORES, taint=NVIDIA_GPU, unit="compute"),
        GpuResource(_MEMORY, taint=NVIDIA_GPU, unit="memory", gb=0.25),
    )
    limits = (_MEMORY_OF_CARD,)

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        if _CORES not in request.gpus:
            return
        # Each container's hundredths are rounded up to whole cards.
        cards = peak((each, {"": -(-each.amounts.get(_CORES, 0) // _CARD)}) for each, _ in pod.containers)
        request.cards = max(request.cards, cards.get("", 0))
        if pod.most(_CORES) >= _CARD:
            request.largest_piece = None  # it gets whole cards, whatever memory it names
        elif _MEMORY in request.need:
            request.need[_MEMORY_OF_CARD.name] = pod.most(_MEMORY)

    def fault(self, container: Container) -> Fault | None:
        """Returns the fault of a container that asks for a part of a card and for none of its memory."""
        cores = container.amounts.get(_CORES, 0)
        if not 0 < cores < _CARD or container.amounts.get(_MEMORY):
            return None
        problem = f"asks for {cores // ONE} {_CORES}, which is a part of a card, and for no {_MEMORY}"
        return Fault(_CORES, problem, f"Add a limit for {_MEMORY}, in units of 256 MiB, or ask for 100 {_CORES}.")

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use GPU Manager."""
        return "Tencent vCUDA" if _CORES in node.advertised else ""

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Returns the units of memory on one of the node's cards, in thousandths, or nothing if that does not show."""
        cards = node.advertised.get(_CORES, 0) // _CARD
        if not cards or _MEMORY not in node.advertised:
            return {}
        # The cards of one node may differ, so the mean is a limit only for a node with one model.
        return {_MEMORY_OF_CARD.name: node.advertised[_MEMORY] // cards} if cards in (1, node.cards) else {}
