"""Packing, whole cards and the warnings annotation, through the real API server, controllers and scheduler."""

import pytest

from dev.dra_objects import NVIDIA, ask, card, claiming, device_class, mig, resource_slice, template
from dev.packing import PACKED, SPREAD, gpu_node, gpu_pod, placed, remove_pods, serving
from dev.process import wait_for
from tests.builders import GPU, node, pod
from tests.cluster.helpers import refusal, workload
from tests.engine.judging import wants
from tests.kube.objects import quota
from webhook.workloads.pod_affinity import packing_term

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SHARING = {"nvidia.com/gpu.sharing-strategy": "time-slicing"}
TAINT = {"key": "l4", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def served(module_plane):
    """Three nodes of H100s and one of A100s. The L4s, whole and shared, are only for pods that tolerate their taint."""
    module_plane.add_nodes(
        *(gpu_node(f"h100-{number}") for number in range(3)),
        gpu_node("a100", "NVIDIA-A100-SXM4-80GB"),
        node("l4", "NVIDIA-L4", 4, taints=[TAINT]),
        node("l4-shared", "NVIDIA-L4-SHARED", 16, labels=SHARING, has={"cpu": 512}, taints=[TAINT]),
        node("dra", taints=[TAINT]),
    )
    devices = resource_slice("dra", mig("h100", "1g.10gb", "9984Mi"), card("h100"))
    module_plane.apply(device_class("any-gpu", f"device.driver == '{NVIDIA}'"), devices)
    with serving(module_plane):
        yield module_plane


@pytest.fixture
def cluster(served):
    yield served
    for namespace in (PACKED, SPREAD):
        remove_pods(served, namespace)


def small(name, namespace=PACKED, annotations=None, **spec):
    made = gpu_pod(name, namespace, 1)
    made["metadata"]["annotations"] = annotations or {}
    made["spec"] |= spec
    return made


def test_packed_pods_share_a_node_and_leave_room_for_a_large_one(cluster):
    assert len({placed(cluster, small(f"p{number}", SPREAD)) for number in range(6)}) == 4
    assert placed(cluster, gpu_pod("large", SPREAD, 8)) == ""
    remove_pods(cluster, SPREAD)
    assert len({placed(cluster, small(f"p{number}")) for number in range(6)}) == 1
    assert placed(cluster, gpu_pod("large", PACKED, 8))


def test_a_preferred_model_wins_over_packing(cluster):
    for number in range(3):
        assert placed(cluster, small(f"p{number}", annotations=wants(models="a100"))) == "a100"
    for number, order in enumerate(("h100", "h100, a100")):
        assert placed(cluster, small(f"q{number}", annotations=wants(prefer_models=order))).startswith("h100")


def test_with_the_packing_term_the_second_choice_would_win_which_is_why_it_is_left_out(cluster):
    assert placed(cluster, small("first", annotations=wants(models="a100"))) == "a100"
    by_hand = {"podAffinity": {PREFERRED: [packing_term(all_namespaces=True)]}}
    assert placed(cluster, small("second", SPREAD, wants(prefer_models="h100, a100"), affinity=by_hand)) == "a100"


def test_an_ordinary_pod_is_not_drawn_to_the_packed_node(cluster):
    (used,) = {placed(cluster, small(f"p{number}")) for number in range(4)}
    assert placed(cluster, pod("web", namespace=PACKED, limits={"cpu": 1, "memory": "8Gi"})) not in (used, "")


def test_a_namespace_whose_quota_forbids_cross_namespace_affinity_still_gets_its_pods(cluster):
    cluster.apply(quota({"pods": "0"}, namespace=PACKED, scopes=["CrossNamespacePodAffinity"]))
    try:
        crossing = small("own", affinity={"podAffinity": {PREFERRED: [packing_term(all_namespaces=True)]}})
        wait_for(lambda: "exceeded quota" in (refusal(cluster, crossing) or ""), "the quota to hold")
        wait_for(lambda: refusal(cluster, small("probe")) is None, "the webhook to see the quota")
        (used,) = {placed(cluster, small(f"p{number}")) for number in range(3)}
        assert used
    finally:
        cluster.kubectl("delete", "resourcequota", "team", "--namespace", PACKED)


def four_l4s(name, **annotations):
    fields = {"annotations": wants(models="l4", **annotations), "tolerations": [{"operator": "Exists"}]}
    return pod(name, namespace=SPREAD, limits={GPU: 4, "cpu": 16}, **fields)


def test_four_cards_are_whole_ones_if_the_pod_says_so(cluster):
    assert placed(cluster, four_l4s("any")) == "l4-shared"
    assert [placed(cluster, four_l4s(name, whole_cards="true")) for name in ("first", "second")] == ["l4", ""]


def test_a_claim_for_whole_cards_is_given_one_beside_a_slice(cluster):
    held = template("whole", ask(of="any-gpu"), annotations=wants(whole_cards="true"), namespace=SPREAD)
    cluster.apply(held, claiming("claims", held, metadata={"namespace": SPREAD}, tolerations=[{"operator": "Exists"}]))
    assert cluster.bound_node("claims", SPREAD) == "dra"
    (claim,) = cluster.api.items(f"/apis/resource.k8s.io/v1/namespaces/{SPREAD}/resourceclaims")
    assert [each["device"] for each in claim["status"]["allocation"]["devices"]["results"]] == ["device-0-1"]


def test_the_warning_on_a_controllers_pod_shows_in_kubectl_describe(cluster):
    job = workload("Job", "train", four_l4s("train"))
    job["metadata"]["namespace"] = SPREAD
    cluster.apply(job)
    try:
        described = wait_for(lambda: cluster.kubectl("describe", "pods", "--namespace", SPREAD).stdout, "the pod")
    finally:
        cluster.kubectl("delete", "job", "train", "--namespace", SPREAD)
    assert "gpu-policy/warnings:" in described
    assert "[shared-gpu-count]" in described
