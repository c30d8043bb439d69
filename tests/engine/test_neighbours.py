"""What we do not see is no proof: clouds, autoscalers, other clusters and other projects' taints."""

import pytest

from tests.builders import GPU, PRODUCT, node, pod, snapshot
from tests.engine.judging import H100, T4, deployment, judged, rule, said, wants, workload
from tests.karpenter.pools import FAMILY, among, node_pool
from tests.kube.judging import gpus, job, message, outcome
from tests.kube.objects import daemonset, quota
from tests.queues.objects import cluster_queue, flavor, group, local_queue
from tests.workloads.objects import group as ray_group
from tests.workloads.objects import ray_cluster, template

REFUSED, IN_DOUBT = ["error never-fits"], ["warning fit-unknown"]
ON_GKE = node("system", labels={"cloud.google.com/gke-nodepool": "default"})
MADE_UP = node("host", labels={"vcluster.loft.sh/fake-node": "true"})
SCALING_DOWN = {"key": "DeletionCandidateOfClusterAutoscaler", "value": "1", "effect": "PreferNoSchedule"}
BURN_IN = {"key": "example.com/burn-in", "effect": "NoSchedule"}
SMALL_POOL = {"name": "small", "allocatable": {GPU: 1}}
TWO = pod(limits={GPU: 2})

SIGNS = {
    "a node pool's label": (IN_DOUBT, [ON_GKE], {}),
    "a cloud's providerID": (IN_DOUBT, [node("a", providerID="aws:///eu-west-1a/i-0")], {}),
    "a providerID with no scheme": (IN_DOUBT, [node("a", providerID="ocid1.instance.oc1.x")], {}),
    "k3s": (REFUSED, [node("a", providerID="k3s://a")], {}),
    "kind": (REFUSED, [node("a", providerID="kind://docker/kind/a")], {}),
    "a cloud with no autoscaler, by the policy": (REFUSED, [ON_GKE], {"autoscaler": "absent"}),
    "a cloud with a GPU node": (REFUSED, [ON_GKE, node("t4", T4, 1)], {}),
    "a cloud with a declared pool": (REFUSED, [ON_GKE], {"pools": [SMALL_POOL]}),
    "cluster-autoscaler's taint": (IN_DOUBT, [node("t4", T4, 1, taints=[SCALING_DOWN])], {}),
    "CAST AI": (IN_DOUBT, [node("t4", T4, 1, labels={"provisioner.cast.ai/managed-by": "cast.ai"})], {}),
    "a vCluster": ([], [MADE_UP], {}),
    "a vCluster that has no autoscaler": ([], [MADE_UP], {"autoscaler": "absent"}),
    "a vCluster with its host's pools": (REFUSED, [MADE_UP], {"pools": [SMALL_POOL], "poolsComplete": True}),
    "a taint that Skyhook lifts": ([], [node("a", T4, 2, taints=[BURN_IN | {"key": "skyhook.nvidia.com"}])], {}),
    "a taint of the site's": (REFUSED, [node("a", T4, 2, taints=[BURN_IN])], {}),
    "one that passes": ([], [node("a", T4, 2, taints=[BURN_IN])], {"transientTaints": BURN_IN["key"]}),
    "one that passes, on a NodePool": (
        [],
        [node("a"), node_pool(among(FAMILY, "g6"), taints=[BURN_IN])],
        {"transientTaints": BURN_IN["key"]},
    ),
}


@pytest.mark.parametrize("name", SIGNS)
def test_a_pod_that_fits_no_node_is_refused_only_where_another_would_be_seen(name):
    expected, objects, fields = SIGNS[name]

    assert said(judged(TWO, objects, **fields)) == expected
    assert said(judged(TWO, [snapshot(*objects).to_json()], **fields)) == expected


def test_rules_and_quotas_hold_in_a_vcluster():
    assert outcome(gpus(8), nodes=[MADE_UP], **rule(maxGpusPerPod=4)) == ["error too-many-gpus"]
    assert outcome(job(gpus(8)), quota({f"requests.{GPU}": "4"}), nodes=[MADE_UP]) == ["error exceeds-quota"]


def manager(controller="kueue.x-k8s.io/multikueue"):
    """Returns a queue of 16 cards with one AdmissionCheck, in a cluster that has none."""
    queue = cluster_queue("team", group(any=16))
    queue["spec"]["admissionChecksStrategy"] = {"admissionChecks": [{"name": "check"}]}
    check = flavor("check", controllerName=controller) | {"kind": "AdmissionCheck"}
    return local_queue(), queue, flavor("any"), check


IN_Q = {"kueue.x-k8s.io/queue-name": "q"}
NO_GPUS = {"nodes": [node("cpu")]}


