"""Describes KubeRay's kinds.

A cluster works with the workers that it has, but a job is submitted only once all of them run.
"""

from webhook.kube.fields import Json, dig, text_at
from webhook.workloads.kinds.kind import Count, Kind, Pods, all_pods, number, one

_SCALE_UP = "kueue.x-k8s.io/elastic-job-scale-up-strategy"


def _cluster(at: str, gang: bool = False) -> tuple[Pods, ...]:
    """Returns the places of the head and the worker groups, for a RayCluster spec at the dotted path `at`."""

    def workers(group: Json, obj: Json) -> Count:
        hosts = 0 if group.get("suspend") is True else number(group, "numOfHosts", 1)
        fewest = number(group, "minReplicas", 0)
        written = number(group, "replicas", 0)
        wanted = max(fewest, written)
        most = number(group, "maxReplicas", wanted)
        pods = min(wanted, most) * hosts
        needed = min(fewest, most) * hosts if dig(obj, *at.split("."), "enableInTreeAutoscaling") else pods
        # Kueue then grants what it can of a scale-up, from a size that the object no longer shows.
        in_part = text_at(obj, "metadata", "annotations", _SCALE_UP) == "partial"
        queued = min(written, fewest) if in_part else written
        return Count(pods, needed if gang else min(pods, 1), min(pods, queued * hosts))

    return Pods(f"{at}.headGroupSpec", one), Pods(f"{at}.workerGroupSpecs.*", workers)


def _job(name: str, at: str, queued_whole: bool) -> Kind:
    def tentative(obj: Json) -> str:
        return "it runs on another RayCluster (clusterSelector)" if dig(obj, *at.split("."), "clusterSelector") else ""

    pods = _cluster(f"{at}.rayClusterSpec", gang=True)
    return Kind("ray.io", name, pods, all_pods, queued_whole=queued_whole, tentative=tentative)


KINDS = (
    Kind("ray.io", "RayCluster", _cluster("spec"), queued_whole=True),
    _job("RayJob", "spec", queued_whole=True),
    Kind("ray.io", "RayService", _cluster("spec.rayClusterConfig"), queued_whole=True),
    _job("RayCronJob", "spec.jobTemplate", queued_whole=False),  # its RayJobs do not get its labels
)
