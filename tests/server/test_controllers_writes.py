"""What queue controllers write is admitted, though the workload no longer passes. An author's change is not."""

import copy
import json

import pytest

from dev.webhook_server import review_of
from tests.builders import GPU, engine, node, pod
from tests.engine.judging import A100_40, T4, rule, said, workload
from tests.queues.objects import cluster_queue, flavor, group, local_queue
from tests.workloads import objects
from webhook.admission.request import read_request
from webhook.admission.validation import validate

KUEUE = "system:serviceaccount:kueue-system:kueue-controller-manager"
IN_Q = {"kueue.x-k8s.io/queue-name": "q"}
# The flavor `gone` has no node, so a template that has its selector can never be scheduled.
CLUSTER = [node("a", A100_40, 8, labels={"pool": "big"}), node("t", T4, 8, labels={"pool": "small"}), local_queue()]
CLUSTER += [cluster_queue("team", group(gone=8, big=8)), flavor("big", nodeLabels={"pool": "big"})]
CLUSTER += [flavor("gone", nodeLabels={"pool": "gone"})]
GIVEN = {"nodeSelector": {"pool": "gone"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}


def errors(old, new, user=KUEUE, **policy):
    review = review_of(new, operation="UPDATE", oldObject=old, userInfo={"username": user})
    decision = validate(read_request(json.dumps(review).encode()), engine(CLUSTER, **policy), {})
    assert decision.findings, "the case must be one that would be refused if it were new"
    return [each for each in said(decision) if each.startswith("error")]


def queued(obj, **annotations):
    obj["metadata"] |= {"labels": IN_Q, "annotations": annotations}
    return obj


def with_fields(obj, path, **fields):
    result = holder = copy.deepcopy(obj)
    for step in path.split("."):
        holder = holder[int(step)] if step.isdigit() else holder[step]
    holder.update(fields)
    return result


def train_job(**spec):
    trainer = {"numNodes": 1, "resourcesPerNode": {"limits": {GPU: 4}}}
    return queued(workload("TrainJob", "trainer.kubeflow.org/v1alpha1", {"trainer": trainer, "suspend": True, **spec}))


def overriding(spec):
    return [{"targetJobs": [{"name": "node"}], "metadata": {"labels": {"kueue.x-k8s.io/podset": "node"}}, "spec": spec}]


JOB = queued(objects.job(4, suspend=True))
RAY_SPEC = objects.ray_cluster(objects.group(1, 4), suspend=True)["spec"]
RAY_SERVICE = queued(workload("RayService", "ray.io/v1", {"rayClusterConfig": RAY_SPEC}))
RAY_STARTED = with_fields(RAY_SERVICE, "spec.rayClusterConfig", suspend=False)
EXECUTOR = {"executor": {"instances": 1, "gpu": {"name": GPU, "quantity": 4}}, "driver": {}}
SPARK = queued(workload("SparkApplication", "sparkoperator.k8s.io/v1beta2", EXECUTOR | {"suspend": True}))
EMPTY = {"spec": {"containers": [{"name": "spark"}], **GIVEN}}
ELASTIC = queued(objects.ray_cluster(objects.group(1, 8)), **{"kueue.x-k8s.io/elastic-job": "true"})


def grown(cluster, replicas=5):
    return with_fields(cluster, "spec.workerGroupSpecs.0", replicas=replicas)


WRITES = {
    "start of a Job": (JOB, with_fields(with_fields(JOB, "spec", suspend=False), "spec.template.spec", **GIVEN)),
    "start of a TrainJob": (train_job(), train_job(podTemplateOverrides=overriding(GIVEN))),
    "start of a RayService": (
        RAY_SERVICE,
        with_fields(RAY_STARTED, "spec.rayClusterConfig.workerGroupSpecs.0.template.spec", **GIVEN),
    ),
    "start of a SparkApplication": (
        SPARK,
        with_fields(with_fields(SPARK, "spec.executor", template=EMPTY), "spec.driver", template=EMPTY),
    ),
    "growth of an elastic RayCluster": (ELASTIC, grown(ELASTIC)),
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("user", [KUEUE, "system:serviceaccount:default:ray-head"])
def test_a_controllers_write_is_admitted(name, user):
    assert errors(*WRITES[name], user) == []


def test_the_second_write_of_an_eviction_restores_a_template_that_a_newer_rule_refuses():
    policy = rule(maxGpusPerWorkload=8)
    whole = queued(objects.job(4, suspend=True, parallelism=6), **{"kueue.x-k8s.io/job-min-parallelism": "2"})
    in_part = with_fields(with_fields(whole, "spec", parallelism=2), "spec.template.spec", **GIVEN)

    assert errors(in_part, whole, **policy) == []
    assert errors(in_part, whole, "an-author", **policy) == ["error too-many-gpus"]


def test_the_eviction_of_a_train_job_takes_its_override_out():
    impossible = {"nodeSelector": {"rack": "none"}}
    started = train_job(podTemplateOverrides=overriding(impossible) + overriding({"nodeSelector": {"pool": "big"}}))

    assert errors(started, train_job(podTemplateOverrides=overriding(impossible))) == []


PLAIN = objects.job(4)
NOT_ELASTIC = queued(objects.ray_cluster(objects.group(1, 8)))
SIXTEEN = pod(limits={GPU: 16})["spec"]["containers"]
CHANGES = {
    "a size that no node has": (JOB, with_fields(JOB, "spec.template.spec", containers=SIXTEEN)),
    "the same, as it is resumed": (
        JOB,
        with_fields(with_fields(JOB, "spec", suspend=False), "spec.template.spec", containers=SIXTEEN),
    ),
    "the same, in an elastic cluster": (
        ELASTIC,
        with_fields(ELASTIC, "spec.workerGroupSpecs.0.template.spec", containers=SIXTEEN),
    ),
    "a count that the queue never admits": (NOT_ELASTIC, grown(NOT_ELASTIC)),
    "our annotation": (JOB, with_fields(JOB, "spec.template", metadata={"annotations": {"gpu-policy/models": "h100"}})),
    "the placement, where no queue writes it": (PLAIN, with_fields(PLAIN, "spec.template.spec", **GIVEN)),
    "the queue": (objects.job(8, parallelism=3), queued(objects.job(8, parallelism=3))),
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_authors_change_to_what_cannot_run_is_refused(name):
    assert errors(*CHANGES[name], user="system:serviceaccount:argocd:argocd-application-controller")
