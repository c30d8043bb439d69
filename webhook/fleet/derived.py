"""Look-up tables over a source's objects. Each is built when a review first needs it, and goes with its fleet."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from webhook.fleet.fleet import Fleet
from webhook.sources.source import Collection

T = TypeVar("T")


def once_per_fleet(build: Callable[[Fleet], T]) -> Callable[[Fleet], T]:
    """What is built must not refer to the fleet."""
    built: WeakKeyDictionary[Fleet, T] = WeakKeyDictionary()

    @wraps(build)
    def get(fleet: Fleet) -> T:
        if fleet not in built:
            built[fleet] = build(fleet)
        return built[fleet]

    return get


@once_per_fleet
def _by_namespace(fleet: Fleet) -> dict[Collection[Any], dict[str, list[Any]]]:
    return {}


def is_in_use(fleet: Fleet, collection: Collection[Any]) -> bool:
    """Whether we have any of its objects, or know that there are none."""
    return bool(fleet.snapshot.objects(collection)) or fleet.snapshot.knows(collection)


def in_namespace(fleet: Fleet, collection: Collection[T], namespace: str) -> Sequence[T]:
    """By name."""
    if not (objects := fleet.snapshot.objects(collection)):
        return ()
    tables = _by_namespace(fleet)
    if collection not in tables:
        table: dict[str, list[T]] = {}
        for key in sorted(objects):
            table.setdefault(key.partition("/")[0], []).append(objects[key])
        tables[collection] = table
    return tables[collection].get(namespace, ())
