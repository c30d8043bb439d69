"""The words in which a kind of workload is described."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from webhook.kube.fields import Json, dig

_INT32 = 2**31


class Uncounted(Exception):
    """A count is not a number yet, or is not valid."""


class Count(NamedTuple):
    """How many pods one template makes."""

    at_once: int  # when the workload has all that it asks for
    least: int  # must run together for it to work; in a gang, those that no other pod can stand in for
    queued: int  # the least that Kueue admits its pod set with


def independent(pods: int) -> Count:
    return Count(pods, min(pods, 1), pods)


def together(pods: int) -> Count:
    return Count(pods, pods, pods)


def number(holder: Any, field: str, default: int) -> int:
    value = dig(holder, *field.split("."))
    if value is None:
        return default
    if type(value) is not int or not 0 <= value < _INT32:
        raise Uncounted(field)
    return value


# From the mapping that holds a template, and the whole object.
Counter = Callable[[Json, Json], Count]


def replicas(field: str = "replicas", default: int = 1, count: Callable[[int], Count] = independent) -> Counter:
    return lambda holder, _: count(number(holder, field, default))


def one(holder: Json, obj: Json) -> Count:
    return together(1)


class Pods(NamedTuple):
    """One place where a kind keeps a pod template."""

    holder: str  # the dotted path of the mapping with its count; * is any key or index
    counter: Counter = replicas()
    spec: str = "template.spec"  # from the holder


def all_members(obj: Json, counts: Sequence[Count]) -> int:
    return sum(count.least for count in counts)


class Kind(NamedTuple):
    group: str
    name: str
    pods: tuple[Pods, ...] = ()  # a template anywhere else is found by its shape, and counts as one pod
    gang: Callable[[Json, Sequence[Count]], int] | None = None  # the least members, from its templates' counts
    queued_whole: bool = False  # Kueue admits all its pod sets at once, not pod by pod

    @property
    def resource(self) -> str:
        return f"{self.name.lower()}s"
