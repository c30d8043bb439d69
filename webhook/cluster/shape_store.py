"""Keeps the remembered shapes and autoscalers in a ConfigMap, for restarts and for the other replicas."""

import json
import threading
import time
from collections.abc import Callable

from webhook.cluster.api import Api, ApiError
from webhook.cluster.reading import AUTOSCALERS_KEY, SHAPES_KEY, SHAPES_NAME, config_maps, stored_shapes
from webhook.cluster.source_watch import HANG_SECONDS, Reading
from webhook.cluster.watch import ObjectWatch, run_for_ever
from webhook.fleet import remembered
from webhook.kube.fields import text_at
from webhook.log import Condition


class ShapeStore:
    """Watches the ConfigMap, and writes to it on a thread of its own."""

    def __init__(self, api: Api, namespace: str, changed: Callable[[], object]) -> None:
        self.watch = ObjectWatch(api, config_maps(namespace), SHAPES_NAME, changed, optional=True)
        self.failures = 0
        self._unreadable, self._unwritable = Condition("shapes-not-read"), Condition("shapes-not-saved")
        self._wanted: tuple[int, dict[str, str]] | None = None  # the watch's version that was merged in, and the data
        self._due = threading.Event()
        self._newer_format = False  # whether a later release wrote the ConfigMap, which is then left alone

    def start(self) -> None:
        self.watch.start()
        run_for_ever("shapes", self._write)

    def reading(self) -> Reading:
        """Returns the store's state, as if it were a source.

        Only the first list matters. After it, this replica sees for itself which nodes leave.
        """
        if self.watch.listed:
            return Reading("read")
        return Reading("failing" if self.watch.age > HANG_SECONDS else "starting")

    def read(self) -> tuple[list[remembered.Seen], dict[str, int]]:
        """Returns the stored shapes and autoscalers. If they cannot be read, it logs why and returns none."""
        try:
            stored, self._newer_format = stored_shapes(self.watch.object), False
        except (ValueError, RecursionError) as error:
            self._newer_format = isinstance(error, remembered.NewerFormat)
            self._unreadable.failed(error)
            return [], {}
        self._unreadable.cleared()
        return stored

    def save_soon(self, shapes: list[remembered.Seen], autoscalers: dict[str, int], merged_version: int) -> None:
        """Asks for the shapes to be stored, unless the ConfigMap has changed since `merged_version`.

        That is the watch's version from before `read`, so that nobody's write is lost.
        """
        data = {SHAPES_KEY: remembered.dumps(shapes)}
        # They have a key of their own, so that a replica of an older release finds the shapes as it would write them.
        if autoscalers:
            data[AUTOSCALERS_KEY] = json.dumps(autoscalers)
        self._wanted = merged_version, data
        self._due.set()

    def _write(self) -> None:
        """Waits until a write may be due, and makes it if it is. One that fails is tried again."""
        self._due.wait()
        self._due.clear()
        seen, (version, data) = self.watch.object, self._wanted or (-1, {})
        if not self.watch.listed or self._newer_format:
            return
        if version != self.watch.version or all(text == text_at(seen, "data", key) for key, text in data.items()):
            return
        try:
            self.watch.save(seen, {"data": data})
        except ApiError as error:
            self.failures += 1
            self._unwritable.failed(f"{error.cause}. Shapes are kept in memory, and will not survive a restart")
            self._due.set()
            time.sleep(5)
        else:
            self._unwritable.cleared()
            time.sleep(0.5)  # a fleet that is scaling up gives one write for many nodes
