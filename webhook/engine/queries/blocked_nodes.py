"""What keeps every pod off a GPU node, even one that asks for the least that the node offers and names its model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from webhook.engine.additions import resource_tolerations
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.fit import run_filters
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.pod import Constraints
from webhook.kube.taints import Taint, Toleration
from webhook.workloads.pod import Pod


def unusable(fleet: Fleet, more: Sequence[Toleration] = ()) -> list[Reason]:
    """The pods have the policy's tolerations, and `more`."""
    trials = [
        (nodes, {_what(reason): reason for reason in run_filters(fleet, info) if not reason.doubt})
        for nodes, info in _smallest_pods(fleet, more)
    ]
    found = []
    for what, reason in {what: reason for _, reasons in trials for what, reason in reasons.items()}.items():
        passing = (nodes - reasons[what].nodes if what in reasons else nodes for nodes, reasons in trials)
        if nodes := fleet.gpu_nodes - NodeSet.union(passing):
            found.append(replace(reason, nodes=nodes))
    return found


def blocking_taints(fleet: Fleet, more: Sequence[Toleration] = ()) -> dict[Taint, NodeSet]:
    found = {reason.taint: reason.nodes for reason in unusable(fleet, more) if isinstance(reason, Untolerated)}
    return {taint: found[taint] for taint in fleet.index.taints if taint in found}


def _what(reason: Reason) -> str:
    return repr(replace(reason, nodes=NO_NODES))


def _smallest_pods(fleet: Fleet, more: Sequence[Toleration]) -> Iterator[tuple[NodeSet, PodInfo]]:
    """One for each GPU resource and each model's tolerations, with the nodes that it is for."""
    policy = fleet.policy
    by_model: dict[tuple[Toleration, ...], NodeSet] = defaultdict(NodeSet)
    for group in fleet.groups:
        by_model[policy.tolerations_for(frozenset().union(*group.card.readings))] |= group.nodes
    # A node whose plugin is down will offer the resource that its taint names.
    silent = fleet.gpu_nodes - NodeSet.union(fleet.offering.values())
    asks = [([name], {name: 1}, nodes) for name, nodes in fleet.offering.items()]
    for names, requests, offering in [*asks, ([taint.key for taint in fleet.index.taints], {}, silent)]:
        gpus = {name: resource for name in names if (resource := policy.resources.get(name))}
        for own, nodes in by_model.items():
            constraints = Constraints(
                tolerations=(*resource_tolerations(fleet, gpus), *policy.tolerations, *own, *more)
            )
            if nodes & offering:
                yield nodes & offering, PodInfo(Pod(), requests, constraints)
