"""Finds which devices pass a list of selectors, and which classes and requests are for GPUs."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import Alternative, DeviceClass
from webhook.dra.inventory import Inventory
from webhook.dra.products import GPU_DRIVERS, Product
from webhook.dra.selectors import Selector, can_evaluate, selector
from webhook.text import quote

_GPU_CLASS_NAME = re.compile(r"(?:^|\.)(gpu|mig)\.(nvidia|amd)\.com$")


class Matcher:
    """Evaluates some selectors on an inventory, within one budget."""

    def __init__(self, inventory: Inventory, expressions: Iterable[str], budget: Budget) -> None:
        self._inventory, self._budget = inventory, budget
        self._selectors = {expression: selector(expression, budget) for expression in dict.fromkeys(expressions)}
        self._results: dict[Hashable, bool | str] = {}
        seen: dict[Hashable, Sequence[Hashable]] = {}
        self._columns = {text: self._seen_by(one, seen) for text, one in self._selectors.items()}
        self.columns = list(seen.values())  # all that the selectors can tell devices apart by

    def _seen_by(self, one: Selector, seen: dict[Hashable, Sequence[Hashable]]) -> list[Sequence[Hashable]]:
        """Returns the columns by which the selector can tell devices of one sort apart, and keeps them in `seen`.

        Raises Undecided if one has more values than the budget lets it try.
        """
        names = []
        for key, column in self._inventory.varying.items():
            if one.reads(key):
                name = (key, one.outline.strings if key.name in one.outline.only_compared else None)
                if name not in seen:
                    self._budget.spend(len(column) // 4)
                    seen[name] = one.as_seen(key, column)
                names.append(name)
                if len(set(seen[name])) * one.outline.cost > self._budget.left:
                    raise Undecided(f"a selector would have to be tried on too many values of {quote(key.name)}")
        return [seen[name] for name in names]

    def passes(self, expressions: Sequence[str], number: int) -> bool | str:
        """Returns whether a device passes, or the text of an error. Like the scheduler, it stops at the first no."""
        self._budget.spend(1)
        for text in expressions:
            columns = self._columns[text]
            self._budget.spend(2 + len(columns) // 4)
            key = (text, self._inventory.sorts[number], *[column[number] for column in columns])
            if (result := self._results.get(key)) is None:
                self._budget.spend(self._selectors[text].outline.cost)
                device = self._inventory.devices[number]
                result = self._results[key] = self._selectors[text].matches(device, self._budget)
            if result is not True:
                return result
        return True

    def examples(self) -> list[int]:
        """Returns the number of one device from each set that the selectors cannot tell apart."""
        self._budget.spend(len(self._inventory.devices) * (1 + len(self.columns)) // 8)
        return self._inventory.examples(self.columns)


class Classes:
    """The cluster's DeviceClasses. A class may have any name, so only what it selects shows that it means GPUs."""

    def __init__(self, classes: Mapping[str, DeviceClass], inventory: Inventory) -> None:
        self.named, self.inventory = classes, inventory
        self._drivers: dict[str, frozenset[str]] = {}

    def selectors_of(self, alternative: Alternative) -> tuple[str, ...]:
        """Returns the selectors of the alternative's class, which must exist, and then its own."""
        return self.named[alternative.device_class].selectors + alternative.selectors

    def drivers(self, name: str) -> frozenset[str]:
        """Returns the drivers whose devices the class selects, or, if it selects none, the GPU drivers that it names.

        For a class that does not exist, the driver is guessed from its name.
        """
        if name not in self.named:
            match = _GPU_CLASS_NAME.search(name[-64:])
            return frozenset({f"gpu.{match[2]}.com"} if match else ())
        if name not in self._drivers:
            self._drivers[name] = self._selected_by_class(self.named[name].selectors)
        return self._drivers[name]

    def gpu_drivers(self, alternative: Alternative, budget: Budget) -> frozenset[str]:
        """Returns the GPU drivers whose devices the alternative may get. It is empty unless it is for GPUs."""
        drivers = self.drivers(alternative.device_class)
        gpus = frozenset(drivers & GPU_DRIVERS.keys())
        if not gpus or gpus == drivers:
            return gpus
        # The class has other devices too, so the request's own selectors decide.
        selectors = self.selectors_of(alternative)
        try:
            results = self._results_by_driver(selectors, budget)
        except Undecided:
            # What cannot be evaluated may get any GPU. Without the library, that would catch every network card.
            return gpus if can_evaluate() else gpus & _named_in(selectors)
        if matching := {driver for driver, result in results if result is True}:
            return gpus & matching
        # The scheduler may well evaluate what fails here, such as a function that we lack.
        return gpus & (_named_in(selectors) | {driver for driver, result in results if isinstance(result, str)})

    def products(self, alternative: Alternative, budget: Budget) -> frozenset[Product]:
        """Returns the GPU products that the alternative may match on any node. Raises Undecided."""
        expressions = self.selectors_of(alternative)
        matcher = Matcher(self.inventory, expressions, budget)
        matching = (number for number in matcher.examples() if matcher.passes(expressions, number) is not False)
        return self.inventory.products_of(matching)

    def _selected_by_class(self, expressions: Sequence[str]) -> frozenset[str]:
        """Returns `drivers` for a class with these selectors. If they cannot be evaluated, it goes by their text."""
        named = _named_in(expressions)
        if not can_evaluate():
            return named if expressions else frozenset(GPU_DRIVERS)
        try:
            results = self._results_by_driver(expressions, Budget())
        except Undecided:
            return named or frozenset(GPU_DRIVERS)
        return frozenset(driver for driver, result in results if result is True) or named

    def _results_by_driver(self, expressions: Sequence[str], budget: Budget) -> set[tuple[str, bool | str]]:
        """Returns each driver with each result that the selectors give on its devices. Raises Undecided."""
        matcher, devices = Matcher(self.inventory, expressions, budget), self.inventory.devices
        return {(devices[number].layout.driver, matcher.passes(expressions, number)) for number in matcher.examples()}


def _named_in(expressions: Sequence[str]) -> frozenset[str]:
    """Returns the GPU drivers whose names stand between quotes in the selectors."""
    return frozenset(d for d in GPU_DRIVERS if any(f"{q}{d}{q}" in text for text in expressions for q in "'\""))
