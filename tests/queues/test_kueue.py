"""Flavors are picked as in Kueue's pkg/scheduler/flavorassigner/flavorassigner.go. Kueue itself does not run here."""

import pytest

from tests.builders import GPU, GPU_TAINT, PRODUCT, node, pod
from tests.engine.judging import H100, T4, affinity, deployment, expression, rule, workload
from tests.karpenter.pools import node_pool
from tests.kube.judging import as_patch, gpus, job, message, outcome, pytorch_job
from tests.kube.objects import limit_range, runtime_class
from tests.queues.objects import cluster_queue, cohort, flavor, group, local_queue
from tests.workloads.objects import ray_cluster, ray_job, template

SUSPENDED = {"runPolicy": {"suspend": True}}
IN_Q = {"kueue.x-k8s.io/queue-name": "q"}
REFUSED, WARNED, MISSING = ["error queue-never-admits"], ["warning queue-never-admits"], ["warning missing-object"]
TWO_CARDS = [node("a", H100, 8, labels={"pool": "a"}), node("b", T4, 8, labels={"pool": "b"})]


def queue(*groups, **options):
    """Its flavors a and b are the nodes of those pools."""
    flavors = [flavor(name, nodeLabels={"pool": name}) for name in "ab"]
    return [local_queue(), cluster_queue("team", *groups, **options), *flavors, flavor("any")]


def queued(pod, pods=1, **metadata):
    return job(pod, pods, labels=IN_Q, **metadata)


def test_a_job_is_admitted_whole_and_the_message_has_the_figures():
    assert outcome(queued(gpus(4), pods=2), *queue(group(any=8))) == []
    assert message(queued(gpus(4), pods=3), *queue(group(any=8))).splitlines()[:2] == [
        "queue q (ClusterQueue team) can never admit it",
        f"flavor any gives at most 8 {GPU}, with all that it may borrow, but it asks for 12 in 3 pods",
    ]


@pytest.mark.parametrize(("least", "expected"), [("2", []), ("3", REFUSED)])
def test_partial_admission_counts_the_least(least, expected):
    obj = queued(gpus(4), pods=8, annotations={"kueue.x-k8s.io/job-min-parallelism": least})
    assert outcome(obj, *queue(group(any=8))) == expected


@pytest.mark.parametrize(
    "make",
    [
        lambda cards: deployment(gpus(cards), replicas=3, labels=IN_Q),
        lambda cards: job(gpus(cards, labels=IN_Q), pods=3),
        lambda cards: gpus(cards, labels=IN_Q),
    ],
)
def test_pods_that_are_queued_themselves_count_one_by_one(make):
    assert (outcome(make(4), *queue(group(any=4))), outcome(make(5), *queue(group(any=4)))) == ([], REFUSED)


def test_a_cron_job_is_queued_by_its_jobs_label():
    made, small = queued(gpus(4), pods=2), queue(group(any=4))
    assert outcome(workload("CronJob", "batch/v1", {"jobTemplate": made}), *small) == REFUSED
    assert outcome(workload("CronJob", "batch/v1", {"jobTemplate": {"spec": made["spec"]}}, labels=IN_Q), *small) == []


def test_a_ray_cron_job_gives_its_jobs_no_label():
    spec, small = ray_job({"replicas": 2, "template": template(4)})["spec"], queue(group(any=4))
    assert outcome(workload("RayJob", "ray.io/v1", spec, labels=IN_Q), *small) == REFUSED
    assert outcome(workload("RayCronJob", "ray.io/v1", {"jobTemplate": spec}, labels=IN_Q), *small) == []


@pytest.mark.parametrize(
    ("strategy", "fewest", "expected"), [("partial", 7, []), ("partial", 8, REFUSED), ("atomic", 7, REFUSED)]
)
def test_a_ray_cluster_that_may_scale_up_in_part_counts_its_minimum(strategy, fewest, expected):
    obj = ray_cluster({"replicas": 10, "minReplicas": fewest, "template": template()})
    obj["metadata"] |= {"labels": IN_Q, "annotations": {"kueue.x-k8s.io/elastic-job-scale-up-strategy": strategy}}
    assert outcome(obj, *queue(group(any=7))) == expected


