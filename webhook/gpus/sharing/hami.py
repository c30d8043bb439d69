"""HAMi: nvidia.com/gpu is the number of cards to draw from, and its scheduler alone counts memory and compute."""

from collections.abc import Mapping, Sequence
from functools import partial

from webhook.gpus.base import MIB, NVIDIA_GPU, Device, GpuNode, GpuPod, GpuRequest, GpuResource
from webhook.gpus.sharing.device_list import read_devices
from webhook.gpus.sharing.scheme import CardLimit, Scheduler, Scheme, Unlisted
from webhook.kube.quantity import ONE

_MEMORY = "nvidia.com/gpumem"
_CARDS = CardLimit(
    f"{NVIDIA_GPU} for one container",
    f"Under HAMi each is a different card. Ask for at most {{most}}, and set the share with {_MEMORY}.",
    NVIDIA_GPU,
)
_MEMORY_OF_CARD = CardLimit(
    f"{_MEMORY} on one card", "It counts MiB and takes no unit. Ask for at most {most}.", _MEMORY
)
# Its chart can rename each resource. Those that only its scheduler counts then show nowhere in the cluster.
_RENAMED = Unlisted(
    r"(?i)[^/]+/.*(mem|core|percent|priority|util).*", "{} may be a name that this cluster has given to one of HAMi's"
)

_nvidia = partial(GpuResource, taint=NVIDIA_GPU, virtual=True, draws=NVIDIA_GPU)
_amd = partial(GpuResource, taint="amd.com/gpu", virtual=True, draws="amd.com/gpu")


class Hami(Scheme):
    scheduler = Scheduler(
        "HAMi's scheduler", "hami-scheduler", ("hami", "4pd", "gpu"), serves_default=True, may_take_over=True
    )
    resources = (
        _nvidia(_MEMORY, unit="memory", gb=MIB),
        _nvidia("nvidia.com/gpumem-percentage", unit="memory", percent=True),
        _nvidia("nvidia.com/gpucores", unit="compute"),
        _amd("amd.com/gpumem", unit="memory", gb=MIB),
        _amd("amd.com/gpucores", unit="compute"),
    )
    uncounted = ("nvidia.com/priority",)
    limits = (_CARDS, _MEMORY_OF_CARD)
    model_annotations = ("nvidia.com/use-gputype",)
    listed_gb = MIB
    per_card = True

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        if request.need.get(NVIDIA_GPU, 0) > ONE and (cards := pod.most(NVIDIA_GPU)) > ONE:
            request.need[_CARDS.name] = cards
        if _MEMORY in request.gpus and (memory := pod.most(_MEMORY)) > 0:
            request.need[_MEMORY_OF_CARD.name] = memory

    def devices(self, annotations: Mapping[str, str]) -> Sequence[Device]:
        """Returns the cards that HAMi's plugin lists in a node's annotations."""
        written = annotations.get("hami.io/node-nvidia-register") or annotations.get("4pd.io/node-nvidia-register")
        return read_devices(written) if written else ()

    def _serving(self, node: GpuNode) -> Sequence[Device]:
        """Returns the cards that HAMi's device plugin serves on the node.

        The annotation outlives the plugin, so it counts only while the node advertises more than its cards.
        """
        devices = self.devices(node.node.annotations)
        return devices if devices and max(node.advertised.values(), default=0) > len(devices) * ONE else ()

    def mode(self, node: GpuNode) -> str:
        """Returns the name that reports give to the node's way of sharing, or "" if it does not use HAMi."""
        return "HAMi" if self._serving(node) or 0 < node.cards * ONE < node.advertised.get(NVIDIA_GPU, 0) else ""

    def shares(self, node: GpuNode, resource: str) -> bool:
        """Returns whether the node advertises more of the resource than it has cards, under whatever name."""
        cards = len(self._serving(node)) or (node.cards if resource == NVIDIA_GPU else 0)
        return 0 < cards * ONE < node.advertised.get(resource, 0)

    def gives_different_cards(self, node: GpuNode) -> bool:
        """Returns whether HAMi's plugin serves the node without MIG, where it draws each share from another card."""
        return _CARDS.name in self.offered(node)

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Returns the MiB of the largest card and, without MIG, the number of cards. Both are in thousandths."""
        devices = self._serving(node)
        limits = {_MEMORY_OF_CARD.name: max(device.memory for device in devices) * ONE} if devices else {}
        if devices and all(device.mode != "mig" for device in devices):  # there a card gives a container several slices
            limits[_CARDS.name] = len(devices) * ONE
        return limits

    def unlisted(self, node: GpuNode) -> Unlisted | None:
        """Returns a pattern for the resources that a pod may ask of the node though it does not advertise them."""
        return _RENAMED

    def picks_card(self, request: GpuRequest, node: GpuNode | None) -> bool:
        """Returns whether the pod runs on the node only if HAMi's scheduler picks its card.

        With None for the node, it returns whether that holds on every node, which it never does.
        """
        return node is not None and bool(self._serving(node)) and any(n.startswith("nvidia.com/") for n in request.gpus)
