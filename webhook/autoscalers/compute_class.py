"""Describes GKE's ComputeClasses as node groups. A class adds nodes only for the pods that select it."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from webhook.autoscalers.node_group import Autoscaler, NodeGroup, NodeTemplate
from webhook.autoscalers.signs import CLUSTER_AUTOSCALER
from webhook.gpus.base import NVIDIA_GPU, UNLIMITED, whole_number
from webhook.gpus.instance_types import INSTANCE_TYPE, instance_type
from webhook.kube.fields import FieldPath, Json, MalformedField, mapping, mappings_with_paths, text, text_at, text_map
from webhook.kube.node import Node, lasting
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE
from webhook.kube.selectors import HOSTNAME
from webhook.kube.taints import read_taints

KIND = "ComputeClass"
# A pod selects a class by this label. GKE also taints the class's nodes with it, and gives such a pod the toleration.
COMPUTE_CLASS = "cloud.google.com/compute-class"
# GKE writes that selector into a pod that has none, from this label of its namespace.
DEFAULT_COMPUTE_CLASS = "cloud.google.com/default-compute-class"
_GKE = "cloud.google.com/gke-"
_DOMAINS = (".cloud.google.com", ".kubernetes.io", ".k8s.io", ".gke.io")
# With such a label, another device plugin than GKE's may decide what the node advertises.
_OTHER_PLUGIN = ("nvidia.com/", "gke-no-default-nvidia-gpu-device-plugin")
_SLICE = re.compile(r"([1-7])g\.")
_MOST_SLICES = 7


class ComputeClass(NamedTuple):
    """What we need of one ComputeClass."""

    name: str
    nodes: tuple[Node, ...] = ()  # one for each priority whose cards are known
    doubt: str = ""  # why it may add other nodes too, if it may


def read_compute_class(obj: Json) -> ComputeClass:
    """Returns the class. One that cannot be read may add any node, and does not hide the other classes."""
    name = text_at(obj, "metadata", "name")
    try:
        return _compute_class(name, mapping(obj, "spec", ()))
    except MalformedField as error:
        return ComputeClass(name, doubt=f"cannot be read ({error})")


def _compute_class(name: str, spec: Json) -> ComputeClass:
    config = mapping(spec, "nodePoolConfig", ("spec",))
    found = [_node(name, config, *each) for each in mappings_with_paths(spec, "priorities", ("spec",))]
    nodes = tuple(node for index, node in enumerate(found) if node and node not in found[:index])
    if text(spec, "whenUnsatisfiable", ("spec",)) not in ("", "DoNotScaleUp"):
        return ComputeClass(name, nodes, "scales up anyway")
    if not found or not all(found):
        return ComputeClass(name, nodes, "does not state the cards of all its nodes")
    if any(key.startswith(_OTHER_PLUGIN) for node in nodes for key in node.labels):
        return ComputeClass(name, nodes, "has labels that may change how its cards are advertised")
    return ComputeClass(name, nodes)


def _node(name: str, config: Json, priority: Json, at: FieldPath) -> Node | None:
    """Returns the node that one priority stands for, or None if its cards are not known."""
    gpu, machine_name = mapping(priority, "gpu", at), text(priority, "machineType", at)
    machine = instance_type(machine_name)
    card = text(gpu, "type", (*at, "gpu")) or (machine.label if machine else "")
    count = whole_number(text(gpu, "count", (*at, "gpu"))) or (machine.count if machine else 0)
    if priority.get("nodepools") or not (count and (card or machine)):
        return None
    sharing, pieces = _sharing(mapping(gpu, "gpuSharing", (*at, "gpu")), (*at, "gpu", "gpuSharing"))
    parents = ((config, ("spec", "nodePoolConfig")), (priority, at))
    labels = {key: value for parent, path in parents for key, value in text_map(parent, "nodeLabels", path).items()}
    own = {COMPUTE_CLASS: name, f"{_GKE}accelerator": card, INSTANCE_TYPE: machine_name, **sharing}
    amounts = {NVIDIA_GPU: count * pieces * ONE}
    if machine:
        amounts["cpu"] = machine.cpus * ONE
    if machine and machine.memory_mib:
        amounts["memory"] = machine.memory_mib * 2**20 * ONE
    taints = lasting(tuple(taint for parent, path in parents for taint in read_taints(parent, path)))
    return Node(name, labels | {key: value for key, value in own.items() if value}, taints, amounts, {})


def _sharing(sharing: Json, at: FieldPath) -> tuple[dict[str, str], int]:
    """Returns the labels that show how a node shares its cards, and the most devices that it advertises for each."""
    strategy, clients, profile = (
        text(sharing, key, at) for key in ("sharingStrategy", "maxSharedClientsPerGPU", "gpuPartitionSize")
    )
    labels = {
        f"{_GKE}gpu-sharing-strategy": strategy.lower().replace("_", "-"),
        f"{_GKE}max-shared-clients-per-gpu": clients,
        f"{_GKE}gpu-partition-size": profile,
    }
    size = _SLICE.match(profile)
    slices = _MOST_SLICES // (int(size[1]) if size else 1) if profile else 1
    return labels, slices * max(whole_number(clients), 1)


def compute_class_groups(classes: Iterable[ComputeClass]) -> Autoscaler:
    """Returns what GKE's autoscaler can add for the pods that select one of these classes."""
    by_name = {each.name: each for each in sorted(classes, key=lambda each: each.name)}
    groups = [
        NodeGroup(
            KIND,
            name,
            _templates(each),
            node_label=(COMPUTE_CLASS, name),
            taints=lasting(tuple({taint for node in each.nodes for taint in node.taints})),
            may_add_others=bool(each.doubt),
            must_be_selected=True,
            foresees_label=_foresees_label,
        )
        for name, each in by_name.items()
    ]
    return Autoscaler(
        CLUSTER_AUTOSCALER,
        groups,
        is_seen=bool(groups),
        unlisted_node=partial(_other_node, by_name),
        confines=partial(_confines, by_name),
    )


def _templates(compute_class: ComputeClass) -> list[NodeTemplate]:
    """Returns a template for each known priority, and one for any other GPU node that a class with cards may add."""
    name, nodes, doubt = compute_class
    templates = [NodeTemplate(node, node.labels.get(INSTANCE_TYPE, "")) for node in nodes]
    if nodes and doubt:
        other = Node(name, {COMPUTE_CLASS: name}, (), {NVIDIA_GPU: UNLIMITED}, {})
        templates.append(NodeTemplate(other, is_exact=False))
    return templates


def _foresees_label(key: str, is_tolerated: bool) -> bool:
    """Returns whether GKE creates a pool for a pod that requires this label, which the class does not state."""
    return is_tolerated or (key != HOSTNAME and f".{key.rpartition('/')[0]}".endswith(_DOMAINS))


def _confines(classes: Mapping[str, ComputeClass], constraints: Constraints) -> bool:
    """Returns whether the pod selects a class that adds no other nodes than those that it states."""
    chosen = classes.get(constraints.required_value(COMPUTE_CLASS))
    return bool(chosen and not chosen.doubt)


def _other_node(classes: Mapping[str, ComputeClass], constraints: Constraints) -> str:
    """Returns why a class may add a node for the pod that is not among its templates, or "" if none may."""
    name = constraints.required_value(COMPUTE_CLASS)
    if not name:
        return f"{KIND} default may apply to it, by a setting that cannot be seen" if "default" in classes else ""
    doubt = classes[name].doubt if name in classes else ""
    return f"{KIND} {name} {doubt}, so it may add a node that takes it" if doubt else ""
