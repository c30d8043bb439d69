"""Claims on the real API server, scheduler and claim controller."""

import json

import pytest

from dev.control_plane import ControlPlane
from dev.dra_objects import (
    CLASSES,
    NIC,
    NVIDIA,
    ask,
    card,
    claim,
    claiming,
    device,
    device_class,
    resource_slice,
    template,
)
from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, GPU_TAINT, cli, node, pod, policy_text
from tests.cluster.helpers import namespace

RESOURCE_CLAIMS = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
H100, T4 = "device-0-0", "device-0-1"


@pytest.fixture
def flags(plane):
    plane.add_nodes(node("both", "NVIDIA-H100-80GB-HBM3", taints=[GPU_TAINT]), node("plain"))
    cards, network = resource_slice("both", card("h100"), card("t4")), resource_slice("plain", device({}), driver=NIC)
    plane.apply(namespace("gpu-policy"), *CLASSES, cards, network)
    path = plane.folder / "policy.yaml"
    path.write_text(policy_text(rules=[{"name": "no-h100", "forbiddenModels": ["h100"]}]))
    return "--policy", path, "--kubeconfig", plane.kubeconfig


def held(plane):
    allocations = [each.get("status", {}).get("allocation") for each in plane.api.items(RESOURCE_CLAIMS)]
    return sorted(result["device"] for one in allocations if one for result in one["devices"]["results"])


def is_waiting(plane, name):
    conditions = plane.api.call("GET", f"/api/v1/namespaces/default/pods/{name}")["status"].get("conditions", ())
    return any("cannot allocate all claims" in condition.get("message", "") for condition in conditions)


def test_no_pod_gets_the_forbidden_card_of_a_node_with_two(plane, flags):
    any_card, own, old = template("any"), claim("own"), claim("old")
    plane.apply(old)
    with WebhookServer(*flags) as server:
        server.register(plane, *flags[:2])

        assert not plane.apply(any_card, claiming("first", any_card)).stderr
        assert plane.bound_node("first") == "both"
        plane.apply(claiming("second", any_card), own, claiming("third", own))
        wait_for(lambda: is_waiting(plane, "second") and is_waiting(plane, "third"), "the other pods to wait")
        assert held(plane) == [T4]

        assert "[forbidden-model]" in plane.apply(claiming("fourth", old), check=False).stderr
        plane.apply(own)
        plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=json.dumps(own))
        assert server.metric('gpu_policy_gpus{model="t4"}') == 1


def test_with_the_webhook_down_claims_pass_and_audit_finds_the_forbidden_card(plane, flags):
    with WebhookServer(*flags) as server:
        server.register(plane, *flags[:2])
    network, cards = template("network", ask(of=NIC)), template("cards", ask(count=2))
    tolerations = [{"operator": "Exists"}]

    plane.apply(network, cards, claiming("network", network), claiming("cards", cards, tolerations=tolerations))

    assert (plane.bound_node("network"), plane.bound_node("cards")) == ("plain", "both")
    (outcome,) = json.loads(cli("audit", *flags, "--output", "json").stdout)["owners"]
    assert any("1 pod on h100" in change["message"] for change in outcome["changes"])
    shown = json.loads(cli("fleet", *flags, "--output", "json").stdout)
    assert [(row["model"], row["cards"], row["resources"][0]["free"]) for row in shown["models"]] == [
        ("h100", 1, 0),
        ("t4", 1, 0),
    ]
    assert [(row["name"], row["model"]) for row in shown["workloads"]] == [("cards", "h100"), ("cards", "t4")]
    assert not any(row["problem"] for row in shown["nodes"])


def test_a_ban_holds_for_a_plain_limit_that_a_class_serves(real_programs):
    with ControlPlane(scheduler=True, feature_gates="DRAExtendedResource=true") as plane:
        plane.add_nodes(node("t4"), node("h100"))
        served = device_class(NVIDIA, f"device.driver == '{NVIDIA}'", extendedResourceName=GPU)
        slices = resource_slice("t4", card("t4")), resource_slice("h100", card("h100"), card("h100"))
        plane.apply(namespace("gpu-policy"), served, *slices)
        path = plane.folder / "policy.yaml"
        path.write_text(policy_text(rules=[{"name": "no-h100", "forbiddenModels": ["h100"]}]))
        with WebhookServer("--policy", path, "--kubeconfig", plane.kubeconfig) as server:
            server.register(plane, "--policy", path)

            assert not plane.apply(pod("first")).stderr
            assert plane.bound_node("first") == "t4"
            assert not plane.apply(pod("second"), pod("third")).stderr
            wait_for(lambda: is_waiting(plane, "second") and is_waiting(plane, "third"), "the other pods to wait")
            assert held(plane) == ["device-0-0"]
            assert "[never-fits]" in plane.apply(pod("two", limits={GPU: 2}), check=False).stderr
