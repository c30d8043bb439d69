"""Keeps a pod that shows no GPU request off GPU nodes: under guardOrdinaryPods, or while its claim is not known."""

from collections.abc import Iterator

from webhook.dra.products import GPU_DRIVERS
from webhook.engine.additions import resource_tolerations
from webhook.engine.context import PodContext
from webhook.engine.findings import Finding
from webhook.engine.placement.mutation import Mutation
from webhook.engine.placement.reservations import ReservedNodes
from webhook.engine.rules import for_claims
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.fit import judge_fit
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.selectors import HOSTNAME, Requirement, Term
from webhook.policy.policy import Rule
from webhook.sources.volumes import VOLUME_CLAIMS, VOLUMES
from webhook.text import listed, quote
from webhook.workloads.pod import Pod

ORDINARY_POD = "ordinary-pod-on-gpu-node"
MIRROR = "kubernetes.io/config.mirror"  # marks a static pod, which the kubelet runs already
_PRESENT = "nvidia.com/gpu.present"
UNKNOWN_CLAIM = "unknown-claim"


def guard_ordinary_pod(context: PodContext, off_gpus: Term) -> tuple[list[Finding], Mutation | None]:
    """Returns the finding that refuses a pod without GPUs, if any, and what to add to it under guardOrdinaryPods.

    `off_gpus` is the term that keeps it off GPU nodes. A pod that selects only nodes of its own reservation gets their
    tolerations instead.
    """
    pod, owns, fleet = context.pod, context.owns, context.fleet
    policy, index, own = fleet.policy, fleet.index, pod.constraints
    if not policy.source.guard_ordinary_pods or not fleet.known or _is_spared(pod) or _has_unknown_volume(pod, fleet):
        return [], None
    mutation, selected = Mutation(pod), index.selected(own) & (fleet.certain | fleet.remembered)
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
    if selected and selected <= closed and fleet.certain - fleet.gpu_nodes and lasting:
        headline = f"asks for no GPU, but selects only GPU nodes ({listed(fleet.card_titles(selected))})"
        fix = "Ask for a GPU, or remove the choice of nodes."
        return [Finding(ORDINARY_POD, context.selector_field, (headline, fix))], None
    fit = judge_fit(fleet, PodInfo(pod, pod.requests, mutation.constraints, mutation.additions))
    return [], mutation if fit.verdict == "fits" and policy.guards_nodes and not mutation.excess else None


def _is_spared(pod: Pod) -> bool:
    """Returns whether the guard leaves the pod alone.

    A DaemonSet's pod counts as dormant. A claim, another pod or a queue's flavor may lead to a GPU node alone.
    """
    return bool(pod.dormant or pod.partial or pod.queued or pod.claims or pod.follows_pods or MIRROR in pod.annotations)


def _has_unknown_volume(pod: Pod, fleet: Fleet) -> bool:
    """Returns whether the pod has a volume claim that is not known to be bound. Its disk may be on a GPU node."""
    claims = fleet.snapshot.objects(VOLUME_CLAIMS) if fleet.snapshot.knows(VOLUMES) else {}
    return not all((claim := claims.get(f"{pod.namespace}/{name}")) and claim.volume for name in pod.volume_claims)


def off_gpu_nodes(fleet: Fleet) -> Iterator[Requirement]:
    """Yields requirements that keep a pod off GPU nodes, by the labels that mark them.

    None of them rules out a known node that has no GPU.
    """
    index, left = fleet.index, fleet.gpu_nodes
    # Karpenter ignores a pod that speaks of host names, and under any autoscaler they go out of date.
    by_name = () if fleet.autoscaler else (HOSTNAME,)
    for key in (*(label.key for label in fleet.labels_in_use), _PRESENT, *by_name):
        by_value, labelled = index.values(key)
        marks = {value: nodes for value, nodes in by_value.items() if nodes <= fleet.gpu_nodes}
        if key == HOSTNAME:
            marks = {value: nodes for value, nodes in marks.items() if nodes & left}
        if (marked := NodeSet.union(marks.values())) & left:
            whole = marked == labelled and key not in (HOSTNAME, _PRESENT)
            yield Requirement(key, "DoesNotExist") if whole else Requirement(key, "NotIn", tuple(sorted(marks)))
            left -= marked


