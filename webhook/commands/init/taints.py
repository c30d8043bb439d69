"""Guesses what a taint is for.

To tolerate a taint wrongly lets everyone onto someone's nodes, so a taint that is in doubt counts as reserved.
"""

import re
from typing import Literal

from webhook.gpus.catalogue import Catalogue
from webhook.kube.taints import Taint

Purpose = Literal["gpu", "spot", "reserved"]

_GPU = frozenset({"gpu", "gpus", "nvidia", "amd", "accelerator", "accelerated", "accel", "cuda", "vgpu", "gaudi"})
# Words that say nothing of who may use a node.
_NEUTRAL = frozenset(
    """
    1 class compute dedicated enabled exists hardware has instance is model node nodegroup nodepool nodes nodetype
    noschedule only pool present product required resource role shared sku special true type worker workload workloads
    yes
    """.split()  # noqa: SIM905
)
_SPOT = re.compile(r"spot(?![a-z])|preempt|interruptible|scalesetpriority|low-?priority")
_RESERVED = re.compile(
    r"team|tenant|owner|project|customer|department|reserv|queued|maintenance|broken|faulty|drain|quarantine"
    r"|control-plane|master|criticaladdons|windows|arm64|virtual-kubelet|sandbox"
)


def purpose(taint: Taint, on_every_gpu_node: bool, catalogue: Catalogue) -> Purpose:
    """Returns whether the taint seems to mark GPU nodes, spot nodes, or nodes that are reserved for someone."""
    written = f"{taint.key}={taint.value}".lower()
    if _SPOT.search(written):
        return "spot"
    if _RESERVED.search(written):
        return "reserved"
    if on_every_gpu_node:
        return "gpu"  # it sets no GPU node apart from another
    value = "" if catalogue.resolve(taint.value) else taint.value
    words = set(re.findall(r"[a-z0-9]+", f"{taint.key.rpartition('/')[2]} {value}".lower()))
    return "gpu" if words & _GPU and words <= _GPU | _NEUTRAL else "reserved"
