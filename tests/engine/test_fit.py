"""Only `never` refuses a pod. Each reason for doubt is shown beside a near twin that has none."""

import pytest

from tests.builders import GPU, PRODUCT, node, pod, policy, snapshot
from tests.engine.judging import H100, T4, deployment, judged, said, template_of, verdict_of, wants, workload
from webhook.engine.engine import Engine
from webhook.fleet.remembered import Seen
from webhook.kube.node import read_node
from webhook.workloads.templates import QUEUE_LABEL

MIG, ACK_MEMORY = "nvidia.com/mig-1g.10gb", "aliyun.com/gpu-mem"
COUNT = "nvidia.com/gpu.count"
SMALL = node("small", T4, 1)
EIGHT = pod(limits={GPU: 8})
POOL = {"name": "burst", "labels": {PRODUCT: H100}, "allocatable": {GPU: 8}}
NODE_POOL = workload("NodePool", "karpenter.sh/v1", {"template": {"spec": {"startupTaints": [{"key": "warming"}]}}})
STATUS = {"kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status"}}
DEVICE_CLASS = workload("DeviceClass", "resource.k8s.io/v1", {"extendedResourceName": GPU})
AMD, AMD_PRODUCT, INTEL, VGPUS = (
    "amd.com/gpu",
    "amd.com/gpu.product-name",
    "gpu.intel.com/i915",
    "volcano.sh/vgpu-number",
)
HUGE = pod(annotations=wants(min_gpu_memory="400GB"))
TRAIN_JOB = workload("TrainJob", "trainer.kubeflow.org/v1alpha1", {"resourcesPerNode": {"limits": {GPU: 1}}})


def ray(**counts):
    group = {"groupName": "gpu", "template": template_of(EIGHT), **counts}
    return workload("RayCluster", "ray.io/v1", {"workerGroupSpecs": [group]})


def tainted(key, effect="NoSchedule"):
    return node("n", T4, 1, taints=[{"key": key, "effect": effect}])


def with_status(made, **status):
    return {**made, "status": made["status"] | status}


def job(made, **spec):
    return workload("Job", "batch/v1", {"template": template_of(made), **spec})


def ack(mode, **has):
    labels = {"aliyun.accelerator/nvidia_name": T4, "aliyun.accelerator/nvidia_count": 4, "ack.node.gpu.schedule": mode}
    return node("n", labels=labels, has=has)


