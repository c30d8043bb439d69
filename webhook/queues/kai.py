"""Reads KAI's queues. A `limit` caps all work, and a `quota` the work that cannot be preempted."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from webhook.kube.fields import Json, MalformedField, dig, mapping, text, text_at, type_name
from webhook.kube.pod import Container
from webhook.kube.quantity import ONE
from webhook.kube.resource_list import ResourceList
from webhook.workloads.identity import group_of
from webhook.workloads.templates import Template

SCHEDULER, DEFAULT_QUEUE = "kai-scheduler", "default-queue"
QUEUE_LABEL, PREEMPTIBILITY_LABEL = "kai.scheduler/queue", "kai.scheduler/preemptibility"
GPUS = ("nvidia.com/gpu", "amd.com/gpu")

_POD_GROUP = "pod-group-name"
_OTHER_QUEUE_LABELS = ("project", "runai/queue")  # a queue's name may be made from these
# For each block of a queue's resources: the resource that it stands for, and its unit in thousandths of that.
_BLOCKS = {"gpu": (GPUS[0], ONE), "cpu": ("cpu", 1), "memory": ("memory", 10**6 * ONE)}
_LEAST_NON_PREEMPTIBLE = 100
_INSTALLED_PRIORITIES = {"build": 100, "inference": 125}  # those of KAI's own PriorityClasses that reach it
_CLASS_OF_KIND = {
    ("apps", "Deployment"): "inference",
    ("serving.knative.dev", "Service"): "inference",
    ("kubeflow.org", "Notebook"): "build",
}


class Queue(NamedTuple):
    """A queue's place in the tree, and its caps. A resource that is not listed has no cap."""

    parent: str
    limits: ResourceList
    quotas: ResourceList


class NonPreemptible(NamedTuple):
    """Why a workload cannot be preempted."""

    cause: str
    certain: bool  # False where it rests on a default, which KAI's configuration may replace for each kind


def read_queue(obj: Json) -> Queue:
    return Queue(text(mapping(obj, "spec", ()), "parentQueue", ("spec",)), _caps(obj, "limit"), _caps(obj, "quota"))


def _caps(obj: Json, field: str) -> ResourceList:
    """Returns a Queue's limits or quotas, in thousandths. -1 means no cap, and one that is not set allows nothing."""
    caps = {}
    for block, (resource, unit) in _BLOCKS.items():
        path = ("spec", "resources", block, field)
        amount = dig(obj, *path) or 0
        if type(amount) not in (int, float) or not abs(amount) < 2**1023:
            raise MalformedField(path, f"must be a number, but is {type_name(amount)}")
        if amount >= 0:
            caps[resource] = math.ceil(Fraction(str(amount)) * unit)
    return caps


def _owner(obj: Json, template: Template) -> Any:
    """Returns the object that KAI groups a template's pods by."""
    return dig(obj, "spec", "jobTemplate") if template.built_in and template.kind == "CronJob" else obj


def _label(obj: Json, template: Template, key: str) -> str:
    """Returns a label of the pods' owner, or else of the pods."""
    return text_at(_owner(obj, template), "metadata", "labels", key) or text_at(template.metadata, "labels", key)


def queue_name(obj: Json, template: Template) -> str:
    """Returns the queue that a template's pods go to, or "" where that cannot be told.

    The label of the owner that KAI groups the pods by wins over their own.
    """
    if dig(template.metadata, "annotations", _POD_GROUP):
        return ""  # that PodGroup decides
    of_owner = text_at(_owner(obj, template), "metadata", "labels", QUEUE_LABEL)
    of_pod = text_at(template.metadata, "labels", QUEUE_LABEL)
    if template.kind.endswith("WorkflowTemplate"):  # it owns no pod
        return of_pod
    return (of_pod or of_owner) if template.kind == "Workflow" else (of_owner or of_pod)


def default_queue_name(obj: Json, template: Template) -> str:
    """Returns the default queue if nothing names another for the template's pods, or may yet, and otherwise ""."""
    is_named = any(_label(obj, template, key) for key in (QUEUE_LABEL, *_OTHER_QUEUE_LABELS))
    may_be_named = template.partial or not (template.built_in or template.count)
    return "" if is_named or may_be_named or dig(template.metadata, "annotations", _POD_GROUP) else DEFAULT_QUEUE


def lineage(name: str, queues: Mapping[str, Queue]) -> dict[str, Queue]:
    """Returns a queue and then its ancestors, by name. The caps of all of them hold."""
    chain: dict[str, Queue] = {}
    while name in queues and name not in chain:
        chain[name] = queues[name]
        name = chain[name].parent
    return chain


def why_non_preemptible(obj: Json, template: Template, priorities: Mapping[str, int]) -> NonPreemptible | None:
    """Returns why KAI cannot preempt the template's pods, or None if it can. `priorities` are by PriorityClass."""
    label = _label(obj, template, PREEMPTIBILITY_LABEL)
    if label == "preemptible":
        return None
    if label == "non-preemptible":
        # A patch's base, or the workflow that is made of a template, may have a label that wins.
        is_final = not template.partial and (template.built_in or template.count is not None)
        return NonPreemptible(f"it has the label {PREEMPTIBILITY_LABEL}: {label}", is_final)
    named = _label(obj, template, "priorityClassName") or text_at(template.spec, "priorityClassName")
    name = named or ("" if template.partial else _CLASS_OF_KIND.get((group_of(obj), template.kind), ""))
    if (priority := priorities.get(name, _INSTALLED_PRIORITIES.get(name, 0))) < _LEAST_NON_PREEMPTIBLE:
        return None
    has = "it has" if named else f"a {template.kind} by default gets"
    return NonPreemptible(f"{has} the PriorityClass {name} ({priority})", certain=False)


def request(containers: Sequence[Container], resource: str) -> int:
    """Returns the least CPU or memory that one pod counts for. KAI may take a sidecar for a plain init container."""
    running = sum(each.amounts.get(resource, 0) for each in containers if not each.init)
    return max((running, *(each.amounts.get(resource, 0) for each in containers if each.init)))


def cards(requests: ResourceList, fraction: float, devices: int) -> int:
    """Returns the least that one pod counts for, in thousandths of a card.

    KAI keeps two decimals of a fraction. What a slice or an amount of memory counts for varies, so it counts as 0.
    """
    share = int(fraction * 100) * devices * ONE // 100 if fraction < 1 else 0
    return sum(requests.get(resource, 0) for resource in GPUS) or share
