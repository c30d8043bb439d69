"""KAI Scheduler: a pod asks in annotations for a fraction of a card, or for MiB of one, and names no resource."""

import math
import re
from typing import ClassVar

from webhook.gpus.base import (
    MEMORY_OF_ONE_CARD,
    MIB,
    NVIDIA_GPU,
    GpuNode,
    GpuPod,
    GpuRequest,
    GpuResource,
    whole_number,
)
from webhook.gpus.sharing.scheme import CardLimit, Scheduler, Scheme
from webhook.kube.quantity import ONE

_FRACTION, _MEMORY, _DEVICES = "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"


def _above_zero(digit: str, nonzero: str, prefix: str = "") -> str:
    """Returns a pattern for the digits of a float above zero in Go, where an underscore may stand between two.

    No two parts of the pattern match the same text.
    """
    run, some = f"{digit}(?:_?{digit})*", f"(?:0_?)*{nonzero}(?:_?{digit})*"
    return rf"(?:{prefix}{some}(?:\.(?:{run})?)?|(?:{prefix}0(?:_?0)*)?\.{some})"


# KAI reads a fraction with strconv.ParseFloat, and NaN passes its test of the range.
_POWER = "[+-]?[0-9](?:_?[0-9])*"
_DECIMAL = f"{_above_zero('[0-9]', '[1-9]')}(?:[eE]{_POWER})?"
_HEXADECIMAL = f"0[xX]{_above_zero('[0-9a-fA-F]', '[1-9a-fA-F]', '_?')}[pP]{_POWER}"
_FLOAT = rf"^(?:\+?(?:{_DECIMAL}|{_HEXADECIMAL})|[nN][aA][nN])$"
# It reads MiB with strconv.ParseInt. Whoever writes a decimal point meant to ask too.
_MIB = r"^(?:\+?0*[1-9][0-9]{0,18}(?:\.[0-9]*)?|0*\.0*[1-9][0-9]*)$"


def _fraction(written: str) -> float:
    """Returns the fraction of a card that the annotation asks for, or 1 if it is out of range."""
    try:
        value = float.fromhex(written.replace("_", "")) if "x" in written.lower() else float(written)
    except OverflowError:
        return 1
    return value if 0 < value < 1 else 1


_BY_ANNOTATION = GpuResource(NVIDIA_GPU, taint=NVIDIA_GPU, piece="share")


class Kai(Scheme):
    scheduler = Scheduler("KAI Scheduler", "kai-scheduler", ("kai", "runai"))
    limits = (CardLimit(MEMORY_OF_ONE_CARD, annotation=_MEMORY, noun="MiB of one card"),)
    request_annotations: ClassVar = {_FRACTION: _FLOAT, _MEMORY: _MIB}
    pod_annotations = (_DEVICES,)
    scheduler_prefix = "kai-"

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        if pod.containers:
            return
        written = {key: pod.annotations.get(key, "") for key in self.request_annotations}
        asked = {key: value for key, value in written.items() if re.fullmatch(self.request_annotations[key], value)}
        if not asked:
            return
        request.cards = whole_number(pod.annotations.get(_DEVICES, "").removeprefix("+").lstrip("0")) or 1
        request.gpus[NVIDIA_GPU] = _BY_ANNOTATION
        request.need[NVIDIA_GPU] = request.cards * ONE
        request.share = _fraction(asked.get(_FRACTION, "1"))
        if _MEMORY in asked:
            request.need[MEMORY_OF_ONE_CARD] = math.ceil(float(asked[_MEMORY])) * ONE
            request.largest_piece = float(asked[_MEMORY]) * MIB

    def picks_card(self, request: GpuRequest, node: GpuNode | None) -> bool:
        """Returns whether the pod asks for a share by annotation, which only KAI reads, on whatever node."""
        return request.gpus.get(NVIDIA_GPU) == _BY_ANNOTATION
