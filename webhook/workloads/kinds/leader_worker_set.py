"""LeaderWorkerSet: each group is a gang, and groups are independent."""

from webhook.kube.fields import Json, dig
from webhook.workloads.kinds.kind import Count, Kind, Pods, all_members, number


def _in_each_group(pods: int, obj: Json) -> Count:
    groups = number(obj, "spec.replicas", 1)
    return Count(pods * groups, pods, pods) if groups else Count(0, 0, 0)


def _leader(group: Json, obj: Json) -> Count:
    return _in_each_group(1, obj)


def _workers(group: Json, obj: Json) -> Count:
    """Size counts the leader, which is like a worker unless it has a template of its own."""
    size = max(number(group, "size", 1), 1)
    return _in_each_group(size if dig(group, "leaderTemplate") is None else size - 1, obj)


KINDS = (
    Kind(
        "leaderworkerset.x-k8s.io",
        "LeaderWorkerSet",
        (
            Pods("spec.leaderWorkerTemplate", _leader, "leaderTemplate.spec"),
            Pods("spec.leaderWorkerTemplate", _workers, "workerTemplate.spec"),
        ),
        all_members,
        queued_whole=True,
    ),
)
