"""Finds what makes Karpenter ignore a whole pod, even where another of its terms could be met."""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.autoscalers.karpenter.labels import CAPACITY_TYPE, NODE_POOL, Provider
from webhook.gpus.instance_types import AWS
from webhook.kube.selectors import Requirement
from webhook.text import listed, shorten

# Under each of these prefixes, and its subdomains, a pod may use no other names.
_CORE_KEYS = {"karpenter.sh/": frozenset(key.partition("/")[2] for key in (NODE_POOL, CAPACITY_TYPE))}
_PROVIDER_KEYS = {
    AWS: frozenset(
        {
            *(f"capacity-reservation-{name}" for name in ("id", "type", "interruptible")),
            *(f"instance-{name}" for name in ("category", "family", "generation", "size", "memory", "local-nvme")),
            *(f"instance-{name}" for name in ("cpu", "cpu-manufacturer", "cpu-sustained-clock-speed-mhz")),
            *(f"instance-{name}" for name in ("ebs-bandwidth", "network-bandwidth", "encryption-in-transit-supported")),
            *(f"instance-{name}" for name in ("hypervisor", "capability-flex", "tenancy")),
            *(f"instance-gpu-{name}" for name in ("name", "manufacturer", "count", "memory")),
            *(f"instance-accelerator-{name}" for name in ("name", "manufacturer", "count")),
            *(f"placement-group-{name}" for name in ("id", "partition")),
        }
    )
}
# `In` on one of these keys needs at least one of its values.
_KNOWN_VALUES = {CAPACITY_TYPE: ("on-demand", "spot", "reserved")}


class Ignored(NamedTuple):
    """Why Karpenter ignores a pod, in a clause, and a sentence that says what to do."""

    why: str
    fix: str


def why_ignored(requirements: Iterable[Requirement], provider: Provider) -> Ignored | None:
    """Returns the first of a pod's requirements that Karpenter with this provider rejects, in words, or None."""
    restricted = _CORE_KEYS | {prefix: names for prefix, names in _PROVIDER_KEYS.items() if prefix == provider.prefix}
    for key, operator, values in requirements:
        if key in _KNOWN_VALUES and operator == "In" and not any(value in _KNOWN_VALUES[key] for value in values):
            why = f"it ignores a pod that requires {shorten(str(Requirement(key, operator, values)))}"
            return Ignored(why, f"Use one of: {listed(_KNOWN_VALUES[key])}.")
        domain, _, name = key.rpartition("/")
        for prefix, names in restricted.items():
            if f".{domain}/".endswith(f".{prefix}") and not (key.startswith(prefix) and name in names):
                why = f"it ignores a pod that selects on the restricted label {shorten(key)}"
                return Ignored(why, "Remove that label from the selector and from every required term.")
    return None