CHANGING_FLEET = {
    "cordoned": ("fits", pod(), [node("n", T4, 1, unschedulable=True)], {}),
    "not ready": ("fits", pod(), [with_status(SMALL, conditions=[{"type": "Ready", "status": "False"}])], {}),
    "unreachable": ("fits", pod(), [tainted("node.kubernetes.io/unreachable", "NoExecute")], {}),
    "being scaled down": ("fits", pod(), [tainted("ToBeDeletedByClusterAutoscaler")], {}),
    "an agent is starting": ("fits", pod(), [tainted("node.cilium.io/agent-not-ready")], {}),
    "a NodePool's startup taint": ("fits", pod(), [tainted("warming"), NODE_POOL], {}),
    "a soft taint": ("fits", pod(), [tainted("team", "PreferNoSchedule")], {}),
    "a lasting taint": ("never", pod(), [tainted("team")], {}),
    "cards on two nodes do not add up": ("never", pod(limits={GPU: 2}), [SMALL, node("other", T4, 1)], {}),
    "a pool": ("fits", EIGHT, [SMALL], {"pools": [POOL]}),
    "a pool and no nodes": ("fits", EIGHT, [], {"pools": [POOL]}),
    "what a pool does not state": (
        "fits",
        pod(limits={GPU: 8, "cpu": 500}, nodeSelector={"zone": "z"}),
        [SMALL],
        {"pools": [POOL]},
    ),
    "a pool that is too small": ("never", pod(limits={GPU: 9}), [SMALL], {"pools": [POOL]}),
    "a model label that a pool lacks": ("never", pod(nodeSelector={"accelerator": "l4"}), [SMALL], {"pools": [POOL]}),
    "a GPU resource that a pool lacks": ("never", pod(limits={MIG: 1}), [SMALL], {"pools": [POOL]}),
    "no fleet": ("unknown", EIGHT, None, {}),
    "an empty fleet": ("unknown", EIGHT, [], {}),
    "the device plugin is down": ("unknown", EIGHT, [node("n", H100, 0, labels={COUNT: 8})], {}),
    "it is down, and the cards are too few": ("never", EIGHT, [node("n", H100, 0, labels={COUNT: 4})], {}),
    "it is down, and no label counts the cards": ("unknown", EIGHT, [node("n", H100, 0)], {}),
    "a card is unhealthy": ("unknown", EIGHT, [with_status(node("n", gpus=7), capacity={GPU: "8"})], {}),
    "the cards are split by MIG": ("never", pod(), [node("n", H100, labels={COUNT: 1}, has={MIG: 7})], {}),
    "the cards are shared in another mode": ("never", pod(), [ack("cgpu", **{ACK_MEMORY: 60})], {}),
    "AMD's plugin is starting": ("unknown", pod(limits={AMD: 1}), [node("n", labels={"amd.com/gpu.vram": "64G"})], {}),
    "an AMD node will not offer NVIDIA's": (
        "never",
        pod(),
        [node("n", labels={AMD_PRODUCT: "AMD_Instinct_MI210"})],
        {},
    ),
    "it is down beside an integrated GPU": ("unknown", pod(), [node("n", T4, has={GPU: 0, INTEL: 1})], {}),
    "Volcano's is down": (
        "unknown",
        pod(limits={VGPUS: 3}, schedulerName="volcano"),
        [node("n", T4, labels={COUNT: 1}, has={VGPUS: 0})],
        {},
    ),
    "shared slices are down": (
        "unknown",
        pod(limits={f"{MIG}.shared": 1}),
        [node("n", H100, labels={f"{MIG}.count": 7, f"{MIG}.replicas": 2}, has={f"{MIG}.shared": 0})],
        {},
    ),
    "a label that names no GPU": ("never", EIGHT, [SMALL, node("n", labels={"accelerator": "cpu"})], {}),
    "ACK has lost one card of four": (
        "fits",
        pod(limits={ACK_MEMORY: 15}),
        [ack("cgpu", **{ACK_MEMORY: 45, "aliyun.com/gpu-count": 3})],
        {},
    ),
    "a vendor label that a pool lacks": ("fits", pod(nodeSelector={"accelerator": "nvidia"}), [], {"pools": [POOL]}),
    "a taint named after the resource": (
        "fits",
        pod(limits={MIG: 1}),
        [node("n", H100, has={MIG: 7}, taints=[{"key": MIG, "effect": "NoSchedule"}])],
        {},
    ),
    "a taint and a pod that Kueue will gate": ("unknown", pod(labels={QUEUE_LABEL: "q"}), [tainted("team")], {}),
    "a taint and a lone resources map": ("fits", TRAIN_JOB, [tainted("team")], {}),
    "a Ray group that starts empty": ("unknown", ray(minReplicas=0), [SMALL], {}),
    "a Ray group that does not": ("never", ray(minReplicas=0, replicas=1), [SMALL], {}),
    "a size beyond the catalogue": ("never", HUGE, [SMALL], {}),
    "that size and an autoscaler": ("unknown", HUGE, [SMALL, STATUS], {}),
    "a declared autoscaler": ("unknown", EIGHT, [SMALL], {"autoscaler": "present"}),
    "Karpenter's NodePool": ("unknown", EIGHT, [SMALL, NODE_POOL], {}),
    "Karpenter's label": ("unknown", EIGHT, [node("n", labels={"karpenter.sh/nodepool": "a"})], {}),
    "cluster-autoscaler's status": ("unknown", EIGHT, [SMALL, STATUS], {}),
    "an autoscaler declared absent": ("never", EIGHT, [SMALL, STATUS], {"autoscaler": "absent"}),
    "an autoscaler with complete pools": ("never", EIGHT, [SMALL, STATUS], {"poolsComplete": True}),
    "nodeName is not known": ("unknown", pod(nodeName="new"), [SMALL], {}),
    "nodeName skips NoSchedule": ("fits", pod(nodeName="n"), [tainted("team")], {}),
    "nodeName obeys NoExecute": ("never", pod(nodeName="n"), [tainted("team", "NoExecute")], {}),
    "nodeName gains nothing from an autoscaler": ("never", pod(limits={GPU: 2}, nodeName="small"), [SMALL, STATUS], {}),
    "a taint and a template": ("unknown", deployment(pod()), [tainted("team")], {}),
    "a taint and a gated pod": ("unknown", pod(schedulingGates=[{"name": "wait"}]), [tainted("team")], {}),
    "a taint and too few cards": ("never", deployment(EIGHT), [tainted("team")], {}),
    "a DaemonSet": ("unknown", workload("DaemonSet", "apps/v1", {"template": template_of(EIGHT)}), [SMALL], {}),
    "scaled to zero": ("unknown", deployment(EIGHT, replicas=0), [SMALL], {}),
    "run by the Job controller": ("never", job(EIGHT, managedBy="kubernetes.io/job-controller"), [SMALL], {}),
    "a DeviceClass serves the name": ("unknown", EIGHT, [node("n"), DEVICE_CLASS], {}),
    "it does not serve CPU": ("never", pod(limits={GPU: 1, "cpu": 99}), [node("n"), DEVICE_CLASS], {}),
}


