"""Reads fields of untyped JSON objects. Null reads as empty, as it does in the API server.

A reader that takes `parent`, `key` and `path` returns `parent[key]`, and raises MalformedField if that has the wrong
type. `path` is the parent's, and serves only for the error.
"""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from webhook.text import printable, shorten

Json = dict[str, Any]
FieldPath = tuple[str | int, ...]

V = TypeVar("V")

_TEXT = frozenset({str})
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TYPE_NAMES = {dict: "a mapping", list: "a list", str: "text", bool: "true or false", type(None): "empty"}


class FrozenMap(dict[str, V]):
    """A mapping that nobody changes once it is made, so that it can be part of a key."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class MalformedField(ValueError):
    """A field holds a value that its schema does not allow."""

    def __init__(self, path: FieldPath, problem: str) -> None:
        super().__init__(f"{dotted(path)} {problem}")
        self.path = path
        self.problem = problem


def dotted(path: FieldPath) -> str:
    """Returns a path as the API server writes it: spec.containers[0].resources.limits[nvidia.com/gpu]."""
    parts = (
        f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{shorten(str(step))}]"
        for step in path
    )
    return printable("".join(parts).removeprefix("."))


def type_name(value: object) -> str:
    """Returns the type of a value in words for a message, such as "a list"."""
    return _TYPE_NAMES.get(type(value), "a number")


def dig(value: Any, *keys: str) -> Any:
    """Returns the value under the keys, or None if it is missing or a step on the way is no mapping."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def list_at(value: Any, *keys: str) -> list[Any]:
    """Returns the list under the keys. Anything else reads as empty."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else []


def mapping(parent: Json, key: str, path: FieldPath) -> Json:
    value = parent.get(key)
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise MalformedField((*path, key), f"must be a mapping, but is {type_name(value)}")


def mapping_at(obj: Json, path: FieldPath) -> Json:
    """Returns the mapping at a path of keys. Unlike `dig`, it raises MalformedField for a step of another type."""
    for depth, key in enumerate(path):
        obj = mapping(obj, str(key), path[:depth])
    return obj


def sequence(parent: Json, key: str, path: FieldPath) -> list[Any]:
    value = parent.get(key)
    if isinstance(value, list):
        return value
    if value is None:
        return []
    raise MalformedField((*path, key), f"must be a list, but is {type_name(value)}")


def mappings(parent: Json, key: str, path: FieldPath) -> list[Json]:
    """Returns a field that is a list of mappings. A null item reads as an empty mapping."""
    items = sequence(parent, key, path)
    for index, item in enumerate(items):
        if not (isinstance(item, dict) or item is None):
            raise MalformedField((*path, key, index), f"must be a mapping, but is {type_name(item)}")
    return [item or {} for item in items] if None in items else items


def mappings_with_paths(parent: Json, key: str, path: FieldPath) -> list[tuple[Json, FieldPath]]:
    """Returns each of `mappings` with its own path."""
    return [(item, (*path, key, index)) for index, item in enumerate(mappings(parent, key, path))]


def as_text(value: Any, path: FieldPath) -> str:
    """Returns a scalar as text, even an unquoted number or boolean: checking the schema is the API server's job."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        raise MalformedField(path, f"must be text, but is {type_name(value)}")
    return "" if value is None else str(value).lower()


def text(parent: Json, key: str, path: FieldPath) -> str:
    value = parent.get(key, "")
    return value if isinstance(value, str) else as_text(value, (*path, key))


def all_text(values: Iterable[Any]) -> bool:
    return _TEXT.issuperset(map(type, values))


def texts(parent: Json, key: str, path: FieldPath) -> tuple[str, ...]:
    """Returns a field that is a list of text."""
    values = sequence(parent, key, path)
    return tuple(values if all_text(values) else [as_text(value, (*path, key)) for value in values])


def text_map(parent: Json, key: str, path: FieldPath) -> dict[str, str]:
    values = mapping(parent, key, path)
    if all_text(values.values()):
        return values
    return {name: as_text(value, (*path, key, name)) for name, value in values.items()}


def text_at(value: Any, *keys: str) -> str:
    """Returns the scalar under the keys as text, for display and look-ups. Anything else reads as empty."""
    for key in keys:
        if not isinstance(value, dict):
            return ""
        value = value.get(key)
    if isinstance(value, str):
        return value
    return "" if value is None or isinstance(value, dict | list) else as_text(value, ())
