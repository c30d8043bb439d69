"""Turns a NodePool into the kinds of GPU node that it can launch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import NamedTuple

from webhook.autoscalers.karpenter.labels import OTHER_GROUPS, Provider, by_key, is_rewritten
from webhook.autoscalers.karpenter.objects import NodeOverlay, NodePool
from webhook.gpus.base import UNLIMITED
from webhook.gpus.instance_types import (
    ARCH,
    INSTANCE_TYPE,
    VENDOR_RESOURCES,
    InstanceType,
    instance_types,
    labels_from_name,
)
from webhook.kube.label_values import ABSENT, ANY, PRESENT, Values, only
from webhook.kube.quantity import ONE
from webhook.kube.selectors import Requirement

MOST_CARDS = 16  # on one machine: the most in the table
_MOST_NAMED = 64  # a longer list of names that the table lacks becomes one launch
_MIB = 2**20 * ONE
_LEAST_COUNTED_MEMORY = 0.9  # Karpenter takes the hypervisor's share off a type's memory, 7.5% by default
# Labels that switch sharing on, each with its values that leave the cards whole.
_SHARING = {
    "nvidia.com/device-plugin.config": (),
    "nvidia.com/mig.config": ("all-disabled",),
    "nvidia.com/gpu.sharing-strategy": ("none",),
    "nvidia.com/gpu.replicas": ("1",),
    "nos.nebuly.com/gpu-partitioning": (),
}


@dataclass(frozen=True, slots=True, eq=False)
class Launch:
    """An instance type of our table, as one NodePool would launch it, or a stand-in for types that the table lacks."""

    pool: NodePool
    type: InstanceType | None
    labels: dict[str, str]  # those that each such node has from the start
    chosen: Mapping[str, Values]  # what the pool leaves of any other label that it mentions
    amounts: dict[str, int]  # upper bounds while the cards are whole. GPU resources that are left out are 0
    unset: frozenset[str] = frozenset()  # the provider's keys for which the table has no value
    shared: bool = False  # the pool's labels show that its cards may be shared or sliced
    overlaid: Mapping[str, int] = field(default_factory=dict)  # the least that a NodeOverlay says of a resource

    @property
    def exact(self) -> bool:
        """Returns whether the type is known to exist, with these amounts."""
        return bool(self.type and self.type.count and self.type.resource and self.type.memory_mib)

    @property
    def name(self) -> str:
        """Returns the name of its instance type, as far as that is known."""
        family = self.labels.get(self.pool.provider.family)
        return self.labels.get(INSTANCE_TYPE) or (f"{family}.*" if family else "another type")

    def offers(self, key: str) -> Values:
        """Returns the values of a label that Karpenter would launch such a node with."""
        if key in self.labels:
            return only(self.labels[key])
        if key in self.unset:
            return ABSENT
        return self.chosen.get(key) or (ANY if self.pool.provider.knows(key) else ABSENT)

    def allows(self, key: str) -> Values:
        """Returns the values that the label may have once the node runs."""
        is_settled = key in self.labels or key in self.chosen or key in OTHER_GROUPS
        return self.offers(key) if is_settled and not is_rewritten(key) else ANY


class _Row(NamedTuple):
    """An instance type of our table, with the labels that one provider gives it and the keys that have no value."""

    type: InstanceType
    labels: dict[str, str]
    unset: frozenset[str]


@cache
def _rows(provider: Provider) -> dict[str, _Row]:
    """Returns the table's instance types of the provider's cloud, by name."""
    rows = {}
    for known in instance_types().values():
        if known.cloud == provider.cloud:
            labels = known.labels(provider.prefix)
            rows[known.name] = _Row(known, labels, frozenset({provider.card} - labels.keys()))
    return rows


@cache
def _families(provider: Provider) -> dict[str, dict[str, str]]:
    """Returns, for each family of the table, the labels that its name and its card give every size."""
    keys = (provider.family, provider.kind, provider.card, provider.vendor, ARCH)
    if not provider.family:
        return {}
    return {row.type.family: {key: row.labels[key] for key in keys} for row in _rows(provider).values()}


@lru_cache(maxsize=1024)
def launches_of(pool: NodePool, overlays: tuple[NodeOverlay, ...] = ()) -> tuple[Launch, ...]:
    """Returns every kind of GPU node that the pool can launch within its limits."""
    wanted = by_key(pool.requirements)
    if not all(values.overlaps(ANY) for values in wanted.values()):
        return ()
    fixed = {key: value for key, values in wanted.items() if (value := values.single) is not None}
    has_hami = wanted.get("gpu", ABSENT).has("on")  # the label gpu=on switches HAMi on
    shared = has_hami or any(
        wanted[key].overlaps(Values(excluded=frozenset(whole), absent=False))
        for key, whole in _SHARING.items()
        if key in wanted
    )
    base = Launch(pool, None, fixed, wanted, {}, shared=shared)
    known = [_of_row(base, row) for row in _rows(pool.provider).values() if _admits(wanted, row)]
    asked = [(by_key(overlay.requirements), overlay) for overlay in overlays]
    launches = (_overlay(launch, asked) for launch in (*known, *_unlisted_launches(base, bool(known))))
    return tuple(launch for launch in launches if _has_cards(launch) and _within_limits(launch))


def whole_families(pool: NodePool) -> frozenset[str]:
    """Returns the families that the pool names without a list of instance types.

    A cloud may have added a size to one of them since the table was made.
    """
    wanted = by_key(pool.requirements)
    if wanted.get(INSTANCE_TYPE, ANY).listed is not None:
        return frozenset()
    return wanted.get(pool.provider.family, ANY).listed or frozenset()


def _agree(wanted: Mapping[str, Values], labels: Mapping[str, str]) -> bool:
    """Returns whether each of these labels has a wanted value, where any is wanted."""
    return all(wanted[key].has(value) for key, value in labels.items() if key in wanted)


def _admits(wanted: Mapping[str, Values], row: _Row) -> bool:
    """Returns whether a pool that wants these values can launch this instance type.

    Where the table has no name for the card, the node either lacks that label or has a part of the type's name in it.
    """
    names = Values(frozenset(row.type.name.split("_")[2:-1]))
    return _agree(wanted, row.labels) and all(wanted.get(key, ANY).overlaps(names) for key in row.unset)


def _of_row(base: Launch, row: _Row) -> Launch:
    """Returns the pool's launch of one instance type. `base` holds what all its launches have in common."""
    known, labels = row.type, base.labels | row.labels
    cards = (known.count or MOST_CARDS) * ONE
    amounts = {"cpu": known.cpus * ONE, "memory": known.memory_mib * _MIB if known.memory_mib else UNLIMITED}
    amounts |= dict.fromkeys([known.resource] if known.resource else VENDOR_RESOURCES.values(), cards)
    return replace(base, type=known, labels=labels, amounts=amounts, unset=row.unset - base.chosen.keys())


