"""Reads what controllers report by the minute: Events, Kueue's Workloads, quotas' use and the autoscaler's status."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from typing import NamedTuple

from webhook.autoscalers.cluster_autoscaler import ListedGroup, read_status
from webhook.kube.fields import Json, dig, list_at, text_at
from webhook.kube.resource_list import ResourceList, amounts_of
from webhook.running.owners import Ref
from webhook.running.times import time_at
from webhook.sources.cluster_autoscaler import STATUS, shows_autoscaler
from webhook.sources.quotas import QUOTAS
from webhook.sources.source import key_of
from webhook.text import shorten
from webhook.workloads.identity import group_of

KUEUE_GROUP = "kueue.x-k8s.io"
FAILED_CREATE, FAILED_SCHEDULING = "FailedCreate", "FailedScheduling"
TRIGGERED_SCALE_UP, NOT_TRIGGERED, NOMINATED = "TriggeredScaleUp", "NotTriggerScaleUp", "Nominated"
FAILED_CLAIM, UNSCHEDULABLE = "FailedResourceClaimCreation", "Unschedulable"
EVENT_REASONS = (
    FAILED_CREATE,
    FAILED_SCHEDULING,
    TRIGGERED_SCALE_UP,
    NOT_TRIGGERED,
    NOMINATED,
    FAILED_CLAIM,
    UNSCHEDULABLE,
)
# How Volcano, and then KAI Scheduler, say that a queue has no room for a workload.
FULL_QUEUE = re.compile(r"queue resource quota insufficient|quota has reached the allowable limit|is over quota")
# How MultiKueue's admission check says that a worker cluster has the workload.
_DISPATCHED = re.compile(r'The workload (?:got reservation|was admitted) on "')

_MOST_CHARACTERS = 700  # of a message


class Event(NamedTuple):
    """The latest Event of one reason that one controller wrote on an object."""

    last: str
    first: str
    reason: str
    source: str
    message: str
    uid: str  # of the object


class QueuedWorkload(NamedTuple):
    """One of Kueue's Workloads that has not finished."""

    owners: tuple[Ref, ...]  # a job, or the pods of a group
    local_queue: str
    cluster_queue: str  # set once it has quota
    is_admitted: bool
    is_active: bool
    since: str
    message: str  # why it is not admitted
    usage: ResourceList
    runs_elsewhere: bool  # MultiKueue has given it to another cluster


def condition_of(obj: Json, kind: str) -> Json:
    """Returns the object's condition of this type, or an empty mapping."""
    return next((each for each in list_at(obj, "status", "conditions") if text_at(each, "type") == kind), {})


def is_true(obj: Json, kind: str) -> bool:
    """Returns whether the object's condition of this type holds."""
    return text_at(condition_of(obj, kind), "status").lower() == "true"


def message_at(value: Json, key: str = "message") -> str:
    """Returns a controller's message on one line, and of bounded length."""
    return shorten(" ".join(text_at(value, key).split()), _MOST_CHARACTERS)


