"""Finds what keeps every pod off a GPU node, even one that asks for the least that it offers and names its model."""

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


def blocking_reasons(fleet: Fleet, more: Sequence[Toleration] = ()) -> list[Reason]:
    """Returns each reason that keeps even the smallest pods off some GPU nodes.

    The pods have the policy's tolerations, and `more`.
    """
    trials = [
        (nodes, {_identity(reason): reason for reason in run_filters(fleet, info) if not reason.doubt})
        for nodes, info in _smallest_pods(fleet, more)
    ]
    found = []
    for key, reason in {key: reason for _, reasons in trials for key, reason in reasons.items()}.items():
        passing = (nodes - reasons[key].nodes if key in reasons else nodes for nodes, reasons in trials)
        if nodes := fleet.gpu_nodes - NodeSet.union(passing):
            found.append(replace(reason, nodes=nodes))
    return found


def blocking_taints(fleet: Fleet, more: Sequence[Toleration] = ()) -> dict[Taint, NodeSet]:
    """Returns the taints among the reasons of `blocking_reasons`, each with the GPU nodes that it blocks."""
    found = {reason.taint: reason.nodes for reason in blocking_reasons(fleet, more) if isinstance(reason, Untolerated)}
    return {taint: found[taint] for taint in fleet.index.taints if taint in found}


def _identity(reason: Reason) -> str:
    """Returns a key that is equal for reasons that differ only in their nodes."""
    return repr(replace(reason, nodes=NO_NODES))


def _smallest_pods(fleet: Fleet, more: Sequence[Toleration]) -> Iterator[tuple[NodeSet, PodInfo]]:
    """Yields a pod for each GPU resource and each model's tolerations, after the nodes that it is for."""
    policy = fleet.policy
    by_model: dict[tuple[Toleration, ...], NodeSet] = defaultdict(NodeSet)
    for group in fleet.card_groups:
        by_model[policy.tolerations_for(frozenset().union(*group.card.readings))] |= group.nodes
    # A node whose plugin is down will offer the resource that its taint names.
    silent = fleet.gpu_nodes - NodeSet.union(fleet.offering.values())
    asks = [([name], {name: 1}, nodes) for name, nodes in fleet.offering.items()]
    for names, requests, offering in [*asks, ([taint.key for taint in fleet.index.taints], {}, silent)]:
        gpus = {name: resource for name in names if (resource := policy.resources.get(name))}
        for own, nodes in by_model.items():
            if nodes & offering:
                tolerations = (*resource_tolerations(fleet, gpus), *policy.tolerations, *own, *more)
                yield nodes & offering, PodInfo(Pod(), requests, Constraints(tolerations=tolerations))
