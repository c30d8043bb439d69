"""Holds the values of attributes and capacities in a form that compares as Kubernetes does."""

import re
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, MalformedField

_NUMBER = r"(0|[1-9][0-9]{0,17})"
_SEMVER = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]{{1,64}}))?(?:\+[0-9A-Za-z.-]+)?")


class Version(NamedTuple):
    text: str

    def precedence(self) -> tuple[int, int, int, bool, tuple[tuple[bool, int, str], ...]]:
        """Returns the key by which versions are ordered. Raises ValueError unless it is a semantic version."""
        match = _SEMVER.fullmatch(self.text)
        if not match:
            raise ValueError(f"{self.text[:64]} is not a semantic version")
        major, minor, patch, prerelease = match.groups("")
        parts = tuple((False, int(p), "") if p.isdigit() else (True, 0, p) for p in prerelease.split(".") if p)
        return int(major), int(minor), int(patch), not parts, parts


class Quantity(NamedTuple):
    thousandths: int


class Flag(NamedTuple):
    """A boolean attribute. Python's own would be equal to the integers 0 and 1."""

    state: str


# None stands for a type that we do not know, such as a list.
Value = str | int | Flag | Version | Quantity | None


def integer(parent: Json, key: str, path: FieldPath, default: int) -> int:
    """Returns a field that is a 64-bit integer, or the default if it is missing. Raises MalformedField."""
    value = parent.get(key)
    if value is None:
        return default
    if type(value) is not int or abs(value) >= 2**63:
        raise MalformedField((*path, key), "must be a whole number")
    return value
