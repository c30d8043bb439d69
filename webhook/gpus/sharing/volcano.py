"""Volcano's vGPU: a pod asks for a number of cards, and for memory and compute on each."""

from webhook.gpus.base import MIB, NVIDIA_GPU, UNLIMITED, GpuNode, GpuResource
from webhook.gpus.sharing.scheme import Scheme

_NUMBER = "volcano.sh/vgpu-number"
_MEMORY = "volcano.sh/vgpu-memory"


class Volcano(Scheme):
    resources = (
        GpuResource(_NUMBER, taint=NVIDIA_GPU, piece="share"),
        GpuResource(_MEMORY, taint=NVIDIA_GPU, unit="memory", gb=MIB),
        GpuResource("volcano.sh/vgpu-cores", taint=NVIDIA_GPU, unit="compute"),
        GpuResource("volcano.sh/vgpu-memory-percentage", taint=NVIDIA_GPU, unit="memory", percent=True, virtual=True),
        GpuResource("volcano.sh/gpu-number", taint=NVIDIA_GPU),
        GpuResource("volcano.sh/gpu-memory", taint=NVIDIA_GPU, unit="memory"),
    )
    per_card = True

    def mode(self, node: GpuNode) -> str:
        return "Volcano vGPU" if any(name.startswith("volcano.sh/") for name in node.advertised) else ""

    def offered(self, node: GpuNode) -> dict[str, int]:
        # The plugin reports 0 when the total is too large for it.
        return {_MEMORY: UNLIMITED} if _NUMBER in node.advertised and _MEMORY not in node.advertised else {}
