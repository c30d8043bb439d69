"""Lists the clouds' instance types with GPUs, and the labels that a node of each gets before it boots."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from webhook.gpus.catalogue import read_table

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
INSTANCE_TYPE_KEYS = (INSTANCE_TYPE, "beta.kubernetes.io/instance-type")
ARCH = "kubernetes.io/arch"
# The prefixes of the labels that Karpenter's providers set.
AWS, AUTO_MODE, AZURE = "karpenter.k8s.aws/", "eks.amazonaws.com/", "karpenter.azure.com/"
VENDOR_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}


@dataclass(frozen=True, slots=True)
class InstanceType:
    """One row of instance_types.yaml. A fact that is not established is empty, or None."""

    name: str
    cloud: str  # aws, azure or gcp
    family: str
    model: str  # the catalogue's short name
    label: str  # the cloud's own name for the card
    vendor: str
    arch: str
    count: int | None  # of devices on the node, so 1 for a fraction of a card
    fractional: bool
    card_mib: int | None  # of one card, or of the fraction
    cpus: int
    memory_mib: int | None

    @property
    def resource(self) -> str:
        """Returns the resource under which its cards are advertised, or "" if that is not known."""
        return VENDOR_RESOURCES.get(self.vendor, "")

    def labels(self, prefix: str) -> dict[str, str]:
        """Returns the labels that every node of the type has, with those of the Karpenter provider of this prefix."""
        own: dict[str, object] = {}
        if prefix in (AWS, AUTO_MODE):
            own = {
                "instance-cpu": self.cpus,
                "instance-memory": self.memory_mib,
                "instance-gpu-name": self.label,
                "instance-gpu-manufacturer": self.vendor,
                "instance-gpu-count": 0 if self.fractional else self.count,
                "instance-gpu-memory": self.card_mib,
            }
        elif prefix == AZURE:
            own = {
                "sku-series": self.family,
                "sku-version": self.family.rpartition("_v")[2],
                "sku-cpu": self.cpus,
                "sku-memory": self.memory_mib,
                "sku-gpu-name": self.label,
                "sku-gpu-manufacturer": self.vendor,
                "sku-gpu-count": self.count,
            }
        labels = {ARCH: self.arch} | {prefix + key: value for key, value in own.items()}
        return labels_from_name(self.name, prefix) | {k: str(v) for k, v in labels.items() if v not in ("", None)}


def labels_from_name(name: str, prefix: str) -> dict[str, str]:
    """Returns the labels that follow from a type's name alone, so it also serves a type that the table lacks."""
    own = {}
    if prefix in (AWS, AUTO_MODE) and (parts := re.fullmatch(r"(([a-z]+)([0-9]+)[a-z0-9-]*)\.([a-z0-9-]+)", name)):
        keys = ("instance-family", "instance-category", "instance-generation", "instance-size")
        own = dict(zip(keys, parts.groups(), strict=True))
    elif prefix == AZURE and (parts := re.match(r"Standard_([A-Z])", name)):
        own = {"sku-name": name, "sku-family": parts[1]}
    return {INSTANCE_TYPE: name} | {prefix + key: value for key, value in own.items()}


@cache
def instance_types() -> Mapping[str, InstanceType]:
    """Returns the table, by name in lower case, because Azure's sizes are written in either case."""
    found = {}
    for cloud, entries in read_table("instance_types.yaml").items():
        for entry in entries:
            for name, (cards, cpus, gib, *fraction_mib) in entry["types"].items():
                found[name.lower()] = InstanceType(
                    name=name,
                    cloud=cloud,
                    family=entry["family"],
                    model=entry.get("model", ""),
                    label=entry.get("label", ""),
                    vendor=entry.get("vendor", "nvidia"),
                    arch=entry.get("arch", "amd64"),
                    count=1 if fraction_mib else cards,
                    fractional=bool(fraction_mib),
                    card_mib=fraction_mib[0] if fraction_mib else entry.get("mib"),
                    cpus=cpus,
                    memory_mib=None if gib is None else int(gib * 1024),
                )
    return found


def instance_type(name: str) -> InstanceType | None:
    return instance_types().get(name.lower()) if name else None


def instance_type_of(labels: Mapping[str, str]) -> InstanceType | None:
    """Returns the instance type of the node with these labels, or None if the table lacks it."""
    return instance_type(next((labels[key] for key in INSTANCE_TYPE_KEYS if key in labels), ""))
