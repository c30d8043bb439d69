"""Reads fields of untyped JSON objects. Null reads as empty, as it does in the API server."""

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
    """A path as the API server writes it: spec.containers[0].resources.limits[nvidia.com/gpu]."""
    parts = (
        f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{shorten(str(step))}]"
        for step in path
    )
    return printable("".join(parts).removeprefix("."))


def type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), "a number")


def dig(value: Any, *keys: str) -> Any:
    """The value under the keys, or None where the way leads through anything but mappings."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def mapping(parent: Json, key: str, path: FieldPath) -> Json:
    value = parent.get(key)
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise MalformedField((*path, key), f"must be a mapping, but is {type_name(value)}")


def sequence(parent: Json, key: str, path: FieldPath) -> list[Any]:
    value = parent.get(key)
    if isinstance(value, list):
        return value
    if value is None:
        return []
    raise MalformedField((*path, key), f"must be a list, but is {type_name(value)}")


def mappings(parent: Json, key: str, path: FieldPath) -> list[Json]:
    items = sequence(parent, key, path)
    for index, item in enumerate(items):
        if not (isinstance(item, dict) or item is None):
            raise MalformedField((*path, key, index), f"must be a mapping, but is {type_name(item)}")
    return [item or {} for item in items] if None in items else items


def as_text(value: Any, path: FieldPath) -> str:
    """Unquoted numbers and booleans read as their text: checking the schema is the API server's job."""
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


def text_map(parent: Json, key: str, path: FieldPath) -> dict[str, str]:
    values = mapping(parent, key, path)
    if all_text(values.values()):
        return values
    return {name: as_text(value, (*path, key, name)) for name, value in values.items()}


def text_at(value: Any, *keys: str) -> str:
    """Text for display and for look-ups: anything else reads as empty."""
    for key in keys:
        if not isinstance(value, dict):
            return ""
        value = value.get(key)
    if isinstance(value, str):
        return value
    return "" if value is None or isinstance(value, dict | list) else as_text(value, ())
