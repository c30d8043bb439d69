"""What a node can give: how it shares its cards, and what it would advertise if all were well."""

from collections.abc import Mapping
from typing import Protocol

from webhook.gpus.base import MEMORY_OF_ONE_CARD, NVIDIA_GPU, UNLIMITED, GpuNode, whole_number
from webhook.gpus.catalogue import Catalogue
from webhook.gpus.identify import Card
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import CARD_LIMITS, COUNT_RESOURCES, SCHEMES, ack, mig
from webhook.gpus.sharing.scheme import Scheme
from webhook.gpus.sharing.time_slicing import is_replica, is_time_shared, replicas
from webhook.kube.node import Node
from webhook.kube.quantity import ONE

__all__ = ["MEMORY_OF_ONE_CARD", "UNLIMITED", "is_replica", "is_time_shared", "replicas"]

ACK_MODE, SHARE_OF_ONE_CARD, CARDS_TO_SHARE = ack.MODE, ack.SHARE_OF_ONE_CARD, ack.CARDS_TO_SHARE
PER_CARD = tuple(CARD_LIMITS)

_VENDOR_RESOURCES = {
    "nvidia": (NVIDIA_GPU,),
    "amd": ("amd.com/gpu",),
    "intel": ("gpu.intel.com/i915", "gpu.intel.com/xe"),
}
_VENDOR_LABELS = ("accelerator", "kubernetes.azure.com/accelerator", "karpenter.k8s.aws/instance-gpu-manufacturer")
_INTEL = "gpu.intel.com/"
_VENDOR_KEYS = {"amd.com/gpu.": "amd", "beta.amd.com/gpu.": "amd", _INTEL: "intel"}
_WHOLE = Scheme()


class KnownGpus(Protocol):
    """The cards and resource names that a policy knows."""

    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def resources(self) -> GpuResources: ...


def card_count(node: Node, policy: KnownGpus, skip: str = "") -> int:
    """By its labels, the driver's first; 0 where none says."""
    for label in reversed(policy.catalogue.labels.values()):
        if label.count in node.labels and label.count != skip and (count := whole_number(node.labels[label.count])):
            return count
    return max(node.allocatable.get(name, 0) for name in COUNT_RESOURCES) // ONE


def advertised(node: Node, policy: KnownGpus) -> dict[str, int]:
    return {name: amount for name, amount in node.allocatable.items() if amount > 0 and policy.resources.get(name)}


def _view(node: Node, card: Card, policy: KnownGpus) -> GpuNode:
    return GpuNode(node, card, advertised(node, policy), card_count(node, policy))


def _scheme(view: GpuNode) -> Scheme:
    return next((scheme for scheme in SCHEMES if scheme.mode(view)), _WHOLE)


def sharing_mode(node: Node, card: Card, policy: KnownGpus) -> str:
    view = _view(node, card, policy)
    return _scheme(view).mode(view) or "whole"


def shares_memory(node: Node, card: Card, policy: KnownGpus) -> bool:
    """Whether a pod can ask for as little of a card's memory as it likes."""
    view = _view(node, card, policy)
    return _scheme(view).per_card or any((r := policy.resources.get(name)) and r.gb for name in view.advertised)


def physical_cards(node: Node, card: Card, policy: KnownGpus) -> int | None:
    """None where the node shows only slices or shares."""
    sharing = sharing_mode(node, card, policy)
    if sharing == "MIG single":
        return card_count(node, policy, skip=mig.DRIVER_COUNT) or None
    if count := card_count(node, policy):
        return count
    amounts = node.allocatable | node.capacity
    devices = sum(n for name, n in amounts.items() if (kind := policy.resources.get(name)) and not kind.unit) // ONE
    if sharing in ("whole", "ACK topology"):
        return devices or None
    return devices // replicas(node) or None if replicas(node) > 1 else None


def unit(name: str, node: Node, card: Card, policy: KnownGpus) -> str:
    """What a resource counts on this node, in the plural."""
    resource = policy.resources.get(name)
    if resource and resource.unit:
        return resource.unit if not resource.gb else "GiB" if resource.gb == 1 else "MiB"
    piece = resource.piece if resource else ""
    if piece == "replica" or is_time_shared(node):
        return "replicas"
    if piece == "slice" or mig.is_slice(name) or card.sliced:
        return "slices"
    return "shares" if _scheme(_view(node, card, policy)).per_card else "cards"


