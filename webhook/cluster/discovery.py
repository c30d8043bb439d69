"""Finds which version of a collection the cluster serves. Anyone may ask, even without the right to list it."""

import threading
import time
from typing import Any

from webhook.cluster.api import Api
from webhook.kube.fields import Json, dig
from webhook.sources.source import Collection

FRESH_SECONDS = 2


class Discovery:
    """Asks the discovery API. Threads share its answers, so any number of absent groups cost one request."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._locks: dict[str, threading.Lock] = {}
        self._answers: dict[str, tuple[float, Json | None]] = {}  # by path, each with the time when it expires

    def api_version(self, collection: Collection[Any]) -> str | None:
        """Returns the apiVersion in which to read the collection, or None if the cluster serves none that we know."""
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
        """Returns the discovery document at the path, or None if there is none. It is kept for FRESH_SECONDS."""
        with self._locks.setdefault(path, threading.Lock()):
            if path not in self._answers or time.monotonic() > self._answers[path][0]:
                answer = self._api.find(path, seconds=10)
                self._answers[path] = time.monotonic() + FRESH_SECONDS, answer
            return self._answers[path][1]


def path_of(collection: Collection[Any], api_version: str) -> str:
    """Returns the API path that lists the collection in all namespaces."""
    return f"/{'apis' if collection.group else 'api'}/{api_version}/{collection.resource}"


def query_of(collection: Collection[Any]) -> dict[str, str]:
    """Returns the query that narrows a list to the collection's one name, if it has one."""
    return {"fieldSelector": f"metadata.name={collection.name}"} if collection.name else {}
