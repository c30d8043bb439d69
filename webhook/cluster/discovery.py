"""Which version of a collection the cluster serves, if any. Anyone may ask, even without the right to list it."""

import threading
import time
from typing import Any

from webhook.cluster.api import Api
from webhook.kube.fields import Json, dig
from webhook.sources.source import Collection

FRESH_SECONDS = 2


class Discovery:
    """Shares its answers between threads, so that any number of absent groups cost one request."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._locks: dict[str, threading.Lock] = {}
        self._answers: dict[str, tuple[float, Json | None]] = {}

    def api_version(self, collection: Collection[Any]) -> str | None:
        wanted = [collection.api_version(version) for version in collection.versions]
        if not collection.group:
            return wanted[0]
        groups = dig(self._get("/apis"), "groups") or ()
        served = {version["groupVersion"] for group in groups for version in group["versions"]}
        for version in filter(served.__contains__, wanted):
            resources = dig(self._get(f"/apis/{version}"), "resources") or ()
            if any(resource["name"] == collection.resource for resource in resources):
                return version
        return None

    def _get(self, path: str) -> Json | None:
        with self._locks.setdefault(path, threading.Lock()):
            if path not in self._answers or time.monotonic() > self._answers[path][0]:
                answer = self._api.find(path, seconds=10)
                self._answers[path] = time.monotonic() + FRESH_SECONDS, answer
            return self._answers[path][1]


def path_of(collection: Collection[Any], api_version: str) -> str:
    return f"/{'apis' if collection.group else 'api'}/{api_version}/{collection.resource}"


def query_of(collection: Collection[Any]) -> dict[str, str]:
    return {"fieldSelector": f"metadata.name={collection.name}"} if collection.name else {}
