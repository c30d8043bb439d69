"""Keeps a copy of the last good policy, so that a replica can start while the real one is broken or gone."""

import threading
import time

from webhook.cluster.api import Api, ApiError
from webhook.cluster.reading import LAST_GOOD_NAME, LAST_GOOD_VERSION, config_maps
from webhook.cluster.watch import ObjectWatch, run_for_ever
from webhook.kube.fields import Json, dig
from webhook.log import Condition
from webhook.policy.policy_file import POLICY_KEY


class PolicyStore:
    """Writes the copy to its ConfigMap on a thread of its own, and puts it back if it is lost."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._due = threading.Event()
        self._watch = ObjectWatch(api, config_maps(namespace), LAST_GOOD_NAME, self._due.set)
        self._trouble = Condition("policy-not-saved")
        self._wanted: Json | None = None
        self._is_newest = False  # whether the text is what the policy's own ConfigMap holds now

    def start(self) -> None:
        self._watch.start()
        run_for_ever("last-good-policy", self._write)

    @property
    def saved(self) -> bool:
        """Returns whether a new replica would find a copy, and not one that is known to be outdated."""
        stored = dig(self._watch.object, "data")
        return stored == self._wanted if self._is_newest else bool(stored)

    def save_soon(self, text: str, is_newest: bool) -> None:
        """Asks for this text to be stored. Unless `is_newest`, it is only written where there is no copy."""
        self._wanted, self._is_newest = {"version": LAST_GOOD_VERSION, POLICY_KEY: text}, is_newest
        self._due.set()

    def _write(self) -> None:
        """Waits until a write may be due, and makes it if it is. One that fails is tried again."""
        self._due.wait()
        self._due.clear()
        # A replica that may have missed a change only puts back a copy that is gone.
        if not self._wanted or not self._watch.listed or self.saved:
            return
        seen = self._watch.object
        if dig(seen, "data", "version") not in (None, LAST_GOOD_VERSION):
            self._trouble.failed("a later release wrote the copy, and it is left alone")
            return
        try:
            self._watch.save(seen, {"data": self._wanted})
        except ApiError as error:
            self._trouble.failed(error.cause)
            self._due.set()
            time.sleep(5)
        else:
            self._trouble.cleared()
            time.sleep(0.5)  # replicas disagree for a moment after a change
