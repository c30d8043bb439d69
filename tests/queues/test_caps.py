import pytest

from tests.builders import GPU
from tests.engine.judging import deployment, template_of, workload
from tests.kube.judging import gpus, job, message, outcome, pytorch_job
from tests.queues.objects import kai_queue, volcano_queue
from webhook.kube.fields import MalformedField
from webhook.queues import kai, volcano

REFUSED, WARNED, MISSING = ["error queue-never-admits"], ["warning queue-never-admits"], ["warning missing-object"]


def test_volcano_caps_cards_at_zero_but_not_cpu_memory_or_parts_of_a_card():
    capability = {GPU: 0, "cpu": 0, "memory": "0", "volcano.sh/vgpu-memory": 1, "volcano.sh/vgpu-number": 2}
    assert volcano.read_capability(volcano_queue("q", capability)) == {GPU: 0, "volcano.sh/vgpu-number": 2000}


@pytest.mark.parametrize(("limit", "expected"), [(-1, None), (None, 0), (0, 0), (2, 2000), (0.1, 100), (1.1, 1100)])
def test_a_kai_limit_is_in_cards(limit, expected):
    assert kai.read_queue(kai_queue("q", limit)).limits.get(GPU) == expected


@pytest.mark.parametrize("limit", ["2", [2], float("nan"), float("inf")])
def test_a_kai_limit_that_is_no_count_is_malformed(limit):
    with pytest.raises(MalformedField, match=r"spec\.resources\.gpu\.limit"):
        kai.read_queue(kai_queue("q", limit))


def test_every_ancestor_of_a_kai_queue_limits_it_even_on_a_cycle():
    given = [kai_queue("team", 8, "lab"), kai_queue("lab", -1, "org"), kai_queue("org", 4, "team"), kai_queue("far", 1)]
    queues = {queue["metadata"]["name"]: kai.read_queue(queue) for queue in given}
    limits = {name: queue.limits for name, queue in kai.lineage("team", queues).items()}
    assert limits == {"team": {GPU: 8000}, "lab": {}, "org": {GPU: 4000}}


def volcano_job(pod, pods, **spec):
    spec = {"queue": "team", "tasks": [{"name": "w", "replicas": pods, "template": template_of(pod)}], **spec}
    return workload("Job", "batch.volcano.sh/v1alpha1", spec)


EIGHT = volcano_queue("team", {GPU: 8})
IN_TEAM = {"scheduling.volcano.sh/queue-name": "team"}
BY_POLICY = {"runPolicy": {"schedulingPolicy": {"queue": "team"}}}


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (volcano_job(gpus(4), 2), []),
        (volcano_job(gpus(4), 3), REFUSED),
        (volcano_job(gpus(4), 3, minAvailable=2), []),
        (volcano_job(gpus(4), 3, queue=None), []),
        (volcano_job(gpus(4), 3, queue="taem"), MISSING),
        (volcano_job(gpus(4), 3, schedulerName="default-scheduler"), []),
        (pytorch_job(*[gpus(8, schedulerName="volcano")] * 2, spec=BY_POLICY), WARNED),
        (pytorch_job(*[gpus(8, schedulerName="volcano", annotations=IN_TEAM)] * 2), WARNED),
        (pytorch_job(gpus(8), gpus(8), spec=BY_POLICY), WARNED),
        (job(gpus(8, schedulerName="volcano", annotations=IN_TEAM), pods=3), []),
    ],
)
def test_volcano_holds_a_gang_to_its_queues_capability(obj, expected):
    assert outcome(obj, EIGHT) == expected


def test_a_pod_is_in_a_volcano_queue_only_if_volcano_schedules_it_and_no_pod_group_says_otherwise():
    four, grouped = volcano_queue("team", {GPU: 4}), IN_TEAM | {"scheduling.k8s.io/group-name": "g"}
    said = message(gpus(8, schedulerName="volcano", annotations=IN_TEAM), four)
    assert f"queue team can never admit it\nthe capability of Queue team is 4 {GPU}, but one pod needs 8" in said
    assert outcome(gpus(8, annotations=IN_TEAM), four) == []
    assert outcome(gpus(8, schedulerName="volcano", annotations=grouped), four) == []


@pytest.mark.parametrize("metadata", [{"annotations": IN_TEAM}, {"labels": {"volcano.sh/queue-name": "team"}}])
def test_volcano_reads_no_queue_from_a_deployment(metadata):
    assert outcome(deployment(gpus(8, schedulerName="volcano"), **metadata), volcano_queue("team", {GPU: 4})) == []


@pytest.mark.parametrize("name", [None, "default"])
def test_the_namespace_may_replace_volcanos_default_queue(name):
    assert outcome(volcano_job(gpus(8), 1, queue=name), volcano_queue("default", {GPU: 4})) == WARNED


def test_a_volcano_capability_of_zero_only_warns():
    assert outcome(volcano_job(gpus(), 1), volcano_queue("team", {GPU: 0})) == WARNED


def by_kai(cards=1, queue="team", **spec):
    return gpus(cards, schedulerName="kai-scheduler", labels={kai.QUEUE_LABEL: queue}, **spec)


LARGE, SMALL = ({"labels": {kai.QUEUE_LABEL: name}} for name in ("large", "team"))


def argo(kind, pod_metadata, **metadata):
    main = {"name": "main", "container": gpus(8)["spec"]["containers"][0], "metadata": pod_metadata}
    return workload(kind, "argoproj.io/v1alpha1", {"schedulerName": "kai-scheduler", "templates": [main]}, **metadata)


def fraction(share, devices=1):
    return by_kai(0, annotations={"gpu-fraction": share, "gpu-fraction-num-devices": str(devices)})


