"""Finds the nodes that each node group has now, and the groups that would grow for a pod or may grow no more."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from webhook.autoscalers.node_group import NodeGroup
from webhook.fleet.filters.launch import NotLaunched
from webhook.fleet.fit import Fit, surely_stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.fleet.scaled_groups import autoscaler_report
from webhook.gpus.base import UNLIMITED
from webhook.kube.quantity import ONE, format_short
from webhook.kube.selectors import equalities
from webhook.text import counted


class Members(NamedTuple):
    """A group's live nodes, as far as labels tell, and how many nodes it has or is about to have."""

    nodes: NodeSet
    size: int


def members_by_group(fleet: Fleet) -> dict[NodeGroup, Members]:
    """Returns each group's nodes: those with its label, or else with all the labels of one of its templates.

    Two MachineSets may state the same labels, so the size that cluster-autoscaler reports is believed first.
    """
    sizes = {each.name: each.size for each in autoscaler_report(fleet.snapshot, fleet.policy).groups}
    found = {}
    for group in fleet.node_groups:
        marks = [dict([group.node_label])] if group.node_label else [each.node.labels for each in group.templates]
        alike = (fleet.index.meeting_all(equalities(labels), certain=True) for labels in marks if labels)
        nodes = NodeSet.union(alike) & fleet.live
        size = sizes.get(f"{group.kind}/{group.name}", len(nodes))
        found[group] = Members(nodes if size else NO_NODES, size)
    return found


class Usable:
    """Finds the nodes that a pod could use, and the templates of the groups that would grow for it."""

    def __init__(self, fleet: Fleet) -> None:
        self._everything, members = fleet.index.everything, members_by_group(fleet)
        templates = NodeSet.by_key((each.position, each.group) for each in fleet.candidates_in(fleet.index.partial))
        self._groups = [(members[group].nodes, own) for group, own in templates.items() if group]

    def of(self, fit: Fit) -> NodeSet:
        """Returns them for a pod with this fit.

        A group whose template lacks a label that the pod selects counts only if one of its live nodes suits the pod.
        """
        nodes = self._everything - surely_stopped(fit.reasons)
        if unlaunched := fit.stopped_by(NotLaunched):
            unlaunched -= NodeSet.union(templates for live, templates in self._groups if live & nodes)
        return nodes - unlaunched


def exhausted_groups(fleet: Fleet, members: Mapping[NodeGroup, Members]) -> dict[int, str]:
    """Returns the templates, by position, of which their group's limits allow no further node, each with that limit."""

    @cache
    def used(group: NodeGroup, resource: str) -> int:
        if resource == "nodes":
            return members[group].size * ONE
        return sum(each.node.allocatable.get(resource, 0) for each in fleet.candidates_in(members[group].nodes))

    found = {}
    for candidate in fleet.candidates_in(fleet.index.partial):
        for resource, most in candidate.group.limits.items() if candidate.group else ():
            adds = ONE if resource == "nodes" else candidate.node.allocatable.get(resource, 0)
            if used(candidate.group, resource) + (1 if adds == UNLIMITED else adds) > most:
                limit = counted(most // ONE, "node") if resource == "nodes" else f"{format_short(most)} {resource}"
                found[candidate.position] = limit
    return found
