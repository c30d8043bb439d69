"""Reads the topology keys of required pod affinity and topology spread. A node that lacks one never takes the pod."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.supply import DRIVER_LABELS
from webhook.kube.inter_pod import TopologyKey
from webhook.text import shorten

# These are known to apply kube-scheduler's rules on pod affinity, spread, host ports and claims.
USUAL_SCHEDULERS = ("", "default-scheduler", "volcano")


@dataclass(slots=True)
class LacksTopologyKey(Reason):
    """These nodes lack a label by which the pod is placed beside other pods."""

    by: TopologyKey
    fix: str = field(default="Use a topologyKey that the GPU nodes have, or have them labelled.", kw_only=True)

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        return f"its {self.by.rule} needs the node label {shorten(self.by.key)}"

    def refusal(self, fleet: Fleet, nodes: NodeSet) -> tuple[str, ...]:
        label = f"the label {shorten(self.by.key)}, which is the topologyKey of its {self.by.rule}"
        return f"{fleet.describe(nodes)} would take it, but lacks {label}", self.fix


def filter_topology_keys(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields a reason for each topology key that some candidates lack. A pod with a nodeName skips the scheduler."""
    if not info.pod.topology_keys or info.constraints.node_name:
        return
    index, set_by_rules = fleet.index, (str(each.value) for each in info.additions if each.field == "schedulerName")
    scheduler = next(set_by_rules, info.pod.scheduler_name)
    for each in info.pod.topology_keys:
        # A new node gets such labels as it starts, from the kubelet, the cloud or a driver. No template is held to one.
        lacking = index.everything - index.partial - index.values(each.key)[1]
        starting = lacking & fleet.unadvertised.starting if each.key.startswith(DRIVER_LABELS) else NO_NODES
        yield LacksTopologyKey(starting, each, doubt=f"a GPU node is still starting, and may get {shorten(each.key)}")
        doubt = f"scheduler {shorten(scheduler)} may take a node without the label {shorten(each.key)}"
        yield LacksTopologyKey(lacking - starting, each, doubt="" if scheduler in USUAL_SCHEDULERS else doubt)