class Signals:
    """Collects the reports from objects that come in any order."""

    def __init__(self, exempt: Container[str]) -> None:
        self._exempt = exempt
        self._events: dict[tuple[str, str, str], dict[tuple[str, str, str], Event]] = defaultdict(dict)
        self.queued: dict[Ref, QueuedWorkload] = {}
        self.dispatched: set[Ref] = set()  # the owners of the Workloads that run in another cluster
        self.quota_used: dict[str, ResourceList] = {}  # by "namespace/name"
        self.groups: dict[str, ListedGroup] = {}

    def add(self, ref: Ref, obj: Json) -> bool:
        """Takes in what the object reports, and returns whether it is of a kind that reports anything."""
        if ref.kind == "Event" and ref.group in ("", "events.k8s.io"):
            self._add_event(ref, obj)
        elif (ref.group, ref.kind) == (KUEUE_GROUP, "Workload"):
            if not is_true(obj, "Finished"):
                self.queued[ref] = queued = _read_queued(ref, obj)
                self.dispatched.update(queued.owners if queued.runs_elsewhere else ())
        elif QUOTAS.holds(obj):
            if isinstance(used := dig(obj, "status", "used"), dict):
                self.quota_used[f"{ref.namespace}/{ref.name}"] = amounts_of(used)
        elif STATUS.holds(obj):
            if not text_at(obj, "metadata", "namespace") or shows_autoscaler([key_of(obj)], self._exempt):
                for group in read_status(obj).report.groups:
                    self.groups[group.name] = group._replace(error=message_at(group._asdict(), "error"))
        else:
            return False
        return True

    def _add_event(self, ref: Ref, obj: Json) -> None:
        about = obj.get("involvedObject") or obj.get("regarding")
        if (reason := text_at(obj, "reason")) not in EVENT_REASONS:
            return
        stamps = [time_at(obj, key) for key in ("firstTimestamp", "lastTimestamp", "eventTime")]
        stamps.append(time_at(obj, "series", "lastObservedTime"))
        times = list(filter(None, stamps)) or [time_at(obj, "metadata", "creationTimestamp")]
        sources = (dig(obj, "source", "component"), obj.get("reportingComponent"), obj.get("reportingController"))
        source, message = str(next(filter(None, sources), "")), message_at(obj) or message_at(obj, "note")
        if reason == UNSCHEDULABLE and not FULL_QUEUE.search(message):
            return  # Volcano writes a vaguer one at the same time, which must not take this one's place
        event = Event(max(times), min(times), reason, source, message, text_at(about, "uid"))
        known = self._events[ref.namespace, text_at(about, "kind"), text_at(about, "name")]
        earlier = known.get((reason, source, event.uid), event)
        known[reason, source, event.uid] = max(earlier, event)._replace(first=min(earlier.first, event.first))

    def events_of(self, ref: Ref, obj: Json, *reasons: str) -> list[Event]:
        """Returns the object's Events of these reasons, the latest first, without those of an earlier namesake."""
        uid, events = text_at(obj, "metadata", "uid"), self._events.get((ref.namespace, ref.kind, ref.name), {})
        own = (event for event in events.values() if not (uid and event.uid) or event.uid == uid)
        return sorted((event for event in own if event.reason in reasons), reverse=True)


def _read_queued(ref: Ref, obj: Json) -> QueuedWorkload:
    references = (each for each in list_at(obj, "metadata", "ownerReferences") if isinstance(each, dict))
    owners = tuple(Ref(ref.namespace, text_at(o, "kind"), text_at(o, "name"), group_of(o)) for o in references)
    usage: Counter[str] = Counter()
    for assignment in list_at(obj, "status", "admission", "podSetAssignments"):
        if isinstance(amounts := dig(assignment, "resourceUsage"), dict):
            usage.update(amounts_of(amounts))
    reserved = condition_of(obj, "QuotaReserved")
    cluster_queue = text_at(obj, "status", "admission", "clusterQueue")
    message = message_at(reserved)
    all_checks = list_at(obj, "status", "admissionChecks")
    has_worker = text_at(obj, "status", "clusterName") or any(_DISPATCHED.match(message_at(c)) for c in all_checks)
    if cluster_queue:
        checks = (each for each in all_checks if text_at(each, "state") != "Ready")
        states = (f"{text_at(each, 'name')} is {text_at(each, 'state')}: {message_at(each)}" for each in checks)
        message = "; ".join(state.strip(": ") for state in states)
    return QueuedWorkload(
        owners,
        text_at(obj, "spec", "queueName"),
        cluster_queue,
        is_true(obj, "Admitted") or bool(cluster_queue and not message),
        dig(obj, "spec", "active") is not False,
        time_at(reserved, "lastTransitionTime") or time_at(obj, "metadata", "creationTimestamp"),
        message,
        dict(usage),
        bool(cluster_queue and has_worker),
    )