def _unlisted_launches(base: Launch, any_known: bool) -> Iterator[Launch]:
    """Yields stand-ins for the instance types that the pool allows and our table lacks.

    There is one for each type, family or card that the pool names, or else one for all. `any_known` says that the pool
    also allows a type of the table.
    """
    pool, provider = base.pool, base.pool.provider
    rows, families = _rows(provider), _families(provider)
    unlisted = dict.fromkeys((INSTANCE_TYPE, provider.name), tuple(rows))
    names = _listed(base, INSTANCE_TYPE) or _listed(base, provider.name)
    if names and provider.group:
        named = [labels_from_name(name, provider.prefix) for name in names if name not in rows]
        kinds = [families.get(labels.get(provider.family, ""), {}) | labels for labels in named]
    elif names := _listed(base, provider.family):
        # The table has every size of a family that it lists, unless the pool can only mean sizes that it lacks.
        names = [name for name in names if not (any_known and name in families)]
        kinds = [families.get(name) or _of_family(name, provider) for name in names]
    else:
        kinds = [{provider.card: name} for name in _listed(base, provider.card)] or [{}]
        if families:
            unlisted[provider.family] = tuple(families)
    kinds = [labels for labels in kinds if _agree(base.chosen, labels)]
    chosen = by_key((*pool.requirements, *(Requirement(key, "NotIn", known) for key, known in unlisted.items())))
    if not all(chosen[key].overlaps(PRESENT) for key in unlisted):
        return
    if len(kinds) > _MOST_NAMED:
        kinds = [k for k in kinds if k.get(provider.kind) not in provider.cardless]
    if len(kinds) > _MOST_NAMED:
        kinds = [{}]
    for labels in kinds:
        launch = replace(base, labels=base.labels | labels, chosen=chosen)
        yield replace(launch, amounts=_unlisted_amounts(launch))


