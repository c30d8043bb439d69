"""Verdicts on a workload as a whole."""

import json
from types import SimpleNamespace

import pytest

from tests.builders import GPU, cli, engine, node, pod, policy_text, snapshot, write
from tests.engine.judging import H100, T4, deployment, rule, workload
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
from tests.workloads.test_composed import CARD, TRAIN, A, inference, spark, steps, train_job, workflow
from webhook.admission.workloads import validate_workload
from webhook.engine.engine import Engine
from webhook.fleet.remembered import Seen
from webhook.kube.fields import dotted
from webhook.kube.node import read_node
from webhook.workloads.workload import read_workload

SIXTEEN = [node(name, H100, 8, labels={"pool": name}) for name in "ab"]
ONE_CARD = [node("a", T4, 1)]
REFUSED, TOO_MANY = ["error gang-never-fits"], ["warning replicas-never-fit"]


def findings(obj, judge=None):
    verdicts = (judge or engine(SIXTEEN)).judge_workload(read_workload(obj, "default"), {})
    return [finding for verdict in verdicts for finding in verdict.findings]


def said(obj, nodes=SIXTEEN, **policy):
    return [f"{finding.severity} {finding.code}" for finding in findings(obj, engine(nodes, **policy))]


def on(pool, replicas, gpus):
    return {"replicas": replicas, "template": template(gpus, nodeSelector={"pool": pool})}


def stages(*parallelism, in_turn=True):
    jobs = [{"template": job(8, parallelism=pods)} for pods in parallelism]
    jobs[-1]["dependsOn"] = [{"name": "first", "status": "Complete"}] if in_turn else None
    return workload("JobSet", "jobset.x-k8s.io/v1alpha2", {"replicatedJobs": jobs})


CASES = {
    "every card": (pytorch_job(1, 8), []),
    "one pod more": (pytorch_job(2, 8), REFUSED),
    "elastic": (pytorch_job(2, 8, elasticPolicy={"minReplicas": 2}), TOO_MANY),
    "for another cluster": (pytorch_job(2, 8, runPolicy={"managedBy": "kueue.x-k8s.io/multikueue"}), []),
    "cards to spare, but on two nodes": (volcano_job(group(3, 5)), REFUSED),
    "not by first fit": (volcano_job(group(2, 3), group(2, 5)), []),
    "a selector halves the fleet": (volcano_job(on("a", 2, 8)), REFUSED),
    "two tasks want one node": (volcano_job(on("a", 1, 5), on("a", 1, 4), on("b", 1, 1)), REFUSED),
    "ordinary pods make up the number": (volcano_job(group(3, 8), group(2, 0), minAvailable=4), TOO_MANY),
    "but not all of it": (volcano_job(group(3, 8), group(2, 0), minAvailable=5), REFUSED),
    "no GPU at all": (volcano_job(group(5000, 0)), []),
    "CPU runs out": (
        volcano_job({"replicas": 3, "template": {"spec": pod(limits={GPU: 1, "cpu": 17})["spec"]}}),
        REFUSED,
    ),
    "a group too large": (leader_worker_set(1, 3, 8), REFUSED),
    "too many groups": (leader_worker_set(5, 2, 8), TOO_MANY),
    "a RayJob waits for all": (ray_job(group(3, 8)), REFUSED),
    "a RayCluster does not": (ray_cluster(group(3, 8)), TOO_MANY),
    "a Job's pods run in turn": (job(8, parallelism=3), TOO_MANY),
    "stages do not add up": (stages(2, 2), []),
    "jobs that start together do": (stages(2, 2, in_turn=False), TOO_MANY),
    "one stage too wide": (stages(2, 3), TOO_MANY),
    "one cause gives one error": (volcano_job(group(3, 9)), ["error never-fits"]),
}


@pytest.mark.parametrize(("obj", "expected"), CASES.values(), ids=CASES)
def test_on_two_nodes_of_eight_cards(obj, expected):
    assert said(obj) == expected


