"""Describes KServe's services and runtimes.

A component is a pod spec, with a model beside its containers or in their place.
"""

from collections.abc import Iterator
from typing import Any

from webhook.kube.fields import dig
from webhook.workloads.composed import ComposedPod, Place
from webhook.workloads.kinds.kind import Kind, Pods, replicas, runtime

_GROUP = "serving.kserve.io"
_MODEL_CONTAINER = "kserve-container"
_POD_FIELDS = (
    "activeDeadlineSeconds",
    "affinity",
    "nodeName",
    "nodeSelector",
    "priorityClassName",
    "resourceClaims",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
    "topologySpreadConstraints",
    "volumes",
)


def _has_resources(value: Any) -> bool:
    return bool(dig(value, "resources", "limits") or dig(value, "resources", "requests"))


def _pods(root: Place) -> Iterator[ComposedPod]:
    """Yields the pods of the predictor and the explainer, where their model states resources."""
    for component in map(root.at, ("spec.predictor", "spec.explainer")):
        fields = component.value if isinstance(component.value, dict) else {}
        # The key is `model`, or in the older form a framework's name, such as `triton`.
        key = next((key for key in fields if key != "workerSpec" and _has_resources(fields[key])), None)
        if key is None:
            continue
        model = Place(fields[key], (*component.path, key), root.budget)
        pod = ComposedPod(component.path, (*model.path, "resources"), component.path, has_runtime=True)
        pod.add_container(model)
        for container in component.at("containers").items():
            if container.get("name") != _MODEL_CONTAINER:
                pod.add_container(container)
        for container in component.at("initContainers").items():
            pod.add_container(container, "initContainers")
        for field in _POD_FIELDS:
            pod.take(field, component)
        pod.merge_metadata(root.at("metadata"), component)
        yield pod


KINDS = (
    Kind(_GROUP, "InferenceService", (Pods("spec.*", replicas("minReplicas"), ""),), compose=_pods, placement_depth=2),
    Kind(_GROUP, "LLMInferenceService", (Pods("spec", spec="template"), Pods("spec.prefill", spec="template"))),
    runtime(_GROUP, "ServingRuntime", placement_depth=1),
    runtime(_GROUP, "ClusterServingRuntime", placement_depth=1),
)
