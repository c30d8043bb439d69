"""Holds a pod to the rules while one of its claims is not known, as when it is created before its template.

Such a claim may turn out to be for any GPUs, and a pod cannot be placed once it exists. So the pod is kept off the
nodes that a reservation or a rule guards. Where a rule would take a GPU node from it, or no node would be left, it is
refused instead: its controller tries again, and succeeds once the claim is there.
"""

from webhook.dra.products import GPU_DRIVERS
from webhook.engine.claims.restricted import for_claims
from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import AnyPod
from webhook.engine.ordinary_pods import off_gpu_nodes
from webhook.engine.placement.mutation import Mutation
from webhook.engine.placement.reservations import Fence
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.policy.policy import Rule
from webhook.text import quote

UNKNOWN_CLAIM = "unknown-claim"


def guard_unknown_claim(pod: AnyPod, fence: Fence | None, final: bool) -> tuple[list[Finding], Mutation | None]:
    """Returns the finding that refuses the pod, if any, and what to add to it if it shows no other request for GPUs."""
    spec, fleet, claim = pod.spec, pod.fleet, pod.claims and pod.claims.first_unknown
    if not (claim and spec.is_pod and _has_gpu_classes(fleet)):
        return [], None
    rule = _rule_that_needs_the_pod(pod)
    selected = fleet.index.selected(spec.constraints)
    reachable = (
        selected if pod.request or spec.gains_tolerations else selected - fleet.index.tainted_against(spec.constraints)
    )
    reserved = NodeSet.union(nodes for _, nodes in fence.reserved) if fence else NO_NODES
    fix = "Apply the claim or its template first, and then the pod."

    mutation = Mutation(spec)
    if rule and rule.mode == "enforce" and (off_gpus := tuple(off_gpu_nodes(fleet))):
        mutation.require((off_gpus,), (rule.name,))  # it cannot reach them now, but a toleration can be added later
    if fence and pod.policy.guards_nodes:
        mutation.require(fence.clause)
    can_be_narrowed = not (spec.unread or mutation.excess)

    if rule and selected & fleet.gpu_nodes:
        would_lose_a_node = reachable & fleet.gpu_nodes or selected <= fleet.gpu_nodes
        if would_lose_a_node or not can_be_narrowed:
            headline = f"{claim.problem}, so the pod cannot be held to rule {quote(rule.name)}"
            return [Finding(UNKNOWN_CLAIM, claim.field, (headline, fix), rule.name)], None
    if selected & reserved and not pod.request:
        was_skipped = final and pod.policy.guards_nodes and selected & reserved & fleet.live
        if selected <= reserved or was_skipped or not can_be_narrowed:
            headline = f"{claim.problem}, and the pod could take GPUs on a node that is reserved for others"
            return [Finding(UNKNOWN_CLAIM, claim.field, (headline, fix))], None
    return [], mutation if mutation.additions and can_be_narrowed else None


def _has_gpu_classes(fleet: Fleet) -> bool:
    """Returns whether any claim could get a GPU in this cluster."""
    classes = fleet.devices.classes
    return any(classes.drivers(name) & GPU_DRIVERS.keys() for name in classes.named)


def _rule_that_needs_the_pod(pod: AnyPod) -> Rule | None:
    """Returns a rule that the claim's own selector will not carry. One that is enforced comes first."""
    carried = for_claims(pod.rules, pod.spec.namespace, pod.policy)

    def needs_the_pod(rule: Rule) -> bool:
        caps = (rule.source.max_gpus_per_pod, rule.source.max_per_gpu, rule.source.max_runtime)
        has_cap = any(cap is not None for cap in caps)
        selects_nodes = bool(rule.node_terms or rule.source.set.node_selector)
        return has_cap or selects_nodes or (rule.restricts_cards and rule not in carried)

    return min(filter(needs_the_pod, pod.rules), key=lambda rule: rule.mode != "enforce", default=None)
