"""Caches look-up tables over a source's objects.

The server builds them before a review needs them: see `Engine.prepare`.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from operator import is_
from typing import Any, TypeVar

from webhook.fleet.fleet import Fleet
from webhook.sources.source import Collection

T = TypeVar("T")


def derived_from(*collections: Collection[Any]) -> Callable[[Callable[[Fleet], T]], Callable[[Fleet], T]]:
    """Returns a decorator that keeps a function's result while the fleet's index and these objects stay the same."""

    def decorate(build: Callable[[Fleet], T]) -> Callable[[Fleet], T]:
        return wraps(build)(partial(_table, name=build, collections=collections, build=build))

    return decorate


def _table(fleet: Fleet, name: object, collections: Sequence[Collection[Any]], build: Callable[[Fleet], T]) -> T:
    """Returns the table that is kept under `name`. It is built again if the objects of a collection have changed."""
    inputs, kept = [fleet.snapshot.objects(collection) for collection in collections], fleet.tables.get(name)
    if kept is None or not all(map(is_, inputs, kept[0])):
        kept = fleet.tables[name] = inputs, build(fleet)
    table: T = kept[1]
    return table


def is_in_use(fleet: Fleet, collection: Collection[Any]) -> bool:
    """Returns whether we have any objects of this kind, or know that there are none."""
    return bool(fleet.snapshot.objects(collection)) or fleet.snapshot.knows(collection)


def in_namespace(fleet: Fleet, collection: Collection[T], namespace: str) -> Sequence[T]:
    """Returns a namespace's objects, sorted by name.

    It returns none if one of them cannot be read, since the rest alone could refuse a pod that can run.
    """
    if not (objects := fleet.snapshot.objects(collection)) or fleet.snapshot.has_unread(collection, namespace):
        return ()

    def by_namespace(_: Fleet) -> dict[str, list[T]]:
        table: dict[str, list[T]] = {}
        for key in sorted(objects):
            table.setdefault(key.partition("/")[0], []).append(objects[key])
        return table

    return _table(fleet, collection, [collection], by_namespace).get(namespace, ())
