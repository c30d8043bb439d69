"""Pod specs are found by their shape, in any kind."""

from collections import defaultdict
from pathlib import Path

import pytest

from tests.builders import GPU, cli, engine, pod, write
from tests.engine.judging import deployment, judged, patched, rule, said, template_of, wants, workload
from webhook.cli.results import judge_paths
from webhook.kube.fields import dotted
from webhook.workloads.workload import read_workload

CORPUS = Path(__file__).parents[3] / "shared/corpus"
OVERSIZE = pod(limits={GPU: 16})

KINDS = [
    ("Deployment", "apps", "template.spec"),
    ("StatefulSet", "apps", "template.spec"),
    ("Job", "batch", "template.spec"),
    ("CronJob", "batch", "jobTemplate.spec.template.spec"),
    ("Job", "batch.volcano.sh", "tasks[0].template.spec"),
    ("PyTorchJob", "kubeflow.org", "pytorchReplicaSpecs.Worker.template.spec"),
    ("MPIJob", "kubeflow.org", "mpiReplicaSpecs.Worker.template.spec"),
    ("Notebook", "kubeflow.org", "template.spec"),
    ("TrainJob", "trainer.kubeflow.org", "trainer.resourcesPerNode"),
    ("RayCluster", "ray.io", "workerGroupSpecs[0].template.spec"),
    ("RayJob", "ray.io", "rayClusterSpec.headGroupSpec.template.spec"),
    ("JobSet", "jobset.x-k8s.io", "replicatedJobs[0].template.spec.template.spec"),
    ("LeaderWorkerSet", "leaderworkerset.x-k8s.io", "leaderWorkerTemplate.workerTemplate.spec"),
    ("Workflow", "argoproj.io", "templates[0].container.resources"),
    ("CronWorkflow", "argoproj.io", "workflowSpec.templates[0].script.resources"),
    ("Rollout", "argoproj.io", "template.spec"),
    ("InferenceService", "serving.kserve.io", "predictor"),
    ("InferenceService", "serving.kserve.io", "predictor.model.resources"),
    ("Service", "serving.knative.dev", "template.spec"),
    ("Trainer", "example.com", "stages[0].pod"),
]


def holding(made, path):
    value = made["spec"]["containers"][0]["resources"] if "resources" in path else made["spec"]
    for step in reversed(path.split(".")):
        count = {"replicas": 1} if step.startswith("workerGroupSpecs") else {}  # a Ray group without one has no pod
        value = {step.removesuffix("[0]"): [value | count] if step.endswith("[0]") else value}
    return value


@pytest.mark.parametrize(("kind", "group", "path"), KINDS)
def test_a_workload_is_judged_with_the_path_of_its_pod_spec(kind, group, path):
    refused = judged(workload(kind, f"{group}/v1", holding(OVERSIZE, path)))
    admitted = judged(workload(kind, f"{group}/v1", holding(pod(), path)))

    assert [(f.severity, f.code, dotted(f.field)) for f in refused.findings] == [
        ("error", "never-fits", f"spec.{path}")
    ]
    assert (said(admitted), admitted.fit.verdict) == ([], "fits")


def test_only_the_group_that_is_scaled_to_zero_is_spared():
    groups = [{"replicas": replicas, "template": template_of(OVERSIZE)} for replicas in (0, 1)]
    templates = read_workload(workload("RayCluster", "ray.io/v1", {"workerGroupSpecs": groups}), "default").templates

    assert [bool(template.dormant) for template in templates] == [True, False]


def test_a_workload_that_a_controller_owns_is_not_judged_again_but_its_pods_are():
    owners = [{"kind": "Trainer", "controller": True}]

    assert judged(deployment(OVERSIZE, ownerReferences=owners)).allowed
    assert not judged({**OVERSIZE, "metadata": {"ownerReferences": owners}}).allowed


def test_a_notebooks_own_annotations_count_because_its_pods_get_them():
    spec = {"template": {"spec": pod()["spec"]}}
    assert said(judged(workload("Notebook", "kubeflow.org/v1", spec, annotations=wants(models="l4")))) == [
        "error never-fits"
    ]


@pytest.mark.parametrize(
    ("kind", "group", "spec"),
    [
        ("NodePool", "karpenter.sh", {"resources": {"limits": {GPU: 1000}}}),
        ("ResourceQuota", "", {"hard": {f"requests.{GPU}": 1000}}),
        ("ResourceClaim", "resource.k8s.io", {"resources": {"requests": {GPU: 1000}}}),
        ("ClusterPolicy", "kyverno.io", {"pattern": OVERSIZE}),
        ("Graph", "example.com", {"resources": {"limits": {"gpu": "1"}}}),
        ("Desk", "example.com", {"resources": {"limits": {GPU: 1}, "requests": {"storage": "1Gi"}}}),
        ("Deployment", "apps", {"replicas": 3}),
        ("Deployment", "apps", {"template": {"spec": {"nodeSelector": {"zone": "z"}, "containers": None}}}),
    ],
)
def test_quotas_fragments_and_an_operators_own_words_hold_no_pod(kind, group, spec):
    assert read_workload(workload(kind, f"{group}/v1", spec), "default").templates == []


def test_a_patch_fragment_may_leave_the_limit_to_its_base():
    containers = [{"name": "main", "resources": {"requests": {GPU: 1}}}]
    fragment = workload("Deployment", "apps/v1", {"template": {"spec": {"containers": containers}}})

    assert said(judged(fragment)) == ["warning request-without-limit"]


