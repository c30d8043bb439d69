"""Keeps a local copy of one collection: lists it, then follows its changes."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from webhook.cluster.api import Api, ApiError
from webhook.kube.fields import Json, text_at
from webhook.log import Condition, log_fault
from webhook.sources.source import key_of

T = TypeVar("T")

# Short, because a connection that died silently is only noticed when its watch should have ended.
WATCH_SECONDS = 20
ABSENT_RETRY_SECONDS = 30


def run_for_ever(name: str, step: Callable[[], object]) -> None:
    """Repeats the step on a thread of its own. The step does its own waiting."""

    def loop() -> None:
        while True:
            try:
                step()
            except Exception as error:
                log_fault(error, thread=name)
                time.sleep(1)

    threading.Thread(target=loop, name=name, daemon=True).start()


class Watch(Generic[T]):
    """Holds a collection's objects in `items`, by their keys. A thread of its own keeps them up to date."""

    def __init__(
        self,
        api: Api,
        path: str,
        reduce: Callable[[Json], T | None],
        changed: Callable[[], object] = lambda: None,
        query: dict[str, str] | None = None,
        optional: bool = False,
    ) -> None:
        """Sets the watch up. `reduce` returns what to keep of an object, or None to leave the object out.

        `changed` is called when what is kept changes. An `optional` collection may be absent or forbidden, and is then
        empty.
        """
        self._api, self._path, self._reduce, self._changed = api, path, reduce, changed
        self._query, self._optional = query or {}, optional
        self._trouble = Condition("watch-failed", path=path, **self._query)
        self._failures = 0
        self._last_contact, self._connected = time.monotonic(), False
        self.items: dict[str, T] = {}
        self.listed = False  # whether a first list has come
        self.version = 0  # counts the changes
        self._copy: tuple[int, dict[str, T]] = -1, {}  # the last result of `copy`, after its version

    def start(self) -> None:
        run_for_ever(self._path, self._attempt)

    @property
    def age(self) -> float:
        """Returns the seconds for which the items may have been out of date."""
        return 0 if self._connected else time.monotonic() - self._last_contact

    def copy(self) -> dict[str, T]:
        """Returns a copy of the items that the watch's thread does not touch: the same object until they change."""
        version, last = self.version, self._copy[1]
        if version != self._copy[0]:
            items = self.items.copy()
            self._copy = version, last if items == last else items
        return self._copy[1]

    def _attempt(self) -> None:
        """Lists the collection and follows it until something fails. Then it waits before the next attempt."""
        try:
            # Listing again after every break also finds what was deleted during it.
            self._follow(self._list())
        except ApiError as error:
            if self._optional and error.status in (403, 404):
                if error.status == 403:
                    self._trouble.failed(error.cause)
                self._replace({})
                time.sleep(ABSENT_RETRY_SECONDS)
                return
            if error.status != 410:  # 410 only says that the history has moved on
                self._trouble.failed(error.cause)
        finally:
            self._connected = False
        time.sleep(self._back_off())

    def _back_off(self) -> float:
        """Counts a failure, and returns the seconds to wait. They double up to 2, less a random part."""
        self._failures += 1
        return min(0.1 * 2.0 ** min(self._failures, 5), 2) * random.uniform(0.5, 1)

    def _is_wanted(self) -> bool:
        """Returns whether to go on following the collection. A subclass may say no."""
        return True

    def _pages(self) -> Iterator[Json]:
        return self._api.pages(self._path, **self._query)

    def _events(self, version: str) -> Iterator[Json]:
        return self._api.watch(self._path, version, WATCH_SECONDS, self._query)

    def _list(self) -> str:
        """Replaces the items with a new list, and returns the resourceVersion from which to follow it."""
        items, version = {}, ""
        for page in self._pages():
            version = text_at(page, "metadata", "resourceVersion")
            for obj in page.get("items") or ():
                key, value = key_of(obj), self._reduce(obj)
                if value is not None:  # an unchanged value is not held twice
                    items[key] = self.items[key] if self.items.get(key) == value else value
        self._replace(items)
        self._last_contact = time.monotonic()
        return version

    def _replace(self, items: dict[str, T]) -> None:
        if items != self.items or not self.listed:
            self.items, self.listed = items, True
            self._announce()

    def _follow(self, version: str) -> None:
        """Applies the changes after this resourceVersion, in one watch after another. Raises ApiError if one fails."""
        while self._is_wanted():
            self._connected, started = True, time.monotonic()
            for event in self._events(version):
                self._last_contact = time.monotonic()
                version = text_at(event, "object", "metadata", "resourceVersion")
                self._apply(event["type"], event["object"])
            self._last_contact, self._failures = time.monotonic(), 0
            self._trouble.cleared()
            time.sleep(max(0, started + 0.5 - time.monotonic()))  # in case something ends every watch at once

    def _apply(self, change: str, obj: Json) -> None:
        """Updates the items for one event, whose type is `change`."""
        if change == "BOOKMARK":
            return
        key = key_of(obj)
        value = None if change == "DELETED" else self._reduce(obj)
        if value != self.items.get(key):
            if value is None:
                del self.items[key]
            else:
                self.items[key] = value
            self._announce()

    def _announce(self) -> None:
        self.version += 1
        self._changed()


class ObjectWatch(Watch[Json]):
    """Watches one object by name, which is all that a Role with resourceNames allows."""

    def __init__(
        self, api: Api, collection: str, name: str, changed: Callable[[], object], optional: bool = False
    ) -> None:
        super().__init__(api, collection, dict, changed, {"fieldSelector": f"metadata.name={name}"}, optional)
        self.name = name

    @property
    def object(self) -> Json | None:
        """Returns the object, or None if it does not exist or has not been listed yet."""
        return next(iter(self.items.copy().values()), None)

    def save(self, seen: Json | None, new: Json) -> bool:
        """Writes the `new` fields over the version that was `seen`, or creates the object if none was seen.

        Returns False if someone else wrote first. The watch will then bring what they wrote.
        """
        try:
            if seen:
                self._api.call("PUT", f"{self._path}/{self.name}", {**seen, **new})
            else:
                labels = {"app.kubernetes.io/name": "gpu-policy"}
                self._api.call("POST", self._path, {"metadata": {"name": self.name, "labels": labels}, **new})
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True
