"""Gives each GPU workload that does not run its state, its cause and who can act.

`pending`, `explain` and the page of `fleet` all show this one answer. What lasts comes from the engine, and only what
changes by the minute is added here.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from webhook.engine.findings import Finding
from webhook.engine.queries.as_stored import (
    OF_SPARE_PODS,
    StoredJudge,
    StoredPod,
    StoredWorkload,
    obstacles_in,
    unowned,
)
from webhook.engine.verdict import Verdict
from webhook.kube.fields import Json, dig
from webhook.running.census import Backlog, Census, Shortfall, wanted_pods
from webhook.running.owners import Ref
from webhook.running.pending.causes import STATES, Cause, finding_text, stuck_on, unexplained
from webhook.running.pending.queued import Queued, full_queue
from webhook.running.pending.uncreated import Uncreated
from webhook.running.pending.unscheduled import Unscheduled, WaitingPod
from webhook.running.room import Room
from webhook.running.times import time_at
from webhook.sources.dra import DEVICE_CLASSES
from webhook.workloads.pod import read_pod
from webhook.workloads.templates import QUEUE_LABEL, gates, read_created_pod
from webhook.workloads.workload import is_suspended

# Returns the installed webhook's verdicts on an object, for someone who may not read the nodes.
AskWebhook = Callable[[Json], Sequence[Verdict]]

# What these fields name matters until a pod is made and admitted, and then no longer.
_BEFORE_SCHEDULING = ("runtimeClassName", "priorityClassName", QUEUE_LABEL)
_ACTORS = {"author": " Its author can act.", "platform": " The platform team can act.", None: ""}
_STATES = {"stuck": "is stuck", "waiting": "is waiting", "unknown": "does not run, and the cause is unknown"}


class Diagnosis(NamedTuple):
    """Why one top owner does not run in full."""

    owner: Ref
    pods: int  # that wait or are lacking
    since: str
    cause: Cause

    @property
    def order(self) -> tuple[object, ...]:
        """Returns a key that sorts the stuck ones first, and then those that have waited longest."""
        return STATES.index(self.cause.state), self.since, self.owner

    @property
    def sentence(self) -> str:
        """Returns the whole answer as running text."""
        state, code, message, action = self.cause
        return f"{self.owner.title} {_STATES[state]} [{code}]: {message}{_ACTORS[action]}"

    def to_json(self) -> Json:
        state, code, message, action = self.cause
        answer = {"state": state, "cause": code, "message": message, "action": action}
        return {**self.owner.to_json(), "pods": self.pods, "since": self.since or None, **answer}


class _Part(NamedTuple):
    """Some pods of a workload that do not run for one cause."""

    cause: Cause
    pods: int
    since: str


class Diagnoser:
    """Finds the causes for one census of a cluster. `now` is the time at which that was taken."""

    def __init__(self, census: Census, now: str, ask_webhook: AskWebhook | None = None) -> None:
        engine = census.engine()
        self._census, self._fleet, self._ask_webhook = census, engine.fleet, ask_webhook
        self._judge, room = StoredJudge(engine), Room(engine.fleet, census.allocation)
        self._unscheduled = Unscheduled(engine.fleet, census, room, now)
        self._uncreated = Uncreated(census, room, now)
        self._queued = Queued(engine.fleet, census, now)
        # These two are for the owner in hand.
        self._workloads: dict[Ref, StoredWorkload] = {}
        self._answers: dict[object, Sequence[Verdict]] = {}

    def diagnose(self, owner: Ref, backlog: Backlog) -> Diagnosis | None:
        """Returns the most pressing cause among an owner's pods, or None if it needs no GPU or nothing is amiss."""
        self._workloads, self._answers = {}, {}
        pods = [WaitingPod(ref, obj, self._judge_pod(ref, obj)) for ref, obj in backlog.pods.items()]
        below = [*backlog.pods, *(shortfall.ref for shortfall in backlog.shortfalls), owner]
        from_the_top = dict.fromkeys(each for ref in below for each in reversed(self._census.owners.chain(ref)))
        workloads = [ref for ref in from_the_top if ref in self._census.workloads]
        with_gpus = [pod for pod in pods if self._has_gpus(pod)]
        if not (with_gpus or any(self._judge_workload(ref).has_gpus for ref in workloads)):
            return None
        parts = list(self._held(owner, backlog, pods, workloads))
        if backlog.held:  # pods behind Kueue's gate are counted with their Workload, and a suspended one makes none
            pods = [pod for pod in pods if not gates(pod.object.get("spec") or {})]
        parts += (self._waiting(pod, len(with_gpus)) for pod in sorted(pods, key=lambda pod: not pod.stored.context))
        parts += filter(None, (self._lacking(shortfall, bool(backlog.held)) for shortfall in backlog.shortfalls))
        if not parts:
            return None
        cause = min((part.cause for part in parts), key=lambda cause: STATES.index(cause.state))
        since = min((part.since for part in parts if part.since), default="")
        return Diagnosis(owner, sum(part.pods for part in parts), since, cause)

    def _has_gpus(self, pod: WaitingPod) -> bool:
        """Returns whether the pod asks for a GPU, or may do so through a claim that is missing or hidden from us."""
        hidden = dig(pod.object, "spec", "resourceClaims") and not self._fleet.snapshot.knows(DEVICE_CLASSES)
        return bool(pod.stored.context or pod.stored.obstacles or hidden)

    def _judge_pod(self, ref: Ref, obj: Json) -> StoredPod:
        if (template := read_created_pod(obj, ref.namespace)) is None:
            return StoredPod([])
        stored = self._judge.judge_pod(template)
        if not stored.context:
            return stored
        if self._ask_webhook:
            pod = read_pod(template)
            if (alike := (pod.containers, pod.constraints)) not in self._answers:
                self._answers[alike] = self._ask_webhook(obj)
            for verdict in self._answers[alike]:
                fit = verdict.fit if verdict.fit and self._census.hides_nodes else stored.fit
                stored = stored._replace(obstacles=stored.obstacles or obstacles_in(verdict.findings), fit=fit)
        return stored._replace(obstacles=stored.obstacles or self._judge.judge_queued_pod(obj, ref.namespace))

    def _judge_workload(self, ref: Ref) -> StoredWorkload:
        if ref not in self._workloads:
            workload = self._census.workloads[ref]
            stored = self._judge.judge_workload(workload)
            if self._ask_webhook and stored.has_gpus:
                verdicts = self._ask_webhook(unowned(workload).object)
                found = obstacles_in(finding for verdict in verdicts for finding in verdict.findings)
                stored = stored._replace(obstacles=found or stored.obstacles)
            self._workloads[ref] = stored
        return self._workloads[ref]

    def _held(self, owner: Ref, backlog: Backlog, pods: list[WaitingPod], workloads: list[Ref]) -> Iterator[_Part]:
        """Yields a part for each of the owner's Workloads that wait in Kueue. The first counts all the pods."""
        if not backlog.held:
            return
        gated = [pod for pod in pods if gates(pod.object.get("spec") or {})]
        stored = [self._judge_workload(ref) for ref in workloads]
        obstacles = [finding for pod in gated for finding in pod.stored.obstacles]
        obstacles += (finding for each in stored for finding in each.obstacles if finding.code not in OF_SPARE_PODS)
        suspicions = [finding for each in stored for finding in each.suspicions]
        count = len(gated) + sum(each.lacks for each in backlog.shortfalls if self._is_suspended(each.ref))
        for workload in (self._census.workloads[ref] for ref in workloads[:1]):
            # One that is bound for another cluster wants no pod here.
            count = count or wanted_pods(workload) or sum(each.at_once for each in workload.pod_sets)
        for queued in backlog.held:
            cause = stuck_on(obstacles[0]) if obstacles else self._queued.cause_of(owner, queued, suspicions)
            yield _Part(cause, count, queued.since)
            count = 0

    def _waiting(self, pod: WaitingPod, waiting: int) -> _Part:
        """Returns the part for one pod without a node. `waiting` counts the GPU pods that wait beside it."""
        above = [ref for ref in self._census.owners.chain(pod.ref) if ref in self._census.workloads]
        if above:
            workload = self._census.workloads[above[-1]]
            placed = self._pod_counts[above[-1]] - waiting
            pod = pod._replace(together=min(waiting, workload.gang - placed))
        cause = self._unscheduled.cause_of(pod)
        if above and cause.state != "stuck" and cause.code != "scaling-up":
            lasting = (f for f in self._judge_workload(above[-1]).obstacles if self._keeps_pods_waiting(f, above[-1]))
            cause = next(map(stuck_on, lasting), cause)
        if cause.code in ("unexplained", "no-scheduler"):
            cause = full_queue(self._census.signals, pod.ref, pod.object) or cause
        return _Part(cause, 1, time_at(pod.object, "metadata", "creationTimestamp"))

    def _keeps_pods_waiting(self, finding: Finding, ref: Ref) -> bool:
        """Returns whether an obstacle of a workload is why pods that exist have no node. They have their own fit."""
        workload = self._census.workloads[ref]
        if finding.code == "replicas-never-fit":  # a Job's pods end, and so make room for each other
            return ref.kind not in ("Job", "JobSet")
        if finding.code == "rollout-stalls":
            return self._pod_counts[ref] > wanted_pods(workload)
        if finding.code in ("missing-object", "queue-never-admits"):
            is_admitted = finding.code == "queue-never-admits" and any(each.queued for each in workload.templates)
            return not is_admitted and set(finding.field).isdisjoint(_BEFORE_SCHEDULING)
        return finding.code == "gang-never-fits"

    def _lacking(self, shortfall: Shortfall, is_held: bool) -> _Part | None:
        """Returns the part for pods that a workload lacks, or None if it is not meant to have them now."""
        ref, workloads = shortfall.ref, self._census.workloads
        created = time_at(workloads[ref].object, "metadata", "creationTimestamp")
        if not self._is_suspended(ref):
            cause = self._uncreated.cause_of(shortfall, self._judge_workload(ref))
            if cause and cause.code == "unexplained":
                cause = full_queue(self._census.signals, ref, workloads[ref].object) or cause
            return cause and _Part(cause, shortfall.lacks, self._uncreated.complaint(ref).since or created)
        top = [each for each in self._census.owners.chain(ref) if each in workloads][-1]
        if is_held or not any(template.queued for template in workloads[top].templates):
            return None  # without a queue, a person has suspended it
        stored = self._judge_workload(top)
        obstacles = (each for each in stored.obstacles if each.code not in OF_SPARE_PODS)
        lead = "It is suspended until Kueue admits it, and no Workload of Kueue's says why it waits."
        silent = unexplained(" ".join((lead, *map(finding_text, stored.suspicions[:1]))))
        return _Part(next(map(stuck_on, obstacles), silent), shortfall.lacks, created)

    def _is_suspended(self, ref: Ref) -> bool:
        """Returns whether the workload or one of its owners is suspended."""
        workloads = self._census.workloads
        return any(is_suspended(workloads[each].object) for each in self._census.owners.chain(ref) if each in workloads)

    @cached_property
    def _pod_counts(self) -> Counter[Ref]:
        return self._census.pod_counts()
