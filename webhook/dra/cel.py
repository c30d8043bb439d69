"""Evaluates Kubernetes' CEL for devices, with the library of the `dra` extra. Only `evaluator_process` imports it."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from webhook.dra.slices import Key
from webhook.dra.values import Flag, Quantity, Value, Version
from webhook.kube.quantity import ONE, parse_quantity
from webhook.text import printable, shorten

# The library has no opaque values, so a quantity or a version is its type's name and its text. Like the real ones,
# two such lists can be tested for equality and have no order.
_Tagged = list[str]


def _quantity(written: str) -> _Tagged:
    return ["quantity", str(parse_quantity(written))]


def _semver(written: str) -> _Tagged:
    """Returns a version without its build metadata. Raises ValueError unless it is a semantic version."""
    Version(written).precedence()
    return ["semver", written.partition("+")[0]]


def _amount(value: _Tagged) -> int:
    """Returns a quantity in thousandths."""
    if value[0] != "quantity":
        raise ValueError("it needs a quantity")
    return int(value[1])


def _compare(left: _Tagged, right: _Tagged) -> int:
    """Returns -1, 0 or 1, as `compareTo` does."""
    if left[0] != right[0]:
        raise ValueError("a quantity is compared with a version")
    a, b = (_order(side) for side in (left, right))
    return int(a > b) - int(a < b)


def _order(value: _Tagged) -> Any:
    """Returns the key by which a quantity or a version is sorted."""
    return _amount(value) if value[0] == "quantity" else Version(value[1]).precedence()


def _as_integer(value: _Tagged) -> int:
    if _amount(value) % ONE:
        raise ValueError("the quantity is not a whole number")
    return _amount(value) // ONE


@cache
def _environment() -> cel.Env:
    """Returns the CEL environment, with `device` and Kubernetes' functions for quantities and versions."""
    types = cel.Type

    def function(name: str, result: cel.Type, parameters: list[cel.Type], body: Callable[..., Any]) -> cel.FunctionDecl:
        overload = cel.Overload(f"kubernetes_{name}", result, parameters, parameters[0] == types.LIST, body)
        return cel.FunctionDecl(name, [overload])

    one, two = [types.LIST], [types.LIST, types.LIST]
    return cel.NewEnv(
        variables={"device": types.Map(types.STRING, types.DYN)},
        extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=[
            function("quantity", types.LIST, [types.STRING], _quantity),
            function("semver", types.LIST, [types.STRING], _semver),
            function("compareTo", types.INT, two, _compare),
            function("isGreaterThan", types.BOOL, two, lambda a, b: _compare(a, b) > 0),
            function("isLessThan", types.BOOL, two, lambda a, b: _compare(a, b) < 0),
            function("asInteger", types.INT, one, _as_integer),
            function("asApproximateFloat", types.DOUBLE, one, lambda a: _amount(a) / ONE),
            function("major", types.INT, one, lambda a: Version(a[1]).precedence()[0]),
            function("minor", types.INT, one, lambda a: Version(a[1]).precedence()[1]),
            function("patch", types.INT, one, lambda a: Version(a[1]).precedence()[2]),
        ],
    )


@lru_cache(maxsize=128)
def _compile(expression: str) -> cel.Expression | str:
    """Returns the compiled expression, or the text of the compiler's error."""
    try:
        return _environment().compile(expression)
    except (RuntimeError, TypeError) as error:  # the latter for text that is not Unicode
        return _problem(str(error))


def evaluate(expression: str, driver: str, values: Iterable[tuple[Key, Value]], domains: Iterable[str]) -> bool | str:
    """Returns whether the device matches, or the text of an error.

    The expression finds an empty map for each of `domains` that the device lacks.
    """
    program = _compile(expression)
    if isinstance(program, str):
        return program
    device: dict[str, Any] = {section: {domain: {} for domain in domains} for section in ("attributes", "capacity")}
    for key, value in values:
        device[key.section].setdefault(key.domain, {})[key.name] = _to_cel(value)
    try:
        result = program.eval(data={"device": {**device, "driver": driver}})
    except RuntimeError as error:
        return _problem(str(error))
    if result.type() == cel.Type.ERROR:
        return _problem(result.value())
    return bool(result.value()) if result.type() == cel.Type.BOOL else "the result is neither true nor false"


def _to_cel(value: Value) -> object:
    if isinstance(value, Quantity):
        return ["quantity", str(value.thousandths)]
    if isinstance(value, Version):
        return ["semver", value.text.partition("+")[0]]
    return value.state == "true" if isinstance(value, Flag) else value


def _problem(message: str) -> str:
    """Returns an error's first line, without the library's status code.

    The commonest error is put in Kubernetes' words.
    """
    line = message.partition("\n")[0]
    line = (line.partition(": ")[2] or line).removeprefix("ERROR: <input>:")
    return printable(shorten(line.replace("Key not found in map :", "no such key:"), 160))
