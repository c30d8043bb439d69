"""Follows all that the fleet is made of, and hands on a new snapshot when a verdict could change."""

import threading
import time
from collections.abc import Callable
from typing import Any

from webhook.cluster.api import Api, ApiError
from webhook.cluster.reading import NAMESPACES, NODES, OPTIONAL
from webhook.cluster.shape_store import ShapeStore
from webhook.cluster.watch import Watch, run_for_ever
from webhook.fleet.remembered import HOUR, Seen, remember
from webhook.fleet.snapshot import Snapshot, namespace_labels
from webhook.kube.fields import Json
from webhook.kube.node import Node, read_node

STALE_SECONDS = 300
_LOOK_UP_SECONDS = 2


def _facts_reader(api_version: str, kind: str) -> Callable[[Json], Snapshot]:
    def read(obj: Json) -> Snapshot:
        facts = Snapshot()
        facts.add({**obj, "apiVersion": api_version, "kind": kind})
        return facts

    return read


class FleetWatch:
    def __init__(
        self, api: Api, own_namespace: str, has_gpus: Callable[[Node], bool], publish: Callable[[Snapshot], None]
    ) -> None:
        self._api, self._own_namespace, self._has_gpus, self._publish = api, own_namespace, has_gpus, publish
        self._wake = threading.Event()
        self._nodes = Watch(api, NODES, read_node, self._wake.set)
        self._namespaces = Watch(api, NAMESPACES, namespace_labels, self._wake.set)
        self._others = [
            Watch(
                api,
                source.path,
                _facts_reader(source.api_version, source.kind),
                self._wake.set,
                source.query,
                optional=True,
            )
            for source in OPTIONAL
        ]
        self.store = ShapeStore(api, own_namespace, self._wake.set)
        self._remembered: list[Seen] = []
        self._inputs: object = None
        self._last: Snapshot | None = None

    def start(self) -> None:
        for part in (self._nodes, self._namespaces, self.store):
            part.start()
        for watch in self._others:
            watch.start()
        run_for_ever("fleet", self._step)

    @property
    def age(self) -> float:
        return self._nodes.age

    @property
    def namespaces(self) -> dict[str, dict[str, str]]:
        return self._namespaces.items

    def look_up_namespace(self, name: str) -> dict[str, str] | None:
        """For one that is too new for the watch to have brought it."""
        try:
            found = (
                self._api.find(f"{NAMESPACES}/{name}", _LOOK_UP_SECONDS)
                if name.isascii() and name.replace("-", "").isalnum()
                else None
            )
        except ApiError:
            found = None
        return namespace_labels(found) if found else self.namespaces.get(name)

    def _step(self) -> None:
        self._wake.wait(1)
        self._wake.clear()
        watches: list[Watch[Any]] = [self._nodes, self.store.watch, *self._others]
        if not self._namespaces.listed or not all(watch.listed for watch in watches):
            return
        now, stale, stored_version = time.time(), self.age > STALE_SECONDS, self.store.watch.version
        inputs = ([watch.version for watch in watches], stale, now // HOUR)
        if inputs != self._inputs:
            self._refresh(now, stale, stored_version)
            self._inputs = inputs
            # On a large fleet that keeps changing, leave most of the time to reviews.
            time.sleep(min(2 * (time.time() - now), 1))

    def _refresh(self, now: float, stale: bool, stored_version: int) -> None:
        nodes = self._nodes.items.copy()
        before = self._last.nodes.values() if self._last else ()
        just_left = [
            Seen(n, int(now // HOUR * HOUR)) for n in before if nodes.get(n.name) is not n and self._has_gpus(n)
        ]
        self._remembered = remember(
            [*self._remembered, *just_left, *self.store.read()], nodes.values(), now, self._has_gpus
        )
        snapshot = Snapshot(nodes, self._remembered, own_namespace=self._own_namespace, stale=stale)
        snapshot.remembered = snapshot.departed()
        for facts in (facts for watch in self._others for facts in watch.items.copy().values()):
            snapshot.autoscalers |= facts.autoscalers
            snapshot.startup_taints |= facts.startup_taints
            snapshot.dra_resources |= facts.dra_resources
        if snapshot != self._last:
            self._publish(snapshot)
            self._last = snapshot
        self.store.save_soon(self._remembered, stored_version)
