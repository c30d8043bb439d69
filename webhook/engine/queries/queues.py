"""Finds where a queue of Kueue leads: its ClusterQueue, and the nodes to which it could send a workload's pods."""

from typing import NamedTuple

from webhook.engine.verdict import Verdict
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.fields import text_at
from webhook.kube.selectors import equalities
from webhook.sources.queues import CLUSTER_QUEUES, FLAVORS, LOCAL_QUEUES
from webhook.workloads.templates import QUEUE_LABEL


class FlavorNodes(NamedTuple):
    """A ClusterQueue, its flavors that cover a pod's GPUs, and the candidates that have the labels of one of them."""

    name: str
    flavors: list[str]
    nodes: NodeSet


def cluster_queue_of(fleet: Fleet, namespace: str, local_queue: str) -> str:
    """Returns the name of the ClusterQueue that a LocalQueue leads to, or "" if that is not known."""
    local = fleet.snapshot.objects(LOCAL_QUEUES).get(f"{namespace}/{local_queue}")
    return local.cluster_queue if local else ""


def flavor_nodes(fleet: Fleet, verdict: Verdict) -> FlavorNodes | None:
    """Returns where the queue can send the pods of one template, or None if it has no queue, or that is not known."""
    template, context, snapshot = verdict.template, verdict.context, fleet.snapshot
    if not (template and context and template.queued):
        return None
    places = (metadata for _, metadata in template.outer_metadata)
    names = (text_at(metadata, "labels", QUEUE_LABEL) for metadata in (*places, template.metadata))
    name = cluster_queue_of(fleet, template.namespace, next(filter(None, names), ""))
    queue, known = snapshot.objects(CLUSTER_QUEUES).get(name), snapshot.objects(FLAVORS)
    groups = (group for group in (queue.groups if queue else ()) if context.request.gpus.keys() & group.resources)
    flavors = [flavor for group in groups for flavor in group.flavors]
    if not flavors or not known.keys() >= set(flavors):
        return None
    nodes = NodeSet.union(fleet.index.meeting_all(equalities(known[flavor].node_labels)) for flavor in flavors)
    return FlavorNodes(name, flavors, nodes)