@pytest.mark.parametrize(
    ("obj", "limit", "expected"),
    [
        (by_kai(4), 4, []),
        (by_kai(5), 4, REFUSED),
        (by_kai(8), -1, []),
        (by_kai(), 0, WARNED),
        (by_kai(queue="taem"), 4, MISSING),
        (job(by_kai(4), pods=3), 4, []),
        (job(by_kai(8), labels={kai.QUEUE_LABEL: "large"}), 4, []),
        (workload("CronJob", "batch/v1", {"jobTemplate": job(by_kai(8), **LARGE)}, **SMALL), 4, []),
        (workload("CronJob", "batch/v1", {"jobTemplate": job(by_kai(8))}, **LARGE), 4, REFUSED),
        (argo("Workflow", LARGE, **SMALL), 4, []),
        (argo("Workflow", {}, **SMALL), 4, REFUSED),
        (argo("WorkflowTemplate", {}, **SMALL), 4, []),
        (by_kai(8, annotations={"pod-group-name": "mine"}), 4, []),
        (pytorch_job(by_kai(2), by_kai(2), workers=2), 4, REFUSED),
        (fraction("0.5"), 0.5, []),
        (fraction("0.5", devices=2), 0.5, REFUSED),
        (by_kai(0, annotations={"gpu-memory": "1000"}), 0.1, []),
    ],
)
def test_kai_holds_a_pod_or_a_gang_to_its_queues_limit(obj, limit, expected):
    assert outcome(obj, kai_queue("team", limit), kai_queue("large", 64)) == expected


def test_the_message_names_the_kai_ancestor_that_is_in_the_way():
    said = message(by_kai(8), kai_queue("team", 0, "lab"), kai_queue("lab", 4))
    assert f"can never admit it\nthe limit of Queue lab is 4 {GPU}, but one pod needs 8" in said


def test_a_pod_that_has_an_owner_takes_its_kai_queue_from_there():
    owned = by_kai(8)
    owned["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "train", "controller": True}]
    assert outcome(owned, kai_queue("team", 4)) == []


@pytest.mark.parametrize(("state", "expected"), [("Open", []), ("Closing", WARNED), ("Closed", WARNED)])
def test_a_closed_volcano_queue_only_warns(state, expected):
    queue = EIGHT | {"status": {"state": state}}
    assert outcome(volcano_job(gpus(4), 2), queue) == expected
    assert outcome(volcano_job(gpus(4), 3), queue) == REFUSED


@pytest.mark.parametrize(
    ("asked", "blocks", "expected"),
    [
        ({"cpu": 4}, {"cpu": {"limit": 4000}}, []),
        ({"cpu": "4001m"}, {"cpu": {"limit": 4000}}, REFUSED),
        ({"memory": "1G"}, {"memory": {"limit": 1000}}, []),
        ({"memory": "1Gi"}, {"memory": {"limit": 1024}}, REFUSED),
        ({"cpu": 1}, {"cpu": None}, WARNED),
        ({}, {"cpu": None, "memory": None}, []),
    ],
)
def test_kai_limits_cpu_in_millicores_and_memory_in_megabytes(asked, blocks, expected):
    assert outcome(by_kai(limits=asked), kai_queue("team", -1, **blocks)) == expected
    assert outcome(by_kai(limits=asked), kai_queue("team", -1, "lab"), kai_queue("lab", -1, **blocks)) == expected


def test_kai_may_not_add_a_sidecars_cpu_to_the_pods():
    sidecar = {"name": "side", "image": "side", "restartPolicy": "Always", "resources": {"limits": {"cpu": 3}}}
    assert outcome(by_kai(limits={"cpu": 3}, initContainers=[sidecar]), kai_queue("team", 8, cpu={"limit": 4000})) == []


FIXED, MOVABLE = ({"labels": {kai.PREEMPTIBILITY_LABEL: value}} for value in ("non-preemptible", "preemptible"))


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (job(by_kai(4)), []),
        (job(by_kai(2), **FIXED), []),
        (job(by_kai(4), **FIXED), REFUSED),
        (deployment(by_kai(4)), WARNED),
        (deployment(by_kai(4), **MOVABLE), []),
        (deployment(by_kai(4, priorityClassName="low")), []),
        (job(by_kai(4, priorityClassName="high")), WARNED),
        (job(by_kai(4, priorityClassName="high"), labels={"priorityClassName": "low"}), []),
    ],
)
def test_kais_quota_binds_what_cannot_be_preempted_and_refuses_only_by_the_label(obj, expected):
    classes = [
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}
        for name, value in (("low", 99), ("high", 100))
    ]
    assert outcome(obj, kai_queue("team", -1, quota=2), *classes) == expected


def test_only_a_leaf_of_a_whole_kai_tree_takes_work():
    tree = kai_queue("team", -1, "lab"), kai_queue("lab", -1)
    assert outcome(by_kai(), *tree) == []
    assert outcome(by_kai(queue="lab"), *tree) == REFUSED
    assert "Use a queue below it, such as team." in message(by_kai(queue="lab"), *tree)
    assert outcome(by_kai(), tree[0], kai_queue("lab", -1, "gone")) == MISSING


def test_a_kai_pod_without_a_label_is_warned_by_the_default_queue():
    bare, other = gpus(4, schedulerName="kai-scheduler"), kai_queue("team", 8)
    assert outcome(bare, other) == MISSING
    assert outcome(bare, kai_queue("default-queue", 4)) == []
    assert outcome(bare, kai_queue("default-queue", 2)) == WARNED
    assert outcome(job(bare, labels={"project": "team"}), other) == []
    assert outcome(pytorch_job(gpus(), gpus()), other) == []