@pytest.mark.parametrize(("gates", "expected"), [([{"name": "kueue.x-k8s.io/admission"}], REFUSED), ([], [])])
def test_a_live_pod_is_judged_only_if_kueue_holds_it(gates, expected):
    live = gpus(8, labels=IN_Q, schedulingGates=gates)
    live["metadata"]["uid"] = "0b5e"
    assert outcome(live, *queue(group(any=4))) == expected


def test_one_pod_set_takes_one_flavor_and_two_may_take_two():
    assert outcome(queued(gpus(8), pods=2), *queue(group(a=8, b=8))) == REFUSED
    assert outcome(pytorch_job(gpus(8), gpus(8), labels=IN_Q), *queue(group(a=8, b=8))) == []


def test_pod_sets_on_the_same_flavors_add_up():
    on_a = gpus(4, nodeSelector={"pool": "a"})
    assert "flavor a gives at most 6" in message(pytorch_job(on_a, on_a, labels=IN_Q), *queue(group(a=6, b=8)))
    assert outcome(pytorch_job(gpus(6), gpus(6), spec=SUSPENDED, labels=IN_Q), *queue(group(a=8, b=2))) == REFUSED


def test_a_kind_that_kueue_leaves_alone_by_default_is_refused_only_once_kueue_has_suspended_it():
    labelled = pytorch_job(gpus(6), gpus(6), labels=IN_Q)

    assert outcome(labelled, *queue(group(a=8))) == ["warning queue-never-admits"]
    assert "only if Kueue is set to manage the kind PyTorchJob" in message(labelled, *queue(group(a=8)))


def test_one_flavor_must_hold_all_of_a_groups_resources():
    obj = queued(gpus(8, limits={"cpu": 16}))
    assert outcome(obj, *queue(group(a={GPU: 8, "cpu": 8}, b={GPU: 4, "cpu": 16}))) == REFUSED
    assert outcome(obj, *queue(group(a=8, b=4), group(any={"cpu": 16}))) == []


def test_pods_defaults_and_overhead_are_counted():
    assert outcome(queued(gpus(), pods=3), *queue(group(any={GPU: 8, "pods": 2}))) == REFUSED
    obj, added = (
        queued(gpus(runtimeClassName="kata"), pods=2),
        [limit_range(default={"cpu": 1}), runtime_class(overhead={"cpu": 1})],
    )
    assert [outcome(obj, *added, *queue(group(any={GPU: 8, "cpu": cpu}))) for cpu in (4, 3)] == [[], REFUSED]


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (queued(gpus(limits={"cpu": 16}), pods=2), WARNED),
        (queued(gpus(limits={"cpu": 16}), pods=3), REFUSED),
        (queued(gpus(limits={"cpu": 16}, requests={"cpu": 16})), REFUSED),
        (gpus(limits={"cpu": 16}, labels=IN_Q), REFUSED),
    ],
)
def test_an_older_kueue_counts_the_default_request_where_a_template_has_only_a_limit(obj, expected):
    assert outcome(obj, limit_range(defaultRequest={"cpu": 4}), *queue(group(any={GPU: 8, "cpu": 8}))) == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodeSelector": {"pool": "a"}}, []),
        ({"nodeSelector": {"pool": "b"}}, REFUSED),
        ({"nodeSelector": {"kubernetes.io/hostname": "a"}}, []),
        ({"affinity": affinity([expression("pool", "NotIn", "a")])}, REFUSED),
        ({"affinity": affinity([expression("pool", "In", "b")], [expression("pool", "In", "a")])}, []),
        ({"affinity": affinity([expression("pool", "In", "b")], [expression(PRODUCT, "Exists")])}, []),
    ],
)
def test_a_selector_is_compared_only_on_the_flavors_keys(spec, expected):
    assert outcome(queued(gpus(**spec)), *queue(group(a=8))) == expected


TOLERANT = [{"key": GPU, "operator": "Exists"}]


