"""Kinds that have fields of their own in place of a pod template."""

import pytest

from tests.builders import GPU
from tests.engine.judging import workload
from tests.workloads.objects import group, job, ray_cluster, ray_job, template
from webhook.engine.checks.workload.misplaced_field import misplaced_fields
from webhook.kube.fields import dotted
from webhook.workloads.workload import read_workload

RESOURCES = {"limits": {GPU: 1}}
TRAIN = {"name": "train", "container": {"image": "app", "resources": RESOURCES}}
A, B = {"nodeSelector": {"pool": "a"}}, {"nodeSelector": {"zone": "b"}}
CARD = {"gpu": {"name": GPU, "quantity": 2}}


def workflow(*templates, kind="Workflow", **spec):
    return workload(kind, "argoproj.io/v1alpha1", {"entrypoint": "main", "templates": list(templates), **spec})


def steps(name="main", calls="train", step=None, **fields):
    return {"name": name, "steps": [[{"name": "s", "template": calls, **(step or {})}]], **fields}


def dag(*tasks):
    return {"name": "main", "dag": {"tasks": list(tasks)}}


def spark(**spec):
    return workload("SparkApplication", "sparkoperator.k8s.io/v1beta2", spec)


def inference(**predictor):
    return workload("InferenceService", "serving.kserve.io/v1beta1", {"predictor": predictor}, labels={"team": "a"})


def train_job(**spec):
    return workload("TrainJob", "trainer.kubeflow.org/v1alpha1", {"trainer": {"resourcesPerNode": RESOURCES}, **spec})


def only(obj):
    (found,) = read_workload(obj, "default").templates
    return found


def origin(found, *path):
    return dotted(found.written_at((*found.path, *path)))


@pytest.mark.parametrize(
    ("obj", "called"),
    [
        (workflow(steps(), TRAIN), True),
        (workflow(steps(calls="inner"), steps("inner"), TRAIN), True),
        (workflow(steps(calls="main"), TRAIN), False),
        (workflow(steps(calls="main"), TRAIN, onExit="train"), True),
        (workflow(steps(step={"when": "{{inputs.parameters.gpu}} == true"}), TRAIN), False),
        (workflow(steps(step={"withParam": "{{steps.list.outputs.result}}"}), TRAIN), False),
        (workflow(dag({"name": "a"}, {"template": "train", "depends": "a"}), TRAIN), True),
        (workflow(dag({"name": "a"}, {"template": "train", "depends": "a.Failed"}), TRAIN), False),
        (workflow(TRAIN, entrypoint=None), True),
        (workflow(steps(), TRAIN, kind="WorkflowTemplate", entrypoint=None), False),
        (workflow(steps(), TRAIN, podSpecPatch='{"containers": [{"name": "main", "resources": {}}]}'), False),
        (workflow(steps(), TRAIN, podSpecPatch="{{workflow.parameters.patch}}"), False),
        (workflow(steps(), TRAIN, podSpecPatch="terminationGracePeriodSeconds: 5"), True),
    ],
)
def test_an_argo_template_is_tentative_unless_it_is_sure_to_run_as_written(obj, called):
    assert bool(only(obj).tentative) != called


def override(**fields):
    return {"targetJobs": [{"name": "node"}], **fields}


