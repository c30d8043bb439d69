"""Follows one optional source. Whatever goes wrong with it becomes its state, and stops nothing else."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, get_args

from webhook.cluster.api import Api, ApiError
from webhook.cluster.discovery import Discovery, path_of, query_of
from webhook.cluster.watch import WATCH_SECONDS, Watch
from webhook.kube.fields import Json
from webhook.log import Condition, log, log_fault
from webhook.sources.intake import Intake
from webhook.sources.source import Collection, Source, key_of

# A source is in the first of these states that any of its collections is in.
State = Literal["forbidden", "failing", "starting", "read", "absent", "ignored"]
STATES: tuple[State, ...] = get_args(State)

HANG_SECONDS = 10
FORBIDDEN_RETRY_SECONDS = 5
_IDLE_SECONDS = 0.5


class Reading(NamedTuple):
    """The state of a source or of one of its collections, with the objects if they could be read."""

    state: State
    problem: str = ""
    objects: Mapping[Collection[Any], Mapping[str, Any]] = {}
    unread_namespaces: Mapping[Collection[Any], frozenset[str]] = {}  # those of which an object was left out

    @property
    def is_unread(self) -> bool:
        """Returns whether there may be objects that we do not see."""
        return self.state in ("forbidden", "failing", "starting")


class SourceWatch:
    """Watches all the collections of one source, except while `ignored` returns True."""

    def __init__(
        self, api: Api, discovery: Discovery, source: Source, ignored: Callable[[], bool], changed: Callable[[], object]
    ) -> None:
        self.source, self._ignored = source, ignored
        self.watches = {each: _CollectionWatch(api, discovery, each, ignored, changed) for each in source.collections}
        self._trouble = Condition("source-not-read", source=source.name)

    def start(self) -> None:
        for watch in self.watches.values():
            watch.start()

    def read(self) -> Reading:
        """Returns the source's state and objects, and logs a problem that starts or ends.

        A source is known whole or not at all, since half of it could prove what is not so.
        """
        readings = [Reading("ignored")] if self._ignored() else [watch.read() for watch in self.watches.values()]
        worst = min(readings, key=lambda reading: STATES.index(reading.state))
        self._trouble.update(worst.problem)
        if worst.is_unread:
            return worst
        objects = {kind: found for each in readings for kind, found in each.objects.items()}
        unread = {kind: namespaces for each in readings for kind, namespaces in each.unread_namespaces.items()}
        return Reading(worst.state, "", objects, unread)

    def is_being_listed(self, patience: float) -> bool:
        """Returns whether a first list is under way, and has brought something within `patience` seconds."""
        return any(watch.read().state == "starting" and watch.age < patience for watch in self.watches.values())


class _CollectionWatch(Watch[Any]):
    """Watches one collection of a source, in whichever version the cluster serves."""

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
        self._intake = Intake(collection, self._log_left_out)  # of the list that is under way, or else the last one
        # Why the first object was left out, and the namespaces of all that were.
        self._problems: tuple[str, frozenset[str]] = "", frozenset()
        self._logged: frozenset[str] = frozenset()  # the problems that were logged before this list began

    def read(self) -> Reading:
        """Returns the collection's state and objects.

        An object that was left out counts against its namespace. If it has none, the whole collection is failing.
        """
        listing, collection = self._listing, self._collection
        if not listing.problem and self.age > HANG_SECONDS:
            return Reading("failing", f"the list of {collection.title} has not moved for {HANG_SECONDS} seconds")
        if listing.state != "read":
            return listing
        problem, namespaces = self._problems
        if problem and not collection.namespaced:
            return Reading("failing", problem)
        return Reading("read", "", {collection: self.copy()}, {collection: namespaces} if problem else {})

    def _pages(self) -> Iterator[Json]:
        """Yields the pages of a new list, whose objects go through a new Intake."""
        self._logged = frozenset(self._intake.problems.values())
        self._intake = Intake(self._collection, self._log_left_out)
        pages = self._api.pages_of_one_object if self._collection.namespaced else self._api.pages
        for page in pages(self._path, **self._query):
            self._last_contact = time.monotonic()  # a list that one tenant has made long is not one that hangs
            yield page
        self._logged = frozenset()
        self._publish_problems()

    def _events(self, version: str) -> Iterator[Json]:
        return self._api.watch(self._path, version, WATCH_SECONDS, self._query, self._collection.namespaced)

    def _apply(self, change: str, obj: Json) -> None:
        if change == "DELETED":
            self._intake.forget(key_of(obj))
        super()._apply(change, obj)
        self._publish_problems()

    def _value_of(self, obj: Json) -> Any:
        """Returns what to keep of the object, or None. A bug of ours in reading it leaves out only this object."""
        obj["apiVersion"] = self._api_version
        try:
            return self._intake.take(obj)
        except Exception as error:
            log_fault(error, kind=self._collection.kind)
            self._intake.leave_out(key_of(obj), "the webhook fails on it")
            return None

    def _log_left_out(self, problem: str) -> None:
        if problem not in self._logged:
            log("object-not-read", "warning", error=problem)

    def _publish_problems(self) -> None:
        """Copies the intake's problems to where `read`, which runs on another thread, finds them."""
        problems = next(iter(self._intake.problems.values()), ""), self._intake.unread_namespaces
        if problems != self._problems:
            self._problems = problems
            self._changed()

    def _attempt(self) -> None:
        """Finds the collection's version, lists it and follows it. What fails in the list becomes its state."""
        if self._ignored():
            self._report_and_wait(Reading("starting"), _IDLE_SECONDS)
            self._replace({})
            return
        try:
            self._api_version = self._discovery.api_version(self._collection) or ""
            if not self._api_version:
                self._report_and_wait(Reading("absent"), _IDLE_SECONDS)
                return
            self._path, started = path_of(self._collection, self._api_version), time.monotonic()
            version = self._list()
        except ApiError as error:
            if error.status == 404:
                self._report_and_wait(Reading("absent"), _IDLE_SECONDS)
            elif error.status == 403:
                self._report_and_wait(Reading("forbidden", error.cause), FORBIDDEN_RETRY_SECONDS)
            else:
                self._report_and_wait(Reading("failing", error.cause), self._back_off())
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
        time.sleep(max(self._back_off(), min(took, HANG_SECONDS / 2)))

    def _is_wanted(self) -> bool:
        return not self._ignored()

    def _report_and_wait(self, listing: Reading, seconds: float) -> None:
        self._last_contact = time.monotonic()
        self._report(listing)
        time.sleep(seconds)

    def _report(self, listing: Reading) -> None:
        """Records how the list went, and calls `changed` if that is news."""
        if listing != self._listing:
            self._listing = listing
            self._changed()