@pytest.mark.parametrize(
    "fields",
    [
        {"nodeSelector": {"pool": None}},
        {"nodeSelector": {"$patch": "replace", "zone": "a"}},
        {"containers": [{"name": "main", "image": "app", "resources": {"limits": {"$patch": "replace", GPU: 1}}}]},
    ],
)
def test_a_fragments_directives_and_deletions_ask_for_nothing(fields):
    spec = {"containers": [{"name": "main", "resources": {"limits": {GPU: 1}}}], **fields}

    assert said(judged(workload("Deployment", "apps/v1", {"template": {"spec": spec}}))) == []


@pytest.mark.parametrize(
    ("listing", "allowed"),
    [
        ({"patches": [{"path": "patches/gpu.yaml"}]}, True),
        ({"patchesStrategicMerge": ["./patches/gpu.yaml"]}, True),
        ({"resources": ["patches/gpu.yaml"], "patches": [{"patch": "{}"}, 7]}, False),
    ],
)
def test_a_file_that_a_kustomization_lists_as_a_patch_is_a_fragment(tmp_path, listing, allowed):
    (tmp_path / "patches").mkdir()
    write(tmp_path / "kustomization.yaml", listing)
    file = write(tmp_path / "patches/gpu.yaml", deployment(pod(limits={}, requests={GPU: 1})))
    (result,) = judge_paths(engine(None), [str(file)], "default").results

    assert result.verdict.allowed == allowed


@pytest.mark.parametrize(
    ("match", "allowed"),
    [({"namespaces": ["default"]}, True), ({"excludeNamespaces": ["big"]}, True), ({}, False)],
)
def test_a_cluster_wide_template_meets_only_the_rules_for_every_namespace(match, allowed):
    runtime = workload("ClusterServingRuntime", "serving.kserve.io/v1alpha1", pod(limits={GPU: 2})["spec"])

    assert said(judged(runtime, **rule(match=match, maxGpusPerPod=1))) == ([] if allowed else ["warning too-many-gpus"])


@pytest.mark.parametrize(
    ("kind", "group", "key", "allowed"),
    [
        ("Job", "batch", "batch.kubernetes.io/job-name", True),
        ("Deployment", "apps", "batch.kubernetes.io/job-name", False),
        ("PyTorchJob", "kubeflow.org", "training.kubeflow.org/job-name", True),
        ("PyTorchJob", "kubeflow.org", "team", False),
    ],
)
def test_a_pod_selector_sees_the_labels_that_a_controller_will_add(kind, group, key, allowed):
    obj = workload(kind, f"{group}/v1", {"template": template_of(pod(limits={GPU: 2}))})
    lacking = {"podSelector": {"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]}}

    assert judged(obj, **rule(match=lacking, maxGpusPerPod=1)).allowed == allowed


def test_annotations_count_wherever_the_operator_takes_them_from():
    containers, t4 = pod()["spec"]["containers"], wants(models="t4")
    predictor = {"labels": {"tier": "web"}, "containers": containers}
    step = {"metadata": {"annotations": t4}, "containerSet": {"containers": containers}}
    for obj in (
        workload("InferenceService", "serving.kserve.io/v1beta1", {"predictor": predictor}, annotations=t4),
        workload("Workflow", "argoproj.io/v1alpha1", {"templates": [step]}),
    ):
        assert said(judged(obj, **rule(forbiddenModels=["t4"]))) == ["error forbidden-model"]


@pytest.mark.parametrize(
    ("amount", "finding"), [("${trialParameters.n}", "warning not-evaluated"), ("${GPUS}", "error invalid-quantity")]
)
def test_katib_fills_in_its_own_variables_only(amount, finding):
    experiment = workload("Experiment", "kubeflow.org/v1beta1", {"trial": template_of(pod(limits={GPU: amount}))})

    assert said(judged(experiment)) == [finding]


def test_a_device_class_asked_for_as_a_resource_does_not_pass_a_restriction_in_silence():
    made = pod(limits={"deviceclass.resource.kubernetes.io/gpu.nvidia.com": 1})

    verdict = judged(made, **rule(forbiddenModels=["t4"]))
    assert said(verdict) == ["warning fit-unknown"]
    assert "Tesla-T4" in str(verdict.patch)


def test_a_pod_that_kueue_gates_gets_affinity_and_no_selector():
    gated = pod(annotations=wants(models="t4"), schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    verdict = judged(gated)

    assert said(verdict) == []
    assert patched(gated, verdict)["spec"].keys() - gated["spec"].keys() == {"tolerations", "affinity"}


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of other projects' manifests is not here")
def test_of_other_projects_manifests_only_the_broken_ones_are_refused():
    report = judge_paths(engine(None), [str(CORPUS)], "default")
    refused = defaultdict(set)
    for result in report.results:
        for finding in result.verdict.findings:
            if finding.severity == "error":
                refused[finding.code].add(result.document.file)

    assert ["not valid YAML" in str(error) for error in report.errors] == [True]
    assert "Skipped 1 template" in cli("check", CORPUS).output  # its image is a placeholder, such as {username}
    assert {code: len(files) for code, files in refused.items()} == {
        "request-without-limit": 3,
        "request-limit-mismatch": 1,
        "invalid-quantity": 1,
    }
