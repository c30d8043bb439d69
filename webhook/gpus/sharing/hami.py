"""HAMi: nvidia.com/gpu is the number of cards to draw from, and its scheduler alone counts memory and compute."""

from functools import partial

from webhook.gpus.base import MIB, NVIDIA_GPU, GpuNode, GpuResource
from webhook.gpus.sharing.scheme import Scheme
from webhook.kube.quantity import ONE

MODELS = "nvidia.com/use-gputype"

_part = partial(GpuResource, taint=NVIDIA_GPU, virtual=True, draws=NVIDIA_GPU)


class Hami(Scheme):
    resources = (
        _part("nvidia.com/gpumem", unit="memory", gb=MIB),
        _part("nvidia.com/gpumem-percentage", unit="memory", percent=True),
        _part("nvidia.com/gpucores", unit="compute"),
    )
    uncounted = ("nvidia.com/priority",)
    model_annotations = (MODELS,)
    per_card = True

    def mode(self, node: GpuNode) -> str:
        return "HAMi" if 0 < node.cards * ONE < node.advertised.get(NVIDIA_GPU, 0) else ""
