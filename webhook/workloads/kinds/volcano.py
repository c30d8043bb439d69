"""Volcano's Job: a gang of minAvailable pods."""

from collections.abc import Sequence
from typing import Any

from webhook.kube.fields import Json, dig
from webhook.workloads.kinds.kind import Count, Kind, Pods, number


def _job_spec(obj: Json) -> Any:
    return dig(obj, "spec", "jobTemplate", "spec") if obj.get("kind") == "CronJob" else obj.get("spec")


def _minimum(task: Any) -> int:
    pods = number(task, "replicas", 0)
    least = min(pods, number(task, "minAvailable", pods))
    if dig(task, "partitionPolicy"):
        size = number(task, "partitionPolicy.partitionSize", 0)
        return min(least, number(task, "partitionPolicy.minPartitions", 0) * size)
    return least


def _task(task: Json, obj: Json) -> Count:
    pods = number(task, "replicas", 0)
    return Count(pods, _minimum(task), min(pods, 1))


def _gang(obj: Json, counts: Sequence[Count]) -> int:
    spec = _job_spec(obj)
    tasks = dig(spec, "tasks")
    if not isinstance(tasks, list) or len(tasks) != len(counts):
        return 0
    least = number(spec, "minAvailable", 0) or sum(count.least for count in counts)
    return min(least, sum(count.at_once for count in counts))


KINDS = (
    Kind("batch.volcano.sh", "Job", (Pods("spec.tasks.*", _task),), _gang),
    Kind("batch.volcano.sh", "CronJob", (Pods("spec.jobTemplate.spec.tasks.*", _task),), _gang),
)
