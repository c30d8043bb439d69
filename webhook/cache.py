"""Holds a cache that is bounded by the size of what it keeps, for values whose size a tenant chooses."""

from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class SizedCache(Generic[V]):
    """Keeps values until their sizes add up to `capacity`, and then starts again empty.

    A limit on their number would not do: parsed text takes many times the memory that it took when it was written.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._used = capacity, 0
        self._values: dict[Hashable, V] = {}

    def get(self, key: Hashable) -> V | None:
        """Returns the value that is kept under the key, or None."""
        return self._values.get(key)

    def keep(self, key: Hashable, value: V, size: int) -> V:
        """Keeps the value, unless it is larger than the whole capacity, and returns it."""
        if size <= self._capacity:
            if self._used + size > self._capacity:
                self._values, self._used = {}, 0
            self._values[key] = value
            self._used += size
        return value
