"""The main job, with the real API server, scheduler, controllers and kubectl."""

import json

import jsonpatch
import pytest

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, cli, node, pod, policy, policy_text, write
from tests.cluster.helpers import FLEET, define_kind, dry_run, namespace, other_webhook, refusal, workload

NO_T4 = {"name": "no-t4", "forbiddenModels": ["t4"]}
POLICY = {
    "exempt": {"namespaces": ["monitoring"]},
    "gpuResources": ["example.com/accel"],
    "workloads": [{"group": "example.com", "resource": "trainers"}],
    "checks": {"node-mode-switch": "deny"},
    "rules": [
        NO_T4,
        {
            "name": "vision",
            "match": {"namespaceSelector": {"matchLabels": {"team": "vision"}}},
            "allowedModels": ["l4"],
        },
    ],
}


def asks(models, name="pod", gpus=1, **more):
    return pod(name, limits={GPU: gpus}, annotations={"gpu-policy/models": models}, **more)


@pytest.fixture(scope="module")
def plane(module_plane):
    module_plane.kubectl("create", "-f", FLEET)
    module_plane.apply(namespace("gpu-policy"), namespace("monitoring"))
    return module_plane


@pytest.fixture(scope="module")
def policy_file(plane):
    path = plane.folder / "policy.yaml"
    path.write_text(policy_text(**POLICY))
    return path


@pytest.fixture(scope="module", autouse=True)
def server(plane, policy_file):
    with WebhookServer("--policy", policy_file, "--kubeconfig", plane.kubeconfig) as started:
        started.register(plane, "--policy", policy_file)
        yield started


@pytest.fixture(autouse=True)
def empty_nodes(plane):
    yield
    pods = "/api/v1/namespaces/default/pods"
    wait_for(lambda: not plane.api.call("DELETE", f"{pods}?gracePeriodSeconds=0")["items"], "the pods to go")


def pods_of(plane, app):
    return list(plane.api.items("/api/v1/namespaces/default/pods", labelSelector=f"app={app}"))


@pytest.mark.parametrize(("model", "expected"), [("h100", "h100-1"), ("l4", "l4-1"), ("a100-80gb", "a100-80-1")])
def test_a_pod_is_bound_to_the_model_that_it_asks_for(plane, model, expected):
    plane.apply(asks(model, model))
    assert plane.bound_node(model) == expected


def test_a_forbidden_model_stays_empty_when_every_other_card_is_taken(plane):
    for number in range(23):  # the fleet has 22 cards, and the T4
        plane.create_pod(pod(f"filler-{number}", labels={"app": "filler"}))

    def all_tried():
        pods = pods_of(plane, "filler")
        return pods if all(p["spec"].get("nodeName") or p["status"].get("conditions") for p in pods) else None

    nodes = [p["spec"].get("nodeName") for p in wait_for(all_tried, "the scheduler")]
    assert "t4-1" not in nodes
    assert nodes.count(None) == 1


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (pod(limits={GPU: 0.5}), "GPUs come in whole numbers [fractional-gpu]"),
        (pod(limits={GPU: 16}), "it needs 16 nvidia.com/gpu on one node; the largest has 8"),
        (pod(limits={}, requests={GPU: 1}), "[request-without-limit]"),
        (pod(limits={GPU: -1}), "[invalid-quantity]"),
        (pod(limits={"gpu": 1}), "Did you mean nvidia.com/gpu?"),
        (pod(nodeName="t4-1"), "[forbidden-model]"),
    ],
)
def test_a_refusal_carries_our_message_in_a_dry_run_too(plane, subject, words):
    real = plane.apply(subject, check=False)
    assert real.returncode == 1
    assert words in real.stderr
    assert dry_run(plane, subject) == (1, real.stderr)


def test_a_dry_run_gives_the_same_placement(plane):
    tried = plane.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=json.dumps(asks("a100")))
    assert json.loads(tried.stdout)["spec"] == plane.create_pod(asks("a100"))["spec"]


def test_a_pod_for_a_node_that_is_merely_full_is_admitted(plane):
    plane.apply(asks("l4", "first", gpus=2))
    assert plane.bound_node("first") == "l4-1"
    assert plane.apply(asks("l4", "second", gpus=2)).stderr == ""


def test_a_pod_whose_affinity_is_stripped_is_refused(plane, server):
    with other_webhook(plane, server, "zzz-strips", [{"op": "add", "path": "/spec/affinity", "value": {}}]):
        message = refusal(plane, pod(labels={"webhook": "zzz-strips"}))
    assert 'could reach node t4-1 (t4), which rule "no-t4" rules out [placement-undone]' in message


def test_a_gpu_that_an_earlier_webhook_adds_is_placed(plane, server):
    add_gpu = [{"op": "add", "path": "/spec/containers/0/resources", "value": {"limits": {GPU: "1"}}}]
    with other_webhook(plane, server, "spark", add_gpu):
        plane.apply(pod(limits={"cpu": 1}, labels={"webhook": "spark"}, annotations={"gpu-policy/models": "l4"}))
    assert plane.bound_node("pod") == "l4-1"