def guard_unknown_claim(
    context: PodContext, reserved_nodes: ReservedNodes | None, final: bool
) -> tuple[list[Finding], Mutation | None]:
    """Returns the finding that refuses the pod, if any, and what to add to it if it shows no other request for GPUs.

    A claim that is not known, as when a pod is created before its template, may turn out to be for any GPUs, and a pod
    cannot be placed once it exists. So the pod is kept off the nodes that a reservation or a rule guards. Where a rule
    would take a GPU node from it, or no node would be left, it is refused instead: its controller tries again, and
    succeeds once the claim is there.
    """
    pod, fleet = context.pod, context.fleet
    claim = context.claims.first_unknown if context.claims else None
    if not (claim and pod.is_pod and _has_gpu_classes(fleet)):
        return [], None
    rule = _rule_that_needs_the_pod(context)
    reachable = selected = fleet.index.selected(pod.constraints)
    if not (context.request or pod.gains_tolerations):
        reachable = selected - fleet.index.tainted_against(pod.constraints)
    reserved = NodeSet.union(nodes for _, nodes in reserved_nodes.by_reservation) if reserved_nodes else NO_NODES
    fix = "Apply the claim or its template first, and then the pod."

    mutation = Mutation(pod)
    if rule and rule.mode == "enforce" and (off_gpus := tuple(off_gpu_nodes(fleet))):
        mutation.require((off_gpus,), (rule.name,))  # it cannot reach them now, but a toleration can be added later
    if reserved_nodes and context.policy.guards_nodes:
        mutation.require(reserved_nodes.clause)
    can_be_narrowed = not (pod.unread or mutation.excess)

    if rule and selected & fleet.gpu_nodes:
        would_lose_a_node = reachable & fleet.gpu_nodes or selected <= fleet.gpu_nodes
        if would_lose_a_node or not can_be_narrowed:
            headline = f"{claim.problem}, so the pod cannot be held to rule {quote(rule.name)}"
            return [Finding(UNKNOWN_CLAIM, claim.field, (headline, fix), rule.name)], None
    if selected & reserved and not context.request:
        was_skipped = final and context.policy.guards_nodes and selected & reserved & fleet.live
        if selected <= reserved or was_skipped or not can_be_narrowed:
            headline = f"{claim.problem}, and the pod could take GPUs on a node that is reserved for others"
            return [Finding(UNKNOWN_CLAIM, claim.field, (headline, fix))], None
    return [], mutation if mutation.additions and can_be_narrowed else None


def _has_gpu_classes(fleet: Fleet) -> bool:
    """Returns whether any claim could get a GPU in this cluster."""
    classes = fleet.devices.classes
    return any(classes.drivers(name) & GPU_DRIVERS.keys() for name in classes.named)


def _rule_that_needs_the_pod(context: PodContext) -> Rule | None:
    """Returns a rule that the claim's own selector will not carry. One that is enforced comes first."""
    carried = for_claims(context.rules, context.pod.namespace, context.policy)

    def needs_the_pod(rule: Rule) -> bool:
        caps = (rule.source.max_gpus_per_pod, rule.source.max_per_gpu, rule.source.max_runtime)
        has_cap = any(cap is not None for cap in caps)
        selects_nodes = bool(rule.node_terms or rule.source.set.node_selector)
        limits_cards = rule.restricts_cards or bool(rule.source.whole_cards)
        return has_cap or selects_nodes or (limits_cards and rule not in carried)

    return min(filter(needs_the_pod, context.rules), key=lambda rule: rule.mode != "enforce", default=None)
