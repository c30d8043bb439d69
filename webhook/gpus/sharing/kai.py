"""KAI Scheduler: a pod asks in annotations for a fraction of a card, or for MiB of one, and names no resource."""

import math
import re
from typing import ClassVar

from webhook.gpus.base import MEMORY_OF_ONE_CARD, MIB, NVIDIA_GPU, AskingPod, GpuRequest, GpuResource, whole_number
from webhook.gpus.sharing.scheme import CardLimit, Scheme
from webhook.kube.quantity import ONE

_FRACTION, _MEMORY, _DEVICES = "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"
AMOUNT = r"^(0*[1-9][0-9]{0,8}(\.[0-9]*)?|0*\.[0-9]*[1-9][0-9]*)$"


class Kai(Scheme):
    limits = (CardLimit(MEMORY_OF_ONE_CARD, annotation=_MEMORY, noun="MiB of one card"),)
    request_annotations: ClassVar = {_FRACTION: AMOUNT, _MEMORY: AMOUNT}
    pod_annotations = (_DEVICES,)
    scheduler_prefix = "kai-"

    def read(self, pod: AskingPod, request: GpuRequest) -> None:
        if pod.containers:
            return
        written = {key: pod.annotations.get(key, "") for key in self.request_annotations}
        amounts = {key: float(v) for key, v in written.items() if re.fullmatch(self.request_annotations[key], v)}
        if not amounts:
            return
        request.cards = whole_number(pod.annotations.get(_DEVICES, "")) or 1
        request.gpus[NVIDIA_GPU] = GpuResource(NVIDIA_GPU, taint=NVIDIA_GPU)
        request.need[NVIDIA_GPU] = request.cards * ONE
        request.share = min(amounts.get(_FRACTION, 1), 1)
        if _MEMORY in amounts:
            request.need[MEMORY_OF_ONE_CARD] = math.ceil(amounts[_MEMORY]) * ONE
            request.largest_piece = amounts[_MEMORY] * MIB