def test_a_pod_made_right_after_its_namespace_obeys_the_namespace_rule(plane):
    for number in range(10):
        plane.api.call("POST", "/api/v1/namespaces", namespace(f"vision-{number}", team="vision"))
        placed = plane.create_pod(pod(namespace=f"vision-{number}"), dry_run=True)
        assert placed["spec"]["nodeSelector"] == {"nvidia.com/gpu.product": "NVIDIA-L4"}


def test_an_exempt_namespace_is_left_alone(plane):
    assert (
        "annotations" not in plane.create_pod(pod(namespace="monitoring", limits={GPU: 99}), dry_run=True)["metadata"]
    )


def test_oversize_workloads_are_refused_when_they_are_applied(plane):
    big = pod(limits={GPU: 16})
    define_kind(plane, "ray.io", "RayCluster")
    define_kind(plane, "example.com", "Trainer")
    template = {"template": {"spec": big["spec"]}}
    subjects = {
        "spec.template.spec": workload("Deployment", "big", big),
        "spec.workerGroupSpecs[0].template.spec": {
            "apiVersion": "ray.io/v1",
            "kind": "RayCluster",
            "spec": {"workerGroupSpecs": [template | {"replicas": 1}]},
        },
        "spec.worker.template.spec": {"apiVersion": "example.com/v1", "kind": "Trainer", "spec": {"worker": template}},
    }
    for path, subject in subjects.items():
        done = plane.apply({"metadata": {"name": "big"}, **subject}, check=False)
        assert done.returncode == 1
        assert f"{subject['kind']} default/big, {path}: can never be scheduled [never-fits]" in done.stderr


def test_a_deployments_pods_are_placed_and_its_template_is_not_touched(plane):
    deployment = workload("Deployment", "serve", asks("h100"), replicas=2)
    plane.apply(deployment)
    wait_for(lambda: [p["spec"].get("nodeName") for p in pods_of(plane, "serve")] == ["h100-1"] * 2, "both pods")
    plane.apply(deployment)
    (replica_set,) = plane.api.items("/apis/apps/v1/namespaces/default/replicasets", labelSelector="app=serve")
    for owner in (replica_set, plane.api.call("GET", "/apis/apps/v1/namespaces/default/deployments/serve")):
        assert not {"tolerations", "nodeSelector", "affinity"} & owner["spec"]["template"]["spec"].keys()
        assert owner["spec"]["template"]["metadata"]["annotations"] == {"gpu-policy/models": "h100"}
    plane.kubectl("delete", "deployment,replicaset", "--all")


def test_a_workload_at_zero_replicas_can_be_scaled_but_not_given_a_new_error(plane):
    plane.apply(workload("Deployment", "idle", pod(limits={GPU: 16}), replicas=0))
    assert "[never-fits]" in plane.apply(workload("Deployment", "idle", pod(limits={GPU: 16}), replicas=1)).stderr
    done = plane.apply(workload("Deployment", "idle", asks("t4", gpus=16), replicas=1), check=False)
    assert done.returncode == 1
    assert "[forbidden-model]" in done.stderr
    plane.kubectl("delete", "deployment,replicaset", "--all")


def test_jobs_are_placed_and_outlive_a_policy_that_forbids_them(plane, policy_file):
    plane.apply(workload("Job", "train", asks("l4")), workload("Job", "later", asks("l4"), suspend=True))
    wait_for(lambda: [p["spec"].get("nodeName") for p in pods_of(plane, "train")] == ["l4-1"], "the job's pod")
    assert (
        "nodeSelector"
        not in plane.api.call("GET", "/apis/batch/v1/namespaces/default/jobs/train")["spec"]["template"]["spec"]
    )
    policy_file.write_text(policy_text(**POLICY | {"rules": [{"name": "no-l4", "forbiddenModels": ["l4"]}]}))
    try:
        wait_for(lambda: refusal(plane, asks("l4")), "the new policy")
        plane.kubectl("patch", "job", "later", "--type=merge", "-p", '{"spec": {"suspend": false}}')
        # Orphaning goes through a finalizer, which the garbage collector must be able to take off.
        plane.kubectl("delete", "job", "train", "later", "--cascade=orphan", "--timeout=90s")
        assert list(plane.api.items("/apis/batch/v1/namespaces/default/jobs")) == []
    finally:
        policy_file.write_text(policy_text(**POLICY))
        wait_for(lambda: refusal(plane, asks("t4")), "the old policy")


