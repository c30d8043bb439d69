"""Reads a cluster's pods, workloads and reports in one pass, and finds the workloads that do not run in full."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.engine.engine import Engine
from webhook.engine.workload.defaults import with_runtime
from webhook.files.document import Document
from webhook.fleet.snapshot import Snapshot, collection_of
from webhook.kube.fields import Json, MalformedField, dig, text_at
from webhook.running.owners import Ref, is_pod, ref_of
from webhook.running.signals import QueuedWorkload, Signals, condition_of
from webhook.running.times import time_at
from webhook.running.usage import Allocation, has_finished
from webhook.running.workloads import Trimmer, may_start_pods
from webhook.workloads.identity import controller_of
from webhook.workloads.workload import Workload, read_workload

DEFAULT_SCHEDULER = "default-scheduler"


class Shortfall(NamedTuple):
    """A workload that has fewer pods than it asks for."""

    ref: Ref
    has: int
    lacks: int


@dataclass(slots=True)
class Backlog:
    """All that does not run under one top owner."""

    pods: dict[Ref, Json] = field(default_factory=dict)  # those that wait for a node
    shortfalls: list[Shortfall] = field(default_factory=list)
    held: list[QueuedWorkload] = field(default_factory=list)  # those that Kueue has not admitted


class Census:
    """Takes in objects in any order. Of a pod that has its node, it keeps only what that pod holds."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._trimmer = engine, Trimmer([engine.policy])
        self._snapshot: Snapshot | None = None  # the engine's, with what only these objects add to it
        self.allocation = Allocation()
        self.owners = self.allocation.owners
        self.signals = Signals(engine.exempt)
        self.waiting: dict[Ref, Json] = {}
        self.workloads: dict[Ref, Workload] = {}  # those that may ask for GPUs and have not ended
        self._delegating: set[Ref] = set()  # the owners of other workloads, which make the pods for them
        self.last_scheduled: dict[str, str] = {}  # by scheduler, when it last wrote a verdict on a pod
        self.hides_nodes = not engine.fleet.given
        self.only_namespace = ""  # set where the pods of other namespaces could not be read

    def add(self, document: Document) -> None:
        """Takes in one object of any kind. Raises InputError if it is malformed."""
        obj = document.value
        ref = ref_of(obj, "default")
        if is_pod(ref):
            self.allocation.add(ref, document)
            self._add_pod(ref, obj)
            return
        try:
            self._add_to_snapshot(ref, obj)
        except MalformedField as error:
            raise document.error(error.path, str(error)) from None
        if not self.signals.add(ref, obj):
            self.owners.add(ref, obj)
            self._add_workload(ref, obj)

    def _add_pod(self, ref: Ref, pod: Json) -> None:
        if looked := condition_of(pod, "PodScheduled"):
            scheduler, when = scheduler_of(pod), time_at(looked, "lastTransitionTime")
            if text_at(looked, "reason") != "SchedulingGated":  # the API server writes that one
                self.last_scheduled[scheduler] = max(self.last_scheduled.get(scheduler, ""), when)
        if has_finished(pod) or dig(pod, "metadata", "deletionTimestamp"):
            return
        fleet, node = self._engine.fleet, text_at(pod, "spec", "nodeName")
        has_lost_node = (
            fleet.known and node not in fleet.snapshot.nodes and text_at(pod, "status", "phase") != "Running"
        )
        if not node or has_lost_node:
            self.owners.add(ref, pod)
            self.waiting[ref] = _without_managed_fields(pod)

    def _add_workload(self, ref: Ref, obj: Json) -> None:
        workload = with_runtime(read_workload(_without_managed_fields(obj), ref.namespace), self._engine.fleet.snapshot)
        if not workload.pod_sets:
            return
        if controller_of(obj.get("metadata")):
            self._delegating.update(self.owners.chain(ref)[1:])
        is_going = may_start_pods(obj) and not dig(obj, "metadata", "deletionTimestamp")
        # What has a schedule makes other workloads, at their time. Those may be of an earlier template.
        has_schedule = dig(obj, "spec", "schedule") or dig(obj, "spec", "schedules")
        pods = (self._engine.read(template) for template in workload.templates if not template.tentative)
        if is_going and not has_schedule and any(map(self._trimmer.may_ask_for_gpus, pods)):
            self.workloads[ref] = workload

    def _add_to_snapshot(self, ref: Ref, obj: Json) -> None:
        """Keeps a namespace, or a quota, a queue or their like if the engine's snapshot lacks that kind."""
        known = self._engine.fleet.snapshot
        if (collection := collection_of(obj)) is None:
            is_new = ref.kind == "Namespace" and ref.name not in known.namespaces
        else:
            is_new = not known.knows(collection)
        if is_new:
            self._snapshot = self._snapshot or known.copy()
            self._snapshot.add(obj)

    def engine(self) -> Engine:
        """Returns the engine, which now also knows the quotas, queues and namespaces that were among the objects."""
        if self._snapshot:
            self._engine, self._snapshot = self._engine.with_snapshot(self._snapshot), None
        return self._engine

    def references(self) -> dict[Ref, Json]:
        """Returns the apiVersion and uid of each workload and waiting pod, and of their controllers."""
        found = {}
        objects = {ref: workload.object for ref, workload in self.workloads.items()} | self.waiting
        for ref, obj in objects.items():
            if (parent := self.owners.chain(ref)[1:2]) and (controller := controller_of(obj.get("metadata"))):
                found[parent[0]] = {key: text_at(controller, key) for key in ("apiVersion", "uid")}
        for ref, obj in objects.items():
            found[ref] = {"apiVersion": text_at(obj, "apiVersion"), "uid": text_at(obj, "metadata", "uid")}
        return found

    def pod_counts(self) -> Counter[Ref]:
        """Returns, for each workload, how many unfinished pods are under it."""
        pods = self.allocation.pods.keys() | self.waiting.keys()
        return Counter(owner for pod in pods for owner in self.owners.chain(pod)[1:])

    def runs_elsewhere(self, ref: Ref) -> bool:
        """Returns whether MultiKueue has given the object or an owner to another cluster. Its pods here stay gated."""
        return bool(self.signals.dispatched) and not self.signals.dispatched.isdisjoint(self.owners.chain(ref))

    def backlogs(self) -> dict[Ref, Backlog]:
        """Returns what does not run, by top owner. An owner may turn out to ask for no GPU."""
        found: dict[Ref, Backlog] = defaultdict(Backlog)
        for ref in sorted(self.waiting):
            if not self.runs_elsewhere(ref):
                found[self.owners.top(ref)].pods[ref] = self.waiting[ref]
        counts = self.pod_counts()
        for ref in sorted(self.workloads.keys() - self._delegating):
            if (lacks := wanted_pods(self.workloads[ref]) - counts[ref]) > 0 and not self.runs_elsewhere(ref):
                found[self.owners.top(ref)].shortfalls.append(Shortfall(ref, counts[ref], lacks))
        for _, queued in sorted(self.signals.queued.items()):
            if not (queued.is_admitted or queued.runs_elsewhere):
                for top in dict.fromkeys(map(self.owners.top, queued.owners)):
                    if top in found or top in self.workloads:
                        found[top].held.append(queued)
        return dict(found)


def wanted_pods(workload: Workload) -> int:
    """Returns how many pods the workload should have now. It is 0 where its kind does not tell."""
    counts = [each.at_once for each in workload.pod_sets if each.template.count and not each.template.dormant]
    wanted = min(filter(None, counts), default=0) if workload.staged else sum(counts)
    succeeded, completions = dig(workload.object, "status", "succeeded"), dig(workload.object, "spec", "completions")
    if isinstance(succeeded, int) and succeeded:
        # A Job without `completions` starts no more pods once one has succeeded.
        return min(wanted, completions - succeeded) if isinstance(completions, int) else 0
    return wanted


def scheduler_of(pod: Json) -> str:
    """Returns the name of the scheduler that the pod goes to."""
    return text_at(pod, "spec", "schedulerName") or DEFAULT_SCHEDULER


def _without_managed_fields(obj: Json) -> Json:
    """Returns the object without `managedFields`, which nothing reads and which can be most of it."""
    if not dig(obj, "metadata", "managedFields"):
        return obj
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}
