"""AWS's virtual GPU device plugin: the node advertises a fixed number of MPS replicas of each card."""

from webhook.gpus.base import NVIDIA_GPU, GpuNode, GpuResource
from webhook.gpus.sharing.scheme import Scheme

_VGPU = "k8s.amazonaws.com/vgpu"


class AwsVgpu(Scheme):
    resources = (GpuResource(_VGPU, taint=NVIDIA_GPU, piece="replica"),)

    def mode(self, node: GpuNode) -> str:
        return "MPS" if _VGPU in node.advertised else ""
