"""Judges as if some claims had been applied, for a question that brings its own."""

from collections import ChainMap
from collections.abc import Iterable
from copy import copy
from dataclasses import replace

from webhook.engine.engine import Engine
from webhook.fleet.snapshot import Snapshot, collection_of
from webhook.kube.fields import Json
from webhook.sources.dra import CLAIMS, TEMPLATES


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
    values = {kind: ChainMap(added, known.values.get(kind, {})) for kind, added in more.values.items()}
    new = {(kind, key) for kind, key in more.unstored if key not in known.objects(kind)}
    fleet = copy(engine.fleet)
    fleet.snapshot = replace(known, values=known.values | values, unstored=known.unstored | new)
    return Engine(engine.policy, fleet)
