"""guardOrdinaryPods: keeps a pod that needs no GPU off the GPU nodes, wherever it has somewhere else to run."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.mutations import resource_tolerations
from webhook.engine.placement.mutation import Mutation
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.fit import judge_fit
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.selectors import HOSTNAME, Requirement, Term
from webhook.policy.policy import Reservation
from webhook.sources.volumes import CLAIMS, VOLUMES
from webhook.text import listed
from webhook.workloads.pod import Pod

ORDINARY_POD = "ordinary-pod-on-gpu-node"
_MIRROR = "kubernetes.io/config.mirror"  # the kubelet runs it already
_PRESENT = "nvidia.com/gpu.present"


def guard_ordinary_pod(
    pod: Pod, owns: tuple[Reservation, ...], fleet: Fleet, off_gpus: Term
) -> tuple[list[Finding], Mutation | None]:
    policy, index, own = fleet.policy, fleet.index, pod.constraints
    if not policy.source.guard_ordinary_pods or not fleet.known or _is_spared(pod) or _has_unknown_volume(pod, fleet):
        return [], None
    mutation, selected = Mutation(pod), index.selected(own) & (fleet.present | fleet.remembered)
    for reservation in owns:
        if selected and selected <= index.meeting_all(reservation.nodes):
            offered = (name for name, nodes in fleet.offering.items() if nodes & selected)
            gpus = {name: resource for name in offered if (resource := policy.resources.get(name))}
            mutation.tolerate((*resource_tolerations(fleet, gpus), *reservation.tolerations))
            return [], mutation if policy.places_pods else None

    if not off_gpus:
        return [], None
    mutation.require((off_gpus, *(reservation.nodes for reservation in owns)))
    closed = fleet.gpu_nodes - NodeSet.union(index.meeting_all(reservation.nodes) for reservation in owns)
    # Under an autoscaler, a selector that only GPU nodes meet today may be met by others tomorrow.
    lasting = not fleet.autoscaler or own.node_name or mutation.constraints.is_contradictory()
    if selected and selected <= closed and fleet.present - fleet.gpu_nodes and lasting:
        field = "nodeName" if own.node_name else "nodeSelector" if own.selector else "affinity"
        lines = (
            f"asks for no GPU, but selects only GPU nodes ({listed(fleet.titles(selected))})",
            "Ask for a GPU, or remove the choice of nodes.",
        )
        return [Finding(ORDINARY_POD, (*pod.path, field), lines)], None
    fit = judge_fit(fleet, PodInfo(pod, pod.requests, mutation.constraints, mutation.additions))
    return [], mutation if fit.verdict == "fits" and policy.guards_nodes and not mutation.excess else None


def _is_spared(pod: Pod) -> bool:
    """A DaemonSet is dormant. A claim, another pod or a queue's flavor may lead to a GPU node alone."""
    return bool(
        pod.dormant or pod.partial or pod.queued or pod.claims or pod.follows_pods or _MIRROR in pod.annotations
    )


def _has_unknown_volume(pod: Pod, fleet: Fleet) -> bool:
    """Its disk may be on a GPU node."""
    bound = fleet.snapshot.objects(CLAIMS) if fleet.snapshot.knows(VOLUMES) else {}
    return not all(f"{pod.namespace}/{name}" in bound for name in pod.volume_claims)


def off_gpu_nodes(fleet: Fleet) -> Iterator[Requirement]:
    """By the labels that mark GPU nodes. None of them rules out a known node that has no GPU."""
    index, left = fleet.index, fleet.gpu_nodes
    # Karpenter ignores a pod that speaks of host names, and under any autoscaler they go out of date.
    for key in (*(label.key for label in fleet.labels_in_use), _PRESENT, *[HOSTNAME] * (not fleet.autoscaler)):
        by_value, labelled = index.values(key)
        marks = {value: nodes for value, nodes in by_value.items() if nodes <= fleet.gpu_nodes}
        marks = marks if key != HOSTNAME else {value: nodes for value, nodes in marks.items() if nodes & left}
        if (marked := NodeSet.union(marks.values())) & left:
            whole = marked == labelled and key not in (HOSTNAME, _PRESENT)
            yield Requirement(key, "DoesNotExist") if whole else Requirement(key, "NotIn", tuple(sorted(marks)))
            left -= marked
