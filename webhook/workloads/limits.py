"""How large an object may be for its pod templates to be read."""

from typing import Any

MAX_TEMPLATES = 1000
MAX_VALUES = 100_000  # a list or mapping counts twice
MAX_DEPTH = 100
NESTED = (dict, list)


class TooLarge(Exception):
    """Its text says which limit the object is past."""


class Budget:
    """The values that may still be read. Whatever walks a part of the object pays for it first."""

    def __init__(self) -> None:
        self._left = MAX_VALUES

    def spend(self, values: int) -> None:
        self._left -= values
        if self._left < 0:
            raise TooLarge(f"it has more than {MAX_VALUES:,} values to read")

    def spend_on(self, value: Any) -> None:
        level = [value]
        for _ in range(MAX_DEPTH):
            filled = [item for item in level if item and isinstance(item, NESTED)]
            if not filled:
                return
            self.spend(len(filled) + sum(map(len, filled)))
            level = [child for item in filled for child in (item.values() if isinstance(item, dict) else item)]
        raise TooLarge(f"it is nested more than {MAX_DEPTH} levels deep")
