"""What a node can give: how it shares its cards, and what it would advertise if all were well."""

from typing import Protocol

from webhook.gpus.catalogue import Catalogue, parse_memory
from webhook.gpus.identify import Card
from webhook.gpus.resources import ACK_COUNT, ACK_MEMORY, NVIDIA_GPU, NVIDIA_SHARED, GpuResources
from webhook.kube.node import Node
from webhook.kube.quantity import ONE

UNLIMITED = 2**100
ACK_MODE = "ack.node.gpu.schedule"

# Limits of single cards, compared like resources. A node that does not show one is not held to it.
SHARE_OF_ONE_CARD = f"{ACK_MEMORY} on one card"
CARDS_TO_SHARE = f"cards to split {ACK_MEMORY} over"
MEMORY_OF_ONE_CARD = "MiB on one card"
PER_CARD = (SHARE_OF_ONE_CARD, CARDS_TO_SHARE, MEMORY_OF_ONE_CARD)

_ACK_CORES = "aliyun.com/gpu-core.percentage"
_ACK_RESOURCES = {
    "cgpu": (ACK_MEMORY,),
    "share": (ACK_MEMORY,),
    "mps": (ACK_MEMORY,),
    "core_mem": (ACK_MEMORY, _ACK_CORES),
    "topology": ("aliyun.com/gpu",),
}
_VENDOR_RESOURCES = {
    "nvidia": (NVIDIA_GPU,),
    "amd": ("amd.com/gpu",),
    "intel": ("gpu.intel.com/i915", "gpu.intel.com/xe"),
}
_VENDOR_LABELS = ("accelerator", "kubernetes.azure.com/accelerator", "karpenter.k8s.aws/instance-gpu-manufacturer")
_INTEL = "gpu.intel.com/"
_VENDOR_KEYS = {"amd.com/gpu.": "amd", "beta.amd.com/gpu.": "amd", _INTEL: "intel"}
_GKE_SHARING = "cloud.google.com/gke-gpu-sharing-strategy"
_GKE_CLIENTS = "cloud.google.com/gke-max-shared-clients-per-gpu"


class KnownGpus(Protocol):
    """The cards and resource names that a policy knows."""

    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def resources(self) -> GpuResources: ...


def _number(node: Node, key: str) -> int:
    value = node.labels.get(key, "")
    return int(value) if value.isascii() and value.isdigit() and len(value) < 10 else 0


