"""Finds whether an autoscaler is adding a node for a pod, or may add no more."""

import re
from collections import defaultdict
from typing import NamedTuple

from webhook.autoscalers.cluster_autoscaler import ListedGroup
from webhook.fleet.fit import Fit
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.fields import Json
from webhook.kube.pod import Constraints
from webhook.running.groups import Usable, exhausted_groups, members_by_group
from webhook.running.owners import Ref
from webhook.running.pending.causes import Cause, says, sentence
from webhook.running.signals import (
    FAILED_SCHEDULING,
    NOMINATED,
    NOT_TRIGGERED,
    TRIGGERED_SCALE_UP,
    Event,
    Signals,
)
from webhook.running.times import seconds_between
from webhook.text import counted, listed

# The labels by which clouds name a node's pool, such as eks.amazonaws.com/nodegroup or cloud.google.com/gke-nodepool.
_POOL_LABEL = re.compile(r"(?:pool|node-?group)(?:-name|-uid)?$")
_AT_LIMIT = re.compile(r"max node group size reached|max (?:total nodes|cluster .{1,80} limit)|exceed limits for node")
# Karpenter's words for a pod that no NodePool suits. Those for a lack of offerings, which passes, are not among them.
_UNSUITED = re.compile(r"no instance type has enough resources|incompatible requirements|did not tolerate")
_NEW_NODE = re.compile(r"nodeclaim/|machine")  # Karpenter also nominates nodes that are there already
_PROVISION_SECONDS = 15 * 60  # by default, cluster-autoscaler gives up on a new node after so long


class Scaling(NamedTuple):
    """What the autoscalers do for one pod."""

    cause: Cause | None = None  # scaling-up or group-at-limit
    remark: str = ""  # what else is known, as a sentence
    declined: bool = False  # an autoscaler has looked at the pod, and has no group that suits it


