"""Reads nodeName, nodeSelector and required node affinity: the pod's own, and then what we add."""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.selectors import Clause, Requirement, describe_clause
from webhook.text import listed, quote


@dataclass(slots=True)
class NotSelected(Reason):
    """The pod's own choice of nodes leaves these out."""

    by: str | Requirement | Clause  # its nodeName, an entry of its nodeSelector, or its terms

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        if isinstance(self.by, str):
            return f"it names node {self.by}"
        if isinstance(self.by, Requirement):
            return f"it selects {self.by}"
        return f"it requires {describe_clause(self.by) or 'no node'}"


@dataclass(slots=True)
class NotSelectedByUs(Reason):
    """A selector or an affinity that we add leaves these nodes out."""

    clause: Clause
    rules: tuple[str, ...]

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        who = f"rule {listed(map(quote, self.rules))} adds" if self.rules else "its annotations add"
        return f"{who} {describe_clause(self.clause)}"


class Contradictory(Reason):
    """The pod's requirements contradict each other. A pool that states no zone may be in any, but not in two."""

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return "it requires what no node can be at once"

    def refusal(self, fleet: Fleet, nodes: NodeSet) -> tuple[str, ...]:
        """Returns the cause and the fix, which are the same on every node."""
        return "its choice of nodes contradicts itself, so no node can meet it", "Require one value for each label."


def filter_node_affinity(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields a reason for each part of the pod's choice of nodes, and of ours, with the candidates left out."""
    index, own, everything = fleet.index, info.pod.constraints, fleet.index.everything
    if own.node_name:
        yield NotSelected(everything - index.named(own.node_name), own.node_name)
    unjudged = index.assumed_to_match(own)
    judged = everything - unjudged
    for requirement in own.selector:
        yield NotSelected(judged - index.meeting(requirement, certain=bool(unjudged)), requirement)
    if own.terms is not None:
        # The cache tells an argument that is left out from False, and other callers leave it out.
        meeting = index.meeting_any(own.terms, True) if unjudged else index.meeting_any(own.terms)
        yield NotSelected(judged - meeting, own.terms)
    for field, clause, rules in info.additions:
        if field in ("nodeSelector", "affinity"):
            yield NotSelectedByUs(everything - index.meeting_any(clause), clause, rules)
    if index.partial and info.constraints.terms and info.constraints.is_contradictory():
        yield Contradictory(index.partial & index.selected(info.constraints))
