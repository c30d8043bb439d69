"""Works out what a fleet calls for in a policy: model labels, cards that the catalogue lacks, tolerations and pools."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from webhook.autoscalers.karpenter.labels import NODE_POOL
from webhook.autoscalers.karpenter.node_groups import NODE_POOL_KIND
from webhook.commands.init.taints import Purpose, purpose
from webhook.engine.queries.blocked_nodes import blocking_taints
from webhook.fleet.candidates import Candidate
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.base import UNLIMITED
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE, format_exact
from webhook.kube.taints import Taint, Toleration
from webhook.policy import schema
from webhook.policy.loader import parse_policy
from webhook.policy.policy import Policy

HEADER = {"apiVersion": schema.API_VERSION, "kind": "GPUPolicy"}
POOL_LABELS = (
    "cloud.google.com/gke-nodepool",
    NODE_POOL,
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "alibabacloud.com/nodepool-id",
)

# A value alone is no proof: a2 is a machine family too, and a10 may be a rack.
_ABOUT_CARDS = re.compile(r"gpu|accel|card", re.IGNORECASE)
_NAMES_A_MODEL = re.compile(r"(^|/)((gpu|accelerator|card)[-_.]?(type|model|name|product)|card)$", re.IGNORECASE)
_VARIANT = re.compile(r"(-mig-.*)?(-shared)?$", re.IGNORECASE)
_LIKE_A_GPU = re.compile(r"/.*(gpu|accel|npu|tpu|xpu|mlu|dcu|ascend|neuron)", re.IGNORECASE)


class BlockingTaint(NamedTuple):
    """A taint that keeps GPU pods off some GPU nodes, with the toleration that would let them on."""

    taint: Taint
    nodes: NodeSet
    purpose: Purpose
    toleration: Json | None  # None where Kubernetes would not take the taint's own key or value


@dataclass(frozen=True, slots=True)
class Suggestions:
    fleet: Fleet
    model_labels: list[str]
    models: dict[str, Json]
    resources: list[str]  # that look like GPUs, and are not built in
    taints: list[BlockingTaint]
    pools: list[Json]

    @property
    def reachable(self) -> NodeSet:
        """Returns the GPU nodes that a pod with no tolerations of its own can use under the suggested policy."""
        nodes = self.fleet.gpu_nodes
        for blocking in self.taints:
            if blocking.purpose != "gpu" or not blocking.toleration:
                nodes -= blocking.nodes
        return nodes


def suggest(snapshot: Snapshot | None) -> Suggestions:
    policy = _policy()
    fleet = Fleet(snapshot, policy)
    if model_labels := _model_labels(policy, fleet):
        policy = _policy(modelLabels=model_labels)
        fleet = Fleet(snapshot, policy)
    unknown = (name for name in sorted(fleet.index.resources) if not policy.resources.get(name))
    resources = [name for name in unknown if _LIKE_A_GPU.search(name) and _loads(gpuResources=[name])]
    taints = [
        BlockingTaint(taint, nodes, purpose(taint, nodes == fleet.gpu_nodes, policy.catalogue), _toleration(taint))
        for taint, nodes in sorted(blocking_taints(fleet).items())
    ]
    return Suggestions(fleet, model_labels, _new_models(fleet), resources, taints, _pools(fleet))


def _policy(**fields: Any) -> Policy:
    """Returns a policy that sets only these fields."""
    return parse_policy(json.dumps(HEADER | fields).encode(), "policy")


def _loads(**fields: Any) -> bool:
    """Returns whether a policy with these fields is valid.

    A file of nodes can hold what no API server would take, and a policy takes none of that.
    """
    try:
        schema.GPUPolicy.model_validate(HEADER | fields)
    except ValidationError:
        return False
    return True


def _toleration(taint: Taint) -> Json | None:
    """Returns the toleration for exactly this taint, or None if it would not be valid."""
    toleration = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect).to_json()
    return toleration if taint.key and _loads(tolerations=[toleration]) else None


def _model_labels(policy: Policy, fleet: Fleet) -> list[str]:
    """Returns the site's own labels that name the model on nodes where no built-in label does."""
    lacking = (fleet.gpu_nodes - fleet.any_card) & fleet.with_card(lambda card: not card.readings)
    found = []
    for key in sorted(filter(_ABOUT_CARDS.search, fleet.index.label_keys - policy.catalogue.labels.keys())):
        values = {value: nodes for value, nodes in fleet.index.values(key)[0].items() if policy.catalogue.read(value)}
        labelled = NodeSet.union(values.values())
        names_cards = _NAMES_A_MODEL.search(key) or any(map(policy.catalogue.resolve, values))
        if names_cards and labelled & lacking and labelled <= fleet.gpu_nodes and _loads(modelLabels=[key]):
            found.append(key)
            lacking -= labelled
    return found


