"""Reads the cards that rules and annotations rule out, and the nodes that are reserved for others.

Our affinity says the same to the scheduler, but a pod with nodeName gets none.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.text import quote


@dataclass(slots=True)
class RuledOut(Reason):
    """A rule, or the pod's own annotations, do not allow these nodes' cards."""

    rule: str  # empty: the pod's own annotations

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return f"rule {quote(self.rule)} rules the card out" if self.rule else "the pod's annotations rule it out"


def filter_cards(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Returns a reason for each rule, and for the pod's annotations, with the candidates whose card it rules out."""
    return (RuledOut(nodes, rule) for rule, nodes in info.ruled_out if nodes)


class Reserved(RuledOut):
    """These nodes are reserved for others. Its `rule` is the reservation's name."""

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return f"reserved for {quote(self.rule)}"


def filter_reservations(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Returns a reason for each reservation of others, with its candidates."""
    return (Reserved(nodes, name) for name, nodes in info.reserved)
