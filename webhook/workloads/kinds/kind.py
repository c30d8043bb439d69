"""Defines `Kind`, and the parts from which each kind of workload is described."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from webhook.kube.fields import FieldPath, Json, dig, list_at
from webhook.workloads.composed import ComposedPod, Place

_INT32 = 2**31


class Uncounted(Exception):
    """A count is not a number yet, or is not valid."""


class Count(NamedTuple):
    """How many pods one template makes."""

    at_once: int  # when the workload has all that it asks for
    least: int  # must run together for it to work; in a gang, those that no other pod can stand in for
    queued: int  # the least that Kueue admits its pod set with


def independent(pods: int) -> Count:
    """Returns the count of pods that each work alone, as a Deployment's do."""
    return Count(pods, min(pods, 1), pods)


def together(pods: int) -> Count:
    """Returns the count of pods that work only if all of them run."""
    return Count(pods, pods, pods)


def number(holder: Any, field: str, default: int | None) -> int:
    """Returns the count at a dotted path, or the default if it is missing.

    Raises Uncounted if it is no valid count, or is missing and has no default.
    """
    value = dig(holder, *field.split("."))
    if value is None and default is not None:
        return default
    if type(value) is not int or not 0 <= value < _INT32:
        raise Uncounted(field)
    return value


# Counts a template's pods, given the mapping that holds the template and the whole object.
Counter = Callable[[Json, Json], Count]


def replicas(field: str = "replicas", default: int = 1, count: Callable[[int], Count] = independent) -> Counter:
    """Returns a counter that reads the number of pods from a field of the holder."""
    return lambda holder, _: count(number(holder, field, default))


def one(holder: Json, obj: Json) -> Count:
    """Counts a template that always makes one pod."""
    return together(1)


class Pods(NamedTuple):
    """One place where a kind keeps a pod template."""

    holder: str  # the dotted path of the mapping with its count; * is any key or index
    counter: Counter = replicas()
    spec: str = "template.spec"  # from the holder; empty where the holder itself stands for the pod

    def holder_of(self, path: FieldPath, obj: Json) -> Any:
        """Returns the mapping with the count of the template at this path, or None if the path is not this place."""
        to_holder = self.holder.split(".") if self.holder else []
        steps = to_holder + (self.spec.split(".") if self.spec else [])
        if len(steps) != len(path) or any(step not in ("*", key) for step, key in zip(steps, path, strict=True)):
            return None
        holder: Any = obj
        for key in path[: len(to_holder)]:
            holder = holder[key]
        return holder


def all_pods(obj: Json, counts: Sequence[Count]) -> int:
    """Returns the size of a gang that needs the minimum of each of its templates."""
    return sum(count.least for count in counts)


class Kind(NamedTuple):
    """What we know of one kind of workload."""

    group: str
    name: str
    pods: tuple[Pods, ...] = ()  # a template anywhere else is found by its structure, and counts as one pod
    gang: Callable[[Json, Sequence[Count]], int] | None = None  # the least pods that must run at once, or 0
    queued_whole: bool = False  # Kueue admits all its pod sets at once, not pod by pod
    kueue_opt_in: bool = False  # Kueue leaves the kind alone, whatever its labels, unless it is configured otherwise
    stages: str = ""  # the dotted path of a list whose items run one after another if any has dependsOn
    compose: Callable[[Place], Iterator[ComposedPod]] | None = None  # its pods, where it has no pod template for them
    tentative: Callable[[Json], str] | None = None  # why the object makes no pod, if it makes none
    placement_depth: int | None = None  # from this depth on, a nodeSelector and its like count outside a pod spec too

    def is_staged(self, obj: Json) -> bool:
        """Returns whether the object's pod sets may run one after another."""
        return bool(self.stages) and any(dig(item, "dependsOn") for item in list_at(obj, *self.stages.split(".")))

    def count_at(self, path: FieldPath, obj: Json) -> Count | None:
        """Returns how many pods the template at this path makes, or None where the object does not tell."""
        for pods in self.pods:
            if isinstance(holder := pods.holder_of(path, obj), dict):
                with suppress(Uncounted):
                    return pods.counter(holder, obj)
        return None


def runtime(group: str, name: str, placement_depth: int | None = None) -> Kind:
    """Returns the kind of a runtime, which holds templates for other objects and makes no pod itself."""
    why = "a runtime makes no pod, and what uses it may override it"
    return Kind(group, name, tentative=lambda _: why, placement_depth=placement_depth)


def unknown_kind(group: str, name: str) -> Kind:
    """Returns what can be told of a kind that we do not know. Projects agree on what they call a runtime."""
    return runtime(group, name) if name.endswith(("Runtime", "ServiceConfig")) else Kind(group, name)