def _new_models(fleet: Fleet) -> dict[str, Json]:
    """Returns an entry of `models` for each card on the nodes that the catalogue lacks."""
    catalogue, found = fleet.policy.catalogue, {}
    seen = [group for group in fleet.card_groups if group.nodes - fleet.launchable]
    groups = [g for g in seen if g.card.name and not g.card.readings[0] <= catalogue.models.keys()]
    for name in sorted({group.card.name for group in groups}):
        alike = [group for group in groups if group.card.name == name]
        labelled = (value for group in alike for key, value in group.labels.items() if key in catalogue.labels)
        values = {value for value in labelled if catalogue.read(value) == {name}}
        entry: Json = {"labelValues": sorted({_VARIANT.sub("", value, count=1) for value in values})}
        sizes = {group.card.memory[0] for group in alike if group.card.memory and not group.card.sliced}
        if len(sizes) == 1:
            entry["memory"] = f"{sizes.pop():g}GB"
        if _loads(models={name: entry}):
            found[name] = entry
    return found


def _pools(fleet: Fleet) -> list[Json]:
    """Returns a pool for each kind of GPU node, as large as the largest of its kind.

    A node group that we read needs none, and nor do the nodes of such a NodePool.
    """
    read = {group.name for group in fleet.node_groups if group.kind == NODE_POOL_KIND}
    kinds: dict[str, tuple[str, Json, list[Candidate]]] = {}
    for group in fleet.card_groups:
        # A node that advertises fewer cards than it has is in the fleet a second time, as it would be if repaired.
        for candidate in fleet.candidates_in((group.nodes & fleet.gpu_nodes) - fleet.plugin_down):
            node = candidate.node
            gpus = candidate.gpus.advertised
            named = {key: node.labels[key] for key in POOL_LABELS if key in node.labels}
            if candidate.group or node.labels.get(NODE_POOL) in read:
                continue
            if gpus and max(gpus.values()) < UNLIMITED and (named or fleet.autoscaler):
                pool: Json = {
                    "labels": named | group.labels,
                    "taints": [taint.to_json() for taint in node.taints],
                    "allocatable": {name: amount // ONE for name, amount in sorted(gpus.items())},
                }
                name, card = next(iter(named.values()), ""), group.card.name
                if card.partition("-")[0] not in name:  # one Karpenter pool holds many kinds of node
                    name = f"{name}-{card}".strip("-")
                name = name[:56] or "gpu"
                kinds.setdefault(json.dumps(pool), (name, pool, []))[2].append(candidate)
    pools: dict[str, Json] = {}
    for stem, pool, alike in kinds.values():
        cpu, memory = (max(fleet.index.amount(each, resource) for each in alike) for resource in ("cpu", "memory"))
        mib = -(-memory // (ONE * 2**20))  # rounded up
        if cpu:
            pool["allocatable"]["cpu"] = format_exact(cpu) if cpu % ONE else cpu // ONE
        if mib:
            pool["allocatable"]["memory"] = f"{mib}Mi" if mib % 1024 else f"{mib // 1024}Gi"
        names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(kinds) + 1))
        name = next(name for name in names if name not in pools)
        if _loads(pools=[{"name": name, **pool}]):
            pools[name] = {"name": name, **pool}
    return [pools[name] for name in sorted(pools)]
