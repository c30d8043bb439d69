"""Alibaba Cloud's ACK: a pod asks for GiB of one card, and the node advertises the sum over its cards."""

import math

from webhook.gpus.base import NVIDIA_GPU, UNLIMITED, GpuNode, GpuPod, GpuRequest, GpuResource, whole_number
from webhook.gpus.catalogue import parse_memory
from webhook.gpus.sharing.scheme import DEFAULT_SCHEDULER, CardLimit, Scheduler, Scheme
from webhook.kube.quantity import ONE

MEMORY = "aliyun.com/gpu-mem"
COUNT = "aliyun.com/gpu-count"  # a node's resource, and the pod's label that splits its memory over several cards
MODE = "ack.node.gpu.schedule"
SHARE_OF_ONE_CARD = f"{MEMORY} on one card"
CARDS_TO_SHARE = f"cards to split {MEMORY} over"

_CORES = "aliyun.com/gpu-core.percentage"
_WHOLE = "aliyun.com/gpu"
_BY_MODE = {
    "cgpu": (MEMORY,),
    "share": (MEMORY,),
    "mps": (MEMORY,),
    "core_mem": (MEMORY, _CORES),
    "topology": (_WHOLE,),
}
_FIX = f"Ask for less, or change the number of cards in the pod's label {COUNT}."


class Ack(Scheme):
    scheduler = Scheduler("ACK's scheduler", DEFAULT_SCHEDULER, ("ack", "gpushare"), serves_default=True)
    resources = (
        GpuResource(_WHOLE, taint=NVIDIA_GPU),
        GpuResource(COUNT, taint=NVIDIA_GPU),
        GpuResource(MEMORY, taint=NVIDIA_GPU, unit="memory", gb=1),
        GpuResource(_CORES, taint=NVIDIA_GPU, unit="compute"),
    )
    limits = (CardLimit(SHARE_OF_ONE_CARD, _FIX, MEMORY), CardLimit(CARDS_TO_SHARE, _FIX, MEMORY))
    pod_labels = (COUNT,)
    mode_label = MODE
    count_resource = COUNT

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        if MEMORY in request.need:
            split = whole_number(pod.labels.get(COUNT, "")) or 1
            request.need[SHARE_OF_ONE_CARD] = math.ceil(pod.most(MEMORY) / split / ONE) * ONE
            request.need[CARDS_TO_SHARE] = split * ONE
            request.cards = max(request.cards, split)
            if request.largest_piece:
                request.largest_piece /= split

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use ACK."""
        if (mode := node.node.labels.get(MODE, "default")) != "default":
            return f"ACK {mode}"
        return "ACK shared" if MEMORY in node.advertised else ""

    def gives_whole_cards(self, node: GpuNode) -> bool:
        """Returns whether the node is in the one mode of ACK that gives out whole cards."""
        return node.node.labels.get(MODE) == "topology"

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Returns the GiB of one of the node's cards and the number of its cards, in thousandths, where they show."""
        allocatable, count = node.node.allocatable, node.cards
        if not (total := allocatable.get(MEMORY)):
            return {}
        limits = {CARDS_TO_SHARE: count * ONE} if count else {}
        if count and total != UNLIMITED:
            working = min(count, allocatable.get(COUNT, 0) // ONE or count)  # the total omits a lost card
            limits[SHARE_OF_ONE_CARD] = total // working // ONE * ONE
        elif size := parse_memory(node.node.labels.get("aliyun.accelerator/nvidia_mem", ""), "MiB"):
            limits[SHARE_OF_ONE_CARD] = round(size) * ONE
        elif node.card.memory and node.card.memory[1]:
            limits[SHARE_OF_ONE_CARD] = round(node.card.memory[1]) * ONE
        return limits

    def expected(self, node: GpuNode) -> tuple[str, ...] | None:
        """Returns the resources that the mode label promises: None without an ACK mode, and () for an unknown one."""
        mode = node.node.labels.get(MODE, "default")
        return None if mode == "default" else _BY_MODE.get(mode, ())

    def picks_card(self, request: GpuRequest, node: GpuNode | None) -> bool:
        """Returns whether the pod runs on the node only if ACK's scheduler picks its card.

        With None for the node, it returns whether that holds on every node, which it never does.
        """
        return MEMORY in request.gpus and node is not None and node.cards > 1  # with one card there is nothing to pick

    def largest(self, node: GpuNode, resource: str) -> int | None:
        """Returns the most GiB that one pod can have, in thousandths. It is None for any other resource."""
        return self.offered(node).get(SHARE_OF_ONE_CARD) if resource == MEMORY else None
