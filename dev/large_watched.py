"""Objects of each watched kind that a tenant can write, each with one list or text as long as asked."""

from collections.abc import Callable
from typing import Any

from dev.dra_objects import NVIDIA, ask, claim, template

Json = dict[str, Any]


def _object(api_version: str, kind: str, **fields: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "large"}, **fields}


def _daemonset(resources: Json | None = None, env: list[Json] | None = None, **spec: Any) -> Json:
    container = {"name": "main", "image": "example/agent", "env": env or []}
    container["resources"] = {"limits": {"cpu": "1m", **(resources or {})}}
    pods = {"metadata": {"labels": {"app": "large"}}, "spec": {"containers": [container], **spec}}
    return _object("apps/v1", "DaemonSet", spec={"selector": {"matchLabels": {"app": "large"}}, "template": pods})


def _resources(count: int, prefix: str = "") -> Json:
    return {f"{prefix}example.com/r{number}": "1" for number in range(count)}


def with_parameters(obj: Json, parameters: Any) -> Json:
    """Returns the claim or template with opaque parameters for its driver."""
    spec = obj["spec"]["spec"] if obj["kind"] == "ResourceClaimTemplate" else obj["spec"]
    spec["devices"]["config"] = [{"opaque": {"driver": NVIDIA, "parameters": {"any": parameters}}}]
    return obj


def daemonset_terms(count: int) -> Json:
    terms = [{"matchExpressions": [{"key": f"k{number}", "operator": "DoesNotExist"}]} for number in range(count)]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return _daemonset(affinity={"nodeAffinity": required})


def daemonset_resources(count: int) -> Json:
    return _daemonset(_resources(count))


def daemonset_env(count: int) -> Json:
    return _daemonset(env=[{"name": "UNREAD", "value": "x" * 32 * count}])


def quota_names(count: int) -> Json:
    return _object("v1", "ResourceQuota", spec={"hard": _resources(count, "requests.")})


def limit_range_defaults(count: int) -> Json:
    return _object("v1", "LimitRange", spec={"limits": [{"type": "Container", "default": _resources(count)}]})


def _selecting(count: int) -> list[Json]:
    """Returns requests whose selectors have about 32 characters for each of `count`, up to the API server's limits."""
    text = f"device.driver != '{'x' * min(32 * count, 10_000)}'"
    return [ask(*[text] * min(4, 1 + count // 312))] * min(32, 1 + count // 1250)


def claim_selectors(count: int) -> Json:
    return claim("large", *_selecting(count))


def template_selectors(count: int) -> Json:
    return template("large", *_selecting(count))


def volume_claim_labels(count: int) -> Json:
    selector = {"matchLabels": {f"k{number}": "v" for number in range(count)}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "selector": selector}
    return _object("v1", "PersistentVolumeClaim", spec=spec | {"volumeName": "any"}, status={"phase": "Bound"})


def local_queue_lists(count: int) -> Json:
    return _object("kueue.x-k8s.io/v1beta2", "LocalQueue", spec={"clusterQueue": "any", "more": [[]] * 8 * count})


def runtime_resources(count: int) -> Json:
    pod = {"containers": [{"name": "node", "resources": {"limits": _resources(count)}}]}
    jobs = [{"name": "node", "template": {"spec": {"template": {"spec": pod}}}}]
    spec = {"template": {"spec": {"replicatedJobs": jobs}}}
    return _object("trainer.kubeflow.org/v1alpha1", "TrainingRuntime", spec=spec)


def _machine_group(api_version: str, kind: str, count: int) -> Json:
    start, capacity = api_version.partition("/")[0], "capacity.cluster-autoscaler.kubernetes.io"
    annotations = {f"{start}/cluster-api-autoscaler-node-group-{end}-size": "9" for end in ("min", "max")}
    shape = {"cpu": "64", "memory": "1Ti", "gpu-count": "16", "gpu-type": "nvidia.com/gpu"}
    shape["labels"] = ",".join(f"k{number}=v" for number in range(min(count, 20_000)))  # annotations hold 256 KiB
    annotations |= {f"{capacity}/{key}": value for key, value in shape.items()}
    taints = [{"key": f"k{number}", "effect": "PreferNoSchedule"} for number in range(count)]
    obj = _object(api_version, kind, spec={"template": {"spec": {"taints": taints}}})
    return obj | {"metadata": {"name": "large", "annotations": annotations}}


def machine_deployment_labels(count: int) -> Json:
    return _machine_group("cluster.x-k8s.io/v1beta1", "MachineDeployment", count)


def machine_set_labels(count: int) -> Json:
    return _machine_group("machine.openshift.io/v1beta1", "MachineSet", count)


def autoscaler_status(count: int) -> Json:
    groups = "".join(f"- name: MachineSet/tenant/large-{number}\n" for number in range(count))
    data = {"status": f"autoscalerStatus: Running\nnodeGroups:\n{groups}"}
    return _object("v1", "ConfigMap", data=data) | {"metadata": {"name": "cluster-autoscaler-status"}}


WATCHED_SHAPES: dict[str, Callable[[int], Json]] = {
    shape.__name__: shape
    for shape in (
        daemonset_terms,
        daemonset_resources,
        daemonset_env,
        quota_names,
        limit_range_defaults,
        claim_selectors,
        template_selectors,
        volume_claim_labels,
        local_queue_lists,
        runtime_resources,
        machine_deployment_labels,
        machine_set_labels,
        autoscaler_status,
    )
}


def placed(obj: Json, namespace: str, name: str = "") -> Json:
    """Returns the object in a namespace. One of a kind whose name does not matter also gets this name."""
    name = name if name and obj["kind"] != "ConfigMap" else obj["metadata"]["name"]
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace, "name": name}}
