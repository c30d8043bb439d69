"""Remembers decisions on recent pods. The pods of one workload differ only in fields that no verdict reads."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import orjson

from webhook.admission.decision import Decision
from webhook.engine.engine import Engine
from webhook.kube.fields import Json

MOST_ENTRIES = 256
MOST_KEY_BYTES = 16_384

# The key is the whole pod but for these, so a check that comes to read a new field cannot get a stale answer.
_OWN_METADATA = ("name", "generateName", "uid", "creationTimestamp", "managedFields")
_OWN_SPEC = ("volumes", "hostname")
_OWN_CONTAINER = ("volumeMounts",)

# An engine stands for one policy and one fleet, so its entries go when it does.
_caches: WeakKeyDictionary[Engine, dict[bytes, Decision]] = WeakKeyDictionary()


def key_of(pod: Json, namespace: str, namespace_labels: Mapping[str, str] | None, final: bool) -> bytes | None:
    """None for a pod that is too large or too odd to keep."""
    try:
        spec = _without(pod["spec"], _OWN_SPEC)
        for name in ("containers", "initContainers"):
            if isinstance(spec.get(name), list):
                spec[name] = [_without(container, _OWN_CONTAINER) for container in spec[name]]
        key = orjson.dumps([final, namespace, namespace_labels, _without(pod["metadata"], _OWN_METADATA), spec])
    except (KeyError, TypeError):
        return None
    return key if len(key) <= MOST_KEY_BYTES else None


def _without(fields: Json, names: tuple[str, ...]) -> Json:
    rest = {**fields}
    for name in names:
        rest.pop(name, None)
    return rest


def recall(engine: Engine, key: bytes) -> Decision | None:
    return _caches.get(engine, {}).get(key)


def keep(engine: Engine, key: bytes, decision: Decision) -> None:
    cache = _caches.setdefault(engine, {})
    if len(cache) >= MOST_ENTRIES:
        del cache[next(iter(cache))]
    cache[key] = decision
