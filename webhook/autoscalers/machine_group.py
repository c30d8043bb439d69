"""Describes the groups of machines that cluster-autoscaler scales, by the annotations that tell it their shape.

Cluster API and OpenShift share these rules. People write the annotations, so they never refuse a pod.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from webhook.autoscalers.node_group import Autoscaler, NodeGroup, NodeTemplate
from webhook.autoscalers.signs import CLUSTER_AUTOSCALER
from webhook.gpus.base import whole_number
from webhook.gpus.instance_types import ARCH, INSTANCE_TYPE
from webhook.gpus.resources import GpuResources
from webhook.kube.fields import Json, dig, mapping, text_at, text_map
from webhook.kube.node import Node, lasting
from webhook.kube.quantity import ONE, QuantityError, parse_quantity
from webhook.kube.taints import Taint

_CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
_RESOURCES = {"cpu": "cpu", "memory": "memory", "ephemeral-disk": "ephemeral-storage", "maxPods": "pods"}
CAPACITY_ANNOTATIONS = tuple(_CAPACITY + name for name in (*_RESOURCES, "gpu-count", "gpu-type", "labels", "taints"))
_ON_EVERY_NODE = frozenset({ARCH, "kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/os"})


class MachineGroup(NamedTuple):
    """A group that cluster-autoscaler may scale. Its `node` is named "namespace/name", as the group is."""

    kind: str
    max_size: int
    node: Node  # as the autoscaler imagines it while the group is empty

    @property
    def name_in_status(self) -> str:
        """Returns the name under which cluster-autoscaler's status lists it."""
        return f"{self.kind}/{self.node.name}"

    @property
    def states_size(self) -> bool:
        """Returns whether it states its CPU and memory. The autoscaler grows no empty group without knowing those."""
        return self.node.allocatable.keys() >= {"cpu", "memory"}


def size_annotations(group: str) -> tuple[str, str]:
    """Returns the keys of the annotations, in this API group, that give a group its least and its largest size."""
    start = f"{group}/cluster-api-autoscaler-node-group"
    return f"{start}-min-size", f"{start}-max-size"


def amounts_of(written: Mapping[str, str]) -> dict[str, int]:
    """Returns those of the texts that are quantities above zero. No API server checks an annotation."""
    amounts = {}
    for resource, value in written.items():
        with suppress(QuantityError):
            if resource and value and (amount := parse_quantity(value)) > 0:
                amounts[resource] = amount
    return amounts


def read_machine_group(
    obj: Json, api_group: str, labels: dict[str, str], taints: Iterable[Taint], amounts: dict[str, int]
) -> MachineGroup | None:
    """Returns the group, or None if the autoscaler does not scale it.

    `labels`, `taints` and `amounts` are what the rest of the object says of a node. The annotations override them.
    """
    annotations = text_map(mapping(obj, "metadata", ()), "annotations", ("metadata",))
    least, most = (annotations.get(key, "") for key in size_annotations(api_group))
    if not (least and whole_number(most)) or dig(obj, "metadata", "deletionTimestamp"):
        return None
    stated = {key.removeprefix(_CAPACITY): annotations.get(key, "") for key in CAPACITY_ANNOTATIONS}
    written = {resource: stated[name] for name, resource in _RESOURCES.items()}
    written[stated["gpu-type"]] = stated["gpu-count"]  # the type is a resource's name, and no model
    pairs = (entry.strip().partition("=") for entry in stated["labels"].split(","))
    by_key = {(taint.key, taint.effect): taint for taint in (*taints, *_taints(stated["taints"]))}
    node = Node(
        f"{text_at(obj, 'metadata', 'namespace')}/{text_at(obj, 'metadata', 'name')}",
        labels | {key: value for key, equals, value in pairs if key and equals},
        lasting(tuple(by_key.values())),
        amounts | amounts_of(written),
        {},
    )
    return MachineGroup(text_at(obj, "kind"), whole_number(most), node)


def _taints(written: str) -> list[Taint]:
    """Returns the taints in a list such as "a=b:NoSchedule,c:NoExecute". A malformed entry is left out."""
    taints = []
    for entry in written.split(","):
        pair, _, effect = entry.strip().rpartition(":")
        key, _, value = pair.partition("=")
        if key and effect in ("NoSchedule", "NoExecute"):
            taints.append(Taint(key, value, effect))
    return taints


def machine_node_groups(machine_groups: Iterable[MachineGroup], resources: GpuResources) -> Autoscaler:
    """Returns what cluster-autoscaler can add to these groups. One that states no GPU has no template."""
    groups = []
    for kind, max_size, node in machine_groups:
        has_gpus = any(map(resources.get, node.allocatable))
        templates = [NodeTemplate(node, node.labels.get(INSTANCE_TYPE, ""))] if has_gpus else []
        limits = {"nodes": max_size * ONE}
        groups.append(NodeGroup(kind, node.name, templates, limits, taints=node.taints, foresees_label=_foresees_label))
    return Autoscaler(CLUSTER_AUTOSCALER, groups, is_seen=bool(groups))


def _foresees_label(key: str, is_tolerated: bool) -> bool:
    """Returns whether the node that the autoscaler imagines has this label, which the group does not state."""
    return key in _ON_EVERY_NODE
