"""Whole workloads through the real API server, Deployment controller and scheduler."""

import pytest

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, pod
from tests.cluster.helpers import define_kind, dry_run, namespace, workload
from tests.workloads.objects import leader_worker_set, pytorch_job
from tests.workloads.test_composed import train_job
from tests.workloads.test_whole import SIXTEEN, THREE_OF_EIGHT, runtime

TRAINER = "trainer.kubeflow.org"


@pytest.fixture(scope="module")
def plane(module_plane):
    module_plane.add_nodes(*SIXTEEN)
    module_plane.apply(namespace("gpu-policy"))
    define_kind(module_plane, "kubeflow.org", "PyTorchJob")
    define_kind(module_plane, "leaderworkerset.x-k8s.io", "LeaderWorkerSet")
    define_kind(module_plane, TRAINER, "TrainJob")
    define_kind(module_plane, TRAINER, "ClusterTrainingRuntime", scope="Cluster", version="v1alpha1")
    with WebhookServer("--kubeconfig", module_plane.kubeconfig) as server:
        server.register(module_plane)
        yield module_plane


def test_growing_a_gang_past_the_fleet_is_refused_and_shrinking_one_never_is(plane):
    plane.apply(pytorch_job(1, 8))
    assert "[gang-never-fits]" in plane.apply(pytorch_job(2, 8), check=False).stderr

    def with_workers(workers):
        return pytorch_job(workers, 8) | {"metadata": {"name": "old"}}

    from_before = with_workers(9)
    from_before["metadata"]["ownerReferences"] = [
        {"apiVersion": "example.com/v1", "kind": "Owner", "name": "o", "uid": "1", "controller": True}
    ]
    plane.apply(from_before)  # not judged, since a controller made it
    assert "Warning" in plane.apply(with_workers(5)).stderr


def test_scaling_up_from_zero_is_no_new_error(plane):
    plane.apply(leader_worker_set(0, 3, 8))

    assert "[gang-never-fits]" in plane.apply(leader_worker_set(1, 3, 8)).stderr


def test_a_runtime_makes_a_train_job_a_gang(plane):
    job = train_job(runtimeRef={"name": "llama"}, trainer=THREE_OF_EIGHT) | {"apiVersion": f"{TRAINER}/v1"}
    assert dry_run(plane, job)[0] == 0

    plane.apply(runtime(torch={}))
    wait_for(lambda: "[gang-never-fits]" in dry_run(plane, job)[1], "the runtime to be read")


@pytest.mark.parametrize(("unavailable", "stalls"), [("25%", True), (1, False)])
def test_the_deployment_controller_stalls_where_we_say_that_it_will(plane, unavailable, stalls):
    name, node = ("stalls", "a") if stalls else ("rolls", "b")

    def apply(version):
        made = pod(limits={GPU: 8}, nodeSelector={"pool": node}, annotations={"version": version})
        strategy = {"rollingUpdate": {"maxUnavailable": unavailable}}
        return plane.apply(workload("Deployment", name, made, strategy=strategy)).stderr

    def pods(version):
        found = plane.api.items("/api/v1/namespaces/default/pods", labelSelector=f"app={name}")
        return [each for each in found if each["metadata"]["annotations"]["version"] == version]

    def deployment_status():
        return plane.api.find(f"/apis/apps/v1/namespaces/default/deployments/{name}")["status"]

    assert ("[rollout-stalls]" in apply("1")) == stalls
    (old,) = wait_for(lambda: [each for each in pods("1") if each["spec"].get("nodeName")], "the first pod")
    ready = '{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}'
    plane.kubectl("patch", "pod", old["metadata"]["name"], "--subresource=status", "-p", ready)  # as a kubelet would
    wait_for(lambda: deployment_status().get("availableReplicas"), "it to be available")
    apply("2")

    def stopping():
        return "deletionTimestamp" in pods("1")[0]["metadata"]

    if stalls:
        wait_for(lambda: "Unschedulable" in str(pods("2")), "the new pod to find no room")
        assert not stopping()
    else:
        wait_for(stopping, "the old pod to be stopped")
