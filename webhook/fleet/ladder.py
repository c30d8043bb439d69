"""Finds the candidates that have at least some number, by bisection."""

from bisect import bisect_left
from collections.abc import Mapping

from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.selectors import integer


class Ladder:
    """For each distinct number, the candidates that have at least so much."""

    def __init__(self, by_number: Mapping[int, NodeSet]) -> None:
        self._steps, self._sets = sorted(by_number), [NO_NODES]
        for step in reversed(self._steps):
            self._sets.append(self._sets[-1] | by_number[step])
        self._sets.reverse()

    def at_least(self, number: int) -> NodeSet:
        return self._sets[bisect_left(self._steps, number)]

    def largest(self, among: NodeSet) -> NodeSet:
        return among & self._sets[bisect_left(self._sets, True, key=lambda nodes: not nodes & among) - 1]

    def between(self, least: int | None, most: int | None) -> NodeSet:
        nodes = self._sets[0] if least is None else self.at_least(least)
        return nodes if most is None else nodes - self.at_least(most + 1)


def label_ladder(by_value: Mapping[str, NodeSet]) -> Ladder:
    """Of the values that are whole numbers."""
    by_number: dict[int, NodeSet] = {}
    for value, nodes in by_value.items():
        if (number := integer(value)) is not None:
            by_number[number] = by_number.get(number, NO_NODES) | nodes
    return Ladder(by_number)