def device_noun(name: str, node: Node, card: Card) -> str:
    """What a message calls one of a resource that counts devices."""
    if mig.is_slice(name) or card.sliced:
        return "slice"
    return "replica" if is_replica(name) or is_time_shared(node) else "card"


def is_part_of_card(name: str, policy: KnownGpus) -> bool:
    """Whether asking for this resource is a way to have less than a card."""
    resource = policy.resources.get(name)
    return mig.is_slice(name) or is_replica(name) or bool(resource and resource.unit == "memory")


def largest_pod(name: str, node: Node, card: Card, policy: KnownGpus) -> int:
    """The most of a resource that one pod can have, in whole units."""
    view = _view(node, card, policy)
    total = view.advertised.get(name, 0) // ONE
    for scheme in SCHEMES:
        if (largest := scheme.largest(view, name)) is not None:
            return largest // ONE
    if _scheme(view).per_card and (cards := physical_cards(node, card, policy)):
        return min(total, cards) if unit(name, node, card, policy) == "shares" else total // cards
    return total


def offered(node: Node, card: Card, policy: KnownGpus) -> dict[str, int]:
    """The amounts to compare a pod with."""
    amounts, view = dict(node.allocatable), _view(node, card, policy)
    if card.memory:
        amounts[MEMORY_OF_ONE_CARD] = int(card.memory[1] * 1024) * ONE
    for scheme in SCHEMES:
        amounts.update(scheme.offered(view))
    return amounts


def recovered(node: Node, card: Card, policy: KnownGpus) -> dict[str, int]:
    """The resources of which the node would have more with its device plugin up and every card healthy."""
    hoped, view = dict(node.capacity), _view(node, card, policy)
    for scheme in SCHEMES:
        hoped.update(scheme.recovered(view))
    now, expected = view.advertised, _expected_resources(view, policy)
    if NVIDIA_GPU in expected:  # an integrated GPU has a plugin of its own
        now = {name: amount for name, amount in now.items() if not name.startswith(_INTEL)}
        expected = tuple(name for name in expected if not name.startswith(_INTEL))
    if now.keys() <= {*expected, *COUNT_RESOURCES}:  # with any other resource, it shares its cards in another mode
        pieces = mig.MOST_SLICES if card.sliced and not whole_number(node.labels.get(mig.DRIVER_COUNT, "")) else 1
        for name in expected:
            resource = policy.resources.get(name)
            counts_cards = view.cards and not (resource and (resource.unit or resource.piece == "share"))
            if counts_cards and not (now and (pieces > 1 or name not in now)):
                hoped[name] = max(hoped.get(name, 0), view.cards * pieces * replicas(node) * ONE)
            elif not now:
                hoped.setdefault(name, UNLIMITED)
    return {name: amount for name, amount in hoped.items() if amount > node.allocatable.get(name, 0)}


def _expected_resources(view: GpuNode, policy: KnownGpus) -> tuple[str, ...]:
    for scheme in SCHEMES:
        if (expected := scheme.expected(view)) is not None:
            return expected
    node, card = view.node, view.card
    # A plugin that stops leaves its resources listed, at zero.
    listed = tuple(name for name in node.allocatable if policy.resources.get(name))
    vendors = _vendors(node.labels, card, policy.catalogue)
    usual = tuple(name for vendor in sorted(vendors) for name in _VENDOR_RESOURCES.get(vendor, ()))
    if not usual and card.readings:
        usual = (NVIDIA_GPU, *policy.resources.site_names)
    return usual if view.advertised else tuple(dict.fromkeys(usual + listed))


def _vendors(labels: Mapping[str, str], card: Card, catalogue: Catalogue) -> set[str]:
    models = [catalogue.models.get(name) for reading in card.readings for name in reading]
    vendors = {model.vendor for model in models if model}
    vendors.update(labels.get(key, "").removesuffix("-gpu") for key in _VENDOR_LABELS)
    if labels.get("nvidia.com/gpu.present") == "true" or mig.DRIVER_COUNT in labels:
        vendors.add("nvidia")
    if vendors.isdisjoint(_VENDOR_RESOURCES):
        return {vendor for prefix, vendor in _VENDOR_KEYS.items() if any(key.startswith(prefix) for key in labels)}
    return vendors
