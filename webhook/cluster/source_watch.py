"""Follows one optional source. Whatever goes wrong with it becomes its state, and stops nothing else."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from webhook.cluster.api import Api, ApiError
from webhook.cluster.discovery import Discovery, path_of, query_of
from webhook.cluster.watch import Watch
from webhook.kube.fields import Json, MalformedField
from webhook.log import Condition, log_fault
from webhook.sources.source import Collection, Source, key_of

# A source is in the first of these states that any of its collections is in.
State = Literal["forbidden", "failing", "starting", "read", "absent", "ignored"]
STATES: tuple[State, ...] = ("forbidden", "failing", "starting", "read", "absent", "ignored")

HANG_SECONDS = 10
FORBIDDEN_RETRY_SECONDS = 5
_IDLE_SECONDS = 0.5


class Reading(NamedTuple):
    state: State
    problem: str = ""
    objects: Mapping[Collection[Any], Mapping[str, Any]] = {}

    @property
    def is_unread(self) -> bool:
        """Whether there may be objects that we do not see."""
        return self.state in ("forbidden", "failing", "starting")


@dataclass(frozen=True, slots=True)
class _Unreadable:
    problem: str


class SourceWatch:
    def __init__(
        self, api: Api, discovery: Discovery, source: Source, ignored: Callable[[], bool], changed: Callable[[], object]
    ) -> None:
        self.source, self._ignored = source, ignored
        self._watches = [_CollectionWatch(api, discovery, each, ignored, changed) for each in source.collections]
        self._trouble = Condition("source-not-read", source=source.name)

    def start(self) -> None:
        for watch in self._watches:
            watch.start()

    def read(self) -> Reading:
        """A source is known whole or not at all: half of it could prove what is not so."""
        readings = [Reading("ignored")] if self._ignored() else [watch.read() for watch in self._watches]
        worst = min(readings, key=lambda reading: STATES.index(reading.state))
        if worst.problem:
            self._trouble.failed(worst.problem)
        else:
            self._trouble.cleared()
        if worst.is_unread:
            return worst
        return Reading(worst.state, "", {key: found for each in readings for key, found in each.objects.items()})


class _CollectionWatch(Watch[Any]):
    def __init__(
        self,
        api: Api,
        discovery: Discovery,
        collection: Collection[Any],
        ignored: Callable[[], bool],
        changed: Callable[[], object],
    ) -> None:
        super().__init__(api, collection.title, self._value_of, changed, query_of(collection))
        self._discovery, self._collection, self._ignored = discovery, collection, ignored
        self._api_version = ""
        self._listing = Reading("starting")  # how the last list went
        self._checked: tuple[object, Reading] = None, self._listing

    def read(self) -> Reading:
        listing, title = self._listing, self._collection.title
        if not listing.problem and self.age > HANG_SECONDS:
            return Reading("failing", f"{title} have not been listed within {HANG_SECONDS} seconds")
        if listing.state != "read":
            return listing
        objects = self.copy()
        if objects is not self._checked[0]:
            problem = next((value.problem for value in objects.values() if isinstance(value, _Unreadable)), "")
            reading = Reading("failing", problem) if problem else Reading("read", "", {self._collection: objects})
            self._checked = objects, reading
        return self._checked[1]

    def _value_of(self, obj: Json) -> Any:
        collection = self._collection
        try:
            return collection.read(collection.keep({**obj, "apiVersion": self._api_version}))
        except MalformedField as error:
            return _Unreadable(f"{collection.kind} {key_of(obj)}: {error}")
        except Exception as error:
            log_fault(error, kind=collection.kind)
            return _Unreadable(f"{collection.kind} {key_of(obj)} cannot be read")

    def _attempt(self) -> None:
        if self._ignored():
            self._rest(Reading("starting"), _IDLE_SECONDS)
            self._replace({})
            return
        try:
            self._api_version = self._discovery.api_version(self._collection) or ""
            if not self._api_version:
                self._rest(Reading("absent"), _IDLE_SECONDS)
                return
            self._path, started = path_of(self._collection, self._api_version), time.monotonic()
            version = self._list()
        except ApiError as error:
            if error.status == 404:
                self._rest(Reading("absent"), _IDLE_SECONDS)
            elif error.status == 403:
                self._rest(Reading("forbidden", error.cause), FORBIDDEN_RETRY_SECONDS)
            else:
                self._rest(Reading("failing", error.cause), self._back_off())
            return
        self._report(Reading("read"))
        took = time.monotonic() - started
        try:
            self._follow(version)
        except ApiError as error:
            # The next list tells whether the source is failing.
            if error.status not in (404, 410):
                self._trouble.failed(error.cause)
        finally:
            self._connected = False
        time.sleep(max(self._back_off(), took))

    def _is_wanted(self) -> bool:
        return not self._ignored()

    def _rest(self, listing: Reading, seconds: float) -> None:
        self._last_contact = time.monotonic()
        self._report(listing)
        time.sleep(seconds)

    def _report(self, listing: Reading) -> None:
        if listing != self._listing:
            self._listing = listing
            self._changed()
