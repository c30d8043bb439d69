"""Follows all that the fleet is made of, and hands on a new snapshot when a verdict could change."""

import contextlib
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from webhook.autoscalers.signs import CLUSTER_AUTOSCALER
from webhook.cluster.api import Api, ApiError
from webhook.cluster.discovery import Discovery
from webhook.cluster.reading import NAMESPACES, NODES
from webhook.cluster.shape_store import ShapeStore
from webhook.cluster.source_watch import Reading, SourceWatch
from webhook.cluster.watch import Watch, run_for_ever
from webhook.fleet.fleet import has_gpus
from webhook.fleet.node_groups import shown_autoscalers
from webhook.fleet.remembered import HOUR, Seen, remember, remember_autoscalers
from webhook.fleet.snapshot import REMEMBERED_SHAPES, Snapshot, namespace_labels
from webhook.kube.node import Node, read_node
from webhook.policy.policy import Policy
from webhook.sources import SOURCES
from webhook.sources.source import Collection

T = TypeVar("T")

STALE_SECONDS = 300  # a snapshot is stale when the nodes have not been watched for this long
# How long the first snapshot waits for the optional sources, so that a healthy replica starts with all of them.
GRACE_SECONDS = 3
# It waits longer for a list that keeps coming, if the source can give a pod a node: a tenant can make that list long.
LONGEST_GRACE_SECONDS = 60
_LOOK_UP_SECONDS = 2


class FleetWatch:
    """Watches the nodes, the namespaces and every source, and calls `publish` with each new snapshot."""

    def __init__(
        self, api: Api, own_namespace: str, policy: Callable[[], Policy], publish: Callable[[Snapshot], None]
    ) -> None:
        self._api, self._own_namespace, self._policy, self._publish = api, own_namespace, policy, publish
        self._wake = threading.Event()
        self._nodes = Watch(api, NODES, read_node, self._wake.set)
        self._namespaces = Watch(api, NAMESPACES, namespace_labels, self._wake.set)
        discovery = Discovery(api)
        self._sources = [
            SourceWatch(api, discovery, source, partial(self._is_ignored, source.name), self._wake.set)
            for source in SOURCES
        ]
        self.store = ShapeStore(api, own_namespace, self._wake.set)
        self.readings: dict[str, Reading] = {}
        self._first_listed: float | None = None
        self._remembered: list[Seen] = []
        self._departed: list[Seen] = []
        self._autoscalers: dict[str, int] = {}  # when each was last seen
        self._remembered_from: object = None  # the versions and the hour for which `_remembered` was worked out
        self._last: Snapshot | None = None

    def start(self) -> None:
        for part in (self._nodes, self._namespaces, self.store):
            part.start()
        for source in self._sources:
            source.start()
        run_for_ever("fleet", self._step)

    @property
    def age(self) -> float:
        """Returns the seconds for which the nodes may have been out of date."""
        return self._nodes.age

    @property
    def namespaces(self) -> dict[str, dict[str, str]]:
        """Returns the labels of each namespace, by its name."""
        return self._namespaces.items

    def current(self, collection: Collection[T], key: str) -> T | None:
        """Returns an object as the watch has it now, or None. The snapshot may take a second or more to follow."""
        watch = next(source.watches[collection] for source in self._sources if collection in source.watches)
        value: T | None = watch.items.get(key)
        return value

    def look_up_namespace(self, name: str) -> dict[str, str] | None:
        """Returns the labels of a namespace that may be too new for the watch, or None if it cannot be found."""
        found = None
        if name.isascii() and name.replace("-", "").isalnum():  # any other name could alter the path
            with contextlib.suppress(ApiError):
                found = self._api.find(f"{NAMESPACES}/{name}", _LOOK_UP_SECONDS)
        return namespace_labels(found) if found else self.namespaces.get(name)

    def _is_ignored(self, source: str) -> bool:
        return source in self._policy().source.ignore_sources

    def _has_gpus(self, node: Node) -> bool:
        return has_gpus(node, self._policy())

    def _step(self) -> None:
        """Waits up to a second for a change, and publishes a snapshot if it differs from the last one."""
        self._wake.wait(1)
        self._wake.clear()
        if not (self._nodes.listed and self._namespaces.listed):
            return
        started = time.monotonic()
        self._first_listed = self._first_listed or started
        readings = {watch.source.name: watch.read() for watch in self._sources}
        self.readings = readings | {REMEMBERED_SHAPES: self.store.reading()}
        if self._last is None and self._is_worth_waiting(started - self._first_listed):
            return
        snapshot = self._snapshot()
        if snapshot != self._last:
            self._publish(snapshot)
            self._last = snapshot
        # On a large cluster that keeps changing, leave most of the time to reviews.
        time.sleep(min(20 * (time.monotonic() - started), 1))

    def _is_worth_waiting(self, waited: float) -> bool:
        """Returns whether the first snapshot should wait some more for a source that is starting."""
        if waited < GRACE_SECONDS:
            return any(reading.state == "starting" for reading in self.readings.values())
        suppliers = (watch for watch in self._sources if watch.source.supplies_nodes)
        return waited < LONGEST_GRACE_SECONDS and any(watch.is_being_listed(GRACE_SECONDS) for watch in suppliers)

    def _snapshot(self) -> Snapshot:
        """Returns a snapshot of what the watches hold, after bringing what is remembered up to date."""
        now, stored_version, nodes_version = time.time(), self.store.watch.version, self._nodes.version
        snapshot = Snapshot(self._nodes.copy(), own_namespace=self._own_namespace, stale=self.age > STALE_SECONDS)
        for name, reading in self.readings.items():
            if reading.is_unread:
                snapshot.failing.add(name)
            for collection, objects in reading.objects.items():
                snapshot.set_objects(collection, objects)
            snapshot.unread_namespaces.update(reading.unread_namespaces)
        has_status = CLUSTER_AUTOSCALER in shown_autoscalers(snapshot, self._policy())
        if (inputs := (nodes_version, stored_version, now // HOUR, has_status)) != self._remembered_from:
            self._remember(snapshot.nodes, has_status, now)
            self._remembered_from = inputs
            self.store.save_soon(self._remembered, self._autoscalers, stored_version)
        snapshot.remembered = self._departed
        if not self._is_ignored(CLUSTER_AUTOSCALER):
            snapshot.autoscalers.update(self._autoscalers)
        return snapshot

    def _remember(self, nodes: dict[str, Node], has_status: bool, now: float) -> None:
        """Merges what is stored, and the GPU nodes that have just left or changed, into what is remembered.

        `has_status` says that cluster-autoscaler's status is there now.
        """
        stored_nodes, stored_autoscalers = self.store.read()
        seen = [CLUSTER_AUTOSCALER] if has_status or any(node.is_scaling_down for node in nodes.values()) else []
        self._autoscalers = remember_autoscalers([self._autoscalers, stored_autoscalers], seen, now)
        before = self._last.nodes.values() if self._last else ()
        hour = int(now // HOUR * HOUR)
        just_left = [Seen(node, hour) for node in before if nodes.get(node.name) is not node and self._has_gpus(node)]
        earlier = [*self._remembered, *just_left, *stored_nodes]
        self._remembered = remember(earlier, nodes.values(), now, self._has_gpus)
        self._departed = Snapshot(nodes, self._remembered).departed()
