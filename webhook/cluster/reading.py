"""Reads a cluster once, for commands. It takes from the same collections as the server's watch."""

import contextlib
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from webhook.admission.policy_changes import policy_in
from webhook.autoscalers.signs import CLUSTER_AUTOSCALER
from webhook.cluster.api import Api, ApiError
from webhook.cluster.discovery import Discovery, path_of, query_of
from webhook.cluster.registration import is_registered
from webhook.files.document import InputError
from webhook.fleet import remembered
from webhook.fleet.snapshot import Snapshot
from webhook.kube.fields import Json, text_at
from webhook.policy.policy import Policy
from webhook.policy.policy_file import POLICY_CONFIG_MAP, POLICY_KEY
from webhook.sources import SOURCES
from webhook.sources.intake import Intake
from webhook.sources.source import Collection, key_of

NODES = "/api/v1/nodes"
NAMESPACES = "/api/v1/namespaces"
SHAPES_NAME, SHAPES_KEY, AUTOSCALERS_KEY = "gpu-policy-shapes", "shapes.json", "autoscalers.json"
LAST_GOOD_NAME, LAST_GOOD_VERSION = "gpu-policy-last-good", "1"


class NoPolicy(InputError):
    """The policy's ConfigMap does not exist."""

    def __init__(self, own_namespace: str) -> None:
        super().__init__(f"ConfigMap {own_namespace}/{POLICY_CONFIG_MAP}", None, "there is no such ConfigMap")


class InstalledPolicy(NamedTuple):
    """A policy from the cluster, with the text that it was parsed from."""

    policy: Policy
    text: str
    problem: InputError | None = None  # why this is only the last good policy


def config_maps(namespace: str) -> str:
    """Returns the API path of the namespace's ConfigMaps."""
    return f"{NAMESPACES}/{namespace}/configmaps"


def stored_shapes(config_map: Json | None) -> tuple[list[remembered.Seen], dict[str, int]]:
    """Returns the ConfigMap's remembered nodes, and when each autoscaler was last seen. Raises ValueError."""
    nodes, autoscalers = (text_at(config_map, "data", key) for key in (SHAPES_KEY, AUTOSCALERS_KEY))
    return remembered.loads(nodes) if nodes else [], remembered.load_autoscalers(autoscalers or "{}")


def installed_in(config_map: Json | None, own_namespace: str) -> InstalledPolicy:
    """Returns the policy in the ConfigMap. Raises NoPolicy for None, and InputError for a broken policy."""
    if config_map is None:
        raise NoPolicy(own_namespace)
    return InstalledPolicy(policy_in(config_map), text_at(config_map, "data", POLICY_KEY))


def fetch_policy(api: Api, own_namespace: str) -> InstalledPolicy:
    """Returns the installed policy, or else the last good one. With neither, it raises what is wrong with the first."""
    try:
        return installed_in(api.find(f"{config_maps(own_namespace)}/{POLICY_CONFIG_MAP}"), own_namespace)
    except InputError as problem:
        with contextlib.suppress(InputError):
            copy = api.find(f"{config_maps(own_namespace)}/{LAST_GOOD_NAME}")
            if text_at(copy, "data", "version") == LAST_GOOD_VERSION:
                return installed_in(copy, own_namespace)._replace(problem=problem)
        raise


def read_installed_policy(api: Api, own_namespace: str, warn: Callable[[str], None]) -> Policy | None:
    """Returns the cluster's policy and tells `warn` which it is, or returns None if it is absent or forbidden."""
    where = f"ConfigMap {own_namespace}/{POLICY_CONFIG_MAP}"
    try:
        installed = fetch_policy(api, own_namespace)
    except NoPolicy:
        if is_registered(api):
            warn(f"the webhook is registered, but there is no {where}, so this run has no rules. Give --policy.")
        return None
    except ApiError as error:
        if error.status != 403:
            raise
        warn(f"you may not read {where}, so the webhook may have rules that this run lacks. Give --policy.")
        return None
    if installed.problem:
        warn(f"using the last good policy, in ConfigMap {own_namespace}/{LAST_GOOD_NAME}, since {installed.problem}")
    else:
        warn(f"using the policy in {where}")
    return installed.policy


