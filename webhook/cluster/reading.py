"""Reads a cluster once, for commands. It takes from the same collections as the server's watch."""

import time
from collections.abc import Callable
from typing import NamedTuple

from webhook.admission.validation import POLICY_CONFIG_MAP, policy_in
from webhook.cluster.api import Api, ApiError
from webhook.fleet import remembered
from webhook.fleet.snapshot import AUTOSCALER_STATUS, Snapshot
from webhook.kube.fields import Json, text_at
from webhook.policy.policy import Policy

NODES = "/api/v1/nodes"
NAMESPACES = "/api/v1/namespaces"
SHAPES_NAME, SHAPES_KEY = "gpu-policy-shapes", "shapes.json"


class Source(NamedTuple):
    path: str
    api_version: str
    kind: str
    query: dict[str, str]


# Collections that a cluster may lack, or keep from us.
OPTIONAL = (
    Source("/apis/karpenter.sh/v1/nodepools", "karpenter.sh/v1", "NodePool", {}),
    Source("/apis/resource.k8s.io/v1/deviceclasses", "resource.k8s.io/v1", "DeviceClass", {}),
    Source("/api/v1/configmaps", "v1", "ConfigMap", {"fieldSelector": f"metadata.name={AUTOSCALER_STATUS}"}),
)


def config_maps(namespace: str) -> str:
    return f"{NAMESPACES}/{namespace}/configmaps"


def stored_shapes(config_map: Json | None) -> list[remembered.Seen]:
    text = text_at(config_map, "data", SHAPES_KEY)
    return remembered.loads(text) if text else []


def find_policy_config_map(api: Api, own_namespace: str) -> Json | None:
    return api.find(f"{config_maps(own_namespace)}/{POLICY_CONFIG_MAP}")


def read_installed_policy(api: Api, own_namespace: str, warn: Callable[[str], None]) -> Policy | None:
    where = f"ConfigMap {own_namespace}/{POLICY_CONFIG_MAP}"
    try:
        config_map = find_policy_config_map(api, own_namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        warn(f"you may not read {where}, so the webhook may have rules that this run lacks. Give --policy.")
        return None
    if config_map is None:
        return None
    warn(f"using the policy in {where}")
    return policy_in(config_map)


def read_snapshot(api: Api, own_namespace: str, warn: Callable[[str], None]) -> Snapshot:
    snapshot = Snapshot(own_namespace=own_namespace)
    for path, query in [(NODES, {}), (NAMESPACES, {}), *((source.path, source.query) for source in OPTIONAL)]:
        try:
            for item in api.items(path, **query):
                snapshot.add(item)
        except ApiError as error:
            if path == NODES or error.status not in (403, 404):
                raise
            if error.status == 403:
                warn(f"you may not list {path.rpartition('/')[2]}, so the webhook may know more than this run")
    try:
        stored = stored_shapes(api.find(f"{config_maps(own_namespace)}/{SHAPES_NAME}"))
    except (ApiError, ValueError) as error:
        warn(f"the shapes that the webhook remembers cannot be read, so it may admit more than this run: {error}")
    else:
        snapshot.remembered = remembered.still_counting(stored, snapshot.nodes, time.time())
    return snapshot
