"""A selector of a class or a request. It is evaluated once for all the devices that it cannot tell apart."""

from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec

from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import MOST_EXPRESSION_BYTES
from webhook.dra.slices import Device, Key
from webhook.dra.values import Quantity, Value, Version
from webhook.text import quote

NO_LIBRARY = "a claim's selectors are not evaluated without the extra gpu-policy[dra]"
_STEPS_TO_COMPILE_A_CHARACTER = 4
_FUNCTIONS = {Version: "semver()", Quantity: "quantity()"}


@cache
def can_evaluate() -> bool:
    return find_spec("cel_expr_python") is not None


class Selector:
    def __init__(self, expression: str) -> None:
        from webhook.dra.outline import outline  # its patterns are slow to compile

        self.expression = expression
        self.outline = outline(expression)

    def reads(self, key: Key) -> bool:
        return self.outline.words is None or key.name in self.outline.words

    def sees_all(self, key: Key, column: Sequence[Value]) -> Sequence[Hashable]:
        """The values of an attribute, with those that it cannot tell apart made the same."""
        if key.name not in self.outline.only_compared:
            return column
        return list(map({text: text for text in self.outline.strings}.get, column))  # type: ignore[arg-type]

    def matches(self, device: Device) -> bool | str:
        """Or else the error."""
        from webhook.dra.cel import evaluate

        values = [(k, v if self.reads(k) else None) for k, v in zip(device.layout.keys, device.values, strict=True)]
        for key, value in values:
            # An error in Kubernetes, where the library would say that they differ.
            if isinstance(value, Version | Quantity) and not self.outline.equated.isdisjoint((key.name, "")):
                return f"{quote(key.name)} can only be compared with a {_FUNCTIONS[type(value)]}"
        return evaluate(self.expression, device.layout.driver, values, self.outline.domains)


_selector = lru_cache(maxsize=256)(Selector)


def selector(expression: str, budget: Budget) -> Selector:
    """It is paid for even when it is at hand, so that a verdict does not depend on what was asked before."""
    if len(expression) > MOST_EXPRESSION_BYTES:
        raise Undecided("a selector is longer than Kubernetes allows")
    budget.spend(200 + _STEPS_TO_COMPILE_A_CHARACTER * len(expression))
    return _selector(expression)
