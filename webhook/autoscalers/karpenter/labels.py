"""Says which labels Karpenter knows before a node boots, for each of its providers."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from webhook.gpus.instance_types import ARCH, AUTO_MODE, AWS, AZURE, INSTANCE_TYPE
from webhook.kube.label_values import Values, values_of
from webhook.kube.selectors import Requirement

KARPENTER = "Karpenter"
NODE_POOL, CAPACITY_TYPE = "karpenter.sh/nodepool", "karpenter.sh/capacity-type"
_ZONE, _REGION, _OS = "topology.kubernetes.io/zone", "topology.kubernetes.io/region", "kubernetes.io/os"
_WELL_KNOWN = frozenset(
    {NODE_POOL, CAPACITY_TYPE, _ZONE, _REGION, INSTANCE_TYPE, ARCH, _OS, "node.kubernetes.io/windows-build"}
)
# These name a node group that something else manages. A node of Karpenter's has one only if its pool says so.
OTHER_GROUPS = frozenset({"eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"})
_ALIASES = {
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": _OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
    "topology.ebs.csi.aws.com/zone": _ZONE,
    "topology.disk.csi.azure.com/zone": _ZONE,
}
# A labeller on the node writes these, over whatever the pool's template said. It only reads those that end in .config.
_LABELLERS = ("nvidia.com/", "amd.com/", "beta.amd.com/", "gpu.intel.com/", "feature.node.kubernetes.io/")


class Provider(NamedTuple):
    """One of Karpenter's cloud providers. The fields from `kind` on are the keys of its labels."""

    group: str = ""  # the API group of its node class
    node_class: str = ""
    cloud: str = ""
    prefixes: tuple[str, ...] = ()  # of the keys that it may set; the first is its own
    cardless: frozenset[str] = frozenset()  # values of `kind` that, by the cloud's naming, have no GPU
    kind: str = ""
    family: str = ""  # only where the table has all the sizes of a family
    name: str = INSTANCE_TYPE
    card: str = ""
    vendor: str = ""
    cards: str = ""
    cpus: str = ""
    memory: str = ""

    @property
    def prefix(self) -> str:
        """Returns the prefix of its own label keys, or "" for an unknown provider."""
        return self.prefixes[0] if self.prefixes else ""

    def knows(self, key: str) -> bool:
        """Returns whether a pod may choose the label's value, though the pool does not mention it."""
        return key not in OTHER_GROUPS and (key in _WELL_KNOWN or key.startswith(self.prefixes) or not self.group)


def _on_aws(prefix: str, node_class: str) -> Provider:
    """Returns the provider for AWS whose labels start with this prefix."""
    return Provider(
        prefix.rstrip("/"),
        node_class,
        "aws",
        (prefix, "topology.k8s.aws/"),
        frozenset({"a", "c", "d", "h", "i", "m", "r", "t", "x", "z"}),
        kind=f"{prefix}instance-category",
        family=f"{prefix}instance-family",
        card=f"{prefix}instance-gpu-name",
        vendor=f"{prefix}instance-gpu-manufacturer",
        cards=f"{prefix}instance-gpu-count",
        cpus=f"{prefix}instance-cpu",
        memory=f"{prefix}instance-memory",
    )


UNKNOWN_PROVIDER = Provider()
PROVIDERS = (
    _on_aws(AWS, "EC2NodeClass"),
    _on_aws(AUTO_MODE, "NodeClass"),
    Provider(
        AZURE.rstrip("/"),
        "AKSNodeClass",
        "azure",
        (AZURE, "kubernetes.azure.com/"),
        frozenset("ABCDEFGHIJKLMOPQRSTUVWXYZ"),
        kind=f"{AZURE}sku-family",
        name=f"{AZURE}sku-name",
        card=f"{AZURE}sku-gpu-name",
        vendor=f"{AZURE}sku-gpu-manufacturer",
        cards=f"{AZURE}sku-gpu-count",
        cpus=f"{AZURE}sku-cpu",
        memory=f"{AZURE}sku-memory",
    ),
)


def stable(key: str) -> str:
    """Returns the key that a beta or CSI label is an alias of. Any other key is returned as it is."""
    return _ALIASES.get(key, key)


def is_rewritten(key: str) -> bool:
    """Returns whether a labeller on the node may overwrite the value that the pool gave this label."""
    return key.startswith(_LABELLERS) and not key.endswith(".config")


def by_key(requirements: Iterable[Requirement]) -> dict[str, Values]:
    """Returns the values that the requirements leave for each label, under its stable key."""
    grouped = defaultdict(list)
    for requirement in requirements:
        grouped[stable(requirement.key)].append(requirement)
    return {key: values_of(group) for key, group in grouped.items()}
