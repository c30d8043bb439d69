"""Works out which values a label may take, where only requirements on it are known."""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.kube.selectors import Requirement, integer

BOUNDS = ("Gt", "Lt", "Gte", "Lte")
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", *BOUNDS)


class Values(NamedTuple):
    """The values that one label may have. The set may be endless, and may allow the label to be missing."""

    listed: frozenset[str] | None = None  # None: any that the next three fields allow
    excluded: frozenset[str] = frozenset()
    least: int | None = None
    most: int | None = None
    absent: bool = True  # the label may be missing

    def has(self, value: str | None) -> bool:
        """Returns whether the value is allowed. None stands for a missing label."""
        if value is None:
            return self.absent
        if self.listed is not None:
            return value in self.listed
        if self.least is None and self.most is None:
            return value not in self.excluded
        number = integer(value)
        if number is None or value in self.excluded:
            return False
        return (self.least is None or self.least <= number) and (self.most is None or number <= self.most)

    def overlaps(self, other: "Values") -> bool:
        """Returns whether one label can satisfy both."""
        if self.absent and other.absent:
            return True
        if self.listed is not None and (other.listed is None or len(self.listed) <= len(other.listed)):
            return any(map(other.has, self.listed))
        if other.listed is not None:
            return any(map(self.has, other.listed))
        lows = [low for low in (self.least, other.least) if low is not None]
        highs = [high for high in (self.most, other.most) if high is not None]
        return not (lows and highs) or max(lows) <= min(highs)

    @property
    def single(self) -> str | None:
        """Returns the value if exactly one is listed, or else None."""
        return min(self.listed) if self.listed and len(self.listed) == 1 else None

    @property
    def largest(self) -> int | None:
        """Returns the largest number among the values, or None if there is no largest."""
        if self.listed is None:
            return self.most
        return max((number for number in map(integer, self.listed) if number is not None), default=None)


ANY = Values()
PRESENT = Values(absent=False)
ABSENT = Values(frozenset())


def only(value: str) -> Values:
    """Returns the values of a label that is present and has this value."""
    return Values(frozenset({value}), absent=False)


def values_of(requirements: Iterable[Requirement]) -> Values:
    """Returns the values that meet all the requirements, which are on one key."""
    listed: frozenset[str] | None = None
    excluded: set[str] = set()
    lows, highs, absent = [], [], True
    for _, operator, values in requirements:
        absent = absent and operator in ("NotIn", "DoesNotExist")
        if operator == "NotIn":
            excluded.update(values)
        elif operator == "In":
            listed = frozenset(values) if listed is None else listed.intersection(values)
        elif operator in BOUNDS and len(values) == 1 and (bound := integer(values[0])) is not None:
            if operator.startswith("G"):
                lows.append(bound + 1 if operator == "Gt" else bound)
            else:
                highs.append(bound - 1 if operator == "Lt" else bound)
        elif operator != "Exists":
            listed = frozenset()
    rest = Values(None, frozenset(excluded), max(lows, default=None), min(highs, default=None), absent)
    return rest if listed is None else Values(frozenset(filter(rest.has, listed)), absent=absent)
