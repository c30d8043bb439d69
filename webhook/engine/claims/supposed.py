"""Judges with claims that the snapshot lacks: those that a question brings, or that the watch has just seen."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from webhook.dra.claims import Claim
from webhook.engine.engine import Engine
from webhook.fleet.snapshot import Snapshot, collection_of
from webhook.kube.fields import Json
from webhook.sources.dra import CLAIMS, TEMPLATES
from webhook.sources.source import Collection


def is_claim(obj: Json) -> bool:
    return collection_of(obj) in (CLAIMS, TEMPLATES)


def with_claims(engine: Engine, objects: Iterable[Json], namespace: str) -> Engine:
    """Nothing is copied or indexed again, so it is quick in a cluster of any size. Raises MalformedField."""
    known = engine.fleet.snapshot
    more = Snapshot(ignored=known.ignored)
    for obj in filter(is_claim, objects):
        more.apply(obj, namespace)
    if not more.values:
        return engine
    new = {(kind, key) for kind, key in more.unstored if key not in known.objects(kind)}
    return _overlaid(engine, more.values, new)


def with_current_claims(engine: Engine, current: Mapping[tuple[Collection[Claim], str], Claim | None]) -> Engine:
    """Returns an engine that has these values under their kinds and keys. None is for one that does not exist."""
    changed: dict[Collection[Any], dict[str, Claim | None]] = {}
    for (kind, key), claim in current.items():
        if claim != engine.fleet.snapshot.objects(kind).get(key):
            changed.setdefault(kind, {})[key] = claim
    return _overlaid(engine, changed, set()) if changed else engine


def _overlaid(
    engine: Engine, more: Mapping[Collection[Any], Any], unstored: set[tuple[Collection[Any], str]]
) -> Engine:
    known, fleet = engine.fleet.snapshot, copy(engine.fleet)
    values = {kind: ChainMap(added, known.values.get(kind, {})) for kind, added in more.items()}
    fleet.snapshot = replace(known, values=known.values | values, unstored=known.unstored | unstored)
    return Engine(engine.policy, fleet)
