"""Defines what a source is, and cuts an object down to the fields that its source reads."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from webhook.kube.fields import Json, text_at

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Collection(Generic[T]):
    """One kind of object. Of `versions`, the first that a cluster serves is read.

    A field is a dotted path, or a tuple of keys where one has a dot in it. A path leads through every item of a list.
    `read` is given those fields, with apiVersion, kind, name and namespace. It returns a frozen value that compares
    by content, or None for an object of no interest, and raises MalformedField for one that makes no sense.
    """

    group: str
    versions: tuple[str, ...]
    resource: str
    kind: str
    fields: tuple[str | tuple[str, ...], ...]
    read: Callable[[Json], T | None]
    _: KW_ONLY
    namespaced: bool
    name: str = ""  # if it is set, only the objects of this name are read
    namespace_bytes: int = 2**20  # the most that is kept of one namespace's objects
    revision: int = 1  # raised when `read` starts to keep objects or fields, which older snapshots then lack

    @property
    def title(self) -> str:
        """Returns the name by which kubectl would be asked for it, such as "nodepools.karpenter.sh"."""
        return "/".join(filter(None, (f"{self.resource}.{self.group}".rstrip("."), self.name)))

    def api_version(self, version: str) -> str:
        """Returns the apiVersion for one of its versions, such as "apps/v1", or "v1" in the core group."""
        return f"{self.group}/{version}".lstrip("/")

    def holds(self, obj: Json) -> bool:
        """Returns whether the object belongs to this collection, in whatever version."""
        return (
            obj.get("kind") == self.kind
            and text_at(obj, "apiVersion").rpartition("/")[0] == self.group
            and self.name in ("", text_at(obj, "metadata", "name"))
        )

    def keep(self, obj: Json, namespace: str = "default") -> Json:
        """Returns the object cut down to what `read` is given. `namespace` is for an object that names none."""
        kept = _pruned(obj, self._tree)
        metadata = {"name": text_at(obj, "metadata", "name")}
        if self.namespaced:
            metadata["namespace"] = text_at(obj, "metadata", "namespace") or namespace
        if isinstance(more := kept.pop("metadata", None), dict):
            metadata = more | metadata
        return {"apiVersion": text_at(obj, "apiVersion"), "kind": self.kind, "metadata": metadata, **kept}

    @cached_property
    def _tree(self) -> Json:
        """Returns the fields as nested keys. An empty mapping keeps all that is under it."""
        paths = [tuple(path.split(".")) if isinstance(path, str) else path for path in self.fields]
        tree: Json = {}
        for path in paths:
            if not any(path[:length] in paths for length in range(len(path))):
                branch = tree
                for key in path:
                    branch = branch.setdefault(key, {})
        return tree


@dataclass(frozen=True, eq=False)
class Source:
    """A set of collections that are known, failing or ignored together. A policy refers to it by its name."""

    name: str
    collections: tuple[Collection[Any], ...]
    supplies_nodes: bool = False  # its objects can make a pod fit that the Nodes alone would not


def key_of(obj: Json) -> str:
    """Returns "namespace/name", or only the name for an object without a namespace."""
    return "/".join(filter(None, (text_at(obj, "metadata", "namespace"), text_at(obj, "metadata", "name"))))


def _pruned(value: Any, tree: Json) -> Any:
    """Returns the value with only the keys in the tree.

    A value of the wrong type is kept, for `read` to complain of.
    """
    if isinstance(value, list):
        return [_pruned(item, tree) if isinstance(item, dict) else item for item in value]
    if isinstance(value, dict):
        return {key: _pruned(value[key], under) if under else value[key] for key, under in tree.items() if key in value}
    return value
