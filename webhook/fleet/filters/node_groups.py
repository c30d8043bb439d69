"""Reads a pod's choice of nodes as the autoscaler of a group with stated templates does, before it adds a node."""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.autoscalers.node_group import ForeseesLabel
from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.filters.launch import NotLaunched
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.supply import DRIVER_LABELS
from webhook.kube.pod import Constraints
from webhook.kube.selectors import Term
from webhook.text import shorten


@dataclass(slots=True)
class GroupNotSelected(Reason):
    """These groups add nodes only for the pods that select them, by one value of the label `key`."""

    key: str

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return f"it does not select {self.key}={candidate.node.labels[self.key]}"


def filter_node_groups(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields the reasons why a group would add no node for the pod, though the pod could run on one."""
    constraints, index = info.stored_constraints, fleet.index
    if not index.described or constraints.node_name:
        return
    for key, nodes in fleet.selected_by.items():
        others = nodes - index.values(key)[0].get(info.selected_value(key), NO_NODES)
        may_gain_it = info.pod.queued and not constraints.required_value(key)
        doubt = f"one would if its queue's flavor or its nodeSelector has the label {key}" if may_gain_it else ""
        yield GroupNotSelected(others, key, doubt=doubt, fix=f"Add the label {key} to its nodeSelector.")
    if (constraints.selector or constraints.terms) and not index.assumed_to_match(constraints):
        for foresees, nodes in fleet.by_foreseen_labels.items():
            yield from _unforeseen_labels(fleet, constraints, foresees, nodes)


def _unforeseen_labels(
    fleet: Fleet, constraints: Constraints, foresees: ForeseesLabel, templates: NodeSet
) -> Iterator[Reason]:
    """Yields a reason for each label that the pod needs, and that these templates' nodes may get only after boot."""
    index, tolerated = fleet.index, {toleration.key for toleration in constraints.tolerations}
    unforeseen: dict[str, NodeSet] = {}

    def launched(nodes: NodeSet, term: Term) -> NodeSet:
        """Returns those of the templates on which the autoscaler sees the term hold, and notes why not on others."""
        nodes &= index.meeting_all(term)
        for requirement in term if nodes else ():
            if not (requirement.holds(None) or foresees(requirement.key, requirement.key in tolerated)):
                lacking = nodes - index.values(requirement.key)[1]
                unforeseen[requirement.key] = unforeseen.get(requirement.key, NO_NODES) | lacking
                nodes -= lacking
        return nodes

    common = launched(templates, constraints.selector)
    left = templates - NodeSet.union(launched(common, term) for term in constraints.matchable_terms)
    # Where any of several labels would do, the driver's is named, since it is the same on every platform.
    for key, nodes in sorted(unforeseen.items(), key=lambda item: not item[0].startswith(DRIVER_LABELS)):
        doubt = f"it does not state that its nodes have the label {shorten(key)}"
        yield NotLaunched(nodes & left, doubt=doubt, fix="Select on a label that the group states, or have it added.")
        left -= nodes