def test_the_refusal_says_what_is_asked_and_what_there_is():
    judge = engine([*SIXTEEN, node("c", T4, 8)], **rule(forbiddenModels=["t4"]))
    (finding,) = findings(pytorch_job(2, 5), judge)

    assert dotted(finding.culprit) == "spec.pytorchReplicaSpecs.Worker.template.spec"
    assert finding.lines == (
        "can never start: 3 pods must run together, and the cluster holds at most 2",
        "A pod takes 5 nvidia.com/gpu, all on one node.",
        "They may use 2 nodes (a, b), with 16 nvidia.com/gpu in all.",
        'Rule "team" keeps them off other cards.',
        "Ask for fewer or smaller pods, or let them use more nodes.",
    )


def pool(product):
    return {"name": "gpu", "labels": {"nvidia.com/gpu.product": product}, "allocatable": {GPU: 8}}


@pytest.mark.parametrize(
    ("third", "policy", "expected"),
    [
        (node("c", H100, 8, unschedulable=True), {}, []),
        (node("c", H100, 8, taints=[{"key": "lab", "effect": "NoSchedule"}]), {}, []),
        (node("c", H100, 0, labels={"nvidia.com/gpu.count": 8}), {}, []),
        (node("c", H100, 7), {}, REFUSED),
        (node("c"), {"autoscaler": "present"}, []),
        (node("c"), {"pools": [pool(H100)]}, []),
        (node("c"), {"pools": [pool(T4)], **rule(forbiddenModels=["t4"])}, REFUSED),
    ],
    ids=["cordoned", "tainted", "plugin down", "too small", "autoscaler", "pool", "forbidden pool"],
)
def test_whatever_might_take_a_pod_counts_as_room(third, policy, expected):
    assert said(pytorch_job(2, 8), [*SIXTEEN, third], **policy) == expected


def node_pool(**limits):
    requirements = [{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["p4d.24xlarge"]}]
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    spec = {"limits": limits, "template": {"spec": {"nodeClassRef": node_class, "requirements": requirements}}}
    return workload("NodePool", "karpenter.sh/v1", spec, name="gpu")


@pytest.mark.parametrize(
    ("limits", "pods", "warned"),
    [
        ({}, 500, False),
        ({GPU: 16}, 4, False),
        ({GPU: 16}, 5, True),
        ({"nodes": 2}, 4, False),
        ({"nodes": 2}, 5, True),
        ({"cpu": 1000}, 500, False),
    ],
)
def test_a_node_pools_limits_only_warn_and_count_the_nodes_that_it_has(limits, pods, warned):
    launched = node("c", H100, 8, labels={"karpenter.sh/nodepool": "gpu"})
    found = findings(pytorch_job(pods - 1, 8), engine([*SIXTEEN, launched, node_pool(**limits)]))

    assert [(f.severity, f.code, "NodePool gpu" in f.message) for f in found] == [
        ("warning", "gang-never-fits", True)
    ] * warned


def test_an_ailing_node_counts_once():
    ailing = node("c", H100, 4, labels={"nvidia.com/gpu.count": 8})

    assert [said(pytorch_job(workers, 4), [*SIXTEEN, ailing]) for workers in (5, 6)] == [[], REFUSED]


def test_a_node_that_left_may_stand_for_many():
    known = snapshot(*SIXTEEN)
    known.remembered = [Seen(read_node(node("c", H100, 8)), 0)]

    assert findings(pytorch_job(9, 8), Engine(engine(None).policy, known)) == []


@pytest.mark.parametrize(
    ("has", "limits", "annotations"),
    [
        ({GPU: 1}, {}, {"gpu-fraction": "0.25"}),
        ({GPU: 10}, {GPU: 1, "nvidia.com/gpumem": 2000}, None),
        ({"aliyun.com/gpu-mem": 16, "aliyun.com/gpu-count": 1}, {"aliyun.com/gpu-mem": 4}, None),
    ],
    ids=["KAI", "HAMi", "ACK"],
)
def test_pods_that_share_one_card_are_not_counted_as_a_card_each(has, limits, annotations):
    made = pod(limits=limits, annotations=annotations)
    roles = {"Master": deployment(made, 1)["spec"], "Worker": deployment(made, 3)["spec"]}
    obj = workload("PyTorchJob", "kubeflow.org/v1", {"pytorchReplicaSpecs": roles})
    nodes = [node("a", T4, has=has, labels={"nvidia.com/gpu.count": 1})]

    assert read_workload(obj, "default").gang == 4
    assert "error gang-never-fits" not in said(obj, nodes)


