"""Volcano's Job: a gang of minAvailable pods."""

from collections.abc import Sequence
from typing import Any

from webhook.kube.fields import Json, dig
from webhook.workloads.kinds.kind import Count, Kind, Pods, number


def _job_spec(obj: Json) -> Any:
    return dig(obj, "spec", "jobTemplate", "spec") if obj.get("kind") == "CronJob" else obj.get("spec")


def _minimum(task: Any, pods: int) -> int:
    in_partitions = number(task, "partitionPolicy.minPartitions", 0) * number(task, "partitionPolicy.partitionSize", 0)
    return min(pods, number(task, "minAvailable", pods), in_partitions or pods)


def _goes_to_volcano(spec: Any) -> bool:
    return dig(spec, "schedulerName") in (None, "", "volcano")


def _task(task: Json, obj: Json) -> Count:
    pods = number(task, "replicas", None)
    return Count(pods, _minimum(task, pods), min(pods, 1))


def _gang(obj: Json, counts: Sequence[Count]) -> int:
    spec = _job_spec(obj)
    tasks = dig(spec, "tasks")
    if not isinstance(tasks, list) or len(tasks) != len(counts) or not _goes_to_volcano(spec):
        return 0
    if any(dig(task, "dependsOn") or not _goes_to_volcano(dig(task, "template", "spec")) for task in tasks):
        return 0
    least = number(spec, "minAvailable", 0) or sum(count.least for count in counts)
    return min(least, sum(count.at_once for count in counts))


KINDS = (
    Kind("batch.volcano.sh", "Job", (Pods("spec.tasks.*", _task),), _gang, stages="spec.tasks"),
    Kind(
        "batch.volcano.sh",
        "CronJob",
        (Pods("spec.jobTemplate.spec.tasks.*", _task),),
        _gang,
        stages="spec.jobTemplate.spec.tasks",
    ),
)
