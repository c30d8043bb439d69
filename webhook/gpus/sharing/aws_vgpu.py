"""AWS's virtual GPU device plugin: the node advertises a fixed number of MPS replicas of each card."""

from webhook.gpus.base import NVIDIA_GPU, GpuNode, GpuResource
from webhook.gpus.sharing.scheme import Scheme

_VGPU = "k8s.amazonaws.com/vgpu"


class AwsVgpu(Scheme):
    resources = (GpuResource(_VGPU, taint=NVIDIA_GPU, piece="replica"),)

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use this plugin."""
        return "MPS" if _VGPU in node.advertised else ""
