"""Takes an API server back to the objects that it made itself, so that the next test can use it."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from dev.process import wait_for
from webhook.cluster.api import Api, ApiError
from webhook.kube.fields import Json

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_NAMESPACES = "/api/v1/namespaces"
_API_SERVER = ("kube-apiserver", "api-priority-and-fairness-config-producer-v1")  # its names as a field manager
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}  # no kubelet would confirm a pod's end


def built_in_collections(api: Api) -> list[str]:
    """Of a new API server. Admission comes first, since it could refuse the rest, and owners come before pods."""
    groups = [f"/apis/{group['preferredVersion']['groupVersion']}" for group in api.call("GET", "/apis")["groups"]]
    paths = [
        f"{group}/{resource['name']}"
        for group in (*groups, "/api/v1")
        for resource in api.call("GET", group)["resources"]
        if {"list", "delete"} <= set(resource["verbs"])
    ]
    return sorted(
        set(paths) - {_DEFINITIONS, _NAMESPACES}, key=lambda path: ("admission" not in path, path.count("/") < 4)
    )


def clean(api: Api, collections: list[str]) -> None:
    """Repeats until nothing is found, because controllers make objects until they see that the owner has gone."""
    wait_for(lambda: not list(_sweep(api, collections)), "the cluster to be empty")


def _sweep(api: Api, collections: list[str]) -> Iterator[str]:
    """Yields the collections that were not clean."""
    left = [path for path in collections if _delete_all(api, path)]
    for definition in api.items(_DEFINITIONS):
        left.append(_DEFINITIONS)
        _delete_definition(api, definition)
    yield from left
    if not left:  # a namespace is let go without its controller, which waits for five seconds, so it must be empty
        yield from (_NAMESPACES for namespace in api.items(_NAMESPACES) if _reset_namespace(api, namespace))


def _delete_all(api: Api, path: str) -> bool:
    found = [obj["metadata"] for obj in api.items(path) if not _is_built_in(obj)]
    group, _, resource = path.rpartition("/")

    def delete(metadata: Json) -> None:
        scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
        address = f"{group}{scope}/{resource}/{metadata['name']}"
        with contextlib.suppress(ApiError):  # gone already, or the next sweep finds it
            api.call("DELETE", address, _AT_ONCE)
            if metadata.get("finalizers"):
                _patch(api, address, {"metadata": {"finalizers": None}})

    with ThreadPoolExecutor(16) as pool:
        return bool(list(pool.map(delete, found)))


def _delete_definition(api: Api, definition: Json) -> None:
    spec, address = definition["spec"], f"{_DEFINITIONS}/{definition['metadata']['name']}"
    served = [version["name"] for version in spec["versions"] if version["served"]]
    with contextlib.suppress(ApiError):
        if spec["conversion"]["strategy"] != "None":  # its webhook may be down
            _patch(api, address, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        path = served and f"/apis/{spec['group']}/{served[0]}/{spec['names']['plural']}"
        if not (path and api.find(f"{path}?limit=1") and _delete_all(api, path)):
            api.call("DELETE", address)


def _reset_namespace(api: Api, namespace: Json) -> bool:
    metadata = namespace["metadata"]
    address, bare = f"{_NAMESPACES}/{metadata['name']}", {"metadata": {"name": metadata["name"]}}
    if _is_built_in(namespace):
        if changed := len(metadata["labels"]) > 1 or "annotations" in metadata:
            api.call("PUT", address, bare)
        return changed
    with contextlib.suppress(ApiError):
        terminating = api.call("DELETE", address)
        terminating["metadata"]["finalizers"] = terminating["spec"]["finalizers"] = []
        api.call("PUT", f"{address}/finalize", terminating)
    return True


def _is_built_in(obj: Json) -> bool:
    writers = obj["metadata"].get("managedFields", ())
    return any(writer["manager"] in _API_SERVER and "subresource" not in writer for writer in writers)


def _patch(api: Api, address: str, patch: Json) -> None:
    api.call("PATCH", address, patch, content_type="application/merge-patch+json")
