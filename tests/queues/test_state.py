"""What stops a Kueue queue for a whole namespace, and what a snapshot of an older release can show of that."""

import json

import pytest

from tests.builders import GPU, cli, engine, write
from tests.engine.judging import deployment, workload
from tests.kube.judging import NODES, gpus, outcome
from tests.queues.objects import admission_check, cluster_queue, flavor, group, kai_queue, local_queue
from tests.queues.test_caps import by_kai
from tests.queues.test_kueue import IN_Q, MISSING, REFUSED, WARNED, queue, queued
from tests.workloads.objects import ray_cluster, template
from webhook.queues.kueue import REQUIRED_TOPOLOGY
from webhook.workloads.workload import read_workload

BY_TEAM = {"matchLabels": {"team": "vision"}}


def by_name(operator):
    return {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": operator, "values": ["default"]}]}


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
@pytest.mark.parametrize(
    ("selector", "labels", "allowed"),
    [
        ({}, None, True),
        (None, None, False),
        (BY_TEAM, {"team": "vision"}, True),
        (BY_TEAM, {}, False),
        (BY_TEAM, None, True),
        (by_name("In"), {}, True),
        (by_name("NotIn"), None, False),
    ],
)
def test_a_namespace_selector_is_compared_with_what_is_known_of_the_namespace(version, selector, labels, allowed):
    judge = engine([*NODES, *queue(group(any=8), version=version, namespaceSelector=selector)])
    namespaces = {} if labels is None else {"default": labels}
    (verdict,) = judge.judge_workload(read_workload(queued(gpus()), "default"), namespaces)
    assert (verdict.allowed, len(verdict.findings)) == (allowed, 0 if allowed else 1)
    gated = gpus(labels=IN_Q, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    assert judge.judge_created_pod(gated, "default", namespaces, final=False).allowed == allowed


@pytest.mark.parametrize(("policy", "expected"), [("None", []), ("Hold", WARNED), ("HoldAndDrain", WARNED)])
def test_a_stopped_queue_only_warns(policy, expected):
    assert outcome(queued(gpus()), *queue(group(any=8), stopPolicy=policy)) == expected
    assert outcome(queued(gpus()), *queue(group(any=8)), local_queue(stopPolicy=policy)) == expected


def test_an_admission_check_is_missing_only_if_they_are_known():
    cluster = queue(group(any=8), admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]})
    assert outcome(queued(gpus()), *cluster) == []
    assert outcome(queued(gpus()), *cluster, admission_check("budget", "example.com/budget")) == []
    assert outcome(queued(gpus()), *cluster, admission_check("other", "example.com/budget")) == MISSING


def test_a_ray_service_is_queued_whole():
    spec = {"rayClusterConfig": ray_cluster({"replicas": 3, "template": template(4)})["spec"]}
    service = workload("RayService", "ray.io/v1", spec, labels=IN_Q)
    assert (outcome(service, *queue(group(any=12))), outcome(service, *queue(group(any=8)))) == ([], REFUSED)


# These have only the fields that earlier releases kept. Read as whole objects, each stands in a workload's way.
BARE_QUEUE = cluster_queue("team", group(any=8), namespaceSelector=None)
BARE_KAI = kai_queue("team", 4, gpu={"limit": 4}, cpu=None, memory=None)
SUBJECTS = [
    queued(gpus()),
    queued(gpus(annotations={REQUIRED_TOPOLOGY: "rack"})),
    by_kai(limits={"cpu": 1}),
    deployment(by_kai()),
]


def checked(tmp_path, snapshot, *objects):
    files = write(tmp_path / "subjects.yaml", *objects), "--nodes", write(tmp_path / "fleet.yaml", snapshot)
    results = json.loads(cli("check", *files, "--output", "json").stdout)["results"]
    return [[f"{each['severity']} {each['code']}" for each in result["findings"]] for result in results]


def test_what_an_older_snapshot_left_out_is_not_taken_to_be_absent(tmp_path):
    new = engine([*NODES, local_queue(), BARE_QUEUE, flavor("any"), BARE_KAI]).fleet.snapshot.to_json()
    old = new | {"sources": {"objects": new["sources"]["objects"]}}
    copied = engine([old]).fleet.snapshot.to_json()

    assert checked(tmp_path, new, *SUBJECTS) == [REFUSED, REFUSED, WARNED, WARNED]
    assert checked(tmp_path, old, *SUBJECTS) == checked(tmp_path, copied, *SUBJECTS) == [[]] * 4
    assert checked(tmp_path, old, queued(gpus(8), pods=2), by_kai(limits={GPU: 8})) == [REFUSED, REFUSED]
    assert checked(tmp_path, old, BARE_QUEUE, SUBJECTS[0]) == [REFUSED]  # one in the input is whole
