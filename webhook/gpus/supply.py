"""What a node can give: how it shares its cards, and what it would advertise if all were well."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from webhook.gpus.base import (
    MEMORY_OF_ONE_CARD,
    MIB,
    NVIDIA_GPU,
    UNLIMITED,
    GpuNode,
    GpuRequest,
    keys_starting,
    whole_number,
)
from webhook.gpus.catalogue import Catalogue
from webhook.gpus.identify import Card
from webhook.gpus.instance_types import instance_type_of
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import COUNT_RESOURCES, SCHEMES, mig
from webhook.gpus.sharing.scheme import Scheduler, Scheme, Unlisted
from webhook.gpus.sharing.time_slicing import is_replica, is_time_shared, replicas
from webhook.kube.node import Node
from webhook.kube.quantity import ONE

__all__ = ["UNLIMITED", "is_replica", "is_time_shared", "replicas"]

# The starts of the keys that a node gets only once its driver runs.
DRIVER_LABELS = ("nvidia.com/", "amd.com/gpu.", "beta.amd.com/gpu.", "gpu.intel.com/")

_VENDOR_RESOURCES = {
    "nvidia": (NVIDIA_GPU,),
    "amd": ("amd.com/gpu",),
    "habana": ("habana.ai/gaudi",),
    "intel": ("gpu.intel.com/i915", "gpu.intel.com/xe"),
}
_VENDOR_LABELS = ("accelerator", "kubernetes.azure.com/accelerator", "karpenter.k8s.aws/instance-gpu-manufacturer")
_INTEL = "gpu.intel.com/"
_VENDOR_KEYS = {"amd.com/gpu.": "amd", "beta.amd.com/gpu.": "amd", _INTEL: "intel"}
# What Node Feature Discovery and the vendors' operators say of a node as soon as it joins.
_PRESENT = {
    "nvidia.com/gpu.present": "nvidia",
    "feature.node.kubernetes.io/pci-10de.present": "nvidia",
    "feature.node.kubernetes.io/pci-0300_10de.present": "nvidia",
    "feature.node.kubernetes.io/pci-0302_10de.present": "nvidia",
    "feature.node.kubernetes.io/amd-gpu": "amd",
    "feature.node.kubernetes.io/amd-vgpu": "amd",
}
_WHOLE = Scheme()


class KnownGpus(Protocol):
    """The cards and resource names that a policy knows."""

    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def resources(self) -> GpuResources: ...


def card_count(node: Node, policy: KnownGpus, skip: str = "") -> int:
    """By the cards that a plugin lists, or else by its labels, the driver's first; 0 where nothing says."""
    if node.annotations and (listed := max(len(scheme.devices(node.annotations)) for scheme in SCHEMES)):
        return listed
    for key in policy.catalogue.count_keys:
        if key in node.labels and key != skip and (count := whole_number(node.labels[key])):
            return count
    return max(node.allocatable.get(name, 0) for name in COUNT_RESOURCES) // ONE


def advertised(node: Node, policy: KnownGpus) -> dict[str, int]:
    return {name: amount for name, amount in node.allocatable.items() if amount > 0 and policy.resources.get(name)}


def _view(node: Node, card: Card, policy: KnownGpus) -> GpuNode:
    models = (policy.catalogue.models.get(name) for reading in card.readings[:1] for name in sorted(reading))
    profiles = [profile for model in models if model for profile in model.profiles]
    return GpuNode(node, card, advertised(node, policy), card_count(node, policy), profiles)


def _scheme(view: GpuNode) -> Scheme:
    for scheme in SCHEMES:
        if scheme.mode(view):
            return scheme
    return _WHOLE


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
        gb = unshown(node, card, policy)[1].get(name, resource.gb)
        return {0: resource.unit, 1: "GiB", MIB: "MiB"}.get(gb) or f"x {gb / MIB:g} MiB"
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
    part = resource and (resource.unit == "memory" or resource.piece in ("slice", "replica"))
    return mig.is_slice(name) or is_replica(name) or bool(part)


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


def unshown(node: Node, card: Card, policy: KnownGpus) -> tuple[Unlisted | None, dict[str, float]]:
    """The resources that it takes without advertising them, and the GB in one unit of those whose unit varies."""
    view = _view(node, card, policy)
    scheme = _scheme(view)
    return scheme.unlisted(view), scheme.unit_sizes(view)


def skipped_scheduler(
    request: GpuRequest, name: str, nodes: Iterable[tuple[Node, Card]], policy: KnownGpus
) -> Scheduler | None:
    """One without which the request runs on none of these nodes, and that `name` does not reach. "" reaches none."""
    skipped = [scheme for scheme in SCHEMES if scheme.scheduler and not scheme.scheduler.is_reached_by(name)]
    for scheme in skipped:
        if scheme.picks_card(request, None):
            return scheme.scheduler
    found = None
    for node, card in nodes:
        view = _view(node, card, policy)
        if not (skipped := [scheme for scheme in skipped if scheme.picks_card(request, view)]):
            return None
        found = skipped[0].scheduler
    return found


def is_starting(node: Node, card: Card, policy: KnownGpus) -> bool:
    """Whether it shows that it has GPUs, but not yet the labels that come from their driver."""
    labels = node.labels
    if any(label.late and label.key in labels for label in policy.catalogue.labels.values()) or card.mixed:
        return False
    if labels.get("nvidia.com/gpu.deploy.gpu-feature-discovery") == "true":
        return True
    # A plugin that has ever run leaves its resources listed.
    never_served = not any(map(policy.resources.get, node.allocatable))
    return never_served and bool(card.readings or _vendors(labels, card, policy.catalogue) & _VENDOR_RESOURCES.keys())


def recovered(node: Node, card: Card, policy: KnownGpus) -> dict[str, int]:
    """The resources of which the node would have more with its device plugin up and every card healthy."""
    hoped, view = dict(node.capacity), _view(node, card, policy)
    for scheme in SCHEMES:
        hoped |= scheme.recovered(view)
    now, expected = view.advertised, _expected_resources(view, policy)
    if NVIDIA_GPU in expected:  # an integrated GPU has a plugin of its own
        now = {name: amount for name, amount in now.items() if not name.startswith(_INTEL)}
        expected = tuple(name for name in expected if not name.startswith(_INTEL))
    if now.keys() <= {*expected, *COUNT_RESOURCES}:  # with any other resource, it shares its cards in another mode
        pieces = mig.MOST_SLICES if card.mig and not whole_number(node.labels.get(mig.DRIVER_COUNT, "")) else 1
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
    models = [catalogue.model(name) for reading in card.readings for name in reading]
    vendors = {model.vendor for model in models if model}
    vendors.update(labels.get(key, "").removesuffix("-gpu") for key in _VENDOR_LABELS)
    vendors.update(vendor for key, vendor in _PRESENT.items() if labels.get(key) == "true")
    if mig.DRIVER_COUNT in labels:
        vendors.add("nvidia")
    if machine := instance_type_of(labels):
        vendors.add(machine.vendor)
    if vendors.isdisjoint(_VENDOR_RESOURCES):
        return {vendor for prefix, vendor in _VENDOR_KEYS.items() if keys_starting(labels, (prefix,))}
    return vendors
