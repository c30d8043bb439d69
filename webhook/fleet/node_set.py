"""Holds a set of candidates as the bits of one integer.

Each has its own bit, so an answer is exact even for a hostname or the last KiB of memory, and combining two answers
over 5,000 nodes takes a fraction of a microsecond.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from webhook.kube.selectors import integer

K = TypeVar("K")


class NodeSet:
    """Works as a frozenset of positions in `Fleet.candidates`."""

    __slots__ = ("_bits",)

    def __init__(self, bits: int = 0) -> None:
        self._bits = bits

    @staticmethod
    def of(positions: Iterable[int]) -> "NodeSet":
        bits = 0
        for position in positions:
            bits |= 1 << position
        return NodeSet(bits)

    @staticmethod
    def union(sets: Iterable["NodeSet"]) -> "NodeSet":
        bits = 0
        for nodes in sets:
            bits |= nodes._bits
        return NodeSet(bits)

    @staticmethod
    def by_key(pairs: Iterable[tuple[int, K]]) -> dict[K, "NodeSet"]:
        """Returns, for each key, the set of the positions that are paired with it."""
        found: dict[K, int] = defaultdict(int)
        for position, key in pairs:
            found[key] |= 1 << position
        return {key: NodeSet(bits) for key, bits in found.items()}

    def __and__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self._bits & other._bits)

    def __or__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self._bits | other._bits)

    def __sub__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self._bits & ~other._bits)

    def __le__(self, other: "NodeSet") -> bool:
        return not self._bits & ~other._bits

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeSet) and self._bits == other._bits

    def __hash__(self) -> int:
        return hash(self._bits)

    def __bool__(self) -> bool:
        return self._bits != 0

    def __len__(self) -> int:
        return self._bits.bit_count()

    def __contains__(self, position: int) -> bool:
        return self._bits >> position & 1 == 1

    def __iter__(self) -> Iterator[int]:
        digits = bin(self._bits)[::-1]
        position = -1
        while (position := digits.find("1", position + 1)) >= 0:
            yield position

    def __repr__(self) -> str:
        return f"NodeSet.of({list(self)})"

    @property
    def first(self) -> int:
        """Returns the lowest position, or -1 if the set is empty."""
        return (self._bits & -self._bits).bit_length() - 1


NO_NODES = NodeSet()


class Ladder:
    """Holds, for each distinct number, the candidates that have at least so much."""

    def __init__(self, by_number: Mapping[int, NodeSet]) -> None:
        self._steps, self._sets = sorted(by_number), [NO_NODES]
        for step in reversed(self._steps):
            self._sets.append(self._sets[-1] | by_number[step])
        self._sets.reverse()

    def at_least(self, number: int) -> NodeSet:
        """Returns the candidates whose number is at least this one."""
        return self._sets[bisect_left(self._steps, number)]

    def largest(self, among: NodeSet) -> NodeSet:
        """Returns those of the candidates `among` that have the highest number."""
        return among & self._sets[bisect_left(self._sets, True, key=lambda nodes: not nodes & among) - 1]

    def between(self, least: int | None, most: int | None) -> NodeSet:
        """Returns the candidates whose number is within these inclusive bounds. None means no bound."""
        nodes = self._sets[0] if least is None else self.at_least(least)
        return nodes if most is None else nodes - self.at_least(most + 1)


def label_ladder(by_value: Mapping[str, NodeSet]) -> Ladder:
    """Returns a ladder of those values of a label that are whole numbers."""
    by_number: dict[int, NodeSet] = {}
    for value, nodes in by_value.items():
        if (number := integer(value)) is not None:
            by_number[number] = by_number.get(number, NO_NODES) | nodes
    return Ladder(by_number)
