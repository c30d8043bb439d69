"""Finds why Kueue has not admitted a workload, and whether a queue of Volcano or KAI Scheduler is full."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from webhook.engine.findings import Finding
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import Json, text_at
from webhook.running.census import Census
from webhook.running.owners import Ref
from webhook.running.pending.causes import Cause, holders_text, missing_object, says, stuck_on, unexplained
from webhook.running.room import Holder, Holders, first_holders
from webhook.running.signals import FULL_QUEUE, UNSCHEDULABLE, QueuedWorkload, Signals, condition_of, message_at
from webhook.sources.queues import LOCAL_QUEUES

_IN_USE = re.compile(r"insufficient unused quota|borrowing limit for|Pending the preemption|Preempted to")
_TOO_LARGE = "> maximum capacity"
_CLOSED = re.compile(r"Queue \S+ is (?:inactive|stopped)")
_NOTHING_HELD = re.compile(r"(?:currently|while) 0 ")  # KAI's queue is then too small, and waiting does not help
_POD_GROUP = "scheduling.k8s.io/group-name"


def full_queue(signals: Signals, ref: Ref, obj: Json) -> Cause | None:
    """Returns the cause if Volcano or KAI says that the queue of a pod or a job is full, or else None.

    Volcano says so only on the PodGroup. A pod names that, and a Volcano Job's is named after the job.
    """
    group = text_at(obj, "metadata", "annotations", _POD_GROUP) or f"{ref.name}-{text_at(obj, 'metadata', 'uid')}"
    events = signals.events_of(ref, obj, UNSCHEDULABLE)
    events += signals.events_of(Ref(ref.namespace, "PodGroup", group), {}, UNSCHEDULABLE)
    for said in (message_at(condition_of(obj, "PodScheduled")), *(event.message for event in events)):
        if FULL_QUEUE.search(said) and not _NOTHING_HELD.search(said):
            return Cause("waiting", "queue-in-use", f"Its queue has no room for it. {says('the scheduler', said)}")
    return None


class Queued:
    """Compares the Workloads that wait with those that hold their queue's quota."""

    def __init__(self, fleet: Fleet, census: Census, now: str) -> None:
        self._fleet, self._census, self._now = fleet, census, now
        self._holding: dict[str, list[QueuedWorkload]] = defaultdict(list)
        self._cluster_queues: dict[tuple[str, str], str] = {}  # by LocalQueue, as admitted Workloads show them
        for ref, queued in census.signals.queued.items():
            if queued.cluster_queue and queued.owners:
                self._holding[queued.cluster_queue].append(queued)
                self._cluster_queues[ref.namespace, queued.local_queue] = queued.cluster_queue
        self._failing = {census.owners.top(p): use.failing for p, use in census.allocation.pods.items() if use.failing}
        self._holders = cache(self._find_holders)

    def cause_of(self, owner: Ref, queued: QueuedWorkload, suspicions: Sequence[Finding]) -> Cause:
        """Returns why a Workload waits in which the engine finds no sure obstacle. `suspicions` are the unsure ones."""
        said = says("Kueue", queued.message) if queued.message else "Kueue has not said why."
        if not queued.is_active:
            return unexplained("Kueue will not admit it until spec.active of its Workload is true again.", "author")
        if queued.cluster_queue:
            return unexplained(f"It has its quota, and waits for an admission check. {said}")
        if missing := missing_object("Kueue", queued.message):
            return missing
        local = self._fleet.snapshot.objects(LOCAL_QUEUES).get(f"{owner.namespace}/{queued.local_queue}")
        name = local.cluster_queue if local else self._cluster_queues.get((owner.namespace, queued.local_queue), "")
        title = f"queue {queued.local_queue}" + (f" (ClusterQueue {name})" if name else "")
        holders = self._holders(name)
        # Behind the head of a StrictFIFO queue, Kueue does not try a Workload, and so says nothing of it.
        if _IN_USE.search(queued.message) or (holders.first and not queued.message):
            held = f"Held by {holders_text(holders, self._now)}." if holders.first else said
            more = " Workloads of other namespaces may hold more." if self._census.only_namespace else ""
            return Cause("waiting", "queue-in-use", f"The quota of {title} is in use. {held}{more}")
        if _TOO_LARGE in queued.message:
            return Cause("stuck", "queue-never-admits", f"It asks for more than {title} can give. {said}", "author")
        if _CLOSED.search(queued.message):
            return Cause("stuck", "queue-never-admits", f"Its {title} admits nothing now. {said}", "platform")
        if queued.message and (hint := next((f for f in suspicions if f.code == "queue-never-admits"), None)):
            return stuck_on(hint)._replace(message=f"{stuck_on(hint).message} {said}")
        return unexplained(f"It waits in {title}. {said}")

    def _find_holders(self, cluster_queue: str) -> Holders:
        """Returns who holds the GPUs of a ClusterQueue's quota."""
        found = []
        for queued in self._holding.get(cluster_queue, ()):
            owner = self._census.owners.top(queued.owners[0])
            if gpus := sum(amount for name, amount in queued.usage.items() if self._fleet.policy.resources.get(name)):
                found.append(Holder(owner, gpus, queued.since, self._failing.get(owner, "")))
        return first_holders(found)
