"""Keeps the remembered shapes in a ConfigMap, for restarts and for the other replicas."""

import threading
import time
from collections.abc import Callable

from webhook.cluster.api import Api, ApiError
from webhook.cluster.reading import SHAPES_KEY, SHAPES_NAME, config_maps, stored_shapes
from webhook.cluster.source_watch import HANG_SECONDS, Reading
from webhook.cluster.watch import ObjectWatch, run_for_ever
from webhook.fleet import remembered
from webhook.kube.fields import text_at
from webhook.log import Condition


class ShapeStore:
    def __init__(self, api: Api, namespace: str, changed: Callable[[], object]) -> None:
        self.watch = ObjectWatch(api, config_maps(namespace), SHAPES_NAME, changed, optional=True)
        self.failures = 0
        self._unreadable, self._unwritable = Condition("shapes-not-read"), Condition("shapes-not-saved")
        self._wanted: tuple[int, str] | None = None
        self._due = threading.Event()
        self._newer_format = False

    def start(self) -> None:
        self.watch.start()
        run_for_ever("shapes", self._write)

    def reading(self) -> Reading:
        """Only the first list matters. After it, this replica sees for itself which nodes leave."""
        if self.watch.listed:
            return Reading("read")
        return Reading("failing" if self.watch.age > HANG_SECONDS else "starting")

    def read(self) -> list[remembered.Seen]:
        try:
            stored, self._newer_format = stored_shapes(self.watch.object), False
        except (ValueError, RecursionError) as error:
            self._newer_format = isinstance(error, remembered.NewerFormat)
            self._unreadable.failed(error)
            return []
        self._unreadable.cleared()
        return stored

    def save_soon(self, shapes: list[remembered.Seen], merged_version: int) -> None:
        """`merged_version` is the watch's version from before `read`, so that nobody's write is lost."""
        self._wanted = merged_version, remembered.dumps(shapes)
        self._due.set()

    def _write(self) -> None:
        self._due.wait()
        self._due.clear()
        seen, (version, text) = self.watch.object, self._wanted or (-1, "")
        if not self.watch.listed:
            return
        if self._newer_format or version != self.watch.version or text == text_at(seen, "data", SHAPES_KEY):
            return
        try:
            self.watch.save(seen, {"data": {SHAPES_KEY: text}})
        except ApiError as error:
            self.failures += 1
            self._unwritable.failed(f"{error.cause}. Shapes are kept in memory, and will not survive a restart")
            self._due.set()
            time.sleep(5)
        else:
            self._unwritable.cleared()
            time.sleep(0.5)  # a fleet that is scaling up gives one write for many nodes