PATCH = {"template": {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": A}}}}]}}}


@pytest.mark.parametrize(
    ("obj", "written_under"),
    [
        (workflow(steps(**B), TRAIN | A, **B), "spec.templates[1]"),
        (workflow(steps(**A), TRAIN, **B), "spec.templates[0]"),
        (workflow(steps(), TRAIN, templateDefaults=A, **B), "spec.templateDefaults"),
        (workflow(steps(calls="inner", **B), steps("inner"), TRAIN, **A), "spec"),
        (workflow(steps(), TRAIN | A, podSpecPatch="nodeSelector: {pool: b}"), None),
        (workflow(steps(), TRAIN, kind="WorkflowTemplate", **A), None),
        (spark(executor=CARD | A), "spec.executor"),
        (spark(executor=CARD, **A), "spec"),
        (spark(executor={"template": template(nodeSelector={"pool": "b"}), **A}), "spec.executor"),
        (inference(model={"resources": RESOURCES}, **A), "spec.predictor"),
        (train_job(podSpecOverrides=[override(**B), override(**A)]), "spec.podSpecOverrides[1]"),
        (train_job(podTemplateOverrides=[override(spec=A)]), "spec.podTemplateOverrides[0].spec"),
        (train_job(podTemplateOverrides=[{"targetJobs": [{"name": "dataset-initializer"}], "spec": A}]), None),
        (
            train_job(runtimePatches=[{"trainingRuntimeSpec": PATCH}]),
            "spec.runtimePatches[0].trainingRuntimeSpec.template.spec.replicatedJobs[0].template.spec.template.spec",
        ),
    ],
)
def test_the_pod_has_the_selector_that_its_operator_would_give_it(obj, written_under):
    found = only(obj)

    assert found.spec.get("nodeSelector") == (written_under and A["nodeSelector"])
    if written_under:
        assert origin(found, "nodeSelector", "pool") == f"{written_under}.nodeSelector.pool"


@pytest.mark.parametrize(
    ("obj", "amounts", "written"),
    [
        (spark(driver={"cores": 1}, executor=CARD), [2], "spec.executor.gpu.quantity"),
        (spark(executor={"template": template(1), **CARD}), [2], "spec.executor.gpu.quantity"),
        (train_job(), [1], f"spec.trainer.resourcesPerNode.limits[{GPU}]"),
        (
            inference(
                triton={"resources": RESOURCES}, containers=[{"name": "kserve-container", "resources": RESOURCES}]
            ),
            [1],
            f"spec.predictor.triton.resources.limits[{GPU}]",
        ),
        (
            workflow(steps(), TRAIN | {"sidecars": [{"resources": {"limits": {GPU: 3}}}]}),
            [1, 3],
            f"spec.templates[1].container.resources.limits[{GPU}]",
        ),
    ],
)
def test_cards_are_counted_once_and_point_at_the_authors_line(obj, amounts, written):
    found = only(obj)

    assert [c["resources"]["limits"][GPU] for c in found.spec["containers"] if c] == amounts
    assert origin(found, "containers", 0, "resources", "limits", GPU) == written


@pytest.mark.parametrize("gpu", [{"name": "", "quantity": 1}, {"name": GPU, "quantity": 0}, {"name": GPU}, "1"])
def test_sparks_gpu_field_needs_a_name_and_a_quantity(gpu):
    assert read_workload(spark(executor={"gpu": gpu}), "default").templates == []


def test_a_kserve_model_has_the_labels_of_the_service_and_of_its_component():
    found = only(inference(model={"resources": RESOURCES}, labels={"tier": "web"}))

    assert found.metadata["labels"] == {"team": "a", "tier": "web"}
    assert found.written_at((*found.metadata_path, "labels", "team")) == ("metadata", "labels", "team")


def test_a_ray_job_that_selects_a_cluster_makes_none():
    obj = ray_job(group(2))
    obj["spec"]["clusterSelector"] = {"ray.io/cluster": "shared"}

    assert [bool(found.tentative) for found in read_workload(obj, "default").templates] == [True, True]


@pytest.mark.parametrize(
    ("obj", "fields"),
    [
        (ray_cluster(group(1, **A)), ["spec.workerGroupSpecs[0].nodeSelector"]),
        (job(tolerations=[{"operator": "Exists"}]), ["spec.tolerations"]),
        (job(template=template() | A), ["spec.template.nodeSelector"]),
        (job(template=template(**A)), []),
        (job(template=template(nodeAffinity={"a": "b"})), ["spec.template.spec.nodeAffinity"]),
        (
            job(template=template(containers=[TRAIN["container"] | A])),
            ["spec.template.spec.containers[0].nodeSelector"],
        ),
        (workflow(steps(), TRAIN | A, **B), []),
        (
            workflow(steps(), TRAIN | {"container": TRAIN["container"] | A}),
            ["spec.templates[1].container.nodeSelector"],
        ),
        (inference(model={"resources": RESOURCES, **A}), ["spec.predictor.model.nodeSelector"]),
        (inference(model={"resources": RESOURCES}, workerSpec=template()["spec"], **A), []),
        (spark(executor=CARD | A, **B), []),
        (train_job(**A), ["spec.nodeSelector"]),
        (workload("Trainer", "example.com/v1", group(1, **A)), []),
    ],
)
def test_a_placement_field_is_misplaced_only_where_its_kind_ignores_it(obj, fields):
    assert [
        dotted(path) for found in read_workload(obj, "default").templates for path in misplaced_fields(obj, found)
    ] == fields
