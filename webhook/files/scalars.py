"""Reads unquoted YAML scalars as kubectl does. PyYAML's rules differ on `=`, `12:30`, dates, `y` and `1e3`."""

import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "null ~ "))
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_INTEGER = re.compile(r"[+-]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[+-]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][+-]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[+-]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")


def resolve(written: str) -> Scalar:
    """Returns the value of an unquoted scalar. Raises ValueError for .inf and .nan, which JSON cannot hold."""
    if written in _WORDS:
        return _WORDS[written]
    if written[0] not in "+-.0123456789" or len(written) > 400:
        return written
    if _NOT_FINITE.fullmatch(written):
        raise ValueError(f"{written} has no form in JSON; put it in quotes")
    digits = written.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if match[1] else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return written
