"""Puts test objects into the real API server."""

from dev.process import wait_for
from webhook.cluster.api import ApiError


def collection_path(obj):
    group = "api" if obj["apiVersion"] == "v1" else "apis"
    scope = f"/namespaces/{obj['metadata']['namespace']}" if "namespace" in obj["metadata"] else ""
    plural = f"{obj['kind'].lower()}{'e' * obj['kind'].endswith('s')}s".replace("topologys", "topologies")
    return f"/{group}/{obj['apiVersion']}{scope}/{plural}"


def create(plane, obj):
    """False if the API server finds it invalid. A quota's status is set at once, as its controller would set it."""
    path = collection_path(obj)
    try:
        plane.api.call("POST", path, obj)
    except ApiError as error:
        assert error.status == 422, error.cause
        return False
    hard = obj["kind"] == "ResourceQuota" and obj["spec"]["hard"]
    if status := obj.get("status") or (hard and {"hard": hard, "used": dict.fromkeys(hard, "0")}):
        address = f"{path}/{obj['metadata']['name']}/status"
        plane.api.call("PATCH", address, {"status": status}, content_type="application/merge-patch+json")
    return True


def define_kinds_of(plane, objects):
    """Our own CRDs, which check nothing, for the kinds that are not served yet."""
    custom = {(obj["apiVersion"], obj["kind"]): obj for obj in objects if not plane.api.find(collection_path(obj))}
    for (api_version, kind), obj in custom.items():
        (group, version), plural = api_version.split("/"), collection_path(obj).rpartition("/")[2]
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced" if "namespace" in obj["metadata"] else "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        plane.api.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    wait_for(lambda: all(plane.api.find(collection_path(obj)) for obj in custom.values()), "the kinds to be served")