@pytest.mark.parametrize("obj", [job(gpus(8), labels=IN_Q), deployment(gpus(8), 2, labels=IN_Q), pod(labels=IN_Q)])
def test_a_queue_that_sends_its_work_elsewhere_needs_no_node_here(obj):
    assert outcome(obj, *manager(), **NO_GPUS) == []
    assert outcome(obj, *manager()[:3], **NO_GPUS) == []  # a check that is not seen may be MultiKueue's
    assert outcome(obj, *manager("example.com/budget"), **NO_GPUS) == REFUSED


def test_the_managers_quota_and_rules_hold():
    large = job(gpus(8), 3, labels=IN_Q)
    assert outcome(large, *manager(), **NO_GPUS) == ["error queue-never-admits"]
    large["spec"]["managedBy"] = "kueue.x-k8s.io/multikueue"
    assert outcome(large, *manager(), **NO_GPUS) == ["error queue-never-admits"]
    banned = job(pod(annotations=wants(models="h100")), labels=IN_Q)
    assert outcome(banned, *manager(), **NO_GPUS, **rule(forbiddenModels="h100")) == ["error forbidden-model"]
    assert outcome(job(gpus()), *manager(), **NO_GPUS) == REFUSED


@pytest.mark.parametrize(
    "obj",
    [
        ray_cluster({"template": template(16)}),
        workload("PyTorchJob", "kubeflow.org/v1", {"pytorchReplicaSpecs": {"Worker": ray_group(9, 8)}}),
        workload("ClusterServingRuntime", "ome.io/v1beta1", {"runner": {"resources": {"limits": {GPU: 16}}}}),
    ],
)
def test_pods_that_are_never_made_or_run_in_turn_refuse_nothing(obj):
    assert [each for each in outcome(obj) if each.startswith("error")] == []


def test_the_pod_that_holds_a_card_for_kai_is_left_alone():
    verdict = judged(
        pod(namespace="kai-resource-reservation", nodeName="h100"), **rule(maxRuntime="1h", maxGpusPerPod=0)
    )

    assert (verdict.findings, verdict.patch) == ([], [])


def test_instaslice_cuts_the_slices_that_it_advertises_and_no_others():
    fleet = [node("a", "NVIDIA-A100-PCIE-40GB", has={GPU: 0, "instaslice.redhat.com/mig-1g.5gb": 7})]

    assert said(judged(pod(limits={"nvidia.com/mig-1g.5gb": 1}), fleet)) == []
    assert said(judged(pod(limits={"nvidia.com/mig-1g.10gb": 1}), fleet)) == REFUSED


@pytest.mark.parametrize(
    ("annotations", "policy"),
    [
        (wants(min_gpu_memory="40GB"), {}),
        (wants(models="l40s, h100"), {}),
        ({}, rule(maxGpuMemory="24GB")),
        ({}, rule(allowedModels=["a10", "t4"])),
    ],
)
def test_no_term_stops_gke_from_creating_a_pool(annotations, policy):
    t4 = node("t4", T4, 1, labels={"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"})
    verdict = judged(pod(annotations=annotations), [t4], autoscaler="present", **policy)
    required = {r.key for r in verdict.mutation.constraints.requirements if r.operator in ("In", "Exists")}

    assert "cloud.google.com/gke-accelerator" in required
    assert PRODUCT not in required


@pytest.mark.parametrize("labels", [{"amd.com/gpu.vram": "64G"}, {"nvidia.com/gpu.memory": "81559"}])
def test_a_node_that_shows_only_its_cards_size_meets_a_size(labels):
    fleet = [node("sized", gpus=1, labels=labels), node("t4", T4, 1)]

    assert said(judged(pod(annotations=wants(min_gpu_memory="48GB")), fleet)) == []


def test_a_part_of_a_tencent_card_needs_its_memory():
    cores, memory = "tencent.com/vcuda-core", "tencent.com/vcuda-memory"
    fleet = [node("t4", has={cores: 200, memory: 120})]

    assert said(judged(pod(limits={cores: 50}), fleet)) == ["error invalid-quantity"]
    assert (
        said(judged(pod(limits={cores: 50, memory: 10}), fleet)) == said(judged(pod(limits={cores: 100}), fleet)) == []
    )


def test_messages_lead_somewhere():
    two = gpus(8)
    two["spec"]["containers"].append(two["spec"]["containers"][0] | {"name": "other"})
    assert "containers add up: main 8, other 8" in message(two)
    assert "containers add up" in message(two, **rule(maxGpusPerPod=8))
    assert "driver or device plugin is missing" in message(pod(), **NO_GPUS)
    assert "driver or device plugin may be down" in message(pod(), nodes=[node("a", H100)])
    assert "at most 0" not in message(gpus(8), daemonset("burn", {GPU: "8"}))
    taking = pod()
    taking["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    assert "GPU limit" not in message(taking)
