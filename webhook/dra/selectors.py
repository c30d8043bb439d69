"""Evaluates a selector of a class or a request, once for all the devices that it cannot tell apart."""

from collections.abc import Hashable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from webhook.cache import SizedCache
from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import MOST_EXPRESSION_BYTES
from webhook.dra.evaluator import EVALUATOR
from webhook.dra.slices import Device, Key
from webhook.dra.values import Quantity, Value, Version
from webhook.text import quote

if TYPE_CHECKING:
    from webhook.dra.outline import Outline

NO_LIBRARY = "a claim's selectors are not evaluated without the extra gpu-policy[dra]"
_STEPS_TO_COMPILE_A_CHARACTER = 4
_MOST_KEPT_CHARACTERS = 2**18
_FUNCTIONS = {Version: "semver()", Quantity: "quantity()"}


@cache
def can_evaluate() -> bool:
    """Returns whether the CEL library is installed."""
    return find_spec("cel_expr_python") is not None


class Selector:
    def __init__(self, expression: str, budget: Budget) -> None:
        """Has the evaluator outline the expression. Raises Undecided."""
        self.expression = expression
        self.outline: Outline = EVALUATOR.call("outline", (expression,), budget)

    def reads(self, key: Key) -> bool:
        """Returns whether it may read the value of this attribute or capacity."""
        return self.outline.words is None or key.name in self.outline.words

    def as_seen(self, key: Key, column: Sequence[Value]) -> Sequence[Hashable]:
        """Returns the values of an attribute, with those that the selector cannot tell apart made the same."""
        if key.name not in self.outline.only_compared:
            return column
        return list(map({text: text for text in self.outline.strings}.get, column))  # type: ignore[arg-type]

    def matches(self, device: Device, budget: Budget) -> bool | str:
        """Returns whether the device passes, or the error that the scheduler would get. Raises Undecided."""
        values = [(k, v if self.reads(k) else None) for k, v in zip(device.layout.keys, device.values, strict=True)]
        for key, value in values:
            if value is None and self.reads(key):
                return f"{quote(key.name)} has a type that is not evaluated here, such as a list"
            # Kubernetes fails on such a comparison, where the library would say that the two differ.
            if isinstance(value, Version | Quantity) and not self.outline.equated.isdisjoint((key.name, "")):
                return f"{quote(key.name)} can only be compared with a {_FUNCTIONS[type(value)]}"
        arguments = (self.expression, device.layout.driver, values, self.outline.domains)
        result: bool | str = EVALUATOR.call("evaluate", arguments, budget)
        return result


_kept: SizedCache[Selector] = SizedCache(_MOST_KEPT_CHARACTERS)


def selector(expression: str, budget: Budget) -> Selector:
    """Returns the selector for an expression, from a cache if it can. Raises Undecided.

    It is paid for even when it is cached, so that a verdict does not depend on what was asked before.
    """
    if not can_evaluate():
        raise Undecided(NO_LIBRARY)
    if len(expression) > MOST_EXPRESSION_BYTES:
        raise Undecided("a selector is longer than Kubernetes allows")
    budget.spend(200 + _STEPS_TO_COMPILE_A_CHARACTER * len(expression))
    if (found := _kept.get(expression)) is None:
        found = _kept.keep(expression, Selector(expression, budget), 200 + len(expression))
    return found
