"""Finds why a controller has not made a workload's pods."""

import re
from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple

from webhook.engine.queries.as_stored import OF_SPARE_PODS, StoredWorkload
from webhook.engine.workload.pod_sets import Ceiling
from webhook.kube.fields import dig, text_at
from webhook.kube.quantity import ONE, format_short
from webhook.kube.quota import ResourceQuota
from webhook.running.census import Census, Shortfall, wanted_pods
from webhook.running.owners import Ref
from webhook.running.pending.causes import Cause, holders_text, missing_object, says, stuck_on, unexplained
from webhook.running.room import Holder, Room, first_holders, summed
from webhook.running.signals import FAILED_CREATE, condition_of, is_true, message_at
from webhook.running.times import time_at
from webhook.running.usage import quota_scope_of
from webhook.sources.quotas import QUOTAS
from webhook.text import counted
from webhook.workloads.pod import read_pod
from webhook.workloads.templates import read_created_pod

# How the API server refuses a pod for which a quota has no room. The groups are the quota and its first key.
_OVER_QUOTA = re.compile(r"exceeded quota: ([^,\s]+), requested: ([^=\s]+)=")
# Each attempt names another pod, so with this the message would change at every run.
_ATTEMPT = re.compile(r'^(?:\(combined from similar events\): )?(?:Error creating: )?(?:pods "[^"]*" is forbidden: )?')
_SERVICES = ("Deployment", "ReplicaSet", "StatefulSet", "ReplicationController", "Rollout")  # their pods never end
_OF_COUNTS = ("gang-never-fits", *OF_SPARE_PODS)  # these keep no pod from being made


class Complaint(NamedTuple):
    """What a controller says of its failure to make pods, and since when. Both may be empty."""

    message: str = ""
    since: str = ""


