"""How many pods each kind makes, and which of them are a gang."""

import pytest

from tests.builders import GPU, pod
from tests.engine.judging import deployment, workload
from tests.workloads.objects import (
    group,
    job,
    leader_worker_set,
    pytorch_job,
    ray_cluster,
    ray_job,
    template,
    volcano_job,
)
from webhook.workloads.workload import read_workload

PARTIAL = {"kueue.x-k8s.io/job-min-parallelism": "2"}
PARTITIONS = {"totalPartitions": 4, "partitionSize": 2, "minPartitions": 1}
STAGES = {"replicatedJobs": [{"replicas": 2, "template": job(parallelism=3)}]}
ROLES = {"slices": 2, "roles": [{"spec": leader_worker_set(2, 3)["spec"]}]}
NIGHTLY = {"jobTemplate": ray_job(group(2))["spec"]}

# The gang, then for each template: the pods at once, the least, and Kueue's count.
CASES = {
    "a pod": (pod(), 0, [(1, 1, 1)]),
    "replicas are independent": (deployment(pod(), 5), 0, [(5, 1, 5)]),
    "scaled to zero": (deployment(pod(), 0), 0, [(0, 0, 0)]),
    "a Job runs no more than its completions": (job(parallelism=9, completions=4), 0, [(4, 1, 4)]),
    "partial admission": (job(parallelism=9, annotations=PARTIAL), 0, [(9, 1, 2)]),
    "a JobSet multiplies": (workload("JobSet", "jobset.x-k8s.io/v1alpha2", STAGES), 0, [(6, 1, 6)]),
    "master and workers": (pytorch_job(3), 4, [(1, 1, 1), (3, 3, 3)]),
    "elastic": (pytorch_job(3, elasticPolicy={"minReplicas": 2}), 2, [(1, 0, 1), (3, 0, 3)]),
    "elastic with no bounds": (pytorch_job(3, elasticPolicy={}), 3, [(1, 0, 1), (3, 0, 3)]),
    "a count that is filled in later": (pytorch_job("${n}"), 0, [(1, 1, 1), (1, 1, 0)]),
    "each task's minimum": (volcano_job(group(2), group(4, minAvailable=1)), 3, [(2, 2, 1), (4, 1, 1)]),
    "any three pods": (volcano_job(group(2), group(4), minAvailable=3), 3, [(2, 0, 1), (4, 0, 1)]),
    "one partition": (volcano_job(group(8, partitionPolicy=PARTITIONS)), 2, [(8, 2, 1)]),
    "a task that cannot be read": (volcano_job(group(4), {"replicas": 4}, minAvailable=4), 0, [(4, 1, 1)]),
    "another scheduler": (volcano_job(group(4), schedulerName="default-scheduler"), 0, [(4, 1, 1)]),
    "tasks in turn": (volcano_job(group(1), group(4, dependsOn={"name": ["a"]})), 0, [(1, 1, 1), (4, 1, 1)]),
    "slices": (workload("DisaggregatedSet", "disaggregatedset.x-k8s.io/v1", ROLES), 0, [(12, 1, 3)]),
    "a RayCronJob": (workload("RayCronJob", "ray.io/v1", NIGHTLY), 3, [(1, 1, 1), (2, 2, 2)]),
    "the leader is like a worker": (leader_worker_set(5, 3), 3, [(15, 3, 3)]),
    "a leader of its own": (leader_worker_set(5, 3, leaderTemplate=template()), 3, [(10, 2, 2), (5, 1, 1)]),
    "no groups": (leader_worker_set(0, 3), 0, [(0, 0, 0)]),
    "Ray raises to the minimum": (ray_cluster(group(0, minReplicas=2, numOfHosts=2)), 0, [(1, 1, 1), (4, 1, 0)]),
    "Ray cuts to the maximum": (ray_job(group(9, maxReplicas=3)), 4, [(1, 1, 1), (3, 3, 3)]),
    "Ray's autoscaler": (ray_job(group(9, minReplicas=1), enableInTreeAutoscaling=True), 2, [(1, 1, 1), (9, 1, 9)]),
    "a suspended group": (ray_job(group(9, suspend=True)), 1, [(1, 1, 1), (0, 0, 0)]),
    "an unknown kind": (workload("Trainer", "example.com/v1", group(9)), 0, [(1, 1, 1)]),
}


@pytest.mark.parametrize(("obj", "gang", "counts"), CASES.values(), ids=CASES)
def test_a_kind_is_counted_in_its_own_terms(obj, gang, counts):
    read = read_workload(obj, "default")

    assert (read.gang, [(s.at_once, s.least, s.queued) for s in read.pod_sets]) == (gang, counts)


def test_a_patch_is_no_gang_since_its_base_may_set_a_minimum():
    assert read_workload(pytorch_job(3), "default", fragment=True).gang == 0


@pytest.mark.parametrize(
    ("obj", "cards"),
    [
        (volcano_job(group(6, 5), group(2, 3)), 36),
        (volcano_job(group(6, 5), group(2, 3), minAvailable=3), 11),
        (volcano_job(group(6, 5, minAvailable=2), group(2, 3, minAvailable=0), minAvailable=3), 13),
        (ray_cluster(group(6, 5), group(2, 3), group(0, 8)), 5),
    ],
)
def test_the_least_total_takes_the_smallest_pods_that_will_do(obj, cards):
    def gpus(pod_set):
        return pod_set.template.spec["containers"][0]["resources"].get("limits", {}).get(GPU, 0)

    assert read_workload(obj, "default").least_total(gpus) == cards
