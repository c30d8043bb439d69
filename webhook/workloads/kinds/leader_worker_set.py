"""Describes LeaderWorkerSet, and DisaggregatedSet, which has several such sets.

Each group is a gang, and groups are independent.
"""

from webhook.kube.fields import Json, dig
from webhook.workloads.kinds.kind import Count, Kind, Pods, all_pods, number


def _in_each_group(pods: int, spec: Json, obj: Json) -> Count:
    """Returns the count of a template that makes this many pods in each group. One group is enough to work."""
    groups = number(spec, "replicas", 1) * number(obj, "spec.slices", 1)
    return Count(pods * groups, pods, pods) if groups else Count(0, 0, 0)


def _leader(spec: Json, obj: Json) -> Count:
    """Returns how many leaders run at once, and how many must run and be admitted together, which is one."""
    return _in_each_group(1, spec, obj)


def _workers(spec: Json, obj: Json) -> Count:
    """Returns how many workers run at once, and how many must run and be admitted together, as those of one group.

    `size` includes the leader, which is a worker too unless it has a template of its own.
    """
    size = max(number(spec, "leaderWorkerTemplate.size", 1), 1)
    return _in_each_group(size if dig(spec, "leaderWorkerTemplate", "leaderTemplate") is None else size - 1, spec, obj)


def _groups(at: str) -> tuple[Pods, ...]:
    """Returns the places of the leader's and the workers' templates, for a spec at the dotted path `at`."""
    return (
        Pods(at, _leader, "leaderWorkerTemplate.leaderTemplate.spec"),
        Pods(at, _workers, "leaderWorkerTemplate.workerTemplate.spec"),
    )


KINDS = (
    Kind("leaderworkerset.x-k8s.io", "LeaderWorkerSet", _groups("spec"), all_pods, queued_whole=True),
    Kind("disaggregatedset.x-k8s.io", "DisaggregatedSet", _groups("spec.roles.*.spec")),
)