def read_snapshot(api: Api, own_namespace: str, warn: Callable[[str], None], ignored: Iterable[str] = ()) -> Snapshot:
    """Returns a snapshot of the cluster without the `ignored` sources.

    Only the nodes are essential. `warn` is told of what else may not be listed or cannot be read.
    """
    snapshot = Snapshot(own_namespace=own_namespace, ignored=frozenset(ignored))
    for path in (NODES, NAMESPACES):
        try:
            for item in api.items(path):
                snapshot.add(item)
        except ApiError as error:
            if path == NODES or error.status not in (403, 404):
                raise
            if error.status == 403:
                warn("you may not list namespaces, so the webhook may know more than this run")
    _read_sources(api, snapshot, warn)
    try:
        stored, autoscalers = stored_shapes(api.find(f"{config_maps(own_namespace)}/{SHAPES_NAME}"))
    except (ApiError, ValueError, RecursionError) as error:
        warn(f"the shapes that the webhook remembers cannot be read, so it may admit more than this run: {error}")
    else:
        snapshot.remembered = remembered.still_counting(stored, snapshot.nodes, time.time())
        if CLUSTER_AUTOSCALER not in snapshot.ignored:
            snapshot.autoscalers.update(remembered.remember_autoscalers([autoscalers], (), time.time()))
    return snapshot


def _read_sources(api: Api, snapshot: Snapshot, warn: Callable[[str], None]) -> None:
    """Adds the sources' objects to the snapshot. All are listed at once, so those that hang share one wait."""
    discovery, sources = Discovery(api), [source for source in SOURCES if source.name not in snapshot.ignored]
    collections = [collection for source in sources for collection in source.collections]
    with ThreadPoolExecutor(len(collections) or 1) as threads:
        lists = {collection: threads.submit(_list, api, discovery, collection) for collection in collections}
    for source in sources:
        found: dict[Collection[Any], _Listed] = {}
        try:
            for collection in source.collections:
                if listed := lists.pop(collection).result():
                    found[collection] = listed
        except ApiError as error:
            forbidden = f"you may not list {collection.resource}"
            problem = forbidden if error.status == 403 else f"{collection.resource} cannot be listed ({error.cause})"
        else:
            problem = next((each for kind in found if not kind.namespaced for each in found[kind].problems), "")
        if problem:
            snapshot.failing.add(source.name)
            warn(f"{problem}, so the webhook may know more than this run, which goes without the source {source.name}")
            continue
        for collection, listed in found.items():
            snapshot.set_objects(collection, listed.values)
            if listed.kept:
                snapshot.kept[collection] = listed.kept
            if listed.problems:
                snapshot.unread_namespaces[collection] = listed.unread_namespaces
            for problem in listed.problems:
                warn(f"{problem}, so the verdicts in its namespace go without it")


class _Listed(NamedTuple):
    """Holds one kind's objects by their keys, and says what was left out."""

    values: dict[str, Any]
    kept: dict[str, Json]  # the fields that the values were read from
    problems: list[str]
    unread_namespaces: frozenset[str]


def _list(api: Api, discovery: Discovery, collection: Collection[Any]) -> _Listed | None:
    """Returns the collection's objects, or None for a kind that the cluster lacks."""
    problems: list[str] = []
    intake, values, kept = Intake(collection, problems.append), {}, {}
    pages = api.pages_of_one_object if collection.namespaced else api.pages
    try:
        if not (version := discovery.api_version(collection)):
            return None
        for page in pages(path_of(collection, version), **query_of(collection)):
            for obj in page.get("items") or ():
                obj["apiVersion"] = version
                if (value := intake.take(obj)) is not None:
                    values[key_of(obj)], kept[key_of(obj)] = value, collection.keep(obj)
    except ApiError as error:
        if error.status != 404:
            raise
        return None
    return _Listed(values, kept, problems, intake.unread_namespaces)
