"""Reads the nodes that are reserved for others. A pod with nodeName gets no affinity to keep it off them."""

from collections.abc import Iterator

from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.cards import RuledOut
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.text import quote


class Reserved(RuledOut):
    """Its `rule` is the reservation's name."""

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        return f"reserved for {quote(self.rule)}"


def filter_reservations(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    return (Reserved(nodes, name) for name, nodes in info.reserved)
