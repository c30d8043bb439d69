"""Finds whether an autoscaler is adding a node for a pod, or may add no more."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from webhook.autoscalers.cluster_autoscaler import ListedGroup
from webhook.autoscalers.node_group import NodeGroup
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.base import UNLIMITED
from webhook.kube.fields import Json
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE
from webhook.kube.selectors import equalities
from webhook.running.owners import Ref
from webhook.running.pending.causes import Cause, amount_of, says, sentence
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
_NEW_NODE = re.compile(r"nodeclaim/|machine")  # Karpenter also nominates nodes that are there already
_PROVISION_SECONDS = 15 * 60  # by default, cluster-autoscaler gives up on a new node after so long


class Scaling(NamedTuple):
    """What the autoscalers do for one pod."""

    cause: Cause | None = None  # scaling-up or group-at-limit
    remark: str = ""  # what else is known, as a sentence
    declined: bool = False  # an autoscaler has looked at the pod, and has no group that suits it


def nodes_of_group(fleet: Fleet, group: NodeGroup) -> NodeSet:
    """Returns a group's live nodes: those with its label, or else with all the labels of one of its templates."""
    marks = [dict([group.node_label])] if group.node_label else [each.node.labels for each in group.templates]
    found = (fleet.index.meeting_all(equalities(labels), certain=True) for labels in marks if labels)
    return NodeSet.union(found) & fleet.live


def exhausted_groups(fleet: Fleet) -> dict[int, str]:
    """Returns the templates, by position, of which their group's limits allow no further node, each with that limit."""
    found = {}
    limited = [group for group in fleet.node_groups if group.limits]
    nodes = {group: [each.node for each in fleet.candidates_in(nodes_of_group(fleet, group))] for group in limited}

    @cache
    def used(group: NodeGroup, resource: str) -> int:
        return sum(ONE if resource == "nodes" else node.allocatable.get(resource, 0) for node in nodes[group])

    for candidate in fleet.candidates_in(fleet.index.partial):
        for resource, most in candidate.group.limits.items() if candidate.group else ():
            adds = ONE if resource == "nodes" else candidate.node.allocatable.get(resource, 0)
            if used(candidate.group, resource) + (1 if adds == UNLIMITED else adds) > most:
                limit = counted(most // ONE, "node") if resource == "nodes" else amount_of(most, resource)
                found[candidate.position] = limit
    return found


class Autoscaling:
    """Matches the autoscalers' Events, status and limits with the nodes that a pod could use."""

    def __init__(self, fleet: Fleet, signals: Signals, now: str) -> None:
        self._fleet, self._signals, self._now = fleet, signals, now
        self._limits = exhausted_groups(fleet)
        self._exhausted = NodeSet.of(self._limits)
        self._pools = self._nodes_by_pool() if signals.groups else {}
        self._groups = [(status, *self._pool_of(status)) for status in signals.groups.values()]

    def of_pod(self, ref: Ref, pod: Json, nodes: NodeSet, constraints: Constraints) -> Scaling:
        """Returns what is done for a pod that could use these candidates."""
        named = {value for r in constraints.requirements if r.operator == "In" for value in r.values}
        own = [
            status
            for status, pool, members in self._groups
            # An empty group shows nothing of its nodes, so there the pod's own choice of the pool must do.
            if members & nodes or (not members and named & {pool, status.name})
        ]
        event = next(self._events(ref, pod), None)
        said = says(event.source or "the autoscaler", event.message) if event else ""
        if event and self._is_scaling_up(event):
            return Scaling(Cause("waiting", "scaling-up", f"A node is being added for it. {said}"))
        if growing := [status.name for status in own if status.scale_up == "InProgress"]:
            return Scaling(Cause("waiting", "scaling-up", f"cluster-autoscaler is adding a node to {listed(growing)}."))
        if limit := self._limit_reached(own, nodes):
            return Scaling(Cause("waiting", "group-at-limit", f"No node can be added: {limit}.", "platform"))
        # This Event sums up all groups, so it counts only if the status does not tell which of them suit the pod.
        if event and not own and _AT_LIMIT.search(event.message):
            return Scaling(Cause("waiting", "group-at-limit", f"No node can be added. {said}", "platform"))
        if failing := next((status for status in own if status.scale_up == "Backoff"), None):
            return Scaling(remark=sentence(f"adding a node to {failing.name} has failed: {failing.error}".strip(": ")))
        if event:
            declined = event.reason == NOT_TRIGGERED and not own and "backoff" not in event.message
            return Scaling(remark=said, declined=declined)
        groups = [status.name for status in own if status.size < status.max_size]
        if templates := (nodes & self._fleet.index.partial) - self._exhausted:
            groups.append(self._fleet.first(templates).name)
        return Scaling(remark=f"Nothing shows that {groups[0]} is adding a node, though it could." if groups else "")

    def _events(self, ref: Ref, pod: Json) -> Iterator[Event]:
        """Yields the autoscalers' Events on the pod, the latest first."""
        for event in self._signals.events_of(ref, pod, TRIGGERED_SCALE_UP, NOT_TRIGGERED, NOMINATED, FAILED_SCHEDULING):
            if event.reason != FAILED_SCHEDULING or "karpenter" in event.source:
                yield event

    def _is_scaling_up(self, event: Event) -> bool:
        """Returns whether the Event announces a node, and the status does not show that this is over."""
        if event.reason == NOMINATED:
            return bool(_NEW_NODE.search(event.message))
        states = {status.scale_up for status in self._signals.groups.values()}
        is_old = seconds_between(event.last, self._now) > _PROVISION_SECONDS
        is_over = states and "InProgress" not in states and (is_old or "Backoff" in states)
        return event.reason == TRIGGERED_SCALE_UP and not is_over

    def _limit_reached(self, own: list[ListedGroup], nodes: NodeSet) -> str:
        """Returns the limit that is reached, or "" if some group that suits the pod can grow, or none is known."""
        templates = nodes & self._fleet.index.partial
        if own:
            if all(status.size >= status.max_size for status in own):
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
        return pool, self._pools.get(pool, NO_NODES)
