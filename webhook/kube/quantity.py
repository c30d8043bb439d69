"""Reads and writes resource quantities as whole thousandths: the API server rounds every stored one up to those."""

import re
from functools import lru_cache

from webhook.kube.fields import FieldPath, Json, MalformedField
from webhook.text import quote

ONE = 1000  # one CPU, byte or card, since every amount is kept in thousandths
GIB = 2**30 * ONE
LARGEST = (2**63 - 1) * ONE

_MOST_CHARACTERS = 256
_QUANTITY = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i)|[eE]([+-]?[0-9]+)|([numkMGTPE]?))")
# The API server trims the JSON text, in which a tab or a line break is an escape and so stays.
_BLANKS = " \x85\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}


class QuantityError(ValueError):
    """A value is no quantity. The error's text completes a sentence that starts with the value."""


def parse_quantity(value: object) -> int:
    """Returns a quantity in thousandths, and 0 for null. Raises QuantityError."""
    if type(value) is str and len(value) <= _MOST_CHARACTERS:
        return _parse(value)
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise QuantityError("is not a Kubernetes quantity")
    written = str(value).strip(_BLANKS)
    if len(written) > _MOST_CHARACTERS:
        raise QuantityError("is too long for a quantity")
    return _parse(written)


def read_quantity(parent: Json, key: str, path: FieldPath) -> int:
    """Returns a field's quantity in thousandths. Raises MalformedField."""
    try:
        return parse_quantity(parent.get(key))
    except QuantityError as error:
        raise MalformedField((*path, key), f"is {quote(parent[key])}, which {error}") from None


@lru_cache(maxsize=4096)
def _parse(written: str) -> int:
    written = written.strip(_BLANKS)
    match = _QUANTITY.fullmatch(written)
    if not written or not match:
        raise QuantityError("is not a Kubernetes quantity")
    sign, whole, fraction, binary, exponent, decimal = match.groups("")
    digits = int(whole + fraction or "0") << _POWERS_OF_TWO.get(binary, 0)
    scale = (int(exponent) if exponent else _POWERS_OF_TEN[decimal]) - len(fraction) + 3
    if not whole + fraction and (binary in ("Pi", "Ei") or scale < -6):  # other bare suffixes read as zero
        raise QuantityError("is not a Kubernetes quantity")
    # Clamping changes no result, and keeps 1e999999999 from being worked out.
    scale = max(-2 * _MOST_CHARACTERS, min(scale, 30))
    amount: int = digits * 10**scale if scale >= 0 else -(-digits // 10**-scale)
    if amount > LARGEST:
        if not binary:
            raise QuantityError("is larger than Kubernetes can count")
        amount = LARGEST  # the API server caps binary quantities
    return -amount if sign == "-" else amount


def round_up(amount: int) -> int:
    """Returns the amount rounded up to a whole unit, as the scheduler counts everything but CPU."""
    return -(-amount // ONE) * ONE


def format_exact(amount: int) -> str:
    """Returns a quantity that parses back to the same amount."""
    if amount % ONE:
        return f"{amount}m"
    units = amount // ONE
    for suffix in ("Ti", "Gi", "Mi", "Ki"):
        if units >= 2**20 and units % (1 << _POWERS_OF_TWO[suffix]) == 0:
            return f"{units >> _POWERS_OF_TWO[suffix]}{suffix}"
    return str(units)


def format_short(amount: int) -> str:
    """Returns a quantity for people to read. It is never more than the amount, so that asking for it fits."""
    exact = format_exact(amount)
    if amount >= GIB and len(exact) > 6:
        return f"{amount * 100 // GIB / 100:.10g}Gi"
    return exact