def _listed(launch: Launch, key: str) -> list[str]:
    """Returns the values that the pool lists for a label, or none if it gives no list."""
    return sorted(launch.chosen.get(key, ANY).listed or ())


def _of_family(name: str, provider: Provider) -> dict[str, str]:
    """Returns the labels that follow from a family's name, for a family that the table lacks."""
    labels = labels_from_name(f"{name}.any", provider.prefix)
    common = {key: value for key, value in labels.items() if value != "any" and key != INSTANCE_TYPE}
    return common | {provider.family: name}


def _unlisted_amounts(launch: Launch) -> dict[str, int]:
    """Returns the most that a type which the table lacks can have, by the pool's requirements and limits."""
    provider, limits = launch.pool.provider, dict(launch.pool.limits)

    def bound(resource: str, key: str, unit: int) -> int:
        largest = launch.allows(key).largest
        return min(UNLIMITED if largest is None else max(largest, 1) * unit, limits.get(resource, UNLIMITED))

    amounts = {"cpu": bound("cpu", provider.cpus, ONE), "memory": bound("memory", provider.memory, _MIB)}
    with_cards = Values(excluded=provider.cardless, absent=False)
    count, card = launch.allows(provider.cards), launch.allows(provider.card)
    if launch.allows(provider.kind).overlaps(with_cards) and count.overlaps(PRESENT) and card.overlaps(PRESENT):
        vendors = launch.allows(provider.vendor)
        for vendor, resource in VENDOR_RESOURCES.items():
            if vendors.has(vendor):
                cards = bound(resource, provider.cards, ONE)
                # Only a pool that insists on more cards than any known machine has is believed.
                insists = count.listed is not None or (count.least or 0) > MOST_CARDS
                amounts[resource] = cards if insists else min(cards, MOST_CARDS * ONE)
    return amounts


def _overlay(launch: Launch, overlays: list[tuple[dict[str, Values], NodeOverlay]]) -> Launch:
    """Returns the launch with the capacity of each NodeOverlay that may match it.

    Whether an overlay counts depends on a feature gate, which cannot be seen.
    """
    overlaid: dict[str, int] = {}
    for wanted, overlay in overlays:
        if all(launch.allows(key).overlaps(values) for key, values in wanted.items()):
            overlaid |= {name: min(amount, overlaid.get(name, amount)) for name, amount in overlay.capacity}
    return replace(launch, overlaid=overlaid) if overlaid else launch


def _has_cards(launch: Launch) -> bool:
    return bool(launch.overlaid) or any(launch.amounts.get(resource) for resource in VENDOR_RESOURCES.values())


def _within_limits(launch: Launch) -> bool:
    """Returns whether the pool's limits have room for one such node.

    Karpenter drops a type whose whole capacity is over a limit, however little the pod asks for.
    """
    if not (known := launch.type):
        return all(amount > 0 for name, amount in launch.amounts.items() if name in ("cpu", "memory"))
    counted = {"cpu": known.cpus * ONE, "memory": (known.memory_mib or 0) * _MIB * _LEAST_COUNTED_MEMORY}
    if not known.fractional and known.resource not in launch.overlaid:
        counted[known.resource] = (known.count or 0) * ONE
    return all(counted.get(resource, 0) <= limit for resource, limit in launch.pool.limits)
