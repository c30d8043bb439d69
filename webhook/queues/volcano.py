"""Reads Volcano's queues. Only `capability` is a cap: `weight`, `deserved` and `guarantee` are shares."""

from typing import Any, NamedTuple

from webhook.kube.fields import Json, dig, mapping, text_at
from webhook.kube.resource_list import ResourceList, read_resource_list
from webhook.workloads.templates import Template

SCHEDULER, DEFAULT_QUEUE = "volcano", "default"

_ANNOTATION, _POD_GROUP = "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name"
# Its device plugins take these out of a pod's requests before the queue is charged.
_UNCOUNTED = ("volcano.sh/vgpu-memory", "volcano.sh/vgpu-cores", "volcano.sh/gpu-memory")


class Queue(NamedTuple):
    capability: ResourceList
    is_closed: bool


def read_queue(obj: Json) -> Queue:
    """Returns a Queue's caps and state. One that is closing takes no new work either."""
    return Queue(read_capability(obj), text_at(obj, "status", "state") in ("Closed", "Closing"))


def read_capability(obj: Json) -> ResourceList:
    """Returns a Queue's caps. A resource that is not listed has no cap, and nor has CPU or memory of zero."""
    capability = read_resource_list(mapping(obj, "spec", ()), "capability", ("spec",))
    return {
        resource: amount
        for resource, amount in capability.items()
        if (amount > 0 or resource not in ("cpu", "memory")) and not resource.startswith(_UNCOUNTED)
    }


def _job_spec(obj: Json) -> Any:
    """Returns the job's spec in a Volcano Job or CronJob, or None for an object of another API group."""
    if not text_at(obj, "apiVersion").startswith("batch.volcano.sh/"):
        return None
    return dig(obj, "spec", "jobTemplate", "spec") if obj.get("kind") == "CronJob" else obj.get("spec")


def scheduler_of_job(obj: Json) -> str:
    """Returns the scheduler that Volcano's own Job gives the pods that name none, or "" for any other kind."""
    job = _job_spec(obj)
    return (text_at(job, "schedulerName") or SCHEDULER) if job else ""


def queue_name(obj: Json, template: Template) -> str:
    """Returns the queue that an object's pods go to if Volcano schedules them, or "" where that cannot be told."""
    if job := _job_spec(obj):
        return text_at(job, "queue") or DEFAULT_QUEUE
    if dig(template.metadata, "annotations", _POD_GROUP):
        return ""  # that PodGroup decides
    of_pod = text_at(template.metadata, "annotations", _ANNOTATION)
    if template.built_in:
        return of_pod  # Volcano reads no queue from a pod's owner
    named = {
        text_at(obj, "spec", "runPolicy", "schedulingPolicy", "queue"),  # Kubeflow
        text_at(obj, "spec", "batchSchedulerOptions", "queue"),  # Spark
        text_at(obj, "metadata", "labels", "volcano.sh/queue-name"),  # Ray
        text_at(obj, "metadata", "annotations", _ANNOTATION),
        of_pod,
    } - {""}
    return named.pop() if len(named) == 1 else ""


def is_sure(name: str, obj: Json, template: Template) -> bool:
    """Returns whether the pods surely go to the queue of this name.

    An annotation on the namespace may replace the default queue. Another operator's flags decide whether it makes the
    PodGroup, and so whether the workload's queue counts or its pods'.
    """
    return name != DEFAULT_QUEUE and (template.built_in or bool(_job_spec(obj)))
