"""Reads KAI's queues. Only `limit` is a cap: `quota` binds just the work that cannot be preempted."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from webhook.kube.fields import Json, MalformedField, dig, mapping, text, text_at, type_name
from webhook.kube.quantity import ONE
from webhook.kube.resource_list import ResourceList
from webhook.workloads.templates import Template

SCHEDULER = "kai-scheduler"
QUEUE_LABEL = "kai.scheduler/queue"
GPUS = ("nvidia.com/gpu", "amd.com/gpu")

_POD_GROUP = "pod-group-name"
_LIMIT = ("spec", "resources", "gpu", "limit")


class Queue(NamedTuple):
    parent: str
    gpu_limit: int | None  # in thousandths of a card


def read_queue(obj: Json) -> Queue:
    """Returns a Queue's parent and GPU limit. A limit of -1 means no limit, and one that is not set allows nothing."""
    spec = mapping(obj, "spec", ())
    limit = dig(obj, *_LIMIT) or 0
    if type(limit) not in (int, float) or not abs(limit) < 2**63:
        raise MalformedField(_LIMIT, f"must be a count of cards, but is {type_name(limit)}")
    return Queue(text(spec, "parentQueue", ("spec",)), None if limit < 0 else math.ceil(Fraction(str(limit)) * ONE))


def queue_name(obj: Json, template: Template) -> str:
    """Returns the queue that a template's pods go to, or "" where that cannot be told.

    The label of the owner that KAI groups the pods by wins over their own.
    """
    if dig(template.metadata, "annotations", _POD_GROUP):
        return ""  # that PodGroup decides
    owner = dig(obj, "spec", "jobTemplate") if template.built_in and template.kind == "CronJob" else obj
    of_owner = text_at(owner, "metadata", "labels", QUEUE_LABEL)
    of_pod = text_at(template.metadata, "labels", QUEUE_LABEL)
    if template.kind.endswith("WorkflowTemplate"):  # it owns no pod
        return of_pod
    return (of_pod or of_owner) if template.kind == "Workflow" else (of_owner or of_pod)


def limits(name: str, queues: Mapping[str, Queue]) -> dict[str, int]:
    """Returns the GPU limits of a queue and of its ancestors, by the queue's name. All of them hold."""
    chain: dict[str, Queue] = {}
    while name in queues and name not in chain:
        chain[name] = queues[name]
        name = chain[name].parent
    return {name: queue.gpu_limit for name, queue in chain.items() if queue.gpu_limit is not None}


def cards(requests: ResourceList, fraction: float, devices: int) -> int:
    """Returns the least that one pod counts for, in thousandths of a card.

    KAI keeps two decimals of a fraction. What a slice or an amount of memory counts for varies, so it counts as 0.
    """
    share = int(fraction * 100) * devices * ONE // 100 if fraction < 1 else 0
    return sum(requests.get(resource, 0) for resource in GPUS) or share
