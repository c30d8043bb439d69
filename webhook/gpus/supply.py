"""Says what a node can give: how it shares its cards, and what it would advertise if all were well."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Protocol

from webhook.gpus.base import (
    MEMORY_OF_ONE_CARD,
    MIB,
    NVIDIA_GPU,
    UNLIMITED,
    Card,
    GpuNode,
    GpuRequest,
    GpuResource,
    keys_starting,
    whole_number,
)
from webhook.gpus.catalogue import Catalogue
from webhook.gpus.instance_types import VENDOR_RESOURCES, instance_type_of
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import COUNT_RESOURCES, SCHEMES, mig
from webhook.gpus.sharing.scheme import Scheduler, Scheme, Unlisted
from webhook.gpus.sharing.time_slicing import is_replica, is_time_shared, replicas
from webhook.kube.node import Node
from webhook.kube.quantity import ONE

# A node gets the labels with these prefixes only once its driver runs.
DRIVER_LABELS = ("nvidia.com/", "amd.com/gpu.", "beta.amd.com/gpu.", "gpu.intel.com/")

_VENDOR_RESOURCES: dict[str, tuple[str, ...]] = {vendor: (name,) for vendor, name in VENDOR_RESOURCES.items()}
_VENDOR_RESOURCES["intel"] = ("gpu.intel.com/i915", "gpu.intel.com/xe")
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
_SHARES = "shares"


class KnownGpus(Protocol):
    """The cards and resource names that a policy knows."""

    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def resources(self) -> GpuResources: ...


class GpuSupply(GpuNode):
    """The GPUs of one node. What the sharing schemes read is worked out once, and kept on the node's candidate."""

    __slots__ = ("_known", "_scheme", "sharing")

    def __init__(self, node: Node, card: Card, known: KnownGpus) -> None:
        advertised = {name: n for name, n in node.allocatable.items() if n > 0 and known.resources.get(name)}
        models = (known.catalogue.models.get(name) for reading in card.readings[:1] for name in sorted(reading))
        profiles = tuple(profile for model in models if model for profile in model.profiles)
        super().__init__(node, card, advertised, _card_count(node, known.catalogue), profiles)
        self._known, self._scheme = known, next((scheme for scheme in SCHEMES if scheme.mode(self)), _WHOLE)
        self.sharing = self._scheme.mode(self)  # the name of the way in which it shares its cards; empty if whole

    def offered(self) -> dict[str, int]:
        """Returns the amounts to compare a pod's requests with."""
        amounts = dict(self.node.allocatable)
        if self.card.memory:
            amounts[MEMORY_OF_ONE_CARD] = int(self.card.memory[1] * 1024) * ONE
        for scheme in SCHEMES:
            amounts.update(scheme.offered(self))
        return amounts

    def unlisted(self) -> Unlisted | None:
        """Returns the resources that a pod may ask of the node though it does not advertise them, if there are any."""
        return self._scheme.unlisted(self)

    def unit_sizes(self) -> dict[str, float]:
        """Returns the GB in one unit of each resource whose unit is not the usual one on this node."""
        return self._scheme.unit_sizes(self)

    def shares_memory(self) -> bool:
        """Returns whether a pod can ask for as little of a card's memory as it likes."""
        return self._scheme.per_card or any((r := self._known.resources.get(name)) and r.gb for name in self.advertised)

    def shares(self, name: str) -> bool:
        """Returns whether one of a resource whose name promises a card is a replica, a share or a slice here."""
        return bool(self.sharing) and (self.card.sliced or any(scheme.shares(self, name) for scheme in SCHEMES))

    def gives_different_cards(self) -> bool:
        """Returns whether each share that one container gets here is sure to be of a different card."""
        return self._scheme.gives_different_cards(self)

    def physical_cards(self) -> int | None:
        """Returns the number of cards in the machine, or None where the node shows only slices or shares."""
        node, resources = self.node, self._known.resources
        if self._scheme.counts_slices_as_cards(self):
            return _card_count(node, self._known.catalogue, skip=mig.DRIVER_COUNT) or None
        if self.cards:
            return self.cards
        amounts = node.allocatable | node.capacity
        devices = sum(n for name, n in amounts.items() if (kind := resources.get(name)) and not kind.unit) // ONE
        if not self.sharing or self._scheme.gives_whole_cards(self):
            return devices or None
        if replicas(node) > 1:
            return devices // replicas(node) or None
        return None

    def unit(self, name: str) -> str:
        """Returns what a resource counts on this node, in the plural, such as "cards" or "GiB"."""
        resource = self._known.resources.get(name)
        if resource and resource.unit:
            gb = self.unit_sizes().get(name, resource.gb)
            return {0: resource.unit, 1: "GiB", MIB: "MiB"}.get(gb) or f"x {gb / MIB:g} MiB"
        piece = resource.piece if resource else ""
        if piece == "replica" or is_time_shared(self.node):
            return "replicas"
        if piece == "slice" or mig.is_slice(name) or self.card.sliced:
            return "slices"
        return _SHARES if self._scheme.per_card else "cards"

    def device_noun(self, name: str) -> str:
        """Returns what a message calls one of a resource that counts devices."""
        if mig.is_slice(name) or self.card.sliced:
            return "slice"
        return "replica" if is_replica(name) or is_time_shared(self.node) else "card"

    def largest_pod(self, name: str) -> int:
        """Returns the most of a resource that one pod can have, in whole units."""
        total = self.advertised.get(name, 0) // ONE
        for scheme in SCHEMES:
            if (largest := scheme.largest(self, name)) is not None:
                return largest // ONE
        if self._scheme.per_card and (cards := self.physical_cards()):
            return min(total, cards) if self.unit(name) == _SHARES else total // cards
        return total

    def is_starting(self) -> bool:
        """Returns whether the node shows that it has GPUs, but not yet the labels that come from their driver."""
        labels, card, catalogue = self.node.labels, self.card, self._known.catalogue
        if any(label.late and label.key in labels for label in catalogue.labels.values()) or card.mixed:
            return False
        if labels.get("nvidia.com/gpu.deploy.gpu-feature-discovery") == "true":
            return True
        # A plugin that has ever run leaves its resources listed.
        never_served = not any(map(self._known.resources.get, self.node.allocatable))
        return never_served and bool(card.readings or _vendors(labels, card, catalogue) & _VENDOR_RESOURCES.keys())

    def recovered(self) -> dict[str, int]:
        """Returns the resources of which the node would have more with its device plugin up and every card healthy."""
        node, amounts = self.node, dict(self.node.capacity)
        for scheme in SCHEMES:
            amounts |= scheme.recovered(self)
        now, expected = self.advertised, self._expected_resources()
        if NVIDIA_GPU in expected:  # an integrated GPU has a plugin of its own
            now = {name: amount for name, amount in now.items() if not name.startswith(_INTEL)}
            expected = tuple(name for name in expected if not name.startswith(_INTEL))
        if now.keys() <= {*expected, *COUNT_RESOURCES}:  # with any other resource, it shares its cards in another mode
            pieces = mig.MOST_SLICES if self.card.mig and not whole_number(node.labels.get(mig.DRIVER_COUNT, "")) else 1
            for name in expected:
                resource = self._known.resources.get(name)
                counts_cards = self.cards and not (resource and (resource.unit or resource.piece == "share"))
                if counts_cards and not (now and (pieces > 1 or name not in now)):
                    amounts[name] = max(amounts.get(name, 0), self.cards * pieces * replicas(node) * ONE)
                elif not now:
                    amounts.setdefault(name, UNLIMITED)
        return {name: amount for name, amount in amounts.items() if amount > node.allocatable.get(name, 0)}

    def _expected_resources(self) -> tuple[str, ...]:
        """Returns the GPU resources that the node's labels say that it should advertise."""
        for scheme in SCHEMES:
            if (expected := scheme.expected(self)) is not None:
                return expected
        # A plugin that stops leaves its resources listed, at zero.
        listed = tuple(name for name in self.node.allocatable if self._known.resources.get(name))
        vendors = _vendors(self.node.labels, self.card, self._known.catalogue)
        usual = tuple(name for vendor in sorted(vendors) for name in _VENDOR_RESOURCES.get(vendor, ()))
        if not usual and self.card.readings:
            usual = (NVIDIA_GPU, *self._known.resources.site_names)
        return usual if self.advertised else tuple(dict.fromkeys(usual + listed))


