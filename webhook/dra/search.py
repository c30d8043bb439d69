"""Decides whether one node's devices can serve all requests at once. A set of devices is the bits of an integer.

kube-scheduler tries every order of the devices. This tries only the alternatives and the constraints' values, and
settles the rest as a bipartite matching.
"""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.dra.budget import Budget
from webhook.dra.claims import MOST_DEVICES


class Option(NamedTuple):
    """An alternative of a request, with the devices of one node that it may get."""

    claim: int
    devices: int
    amount: int | None  # None: all of them
    constraints: tuple[int, ...] = ()

    @property
    def needed(self) -> int:
        """Returns how many devices it takes. `All` needs at least one."""
        return self.amount or max(self.devices.bit_count(), 1)


class Search:
    def __init__(self, requests: Sequence[Sequence[Option]], values: Sequence[Sequence[int]], budget: Budget) -> None:
        """`values` has, for each constraint, the devices that share each value of its attribute."""
        self._requests, self._values, self._budget = requests, values, budget

    def first_unserved(self) -> int | None:
        """Returns None if all requests can be served, or else the index of one that cannot.

        That is a request that fails alone, or else the furthest that the search reached.
        """
        for index, options in enumerate(self._requests):
            if all(option.devices.bit_count() < option.needed for option in options):
                return index
        self._furthest = 0
        return None if self._serve(0, {}, {}, {}) else self._furthest

    def _serve(self, index: int, taken: dict[int, int], chosen: dict[int, int], sizes: dict[int, int]) -> bool:
        """Returns whether the requests from `index` on can be served too.

        `taken` maps a device to those that could take its place, `chosen` a constraint to its value's devices, and
        `sizes` a claim to the number of devices that it has so far.
        """
        if index == len(self._requests):
            return True
        self._furthest = max(self._furthest, index)
        for option in self._requests[index]:
            size = sizes.get(option.claim, 0) + option.needed
            if size > MOST_DEVICES:
                continue
            for devices, now_chosen in self._narrowed(option, chosen):
                self._budget.spend(5 + len(taken) // 8)
                now_taken = dict(taken)
                has_enough = all(self._take(devices, now_taken, [0]) for _ in range(option.needed))
                if has_enough and self._serve(index + 1, now_taken, now_chosen, {**sizes, option.claim: size}):
                    return True
        return False

    def _narrowed(self, option: Option, chosen: dict[int, int]) -> list[tuple[int, dict[int, int]]]:
        """Returns the option's devices under each choice of values for its constraints that leaves enough.

        Each comes with `chosen` as it is after that choice.
        """
        choices = [(option.devices, chosen)]
        for constraint in option.constraints:
            values = [chosen[constraint]] if constraint in chosen else self._values[constraint]
            self._budget.spend(len(choices) * len(values) * (2 + len(chosen) // 16))
            choices = [
                (devices & value, {**so_far, constraint: value})
                for devices, so_far in choices
                for value in values
                if (devices & value).bit_count() >= option.needed
            ]
        return choices

    def _take(self, devices: int, taken: dict[int, int], tried: list[int]) -> bool:
        """Takes one of the devices, moving an earlier request to another if it must, and returns whether it could.

        `tried` holds one integer, which the recursive calls share: the devices that have been looked at.
        """
        left = devices & ~tried[0]
        tried[0] |= left
        self._budget.spend(1 + left.bit_count())
        bits = []
        while left:
            bit = left & -left
            if bit not in taken:
                taken[bit] = devices
                return True
            bits.append(bit)
            left ^= bit
        for bit in bits:
            if self._take(taken[bit], taken, tried):
                taken[bit] = devices
                return True
        return False