class Uncreated:
    """Compares the workloads that lack pods with their quotas and their controllers' messages."""

    def __init__(self, census: Census, room: Room, now: str) -> None:
        self._census, self._room, self._now = census, room, now
        self._holders = cache(self._find_holders)

    def complaint(self, ref: Ref) -> Complaint:
        """Returns why the workload's controller says that it cannot make pods, by its condition or else an Event."""
        obj = self._census.workloads[ref].object
        if is_true(obj, "ReplicaFailure"):
            condition = condition_of(obj, "ReplicaFailure")
            return Complaint(_ATTEMPT.sub("", message_at(condition)), time_at(condition, "lastTransitionTime"))
        events = self._census.signals.events_of(ref, obj, FAILED_CREATE)
        return Complaint(_ATTEMPT.sub("", events[0].message), events[0].first) if events else Complaint()

    def cause_of(self, shortfall: Shortfall, stored: StoredWorkload) -> Cause | None:
        """Returns why the pods are lacking, or None if nothing suggests that they should be there by now."""
        ref = shortfall.ref
        obj, said = self._census.workloads[ref].object, self.complaint(ref).message
        # One that has some of its pods may be rolling, ending or starting them in order. Some scale to zero.
        seems_well = shortfall.has or is_true(obj, "Ready")
        if seems_well and not said:
            return self._quota_in_use(ref, stored, said) if ref.group in ("apps", "batch") else None
        obstacles = [finding for finding in stored.obstacles if finding.code not in _OF_COUNTS]
        if obstacles:
            return stuck_on(obstacles[0])
        if refusal := next((finding for finding in stored.refusals if f"[{finding.code}]" in said), None):
            return stuck_on(refusal)
        if cause := missing_object("its controller", said) or self._quota_in_use(ref, stored, said):
            return cause
        hint = next((finding for finding in stored.suspicions if finding.code == "exceeds-quota"), None)
        if hint and "failed quota" in said:
            return stuck_on(hint)
        if said:
            return unexplained(f"Its pods cannot be made. {says('its controller', said)}")
        if finding := next(iter(stored.refusals + stored.obstacles), None):
            return stuck_on(finding)
        failed = " Earlier pods have failed, so it may be backing off." if dig(obj, "status", "failed") else ""
        return unexplained(f"It lacks {counted(shortfall.lacks, 'pod')}, and its controller has not said why.{failed}")

    def _quota_in_use(self, ref: Ref, stored: StoredWorkload, said: str) -> Cause | None:
        """Returns the cause if a quota has no room for the workload's next pod."""
        has_room = set()
        for quota in stored.quotas:
            name, asked = quota.title.partition(" ")[2], min((n for _, n in quota.amounts if n), default=0)
            if asked and (used := self._used(ref.namespace, name, quota.resource)) is not None:
                if used + asked > quota.most:
                    return self._no_room_in(quota, used, asked, ref)
                has_room.add((name, quota.resource))
        if (over := _OVER_QUOTA.search(said)) and over.groups() not in has_room:
            held = self._held(ref.namespace, over[1], over[2])
            return Cause("waiting", "quota-in-use", f"ResourceQuota {over[1]} is used up.{held}")
        return None

    def _used(self, namespace: str, name: str, key: str) -> int | None:
        """Returns how much of a quota is in use, by its status or else by the pods, or None if that is not known."""
        if (status := self._census.signals.quota_used.get(f"{namespace}/{name}")) is not None:
            return status.get(key, 0)
        quota = self._quota(namespace, name)
        if quota is None or quota.scopes or key.startswith("limits."):
            return None
        return sum(holder.amount for holder in self._holders(namespace, name, key))

    def _quota(self, namespace: str, name: str) -> ResourceQuota | None:
        return self._census.engine().fleet.snapshot.objects(QUOTAS).get(f"{namespace}/{name}")

    def _no_room_in(self, quota: Ceiling, used: int, asked: int, ref: Ref) -> Cause:
        """Returns the cause for a full quota. A service that needs more than all of it waits for nobody."""
        allows = f"{quota.title} allows {quota.resource}: {format_short(quota.most)}"
        pods = wanted_pods(self._census.workloads[ref])
        if ref.kind in _SERVICES and pods * asked > quota.most:
            message = f"{allows}, but its {pods:,} pods need {format_short(pods * asked)}."
            return Cause("stuck", "exceeds-quota", f"{message} Ask for fewer, or have the quota raised.", "author")
        message = f"{allows}, with {format_short(used)} in use, and its next pod needs {format_short(asked)}."
        held = self._held(ref.namespace, quota.title.partition(" ")[2], quota.resource)
        return Cause("waiting", "quota-in-use", message + held)

    def _held(self, namespace: str, name: str, key: str) -> str:
        """Returns a space and a sentence that names who holds a quota's key in the namespace, or else ""."""
        holders = first_holders(self._holders(namespace, name, key))
        return f" Held by {holders_text(holders, self._now)}." if holders.first else ""

    def _find_holders(self, namespace: str, name: str, key: str) -> list[Holder]:
        """Returns who in the namespace requests what a key of the quota with this name counts."""
        resource, census = re.sub(r"^(requests\.|limits\.|count/)", "", key), self._census
        bound, waiting = self._pods.get(namespace, ([], []))
        quota, usage = self._quota(namespace, name), census.allocation.pods
        bound = [pod for pod in bound if _may_count(quota, usage[pod].priority_class, usage[pod].has_deadline)]
        holders = list(self._room.held_by(bound, resource))
        for pod in waiting:  # a pod counts from the moment that it is made
            obj = census.waiting[pod]
            template = read_created_pod(obj, namespace)
            if not (template and _may_count(quota, *quota_scope_of(template.spec))):
                continue
            if amount := {**read_pod(template).requests, "pods": ONE}.get(resource):
                holders.append(Holder(census.owners.top(pod), amount, time_at(obj, "metadata", "creationTimestamp")))
        return summed(holders)

    @cached_property
    def _pods(self) -> dict[str, tuple[list[Ref], list[Ref]]]:
        """Returns the bound pods and the waiting ones, by namespace."""
        found: dict[str, tuple[list[Ref], list[Ref]]] = defaultdict(lambda: ([], []))
        for pod in self._census.allocation.pods:
            found[pod.namespace][0].append(pod)
        for pod, obj in self._census.waiting.items():
            if not text_at(obj, "spec", "nodeName"):
                found[pod.namespace][1].append(pod)
        return found


def _may_count(quota: ResourceQuota | None, priority_class: str, has_deadline: bool) -> bool:
    """Returns False if the quota's scopes leave out a pod with this PriorityClass, and with or without a deadline."""
    scopes = {
        "PriorityClass": priority_class or None,
        "Terminating": "" if has_deadline else None,
        "NotTerminating": None if has_deadline else "",
    }
    return not quota or all(scope.holds(scopes[scope.key]) for scope in quota.scopes if scope.key in scopes)
