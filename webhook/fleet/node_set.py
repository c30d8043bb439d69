"""A set of candidates, held as the bits of one integer.

Each keeps its own bit, so an answer is exact even for a hostname or the last KiB of memory, and combining two answers
over 5,000 nodes takes a fraction of a microsecond.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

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
        """Sorts positions by the key that comes with each."""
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
        return (self._bits & -self._bits).bit_length() - 1


NO_NODES = NodeSet()