def runtime(kind="ClusterTrainingRuntime", gpus=0, **ml_policy):
    trainer = template(containers=[{"name": "node", "image": "app", "resources": {"limits": {GPU: gpus}}}])
    jobs = [{"name": "node", "template": {"spec": {"template": trainer}}}]
    spec = {"mlPolicy": ml_policy, "template": {"spec": {"replicatedJobs": jobs}}}
    return workload(kind, "trainer.kubeflow.org/v1alpha1", spec)


THREE_OF_EIGHT = {"numNodes": 3, "resourcesPerNode": {"limits": {GPU: 8}}}


@pytest.mark.parametrize(
    ("known", "ref", "trainer", "expected"),
    [
        (runtime(torch={}), {}, THREE_OF_EIGHT, REFUSED),
        (runtime("TrainingRuntime", torch={}), {"kind": "TrainingRuntime"}, THREE_OF_EIGHT, REFUSED),
        (runtime("TrainingRuntime", torch={}), {}, THREE_OF_EIGHT, TOO_MANY),
        (runtime(jax={}), {}, THREE_OF_EIGHT, REFUSED),
        (runtime(mpi={"runLauncherAsNode": True}), {}, THREE_OF_EIGHT, TOO_MANY),
        (runtime(mpi={}), {}, THREE_OF_EIGHT, []),  # only the launcher gets the resources
        (runtime(gpus=8, mpi={}, numNodes=3), {}, None, TOO_MANY),
        (runtime(torch={"elasticPolicy": {"minNodes": 1}}), {}, THREE_OF_EIGHT, TOO_MANY),
        (runtime(gpus=8, torch={}, numNodes=3), {}, None, REFUSED),
        (runtime(gpus=8, torch={}, numNodes=3), {}, {"numNodes": 2}, []),
        (runtime(gpus=8, torch={}, numNodes=3), {}, {"resourcesPerNode": {"limits": {GPU: 4}}}, []),
    ],
)
def test_a_train_job_is_a_gang_by_its_runtime(known, ref, trainer, expected):
    assert said(train_job(runtimeRef={"name": "llama", **ref}, trainer=trainer), [*SIXTEEN, known]) == expected


def test_check_reads_a_runtime_that_comes_after_its_job(tmp_path):
    objects = train_job(runtimeRef={"name": "llama"}, trainer=None), runtime(gpus=8, torch={}, numNodes=3)
    result = cli("check", write(tmp_path / "in.yaml", *objects), "--nodes", write(tmp_path / "nodes.yaml", *SIXTEEN))

    assert (result.exit_code, "[gang-never-fits]" in result.output) == (1, True)


@pytest.mark.parametrize(
    "obj",
    [
        runtime(gpus=8),
        workload("ClusterServingRuntime", "serving.kserve.io/v1alpha1", template(8)["spec"]),
        workflow({"name": "main"}, {"name": "unused", "container": template(8)["spec"]["containers"][0]}),
    ],
)
def test_what_makes_no_pod_is_never_refused(obj):
    assert said(obj, ONE_CARD) == ["warning fit-unknown"]
    assert said(obj, ONE_CARD, **rule(maxGpusPerPod=1)) == ["warning too-many-gpus"]


@pytest.mark.parametrize(
    ("obj", "field"),
    [
        (inference(model={"resources": {"limits": {GPU: 2}}}), f"spec.predictor.model.resources.limits[{GPU}]"),
        (train_job(trainer=THREE_OF_EIGHT), f"spec.trainer.resourcesPerNode.limits[{GPU}]"),
        (spark(executor=CARD), "spec.executor.gpu.quantity"),
    ],
)
def test_rules_hold_for_a_kinds_own_fields(obj, field):
    found = findings(obj, engine(SIXTEEN, **rule(maxGpusPerPod=1)))

    assert [(f.severity, f.code, dotted(f.field)) for f in found] == [("error", "too-many-gpus", field)]


def test_a_rule_that_turns_on_a_label_which_a_runtime_may_add_waits_for_the_pod():
    def lacking(key):
        match = {"podSelector": {"matchExpressions": [{"key": key, "operator": "NotIn", "values": ["b"]}]}}
        return said(inference(model={"resources": {"limits": {GPU: 2}}}), **rule(match=match, maxGpusPerPod=1))

    assert (lacking("team"), lacking("tier")) == (["error too-many-gpus"], [])


