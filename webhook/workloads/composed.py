"""Builds a pod as an operator would from fields of its own, and remembers where each part was written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from webhook.kube.fields import FieldPath, Json, dig, list_at
from webhook.workloads.limits import Budget

_CONTAINER_FIELDS = ("name", "image", "env", "resources", "restartPolicy")
_COST_OF_ITEM = 20  # reading one item of an operator's list takes as long as reading this many plain values


class Place(NamedTuple):
    """A value in the object, with its path. The value is None if it is missing, or lies under the wrong type."""

    value: Any
    path: FieldPath
    budget: Budget

    def at(self, dotted: str) -> "Place":
        """Returns the place at a dotted path below this one."""
        keys = dotted.split(".")
        return Place(dig(self.value, *keys), (*self.path, *keys), self.budget)

    def get(self, key: str) -> Any:
        return dig(self.value, key)

    def items(self) -> Iterator["Place"]:
        """Yields the mappings in a list, or in a list of lists, but not the empty ones. Raises TooLarge."""
        values = list_at(self.value)
        self.budget.spend(_COST_OF_ITEM * len(values))
        for index, value in enumerate(values):
            item = Place(value, (*self.path, index), self.budget)
            if isinstance(value, list):
                yield from item.items()
            elif value and isinstance(value, dict):
                yield item


@dataclass(slots=True)
class ComposedPod:
    """The pod that an operator would make, for a kind that has no pod template for it."""

    holder: FieldPath  # of the mapping that stands for the pod
    path: FieldPath  # where findings about the whole pod point
    metadata_path: FieldPath
    spec: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    origins: dict[FieldPath, FieldPath] = field(default_factory=dict)  # for a path in the pod, where it was written
    tentative: str = ""  # why no pod may ever be made of it as it is written
    has_runtime: bool = False  # another object supplies the rest

    def take(self, key: str, *candidates: Place) -> None:
        """Copies a field of the spec, whole, from the first candidate that sets it."""
        if found := next((place for place in candidates if place.get(key)), None):
            self.spec[key] = found.get(key)
            self.origins[*self.path, key] = (*found.path, key)

    def merge(self, key: str, *layers: Place) -> None:
        """Merges a mapping of the spec from the layers. A later layer wins, entry by entry."""
        self._merge(self.spec, self.path, key, layers)

    def merge_metadata(self, *layers: Place) -> None:
        for key in ("labels", "annotations"):
            self._merge(self.metadata, self.metadata_path, key, layers)

    def append(self, key: str, item: Any, origin: FieldPath) -> FieldPath:
        """Adds an item that was written at `origin` to a list of the spec, and returns its path in the pod."""
        items = self.spec.setdefault(key, [])
        path = (*self.path, key, len(items))
        items.append(item)
        self.origins[path] = origin
        return path

    def add_container(self, container: Place, key: str = "containers") -> None:
        """Adds a container, with only the fields that we read."""
        kept = {name: container.value[name] for name in _CONTAINER_FIELDS if name in container.value}
        self.append(key, kept, container.path)

    def _merge(self, target: Json, path: FieldPath, key: str, layers: tuple[Place, ...]) -> None:
        for layer in layers:
            if isinstance(entries := layer.get(key), dict):
                layer.budget.spend(len(entries))
                target.setdefault(key, {}).update(entries)
                self.origins[*path, key] = (*layer.path, key)
                self.origins.update({(*path, key, name): (*layer.path, key, name) for name in entries})