def is_part_of_card(name: str, known: KnownGpus) -> bool:
    """Returns whether asking for this resource is a way to have less than a card."""
    resource = known.resources.get(name)
    part = resource and (resource.unit == "memory" or resource.piece in ("slice", "replica"))
    return mig.is_slice(name) or is_replica(name) or bool(part)


def counts_cards(name: str, resource: GpuResource | None) -> bool:
    """Returns whether a resource's name promises cards. A node may still give out parts of cards under it."""
    if resource is None or resource.unit or resource.piece or resource.virtual or resource.mistyped:
        return False
    return not (mig.is_slice(name) or is_replica(name) or name in COUNT_RESOURCES)


def card_resources(request: GpuRequest) -> tuple[str, ...]:
    """Returns the resources by which a pod asks for cards. A pod that states its share of each card has none."""
    if any(resource.unit for resource in request.gpus.values()):
        return ()
    return tuple([name for name, resource in request.gpus.items() if counts_cards(name, resource)])


def skipped_scheduler(request: GpuRequest, name: str, nodes: Iterable[GpuNode]) -> Scheduler | None:
    """Returns a scheduler that the request needs on all these nodes, and that the schedulerName `name` does not reach.

    An empty name reaches no scheduler.
    """
    skipped = _schemes_skipped_by(name[:320])
    for scheme in skipped:
        if scheme.picks_card(request, None):
            return scheme.scheduler
    found = None
    for node in nodes:
        if not (skipped := [scheme for scheme in skipped if scheme.picks_card(request, node)]):
            return None
        found = skipped[0].scheduler
    return found


@lru_cache(maxsize=32)
def _schemes_skipped_by(scheduler_name: str) -> list[Scheme]:
    """Returns the schemes whose own scheduler a pod with this schedulerName does not reach."""
    return [scheme for scheme in SCHEMES if scheme.scheduler and not scheme.scheduler.is_reached_by(scheduler_name)]


def _card_count(node: Node, catalogue: Catalogue, skip: str = "") -> int:
    """Returns how many cards a plugin lists, or else the labels count, apart from `skip`. It is 0 if nothing says."""
    if node.annotations and (listed := max(len(scheme.devices(node.annotations)) for scheme in SCHEMES)):
        return listed
    for key in catalogue.count_keys:
        if key in node.labels and key != skip and (count := whole_number(node.labels[key])):
            return count
    return max(node.allocatable.get(name, 0) for name in COUNT_RESOURCES) // ONE


def _vendors(labels: Mapping[str, str], card: Card, catalogue: Catalogue) -> set[str]:
    """Returns the GPU vendors that the node's card, labels and instance type show. It may hold other words too."""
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
