"""Reads what stops a Kueue queue for a whole namespace: a missing object, namespaceSelector and stopPolicy."""

from collections.abc import Iterable, Iterator
from typing import Any

from webhook.engine.workload.pod_sets import JudgedWorkload
from webhook.fleet.snapshot import Snapshot
from webhook.kube.selectors import matches
from webhook.policy.policy import NAMESPACE_NAME_LABEL
from webhook.queues.cohorts import CohortMember
from webhook.queues.kueue import LocalQueue, Reason
from webhook.sources.queues import ADMISSION_CHECKS, CLUSTER_QUEUES, FLAVORS, LOCAL_QUEUES, TOPOLOGIES
from webhook.sources.source import Collection
from webhook.text import listed, quote


def missing_objects(snapshot: Snapshot, namespace: str, name: str) -> Iterator[str]:
    """Yields a clause for each kind of object that a LocalQueue needs, and that is known not to exist."""

    def absent(collection: Collection[Any], names: Iterable[str]) -> str:
        return listed(n for n in names if n not in snapshot.objects(collection)) if snapshot.knows(collection) else ""

    if not (local := snapshot.objects(LOCAL_QUEUES).get(f"{namespace}/{name}")):
        if namespace and snapshot.knows(LOCAL_QUEUES) and not snapshot.has_unread(LOCAL_QUEUES, namespace):
            yield f"there is no LocalQueue {quote(name)} in namespace {namespace}"
        return
    if not (queue := snapshot.objects(CLUSTER_QUEUES).get(local.cluster_queue)):
        if snapshot.knows(CLUSTER_QUEUES):
            yield f"LocalQueue {name} leads to ClusterQueue {quote(local.cluster_queue)}, and there is none"
        return
    flavors = [flavor for group in queue.groups for flavor in group.flavors]
    for collection, names in ((FLAVORS, flavors), (ADMISSION_CHECKS, queue.admission_checks)):
        if found := absent(collection, names):
            yield f"ClusterQueue {local.cluster_queue} lists the {collection.kind} {found}, and there is none"
    existing = filter(None, map(snapshot.objects(FLAVORS).get, flavors))
    if found := absent(TOPOLOGIES, (flavor.topology for flavor in existing if flavor.topology)):
        yield f"a flavor of ClusterQueue {local.cluster_queue} names the Topology {found}, and there is none"


def why_closed(judged: JudgedWorkload, local: LocalQueue, queue: CohortMember) -> Reason | None:
    """Returns why the queue admits nothing from the workload's namespace, or None if it may."""
    namespace, labels = judged.workload.namespace, judged.namespace_labels
    if queue.namespace_selector is None:
        if judged.fleet.snapshot.has_all_fields(CLUSTER_QUEUES, local.cluster_queue):
            fix = "Ask the platform team to give it one. `namespaceSelector: {}` admits every namespace."
            return Reason("the ClusterQueue has no namespaceSelector, so it admits no namespace", fix)
    else:
        # Of a namespace that was not given, only the label with its name is known.
        known = [each for each in queue.namespace_selector if labels is not None or each.key == NAMESPACE_NAME_LABEL]
        if not matches(known, {**(labels or {}), NAMESPACE_NAME_LABEL: namespace}):
            text = f"the ClusterQueue's namespaceSelector does not match namespace {namespace}"
            return Reason(text, "Use another queue, or ask the platform team.")
    for kind, policy in (("LocalQueue", local.stop_policy), ("ClusterQueue", queue.stop_policy)):
        if policy:
            return Reason(f"the {kind} has stopPolicy: {policy}", "It waits until that is lifted.", certain=False)
    return None