def test_an_ordinary_pod_that_takes_cards_or_holds_a_claim_is_warned(plane):
    sneaky = pod(limits={"cpu": 1})
    sneaky["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    claim = pod(limits={"cpu": 1}, resourceClaims=[{"name": "gpu", "resourceClaimName": "one"}])
    for subject, code in ((sneaky, "visible-devices"), (claim, "missing-object")):
        status, output = dry_run(plane, subject)
        assert status == 0
        assert output.startswith(f"Warning: [{code}] Pod default/pod")


def test_a_sharing_mode_changes_only_on_a_cordoned_node(plane):
    plane.add_nodes(node("ack"))
    relabel = ("label", "node", "ack", "ack.node.gpu.schedule=cgpu")
    assert "cordon the node, drain it" in plane.kubectl(*relabel, check=False).stderr
    plane.kubectl("label", "node", "ack", "other=label")
    plane.kubectl("cordon", "ack")
    plane.kubectl(*relabel)
    plane.kubectl("delete", "node", "ack")


def test_the_cluster_a_snapshot_and_the_api_server_agree(plane, policy_file, tmp_path):
    plane.apply(namespace("seeing", team="vision"))
    subjects = [
        pod(),
        pod(namespace="seeing"),
        pod(namespace="seeing", limits={GPU: 4}),
        pod(limits={GPU: 16}),
        pod(limits={GPU: "500m"}),
        pod(limits={"nvidia.com/gpus": 1}),
        pod(limits={"cpu": 1}),
        pod(nodeSelector={"kubernetes.io/hostname": "t4-1"}),
        pod(annotations={"gpu-policy/min-gpu-memory": "80GB", "gpu-policy/prefer-models": "h100"}),
        pod(annotations={"gpu-fraction": "0.5"}, limits={"cpu": 1}),
        asks("t4, l4"),
        asks("a100-80gb", gpus=8),
        asks("h100", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]),
    ]
    manifests, snapshot = write(tmp_path / "pods.yaml", *subjects), tmp_path / "fleet.yaml"
    snapshot.write_text(cli("fleet", "--kubeconfig", plane.kubeconfig, "--output", "yaml").stdout)
    live, saved = (
        json.loads(cli("check", manifests, "--policy", policy_file, "-o", "json", *source).stdout)["results"]
        for source in (("--cluster", "--kubeconfig", plane.kubeconfig), ("--nodes", snapshot))
    )
    assert live == saved
    assert {result["allowed"] for result in live} == {True, False}
    for subject, result in zip(subjects, live, strict=True):
        status, output = dry_run(plane, subject)
        assert (status == 0) == result["allowed"]
        assert bool(output) == bool(result["findings"])
        assert all(finding["message"].splitlines()[-1] in output for finding in result["findings"])
        if result["allowed"]:
            expected = jsonpatch.apply_patch(subject, result["patch"])["spec"]
            actual = plane.create_pod(subject, dry_run=True)["spec"]
            actual["tolerations"] = [
                t for t in actual["tolerations"] if not t["key"].startswith("node.kubernetes.io/")
            ] or None
            for field in ("tolerations", "nodeSelector", "affinity"):
                assert actual.get(field) == expected.get(field)


def test_with_our_server_stopped_exactly_the_gpu_pods_wait(plane, server):
    names = [
        *(GPU, "nvidia.com/gpu.shared", "nvidia.com/mig-1g.5gb", "nvidia.com/a100", "nvidia.com/gpumem", "amd.com/gpu"),
        *(
            "nvidia.com/gpus",
            "nvidia/gpu",
            "nvidia.com/GPU",
            "aliyun.com/gpu-mem",
            "habana.ai/gaudi",
            "example.com/accel",
        ),
        *("example.com/accels", "gpu.intel.com/i915", "volcano.sh/vgpu-number"),
        *(
            "nvidia.com/hostdev",
            "nvidia.com/rdma_shared",
            "nvidia.com/priority",
            "example.com/gpu",
            "gpu.intel.com/monitoring",
        ),
    ]
    resources = policy(**POLICY).resources
    server.stop()
    try:
        assert [name for name in names if refusal(plane, pod(limits={name: 1}))] == list(filter(resources.get, names))
        assert "failed calling webhook" in refusal(
            plane, pod(limits={"cpu": 1}, initContainers=[{**pod()["spec"]["containers"][0], "name": "i"}])
        )
        assert refusal(plane, pod(limits={"cpu": 1}, annotations={"gpu-memory": "2000"}))
        many = [
            {"name": f"c{i}", "image": "x", "resources": {"limits": {"cpu": 1, "example.com/nic": 1}}}
            for i in range(200)
        ]
        for ordinary in (
            pod(limits={"cpu": 1}),
            pod(limits={}),
            pod(limits={GPU: "0"}),
            pod(limits={GPU: "0m"}, requests={GPU: 0}),
            pod(limits={GPU: None}),
            pod(limits={"cpu": 1}, annotations={"gpu-memory": "plenty", "gpu-fraction": "0"}),
            pod(containers=many),
        ):
            assert refusal(plane, ordinary) is None
        assert dry_run(plane, workload("Deployment", "web", pod(limits={"cpu": 1}))) == (0, "")
    finally:
        server.start()
