"""nos: it cuts a node's cards into MIG slices or MPS replicas once a pod waits for one."""

import re

from webhook.gpus.base import NVIDIA_GPU, UNLIMITED, GpuNode, GpuPod, GpuRequest, GpuResource
from webhook.gpus.sharing.mig import MOST_SLICES
from webhook.gpus.sharing.scheme import Scheme, Unlisted
from webhook.kube.quantity import ONE

_MODE = "nos.nebuly.com/gpu-partitioning"
_REPLICA = r"nvidia\.com/gpu-[1-9][0-9]{0,2}gb"
_DOUBT = "nos may cut {} from a card once the pod waits for it"


class Nos(Scheme):
    resources = (GpuResource(pattern=_REPLICA, taint=NVIDIA_GPU, piece="replica"),)

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        if NVIDIA_GPU not in request.gpus and request.gpus and all(re.fullmatch(_REPLICA, n) for n in request.gpus):
            sizes = [float(name.partition("-")[2].removesuffix("gb")) for name in request.gpus]
            request.smallest_slice, request.largest_piece = min(sizes), max(sizes)

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use nos."""
        return {"mig": "MIG mixed", "mps": "MPS"}.get(node.node.labels.get(_MODE, ""), "")

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Returns the most slices of each profile that nos could cut on the node, in thousandths, by resource."""
        if node.node.labels.get(_MODE) != "mig":
            return {}
        most = {profile: MOST_SLICES // int(profile.partition("g")[0]) for profile in node.profiles}
        return {f"nvidia.com/mig-{profile}": node.cards * each * ONE or UNLIMITED for profile, each in most.items()}

    def unlisted(self, node: GpuNode) -> Unlisted | None:
        """Returns a pattern for the resources that nos may yet make on the node, or None if `offered` has them all."""
        if node.node.labels.get(_MODE) == "mig":
            return None if node.profiles else Unlisted(r"nvidia\.com/mig-.*", _DOUBT)
        if not node.card.memory:
            return Unlisted(_REPLICA, _DOUBT)
        sizes = range(1, min(int(node.card.memory[1]), 999) + 1)
        return Unlisted(rf"nvidia\.com/gpu-({'|'.join(map(str, sizes))})gb", _DOUBT)