@pytest.mark.parametrize(
    ("obj", "spec", "expected"),
    [
        (queued(gpus()), {}, REFUSED),
        (queued(gpus(tolerations=TOLERANT)), {}, []),
        (queued(gpus()), {"tolerations": TOLERANT}, []),
        (queued(gpus()), {"nodeTaints": [GPU_TAINT | {"effect": "PreferNoSchedule"}]}, []),
        (as_patch(queued(gpus())), {}, []),
        (deployment(gpus(), replicas=2, labels=IN_Q), {}, []),
        (
            deployment(gpus(), replicas=2, labels=IN_Q),
            {"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]},
            WARNED,
        ),
    ],
)
def test_our_toleration_helps_only_where_kueue_sees_the_pod(obj, spec, expected):
    assert outcome(obj, *queue(group(any=8)), flavor("any", **{"nodeTaints": [GPU_TAINT]} | spec)) == expected


def test_a_ceiling_of_zero_only_warns_unless_another_flavor_is_too_small():
    assert outcome(queued(gpus(8)), *queue(group(a=0, b=0))) == WARNED
    assert outcome(queued(gpus(8)), *queue(group(a=0, b=4))) == REFUSED
    assert outcome(queued(gpus(8, nodeSelector={"pool": "a"})), *queue(group(a=0, b=8))) == WARNED


def test_a_cycle_of_cohorts_gives_no_verdict():
    small = queue(group(any=1), cohort="lab")
    assert outcome(queued(gpus(8)), *small) == REFUSED
    assert outcome(queued(gpus(8)), *small, cohort("lab", parent="org"), cohort("org", parent="lab")) == []


def test_a_resource_that_is_not_covered_warns():
    assert outcome(queued(gpus(limits={"cpu": 1, "memory": 0})), *queue(group(any=8))) == WARNED
    assert "does not cover cpu\n" in message(queued(gpus(limits={"cpu": 1, "memory": 0})), *queue(group(any=8)))


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ([], []),
        ([local_queue()], []),
        ([local_queue(namespace="other")], MISSING),
        ([local_queue(), cluster_queue("other")], MISSING),
        ([local_queue(), cluster_queue("team", group(new=8)), flavor("old")], MISSING),
    ],
)
def test_what_is_missing_only_warns_and_only_if_its_kind_is_known(cluster, expected):
    assert outcome(queued(gpus()), *cluster) == expected


def test_a_job_that_needs_no_gpu_is_left_alone():
    assert outcome(queued(pod(limits={"cpu": 8})), *queue(group(any={"cpu": 1}))) == []


def barred(*cluster, **options):
    said = outcome(queued(gpus()), *cluster, nodes=TWO_CARDS, **options)
    return [finding for finding in said if "queue-never-admits" in finding]


@pytest.mark.parametrize(
    ("mode", "expected"), [("enforce", REFUSED), ("warn", WARNED), ("audit", ["info queue-never-admits"])]
)
def test_a_queue_of_forbidden_cards_follows_the_rules_mode(mode, expected):
    assert barred(*queue(group(a=8)), **rule(forbiddenModels=["h100"], mode=mode)) == expected
    assert barred(*queue(group(a=8, b=8)), **rule(forbiddenModels=["h100"], mode=mode)) == []


def test_under_an_autoscaler_only_a_flavor_that_names_its_card_is_a_proof():
    policy = {"autoscaler": "present", **rule(allowedModels=["t4"])}
    assert barred(*queue(group(a=8)), **policy) == WARNED
    assert barred(*queue(group(a=8)), flavor("a", nodeLabels={PRODUCT: "NVIDIA-L4"}), **policy) == REFUSED
    assert barred(*queue(group(a=8)), flavor("a", nodeLabels={"pool": "not-up-yet"}), **policy) == []


def test_an_open_node_pool_may_bring_a_permitted_card_to_a_flavor():
    assert barred(*queue(group(a=8)), node_pool(labels={"pool": "a"}), **rule(allowedModels=["t4"])) != REFUSED


def test_kueue_does_not_count_the_overhead_of_a_runtime_class_that_a_rule_sets_later():
    cluster = runtime_class(overhead={"cpu": 1}), *queue(group(any={GPU: 8, "cpu": 1}))
    assert outcome(queued(gpus(limits={"cpu": 1})), *cluster, **rule(set={"runtimeClassName": "kata"})) == []
