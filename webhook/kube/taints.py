"""Reads taints and tolerations, and matches them."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, mappings, mappings_with_paths, text

# Gt and Lt are behind a feature gate in newer releases. Assuming a match never refuses a pod.
_ANY_VALUE = ("Exists", "Gt", "Lt")


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"

    def to_json(self) -> Json:
        return {name: value for name, value in self._asdict().items() if value}


class Toleration(NamedTuple):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    def __str__(self) -> str:
        return str(Taint(self.key or "*", self.value, self.effect or "*"))

    def to_json(self) -> Json:
        fields: Json = {name: getattr(self, name) for name in self._fields[:4] if getattr(self, name)}
        return fields if self.seconds is None else {**fields, "tolerationSeconds": self.seconds}

    def covers(self, other: "Toleration") -> bool:
        """Returns whether this tolerates every taint that the other does, for at least as long."""
        return (
            self.effect in ("", other.effect)
            and self.key in ("", other.key)
            and (self.operator == "Exists" or (other.operator != "Exists" and self.value == other.value))
            and (self.seconds is None or (other.seconds is not None and self.seconds >= other.seconds))
        )


def untolerated(taints: Iterable[Taint], tolerations: Iterable[Toleration]) -> list[Taint]:
    """Returns the taints that no toleration matches. Each is looked up in a set, since both lists may be long."""
    tolerated = {(t.key, t.effect, None if t.operator in _ANY_VALUE else t.value) for t in tolerations}
    return [
        taint
        for taint in taints
        if (taint.key, taint.effect, None) not in tolerated
        and tolerated.isdisjoint(product((taint.key, ""), (taint.effect, ""), (taint.value, None)))
    ]


def read_taints(spec: Json, path: FieldPath) -> tuple[Taint, ...]:
    items = mappings_with_paths(spec, "taints", path)
    return tuple(Taint(*(text(item, name, at) for name in Taint._fields)) for item, at in items)


def read_tolerations(spec: Json, path: FieldPath) -> tuple[Toleration, ...]:
    found = []
    for index, item in enumerate(mappings(spec, "tolerations", path)):
        at, seconds = (*path, "tolerations", index), item.get("tolerationSeconds")
        key, operator = text(item, "key", at), text(item, "operator", at)
        value, effect = text(item, "value", at), text(item, "effect", at)
        found.append(Toleration(key, operator, value, effect, seconds if isinstance(seconds, int) else None))
    return tuple(found)
