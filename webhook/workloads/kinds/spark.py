"""Describes the Spark operator's kinds.

Its own pod webhook puts `gpu` and the placement fields on the driver and executors.
"""

from collections.abc import Iterator
from functools import partial

from webhook.kube.fields import Json, dig, text_at
from webhook.workloads.composed import ComposedPod, Place
from webhook.workloads.kinds.kind import Count, Kind, Pods, independent, number, one


def _pods(at: str, root: Place) -> Iterator[ComposedPod]:
    """Yields the pods of the driver and the executors, where they have a `gpu` or a pod template with containers."""
    application = root.at(at)
    for role in map(application.at, ("driver", "executor")):
        template, gpu = role.at("template.spec"), role.at("gpu")
        containers = list(template.at("containers").items())
        resource, quantity = text_at(gpu.value, "name"), gpu.get("quantity")
        has_gpu = resource and type(quantity) is int and quantity > 0
        if not (has_gpu or containers):
            continue
        pod = ComposedPod(role.path, template.path if containers else role.path, role.path)
        if has_gpu:
            main = pod.append("containers", {"resources": {"limits": {resource: quantity}}}, gpu.path)
            pod.origins[*main, "resources", "limits", resource] = (*gpu.path, "quantity")
        for container in containers:
            # The field replaces what Spark's container asks for, and which one that is depends on sparkConf.
            replaced = has_gpu and any(dig(container.value, "resources", s, resource) for s in ("limits", "requests"))
            pod.add_container(container._replace(value={}) if replaced else container)
        for container in role.at("sidecars").items():
            pod.add_container(container)
        for place in (template, role):
            for container in place.at("initContainers").items():
                pod.add_container(container, "initContainers")
            for toleration in place.at("tolerations").items():
                pod.append("tolerations", toleration.value, toleration.path)
        pod.merge("nodeSelector", template, application, role)
        for key in ("affinity", "priorityClassName", "resourceClaims", "runtimeClassName"):
            pod.take(key, role, template)
        if not application.get("batchScheduler"):
            pod.take("schedulerName", role, template)
        labels = Place({"labels": root.at("metadata.labels").value}, ("metadata",), root.budget)
        pod.merge_metadata(role.at("template.metadata"), labels, role)
        yield pod


def _application(name: str, at: str) -> Kind:
    def executors(role: Json, obj: Json) -> Count:
        dynamic = dig(obj, *at.split("."), "dynamicAllocation")
        if dig(dynamic, "enabled"):
            return independent(max(number(dynamic, "minExecutors", 1), 1))
        return independent(number(role, "instances", 1))

    pods = Pods(f"{at}.driver", one, ""), Pods(f"{at}.executor", executors, "")
    return Kind("sparkoperator.k8s.io", name, pods, compose=partial(_pods, at), placement_depth=at.count(".") + 1)


KINDS = (_application("SparkApplication", "spec"), _application("ScheduledSparkApplication", "spec.template"))