def card_count(node: Node, policy: KnownGpus) -> int:
    """By its labels, the driver's first; 0 where none says."""
    keys = (label.count for label in reversed(policy.catalogue.labels.values()) if label.count in node.labels)
    return next(filter(None, (_number(node, key) for key in keys)), node.allocatable.get(ACK_COUNT, 0) // ONE)


def replicas(node: Node) -> int:
    return max(_number(node, "nvidia.com/gpu.replicas"), _number(node, _GKE_CLIENTS), 1)


def _strategy(node: Node) -> str:
    """GPU Feature Discovery says `none` where it is GKE that shares the cards."""
    values = (node.labels.get(key) for key in ("nvidia.com/gpu.sharing-strategy", _GKE_SHARING))
    return next((value for value in values if value and value != "none"), "")


def advertised(node: Node, policy: KnownGpus) -> dict[str, int]:
    return {name: amount for name, amount in node.allocatable.items() if amount > 0 and policy.resources.get(name)}


def is_time_shared(node: Node) -> bool:
    """Whether its nvidia.com/gpu are replicas of a card."""
    suffixed = node.labels.get("nvidia.com/gpu.product", "").endswith("-SHARED")
    return suffixed or ((bool(_strategy(node)) or replicas(node) > 1) and not node.allocatable.get(NVIDIA_SHARED))


def sharing_mode(node: Node, card: Card, policy: KnownGpus) -> str:
    names, labels = advertised(node, policy), node.labels
    if (mode := labels.get(ACK_MODE, "default")) != "default":
        return f"ACK {mode}"
    if any("/mig-" in name for name in names):
        return "MIG mixed"
    if card.sliced:
        return "MIG single"
    if is_time_shared(node) or NVIDIA_SHARED in names:
        return "MPS" if _strategy(node) == "mps" else "time-slicing"
    if any(name.startswith("volcano.sh/") for name in names):
        return "Volcano vGPU"
    if ACK_MEMORY in names:
        return "ACK shared"
    return "HAMi" if 0 < card_count(node, policy) * ONE < names.get(NVIDIA_GPU, 0) else "whole"


def offered(node: Node, card: Card, policy: KnownGpus) -> dict[str, int]:
    """The amounts to compare a pod with."""
    amounts = dict(node.allocatable)
    if card.memory:
        amounts[MEMORY_OF_ONE_CARD] = int(card.memory[1] * 1024) * ONE
    if total := amounts.get(ACK_MEMORY):
        count = card_count(node, policy)
        size = parse_memory(node.labels.get("aliyun.accelerator/nvidia_mem", ""), "MiB")
        size = size or (card.memory[1] if card.memory else 0)
        if count:
            amounts[CARDS_TO_SHARE] = count * ONE
        if count and total != UNLIMITED:
            working = min(count, node.allocatable.get(ACK_COUNT, 0) // ONE or count)  # the total omits a lost card
            amounts[SHARE_OF_ONE_CARD] = total // working // ONE * ONE
        elif size:
            amounts[SHARE_OF_ONE_CARD] = round(size) * ONE
    if amounts.get("volcano.sh/vgpu-number") and not amounts.get("volcano.sh/vgpu-memory"):
        amounts["volcano.sh/vgpu-memory"] = UNLIMITED  # the plugin reports 0 when the total is too large for it
    return amounts


def recovered(node: Node, card: Card, policy: KnownGpus) -> dict[str, int]:
    """The resources of which the node would have more with its device plugin up and every card healthy."""
    hoped = dict(node.capacity)
    now = advertised(node, policy)
    slices = [key for key in node.labels if key.startswith("nvidia.com/mig-") and key.endswith(".count")]
    for key in slices:
        name = key.removesuffix(".count")
        copies = max(_number(node, f"{name}.replicas"), replicas(node))
        hoped[f"{name}.shared" if f"{name}.shared" in node.allocatable else name] = _number(node, key) * copies * ONE
    split = slices or node.labels.get("nvidia.com/gpu.replicas") == "0"
    expected = () if split else _expected_resources(node, card, policy)
    count = card_count(node, policy)
    if NVIDIA_GPU in expected:  # an integrated GPU has a plugin of its own
        now = {name: amount for name, amount in now.items() if not name.startswith(_INTEL)}
        expected = tuple(name for name in expected if not name.startswith(_INTEL))
    if now.keys() <= {*expected, ACK_COUNT}:  # with any other resource, it shares its cards in another mode
        for name in expected:
            resource = policy.resources.get(name)
            counts_cards = count and not (resource and resource.unit) and "/vgpu-" not in name
            # Only the driver counts slices; a cloud's label counts the cards that they are cut from.
            pieces = 7 if card.sliced and not _number(node, "nvidia.com/gpu.count") else 1
            if counts_cards and not (now and (pieces > 1 or name not in now)):
                hoped[name] = max(hoped.get(name, 0), count * pieces * replicas(node) * ONE)
            elif not now:
                hoped.setdefault(name, UNLIMITED)
    return {name: amount for name, amount in hoped.items() if amount > node.allocatable.get(name, 0)}


def _expected_resources(node: Node, card: Card, policy: KnownGpus) -> tuple[str, ...]:
    labels = node.labels
    if (mode := labels.get(ACK_MODE, "default")) != "default":
        return _ACK_RESOURCES.get(mode, ())
    product = labels.get("nvidia.com/gpu.product")
    if product and _number(node, "nvidia.com/gpu.replicas") > 1 and not product.endswith("-SHARED"):
        return (NVIDIA_SHARED, NVIDIA_GPU) if NVIDIA_SHARED not in node.allocatable else (NVIDIA_SHARED,)
    # A plugin that stops leaves its resources listed, at zero.
    listed = tuple(name for name in node.allocatable if policy.resources.get(name))
    models = [policy.catalogue.models.get(name) for reading in card.readings for name in reading]
    vendors = {model.vendor for model in models if model}
    vendors.update(labels.get(key, "").removesuffix("-gpu") for key in _VENDOR_LABELS)
    if labels.get("nvidia.com/gpu.present") == "true" or "nvidia.com/gpu.count" in labels:
        vendors.add("nvidia")
    if vendors.isdisjoint(_VENDOR_RESOURCES):
        vendors = {vendor for prefix, vendor in _VENDOR_KEYS.items() if any(key.startswith(prefix) for key in labels)}
    usual = tuple(name for vendor in sorted(vendors) for name in _VENDOR_RESOURCES.get(vendor, ()))
    if not usual and card.readings:
        usual = (NVIDIA_GPU, *policy.resources.site_names)
    return usual if any(node.allocatable[name] for name in listed) else tuple(dict.fromkeys(usual + listed))
