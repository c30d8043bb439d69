"""A hypervisor's part of a card: a vGPU, a virtual function, or a cloud's fraction. The node sees it as a card."""

from webhook.gpus.base import GpuNode
from webhook.gpus.sharing.scheme import Scheme


class Vgpu(Scheme):
    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use a hypervisor."""
        return "vGPU" if node.card.sliced else ""