@pytest.mark.parametrize("name", CHANGING_FLEET)
def test_fit(name):
    expected, obj, objects, fields = CHANGING_FLEET[name]
    verdict = judged(obj, objects, **fields)

    assert verdict.fit.verdict == expected
    findings = {"fits": [], "never": ["error never-fits"], "unknown": ["warning fit-unknown"]}
    assert said(verdict) == ([] if objects is None else findings[expected])


def test_a_node_whose_cards_dra_serves_is_not_called_broken():
    verdict = judged(EIGHT, [node("n", H100, 0, labels={COUNT: 8}), DEVICE_CLASS])

    assert "DRA DeviceClass" in verdict.fit.doubt


def test_a_pod_that_an_autoscaler_may_serve_is_not_told_to_change():
    (finding,) = judged(EIGHT, [SMALL, STATUS]).findings

    assert finding.lines[-1].startswith("If it stays Pending: ask for at most 1 card")


def test_the_request_that_the_api_server_adds_does_not_move_the_field_to_edit():
    as_written, as_stored = EIGHT, pod(limits={GPU: "8"}, requests={GPU: "8"})
    culprits = {judged(made, [SMALL]).findings[0].culprit for made in (as_written, as_stored)}

    assert culprits == {("spec", "containers", 0, "resources", "limits", GPU)}


def test_a_stale_fleet_refuses_nothing():
    stale = snapshot(SMALL)
    stale.stale = True
    verdict = verdict_of(Engine(policy(), stale), EIGHT)

    assert said(verdict) == ["warning fit-unknown"]
    assert "out of reach" in verdict.fit.doubt


def test_a_node_that_was_seen_lately_admits_and_places_the_pods_that_it_would_take():
    known = snapshot(SMALL)
    known.remembered.append(Seen(read_node(node("gone", H100, 8)), 0))
    judge = Engine(policy(), known)
    verdict = verdict_of(judge, pod(limits={GPU: 8}, annotations=wants(models="h100")))

    assert said(verdict) == ["warning fit-unknown"]
    assert {"op": "add", "path": "/spec/nodeSelector", "value": {PRODUCT: H100}} in verdict.patch
    assert verdict_of(judge, pod(limits={GPU: 9})).fit.verdict == "never"


VGPU = {"volcano.sh/vgpu-number": 10, "volcano.sh/vgpu-memory": 15360, "volcano.sh/vgpu-cores": 100}
SHARED = {COUNT: 1, "nvidia.com/gpu.replicas": 4}
# A node, a request that it takes, and one that it never will.
SHARING = {
    "MIG single": (node("n", f"{H100}-MIG-1g.10gb", 7, labels={COUNT: 7}), {GPU: 7}, {GPU: 8}),
    "MIG mixed": (node("n", H100, has={MIG: 7}), {MIG: 7}, {"nvidia.com/mig-3g.40gb": 1}),
    "time-slicing": (node("n", f"{T4}-SHARED", 4, labels=SHARED), {GPU: 1}, {GPU: 5}),
    "renamed replicas": (node("n", T4, labels=SHARED, has={f"{GPU}.shared": 4}), {f"{GPU}.shared": 1}, {GPU: 1}),
    "MPS": (node("n", T4, 4, labels={**SHARED, "nvidia.com/gpu.sharing-strategy": "mps"}), {GPU: 1}, {GPU: 5}),
    "HAMi": (node("n", T4, 10), {GPU: 1, "nvidia.com/gpumem": 3000, "nvidia.com/gpucores": 30}, {GPU: 11}),
    "HAMi memory alone": (node("n", T4, 10), {"nvidia.com/gpumem": 3000}, {"nvidia.com/gpumem": 1, "cpu": 99}),
    "Volcano": (node("n", has=VGPU), VGPU | {"volcano.sh/vgpu-memory-percentage": 50}, {"volcano.sh/vgpu-number": 11}),
    "Volcano reporting no memory": (node("n", has=VGPU | {"volcano.sh/vgpu-memory": 0}), VGPU, {GPU: 1}),
    "ACK memory of one card": (ack("cgpu", **{ACK_MEMORY: 60}), {ACK_MEMORY: 15}, {ACK_MEMORY: 16}),
    "ACK compute": (
        ack("core_mem", **{ACK_MEMORY: 60, "aliyun.com/gpu-core.percentage": 400}),
        {ACK_MEMORY: 4, "aliyun.com/gpu-core.percentage": 30},
        {GPU: 1},
    ),
    "ACK topology": (ack("topology", **{"aliyun.com/gpu": 4}), {"aliyun.com/gpu": 4}, {GPU: 1}),
    **{
        name: (node("n", has={name: 8}), {name: 8}, {name: 9})
        for name in ("amd.com/gpu", "amd.com/cpx_nps4", "gpu.intel.com/i915", "habana.ai/gaudi", "nvidia.com/a100")
    },
}


