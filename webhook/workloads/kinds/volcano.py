"""Describes Volcano's Job, which is a gang of minAvailable pods, and its CronJob."""

from collections.abc import Sequence
from typing import Any

from webhook.kube.fields import Json, dig
from webhook.workloads.kinds.kind import Count, Kind, Pods, number


def _job_spec(obj: Json) -> Any:
    """Returns the spec of a Job, or of the Job that a CronJob makes."""
    return dig(obj, "spec", "jobTemplate", "spec") if obj.get("kind") == "CronJob" else obj.get("spec")


def _minimum(task: Any, pods: int) -> int:
    """Returns how many of a task's pods must run together."""
    in_partitions = number(task, "partitionPolicy.minPartitions", 0) * number(task, "partitionPolicy.partitionSize", 0)
    return min(pods, number(task, "minAvailable", pods), in_partitions or pods)


def _goes_to_volcano(spec: Any) -> bool:
    return dig(spec, "schedulerName") in (None, "", "volcano")


def _task(task: Json, obj: Json) -> Count:
    """Returns how many pods a task runs at once, how many of them it needs, and the fewest that a queue admits."""
    pods = number(task, "replicas", None)
    return Count(pods, _minimum(task, pods), min(pods, 1))


def _gang(obj: Json, counts: Sequence[Count]) -> int:
    """Returns the least pods that must run at once, or 0 if it is not sure to be one gang.

    That is so if a task was not counted, waits for another, or goes to another scheduler.
    """
    spec = _job_spec(obj)
    tasks = dig(spec, "tasks")
    if not isinstance(tasks, list) or len(tasks) != len(counts) or not _goes_to_volcano(spec):
        return 0
    if any(dig(task, "dependsOn") or not _goes_to_volcano(dig(task, "template", "spec")) for task in tasks):
        return 0
    least = number(spec, "minAvailable", 0) or sum(count.least for count in counts)
    return min(least, sum(count.at_once for count in counts))


def _job(name: str, tasks: str) -> Kind:
    return Kind("batch.volcano.sh", name, (Pods(f"{tasks}.*", _task),), _gang, stages=tasks)


KINDS = (_job("Job", "spec.tasks"), _job("CronJob", "spec.jobTemplate.spec.tasks"))
