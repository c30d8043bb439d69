"""Remembers the GPU nodes of the last seven days, as a few whole examples of each shape.

An example is a real node with all its labels, so judging a pod against it needs no approximation.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from webhook.fleet.shapes import group_by_shape
from webhook.kube.fields import FieldPath, Json, MalformedField, mappings
from webhook.kube.node import Node, node_to_json, read_node

API_VERSION, KIND = "gpu-policy/v1", "RememberedShapes"
# The time of a sighting is rounded down to the hour, so that a quiet fleet costs one write an hour.
HOUR = 3600
KEEP_SECONDS = 7 * 24 * HOUR + HOUR
MAX_BYTES = 900_000  # a ConfigMap holds 1 MiB
EXAMPLES_PER_SHAPE = 8


class Seen(NamedTuple):
    """A node, and when it was last seen."""

    node: Node
    time: int  # Unix seconds


class NewerFormat(ValueError):
    """A later release wrote the records, so this one must not overwrite them."""


def still_counting(earlier: Iterable[Seen], live: Mapping[str, Node], now: float) -> list[Seen]:
    """Returns the records that are recent, and that say something which the live nodes do not."""
    return [s for s in earlier if now - s.time < KEEP_SECONDS and not _is_earlier_state(s.node, live.get(s.node.name))]


def remember(earlier: Iterable[Seen], live: Iterable[Node], now: float, has_gpus: Callable[[Node], bool]) -> list[Seen]:
    """Returns the records to store, the most useful first.

    Replicas that merge each other's lists end with the same one.
    """
    current = {node.name: node for node in live}
    latest: dict[str, Seen] = {}
    for seen in still_counting(earlier, current, now):
        key = _encode(node_to_json(as_remembered(seen.node)))
        latest[key] = max(latest.get(key, seen), seen, key=lambda s: s.time)
    gone = [latest[key] for key in sorted(latest)]
    hour = int(now // HOUR * HOUR)
    records = gone + [Seen(current[name], hour) for name in sorted(current) if has_gpus(current[name])]
    ranked = []
    for largest, *others in group_by_shape([seen.node for seen in records]):
        # Nodes that are gone go first, because the live ones are candidates anyway.
        others.sort(key=lambda position: (position >= len(gone), -records[position].time, position))
        for rank, position in enumerate([largest, *others][:EXAMPLES_PER_SHAPE]):
            ranked.append((rank, -records[position].time, records[position].node.name, position))
    kept, size = [], 200  # the bytes start with room for what `dumps` writes around the nodes
    for *_, position in sorted(ranked):
        seen = Seen(as_remembered(records[position].node), records[position].time)
        size += len(_encode(seen_to_json(seen))) + 2
        if size > MAX_BYTES:
            break
        kept.append(seen)
    return kept


def as_remembered(node: Node) -> Node:
    """Returns the node without what passes, such as being cordoned, and without what says nothing of its shape."""
    return replace(node, unavailable=False, provider="", is_scaling_down=False)


def _is_earlier_state(old: Node, new: Node | None) -> bool:
    """Returns whether `old` is the same as the live node `new`, or is that node before it finished starting."""
    return (
        new is not None
        and old.labels.items() <= new.labels.items()
        and set(new.taints) <= set(old.taints)
        and all(new.allocatable.get(name, 0) >= amount for name, amount in old.allocatable.items())
    )


def _encode(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def seen_to_json(seen: Seen) -> Json:
    return {"lastSeen": seen.time, **node_to_json(seen.node)}


def read_seen(parent: Json, key: str, path: FieldPath = ()) -> list[Seen]:
    """Returns the records in the list `parent[key]`. Raises MalformedField if one cannot be read."""
    found = []
    for index, item in enumerate(mappings(parent, key, path)):
        try:
            if type(item.get("lastSeen")) is not int:
                raise MalformedField(("lastSeen",), "must be a time in Unix seconds")
            found.append(Seen(read_node(item), item["lastSeen"]))
        except MalformedField as error:
            raise MalformedField((*path, key, index, *error.path), error.problem) from None
    return found


def dumps(remembered: Iterable[Seen]) -> str:
    """Returns the JSON text that is stored in the ConfigMap, with one node on each line."""
    nodes = ",\n".join(_encode(seen_to_json(seen)) for seen in remembered)
    return f'{{"apiVersion":"{API_VERSION}","kind":"{KIND}","nodes":[\n{nodes}\n]}}\n'


def loads(text: str) -> list[Seen]:
    """Returns the records in a stored text. Raises ValueError for anything that `dumps` did not write."""
    value = json.loads(text)
    if not isinstance(value, dict) or value.get("kind") != KIND:
        raise ValueError(f"it is not of kind {KIND}")
    if value.get("apiVersion") != API_VERSION:
        raise NewerFormat(f"its apiVersion is not {API_VERSION}")
    return read_seen(value, "nodes")


def remember_autoscalers(earlier: Iterable[Mapping[str, int]], seen: Iterable[str], now: float) -> dict[str, int]:
    """Returns when each autoscaler of the last seven days was last seen, in Unix seconds. Those `seen` are here now.

    cluster-autoscaler deletes its status whenever it restarts, so one that is not seen now may well be running.
    """
    latest = dict.fromkeys(seen, int(now // HOUR * HOUR))
    for times in earlier:
        latest.update({name: time for name, time in times.items() if time > latest.get(name, now - KEEP_SECONDS)})
    return dict(sorted(latest.items()))


def load_autoscalers(text: str) -> dict[str, int]:
    """Returns the times in a stored result of `remember_autoscalers`. Raises ValueError for anything else."""
    times = json.loads(text)
    if not isinstance(times, dict) or not all(type(time) is int for time in times.values()):
        raise ValueError("its autoscalers are not a mapping of names to times")
    return times