def test_a_selector_that_a_workflow_passes_down_is_the_line_to_change():
    (finding,) = findings(workflow(steps(), TRAIN, nodeSelector={"pool": "c"}))

    assert (finding.code, dotted(finding.culprit)) == ("never-fits", "spec.nodeSelector.pool")


def test_a_misplaced_field_is_named_once_with_its_place():
    (finding,) = findings(pytorch_job(1, **A))

    assert (finding.severity, finding.code, finding.field) == ("warning", "misplaced-field", ("spec", "nodeSelector"))
    assert finding.lines[1] == "Move it to spec.pytorchReplicaSpecs.Master.template.spec.nodeSelector."


@pytest.mark.parametrize(
    ("replicas", "cards", "strategy", "stalls"),
    [
        (1, 1, None, True),
        (1, 2, None, False),
        (3, 3, None, True),
        (4, 4, None, False),
        (4, 4, {"rollingUpdate": {"maxUnavailable": 0}}, True),
        (4, 4, {"rollingUpdate": {"maxUnavailable": "24%"}}, True),
        (1, 1, {"rollingUpdate": {"maxUnavailable": 1}}, False),
        (1, 1, {"rollingUpdate": {"maxSurge": 0}}, False),
        (1, 1, {"type": "Recreate"}, False),
    ],
)
def test_a_rollout_stalls_where_it_needs_a_spare_pod(replicas, cards, strategy, stalls):
    obj = deployment(pod(), replicas)
    obj["spec"]["strategy"] = strategy

    assert said(obj, [node("a", T4, cards)]) == ["warning rollout-stalls"] * stalls


def test_explain_shows_the_whole_before_its_templates(tmp_path):
    files = write(tmp_path / "job.yaml", pytorch_job(2, 4)), "--nodes", write(tmp_path / "nodes.yaml", *SIXTEEN)
    (whole,) = json.loads(cli("explain", *files, "--output", "json").stdout)["workloads"]

    assert cli("explain", *files).stdout.splitlines()[:2] == [
        "PyTorchJob default/llama: 3 pods, 3 with GPUs. 3 must run together.",
        "  The empty fleet holds at most 4 such GPU pods: nvidia.com/gpu runs out first.",
    ]
    assert [whole[key] for key in ("name", "pods", "gpuPods", "gang", "holds", "tightest")] == [
        "llama",
        3,
        3,
        3,
        4,
        GPU,
    ]


@pytest.mark.parametrize(
    ("obj", "refused"),
    [
        (stages(1, 1), False),
        (stages(1, 1, in_turn=False), True),
        (spark(driver=CARD, executor={"instances": 4, **CARD}), True),
    ],
)
def test_a_cap_on_the_workload_adds_up_only_what_runs_at_once(obj, refused):
    assert said(obj, **rule(maxGpusPerWorkload=8)) == ["error too-many-gpus"] * refused


def test_scaling_down_is_admitted_though_the_finding_passes_to_another_template():
    def update(old, new):
        request = SimpleNamespace(object=new, old=old, namespace="default", is_from_controller=False)
        decision = validate_workload(request, engine(SIXTEEN, **rule(maxGpusPerWorkload=4)), {}, bool)
        return [finding.severity for finding in decision.findings]

    assert update(ray_cluster(group(8), group(3, 2)), ray_cluster(group(1), group(3, 2))) == ["warning"]
    assert update(ray_cluster(group(1), group(1, 2)), ray_cluster(group(0), group(3, 2))) == ["error"]


def test_audit_finds_the_gang_that_a_new_rule_leaves_no_room_for(tmp_path):
    (tmp_path / "policy.yaml").write_text(policy_text(**rule(forbiddenModels=["t4"])))
    (tmp_path / "old.yaml").write_text(policy_text())
    nodes = write(tmp_path / "nodes.yaml", *SIXTEEN, node("c", T4, 8))
    options = "--nodes", nodes, "--policy", tmp_path / "policy.yaml", "--baseline", tmp_path / "old.yaml"
    result = cli("audit", write(tmp_path / "job.yaml", pytorch_job(2, 8)), *options)

    assert (result.exit_code, "[gang-never-fits]" in result.output) == (1, True)