class Autoscaling:
    """Matches the autoscalers' Events, status and limits with the nodes that a pod could use."""

    def __init__(self, fleet: Fleet, signals: Signals, now: str) -> None:
        self._fleet, self._signals, self._now = fleet, signals, now
        self._limits = exhausted_groups(fleet, members_by_group(fleet))
        self._usable = Usable(fleet)
        self._exhausted = NodeSet.of(self._limits)
        self._pools = self._nodes_by_pool() if signals.groups else {}
        self._groups = [(status, *self._pool_of(status)) for status in signals.groups.values()]

    def of_pod(self, ref: Ref, pod: Json, fit: Fit, constraints: Constraints) -> Scaling:
        """Returns what is done for a pod with this fit."""
        nodes = self._usable.of(fit)
        named = {value for r in constraints.requirements if r.operator == "In" for value in r.values}
        own = [
            status
            for status, pool, members in self._groups
            # An empty group shows nothing of its nodes, so there the pod's own choice of the pool must do.
            if members & nodes or (not members and named & {pool, status.name})
        ]
        events = self._latest_events(ref, pod)
        # Where two autoscalers run, one declines the pods that the other serves.
        event = min(events, key=lambda each: (not self._is_scaling_up(each), not self._is_at_limit(each)), default=None)
        said = says(event.source or "the autoscaler", event.message) if event else ""
        if event and self._is_scaling_up(event):
            return Scaling(Cause("waiting", "scaling-up", f"A node is being added for it. {said}"))
        if growing := [status.name for status in own if status.scale_up == "InProgress"]:
            return Scaling(Cause("waiting", "scaling-up", f"cluster-autoscaler is adding a node to {listed(growing)}."))
        if limit := self._limit_reached(own, nodes):
            return Scaling(Cause("waiting", "group-at-limit", f"No node can be added: {limit}.", "platform"))
        # This Event sums up all groups, so it counts only if the status does not tell which of them suit the pod.
        if event and not own and self._is_at_limit(event):
            return Scaling(Cause("waiting", "group-at-limit", f"No node can be added. {said}", "platform"))
        if failing := next((status for status in own if status.scale_up == "Backoff"), None):
            return Scaling(remark=sentence(f"adding a node to {failing.name} has failed: {failing.error}".strip(": ")))
        if event:
            # Karpenter may be about to launch what cluster-autoscaler has declined.
            is_open = own or (nodes & self._fleet.launchable & self._fleet.certain)
            return Scaling(remark=said, declined=not is_open and all(map(_declines, events)))
        groups = [status.name for status in own if status.size < status.max_size]
        if templates := (nodes & self._fleet.index.partial) - self._exhausted:
            groups.append(self._fleet.first(templates).name)
        return Scaling(remark=f"Nothing shows that {groups[0]} is adding a node, though it could." if groups else "")

    def _latest_events(self, ref: Ref, pod: Json) -> list[Event]:
        """Returns each autoscaler's last Event on the pod, the latest first."""
        latest: dict[str, Event] = {}
        for event in self._signals.events_of(ref, pod, TRIGGERED_SCALE_UP, NOT_TRIGGERED, NOMINATED, FAILED_SCHEDULING):
            if event.reason != FAILED_SCHEDULING or "karpenter" in event.source:
                latest.setdefault(event.source, event)
        return list(latest.values())

    def _is_at_limit(self, event: Event) -> bool:
        """Returns whether the Event names a limit. Full groups whose nodes we know are judged by the status instead."""
        full = [members for status, _, members in self._groups if status.size >= status.max_size]
        is_known = full and all(full) and "max node group size" in event.message
        return bool(_AT_LIMIT.search(event.message)) and not is_known

    def _is_scaling_up(self, event: Event) -> bool:
        """Returns whether the Event announces a node, and the status does not show that this is over."""
        if event.reason == NOMINATED:
            return bool(_NEW_NODE.search(event.message))
        groups = self._signals.groups.values()
        named = [status for status in groups if f"{{{status.name} " in event.message]
        states = {status.scale_up for status in named or groups}
        is_old = seconds_between(event.last, self._now) > _PROVISION_SECONDS
        is_over = states and "InProgress" not in states and (is_old or "Backoff" in states)
        return event.reason == TRIGGERED_SCALE_UP and not is_over

    def _limit_reached(self, own: list[ListedGroup], nodes: NodeSet) -> str:
        """Returns the limit that is reached, or "" if some group that suits the pod can grow, or none is known."""
        templates = nodes & self._fleet.index.partial
        if own:
            theirs = NodeSet.union(members for status, _, members in self._groups if status in own)
            others = (templates & self._fleet.certain) - theirs
            if all(status.size >= status.max_size for status in own) and others <= self._exhausted:
                return f"node group {own[0].name} is at its maximum of {counted(own[0].max_size, 'node')}"
        elif templates and templates <= self._exhausted:
            return f"{self._fleet.first(templates).name} is limited to {self._limits[templates.first]}"
        return ""

    def _nodes_by_pool(self) -> dict[str, NodeSet]:
        """Returns the candidates by the name of their pool, which a label or their group gives."""
        fleet, pools = self._fleet, defaultdict[str, NodeSet](NodeSet)
        for key in filter(_POOL_LABEL.search, fleet.index.label_keys):
            for value, nodes in fleet.index.values(key)[0].items():
                pools[value] |= nodes
        for candidate in fleet.candidates_in(fleet.stated_templates):
            pools[candidate.node.name] |= NodeSet.of([candidate.position])
        return pools

    def _pool_of(self, status: ListedGroup) -> tuple[str, NodeSet]:
        """Returns the pool that a group of cluster-autoscaler stands for, and its candidates.

        No cloud shows that exactly. They all put the pool's name into the group's, so the longest such name is taken.
        """
        spaced = f" {re.sub('[^A-Za-z0-9]', ' ', status.name)} "
        inside = (name for name in self._pools if name and f" {re.sub('[^A-Za-z0-9]', ' ', name)} " in spaced)
        pool = max(sorted(inside), key=len, default=status.name)
        return pool, self._pools.get(pool, NO_NODES) - self._fleet.launchable  # a NodePool may have the same name


def _declines(event: Event) -> bool:
    """Returns whether an autoscaler's Event says that it has no group for the pod, and not only none at present."""
    if event.reason == NOT_TRIGGERED:
        return "backoff" not in event.message
    return bool(_UNSUITED.search(event.message)) and "offering" not in event.message
