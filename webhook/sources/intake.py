"""Takes in a cluster's objects of one kind, and bounds what is kept of those that tenants write.

An object that is malformed or too large is left out, and counts against its own namespace alone.
"""

from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

import orjson

from webhook.files.json_nesting import most_values
from webhook.kube.fields import Json, MalformedField
from webhook.sources.source import Collection, key_of
from webhook.text import printable, shorten

T = TypeVar("T")

MOST_OBJECT_BYTES = 2**18
_BYTES_OF_A_VALUE = 64
_BYTES_OF_A_PROBLEM = 1024


class Unparsed(Json):
    """An object that was too large to parse. It holds only its top fields, such as its name and namespace."""


class Intake(Generic[T]):
    """Reads one collection's objects, and keeps count of the memory that each namespace's objects take."""

    def __init__(self, collection: Collection[T], report: Callable[[str], None]) -> None:
        """Starts with no objects. `report` is told, in a sentence, of each object that is left out."""
        self._collection, self._report = collection, report
        self._sizes: dict[str, int] = {}  # by the object's key
        self._used: Counter[str] = Counter()  # by namespace
        # Why objects were left out, by their key. All those for which a namespace had no room share the one key
        # "namespace/", since even their names would take memory. That entry stays until the kind is listed again.
        self.problems: dict[str, str] = {}

    @property
    def unread_namespaces(self) -> frozenset[str]:
        """Returns the namespaces of which an object was left out."""
        return frozenset(key.partition("/")[0] for key in self.problems)

    def take(self, obj: Json) -> T | None:
        """Returns the value to keep for a new or changed object, or None if there is none."""
        key = key_of(obj)
        try:
            value, size = self._read(obj)
        except MalformedField as error:
            self.leave_out(key, shorten(str(error).strip(), 300))
            return None
        self.forget(key)
        return value if value is not None and self._reserve(key, size) else None

    def leave_out(self, key: str, problem: str) -> None:
        """Takes note of an object that has no value because of a problem."""
        self._give_back(key)
        if self._reserve(key, _BYTES_OF_A_PROBLEM):
            self._note(key, key, problem)

    def forget(self, key: str) -> None:
        """Takes note that an object is deleted."""
        self._give_back(key)
        self.problems.pop(key, None)

    def _read(self, obj: Json) -> tuple[T | None, int]:
        """Returns the object's value and its size. Raises MalformedField."""
        if isinstance(obj, Unparsed):
            raise MalformedField((), "it has too many values")
        kept = self._collection.keep(obj)
        size = size_in_memory(kept) if self._collection.namespaced else 0
        if size > MOST_OBJECT_BYTES:
            raise MalformedField((), f"the fields that we read take more than {MOST_OBJECT_BYTES // 2**10} KiB")
        return self._collection.read(kept), size

    def _reserve(self, key: str, size: int) -> bool:
        """Counts the size against the object's namespace. Returns False, and notes the problem, if it has no room."""
        if not self._collection.namespaced:
            return True
        namespace, most = key.partition("/")[0], self._collection.namespace_bytes
        if self._used[namespace] + size > most:
            self._note(f"{namespace}/", key, f"its namespace has more than {most // 2**20} MiB of this kind")
            return False
        self._used[namespace] += size
        self._sizes[key] = size
        return True

    def _give_back(self, key: str) -> None:
        """Frees the room that the object took in its namespace."""
        if size := self._sizes.pop(key, 0):
            namespace = key.partition("/")[0]
            self._used[namespace] -= size
            if not self._used[namespace]:
                del self._used[namespace]

    def _note(self, under: str, key: str, problem: str) -> None:
        """Reports the problem and records it under the key `under`, unless one is recorded there already."""
        if under not in self.problems:
            sentence = printable(f"{self._collection.kind} {key} cannot be read ({problem})")
            self._report(sentence)
            self.problems[under] = sentence


def size_in_memory(kept: Json) -> int:
    """Returns roughly the bytes that an object's fields take once they are read. Raises MalformedField."""
    try:
        text = orjson.dumps(kept)
    except orjson.JSONEncodeError:
        raise MalformedField((), "the fields that we read are nested too deeply") from None
    # One wide character makes Python store a whole string in four bytes for each.
    return len(text) * (1 if text.isascii() else 4) + _BYTES_OF_A_VALUE * most_values(text)
