"""Decides whether a pod is drawn to the nodes that other GPU pods use, so that whole nodes stay free."""

from webhook.autoscalers.karpenter.labels import KARPENTER
from webhook.engine.placement.mutation import Mutation
from webhook.fleet.derived import in_namespace
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.sharing.scheme import DEFAULT_SCHEDULER
from webhook.sources.quotas import QUOTAS
from webhook.sources.quotas import SOURCE as QUOTA_SOURCE
from webhook.workloads.limits import has_room_for_extras
from webhook.workloads.metadata import PACK

CROSS_NAMESPACE = "CrossNamespacePodAffinity"


def why_not_packed(mutation: Mutation, fleet: Fleet, nodes: NodeSet) -> str:
    """Returns a clause that says why the pod is not packed, or "" if it is.

    `mutation` has all else that is added to the pod, and `nodes` are those that it then fits.
    """
    pod = mutation.pod
    if pod.constraints.node_name:
        return "it names its node"
    if (mutation.fields.get("schedulerName") or pod.scheduler_name) not in ("", DEFAULT_SCHEDULER):
        return "it goes to another scheduler"
    if pod.pod_affinity.keeps_apart:
        return "it has pod anti-affinity or a spread constraint of its own"
    if pod.labels.get(PACK, "true") != "true":
        return f"its label {PACK} is not true"
    if pod.pod_affinity.is_malformed or not has_room_for_extras(pod.size):
        return "its affinity cannot be added to"
    # Karpenter takes a preference for a requirement, and gives up all node affinity terms but the last before it gives
    # up that. So once the nodes in use were full, it would try to launch a node only for the last term.
    if KARPENTER in fleet.unknown.autoscalers and len(mutation.constraints.terms or ()) > 1:
        return "Karpenter would then launch nodes for only the last term of its node affinity"
    if _prefers_some(mutation, fleet, nodes):
        return "it prefers some nodes, and packing could outweigh that"
    return ""


def _prefers_some(mutation: Mutation, fleet: Fleet, nodes: NodeSet) -> bool:
    """Returns whether the pod has a preferred node affinity that may tell these nodes apart.

    The scheduler scales node affinity and pod affinity each to the same range, whatever their weights. So a second
    choice that is in use would beat a first choice that is empty.
    """
    terms = (*mutation.pod.preferences, *(term for _, term in mutation.preferences))
    preferred = (nodes & fleet.index.meeting_all(term, certain=True) for term in terms if term)
    return any(not nodes or (some and some != nodes) for some in preferred)


def may_cross_namespaces(namespace: str, fleet: Fleet) -> bool:
    """Returns whether a pod affinity to other namespaces is safe here. A quota with that scope could refuse the pod.

    It is not safe where the quotas are kept from us. A file of nodes that has no quota stands for a cluster with none.
    """
    snapshot = fleet.snapshot
    if QUOTA_SOURCE.name in snapshot.failing | snapshot.ignored or snapshot.has_unread(QUOTAS, namespace):
        return False
    quotas = in_namespace(fleet, QUOTAS, namespace)
    return not any(scope.key == CROSS_NAMESPACE for quota in quotas for scope in quota.scopes)
