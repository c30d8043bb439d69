"""Describes Kubernetes' own kinds, and JobSet, which is made of Jobs."""

from webhook.kube.fields import Json, dig, text_at
from webhook.workloads.kinds.kind import Count, Kind, Pods, independent, number

_MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"


def _parallel(job: Json) -> int:
    """Returns how many of a Job's pods run at once."""
    parallelism = number(job, "spec.parallelism", 1)
    return min(parallelism, number(job, "spec.completions", parallelism))


def _job(job: Json, obj: Json) -> Count:
    """Returns how many of a Job's pods run at once, how many it needs, and the fewest that Kueue admits it with.

    Each pod works alone, so it needs at most one. An annotation may let Kueue admit fewer than `parallelism`.
    """
    count = independent(_parallel(job))
    partial = text_at(job, "metadata", "annotations", _MIN_PARALLELISM)
    if not partial:
        return count
    return count._replace(queued=min(count.queued, int(partial) if partial.isdecimal() and len(partial) < 10 else 1))


def _replicated_job(jobs: Json, obj: Json) -> Count:
    """Returns the counts for one entry of a JobSet: `replicas` times the pods that each Job runs at once."""
    return independent(number(jobs, "replicas", 1) * _parallel(dig(jobs, "template")))


BUILT_IN = (
    Kind("", "ReplicationController", (Pods("spec"),)),
    Kind("apps", "Deployment", (Pods("spec"),)),
    Kind("apps", "ReplicaSet", (Pods("spec"),)),
    Kind("apps", "StatefulSet", (Pods("spec"),), queued_whole=True),
    Kind("apps", "DaemonSet"),
    Kind("batch", "Job", (Pods("", _job, "spec.template.spec"),), queued_whole=True),
    Kind("batch", "CronJob", (Pods("spec.jobTemplate", _job, "spec.template.spec"),), queued_whole=True),
)
JOB_SET = Kind(
    "jobset.x-k8s.io",
    "JobSet",
    (Pods("spec.replicatedJobs.*", _replicated_job, "template.spec.template.spec"),),
    queued_whole=True,
    stages="spec.replicatedJobs",
)