@pytest.mark.parametrize("name", SHARING)
def test_shared_cards_and_other_vendors(name):
    made, taken, refused = SHARING[name]
    scheduler = {"schedulerName": "volcano"} if VGPUS in taken else {}
    verdict = judged(pod(limits=taken, **scheduler), [made])

    expected = ["warning shared-gpu-count"] if name == "MIG single" else []
    assert (verdict.fit.verdict, said(verdict)) == ("fits", expected)
    assert said(judged(pod(limits=refused, **scheduler), [made])) == ["error never-fits"]


@pytest.mark.parametrize(("memory", "cards", "expected"), [(30, "2", "fits"), (32, "2", "never"), (10, "5", "never")])
def test_acks_count_label_splits_memory_over_cards(memory, cards, expected):
    made = pod(limits={ACK_MEMORY: memory}, labels={"aliyun.com/gpu-count": cards})
    assert judged(made, [ack("cgpu", **{ACK_MEMORY: 60})]).fit.verdict == expected


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({"gpu-fraction": "0.5"}, "fits"),
        ({"gpu-fraction": "0.5", "gpu-fraction-num-devices": "2"}, "never"),
        ({"gpu-memory": "8000"}, "fits"),
        ({"gpu-memory": "20000"}, "never"),
    ],
)
def test_kai_asks_in_annotations(annotations, expected):
    assert judged(pod(limits={}, annotations=annotations), [SMALL]).fit.verdict == expected


@pytest.mark.parametrize(
    ("limits", "made", "allowed"),
    [
        ({GPU: 1}, node("n", H100, 8), False),
        ({GPU: 1}, node("n", gpus=8), False),
        ({GPU: 1}, node("n", f"{H100}-MIG-1g.10gb", 7), True),
        ({MIG: 1}, node("n", H100, has={MIG: 7}), True),
        ({"nvidia.com/mig-3g.40gb": 1}, node("n", H100, has={"nvidia.com/mig-3g.40gb": 2}), False),
        ({GPU: 1, "nvidia.com/gpumem": 10240}, node("n", H100, 10), True),
        ({GPU: 1, "nvidia.com/gpumem": 10241}, node("n", H100, 10), False),
        ({ACK_MEMORY: 10}, ack("cgpu", **{ACK_MEMORY: 60}), True),
        ({ACK_MEMORY: 11}, ack("cgpu", **{ACK_MEMORY: 60}), False),
    ],
)
def test_max_gpu_memory_counts_what_the_pod_gets_of_a_card(limits, made, allowed):
    rules = [{"name": "class", "maxGpuMemory": "10GB", "maxGpusPerPod": 1}]
    assert judged(pod(limits=limits), [made], rules=rules).allowed == allowed


@pytest.mark.parametrize(("percent", "allowed"), [(12, True), (13, False)])
def test_max_gpu_memory_counts_a_fraction_of_the_card(percent, allowed):
    hami = pod(limits={GPU: 1, "nvidia.com/gpumem-percentage": percent})
    kai = pod(limits={}, annotations={"gpu-fraction": str(percent / 100)})
    capped = [{"name": "class", "maxGpuMemory": "10GB"}]

    assert [judged(made, [node("n", H100, 1)], rules=capped).allowed for made in (hami, kai)] == [allowed] * 2


def test_units_of_memory_in_two_containers_are_not_two_gpus():
    made = pod(limits={ACK_MEMORY: 2})
    made["spec"]["containers"].append({**made["spec"]["containers"][0], "name": "second"})

    assert said(judged(made, [ack("cgpu", **{ACK_MEMORY: 60})], rules=[{"name": "one", "maxGpusPerPod": 1}])) == []


@pytest.mark.parametrize(
    ("resource", "labels"),
    [
        (f"{MIG}.shared", {}),
        (GPU, {"nvidia.com/gpu.sharing-strategy": "none", "cloud.google.com/gke-gpu-sharing-strategy": "time-sharing"}),
    ],
)
def test_two_replicas_get_a_warning_however_the_card_is_shared(resource, labels):
    verdict = judged(pod(limits={resource: 2}), [node("n", H100, labels=labels, has={resource: 4})])

    assert said(verdict) == ["warning shared-gpu-count"]
