"""Nodes that come and go, and a watch that is broken in every way."""

import base64
import json
import sys

import jsonpatch
import pytest

from dev.control_plane import ControlPlane
from dev.process import free_port, wait_for
from dev.proxy import Proxy
from dev.webhook_server import WebhookServer
from tests.builders import GPU, cli, node, pod
from tests.cluster.helpers import define_kind, dry_run, namespace
from tests.server.test_remembered import VERSION_1
from webhook.cluster import api as api_module
from webhook.cluster import watch
from webhook.cluster.api import Api, ApiError
from webhook.cluster.reading import read_snapshot
from webhook.cluster.watch import Watch
from webhook.kube.node import read_node

SHAPES = "/api/v1/namespaces/gpu-policy/configmaps/gpu-policy-shapes"
# The server, with its patience shortened so that the tests need not wait for minutes.
HURRIED = (
    sys.executable,
    "-c",
    "from webhook.cluster import api, fleet_watch, watch; from webhook.cli.main import main; "
    "watch.WATCH_SECONDS = watch.ABSENT_RETRY_SECONDS = 1; api.CONNECT_SECONDS = 3; "
    "fleet_watch.STALE_SECONDS = 2; main()",
)


def with_one_node(plane):
    plane.api.call("POST", "/api/v1/namespaces", namespace("gpu-policy"))
    plane.add_nodes(node("t4", "Tesla-T4", 1))
    return plane


@pytest.fixture
def plane(plane):
    return with_one_node(plane)


@pytest.fixture(scope="module")
def own_plane(real_programs):
    """For the tests that restart the API server, from which the shared controllers would be slow to recover."""
    with ControlPlane() as started:
        yield with_one_node(started)


def asks(model):
    return pod(annotations={"gpu-policy/models": model})


def verdict(server, subject):
    """One of fits, never, or the reason why it is unknown."""
    response = server.review("/validate", placed(server, subject))
    return " ".join(response.get("warnings", ["fits"])) if response["allowed"] else "never"


def placed(server, subject):
    patch = server.review("/mutate", subject).get("patch")
    return jsonpatch.apply_patch(subject, json.loads(base64.b64decode(patch))) if patch else subject


def test_a_node_counts_when_it_comes_and_is_remembered_when_it_goes(plane):
    flags = ("--kubeconfig", plane.kubeconfig)
    with WebhookServer(*flags) as server:
        server.register(plane)
        assert dry_run(plane, asks("h100"))[0] == 1
        plane.add_nodes(node("h100", "NVIDIA-H100-80GB-HBM3", 8))
        wait_for(lambda: dry_run(plane, asks("h100")) == (0, ""), "the new node")
        wait_for(lambda: "H100" in str(plane.api.find(SHAPES)), "the shape to be saved")

        plane.kubectl("delete", "node", "h100")
        status, warning = wait_for(lambda: (answer := dry_run(plane, asks("h100")))[1] and answer, "the deletion")
        assert status == 0
        assert "[fit-unknown]" in warning
        assert "seen in the last seven days" in warning
        assert dry_run(plane, pod(limits={GPU: 9}))[0] == 1

        server.stop()
        server.start()
        assert dry_run(plane, asks("h100")) == (0, warning)
        plane.kubectl("delete", "mutatingwebhookconfiguration,validatingwebhookconfiguration", "--all")
    with WebhookServer(*flags) as other_replica:
        assert "seen in the last seven days" in verdict(other_replica, asks("h100"))
    snapshot = plane.folder / "snapshot.yaml"
    snapshot.write_text(cli("fleet", *flags, "-o", "yaml").stdout)
    for source in (flags, ("--nodes", snapshot)):
        assert "seen in the last seven days" in cli("check", "-", *source, stdin=json.dumps(asks("h100"))).stdout


def test_the_fleet_is_right_after_the_api_server_restarts(own_plane):
    plane = own_plane
    plane.add_nodes(node("l4", "NVIDIA-L4", 2))
    with Proxy(plane.port) as proxy:
        kubeconfig = plane.write_kubeconfig("proxied", plane.token, proxy.port)
        with WebhookServer("--kubeconfig", kubeconfig, command=HURRIED) as server:
            assert verdict(server, asks("l4")) == "fits"
            plane.stop_api_server()
            proxy.backends = [free_port()]
            wait_for(lambda: "out of reach" in verdict(server, pod(limits={GPU: 99})), "the fleet to go stale")
            assert server.metric("gpu_policy_fleet_age_seconds") > 2
            assert server.get("/readyz")[0] == 200

            # The watch is still cut off, so it sees neither of these changes happen.
            plane.start_api_server()
            plane.kubectl("delete", "node", "l4")
            plane.add_nodes(node("a10", "NVIDIA-A10", 1))
            proxy.backends = [plane.port]
            wait_for(lambda: verdict(server, asks("a10")) == "fits", "the watch to come back")
            assert "seen in the last seven days" in verdict(server, asks("l4"))
            wait_for(lambda: verdict(server, pod(limits={GPU: 99})) == "never", "the fleet to be fresh")

            proxy.go_silent()
            plane.add_nodes(node("a30", "NVIDIA-A30", 1))
            wait_for(lambda: verdict(server, asks("a30")) == "fits", "the silent connection to be given up")


def test_it_is_not_ready_until_the_fleet_is_known(plane):
    with Proxy(free_port()) as proxy:
        server = WebhookServer("--kubeconfig", plane.write_kubeconfig("late", plane.token, proxy.port))
        server.start(wait=False)
        try:
            wait_for(lambda: server.get("/healthz")[0] == 200, "the server")
            assert server.get("/readyz") == (503, "the nodes and namespaces are not known yet\n")
            assert verdict(server, pod(limits={GPU: 99})) == "fits"  # admitted: nothing is known against it
            proxy.backends = [plane.port]
            server.wait_until_ready()
            # Readiness does not wait for a source that has failed, and each is tried again in its own time.
            wait_for(lambda: verdict(server, pod(limits={GPU: 99})) == "never", "the other sources to recover")
        finally:
            server.__exit__()


def test_autoscalers_and_device_classes_are_noticed(plane):
    huge = pod(limits={GPU: 99})
    with WebhookServer("--kubeconfig", plane.kubeconfig, command=HURRIED) as server:
        plane.kubectl("create", "configmap", "cluster-autoscaler-status", "-n", "kube-system")
        wait_for(lambda: "cluster-autoscaler may add" in verdict(server, huge), "cluster-autoscaler")
        define_kind(plane, "karpenter.sh", "NodePool", scope="Cluster")
        startup = {"template": {"spec": {"startupTaints": [{"key": "example.com/booting", "effect": "NoSchedule"}]}}}
        plane.apply({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "gpu"}, "spec": startup})
        wait_for(lambda: "Karpenter and cluster-autoscaler" in verdict(server, huge), "Karpenter")
        snapshot = read_snapshot(plane.api, "gpu-policy", pytest.fail)
        assert (snapshot.autoscalers, snapshot.startup_taints) == (
            {"Karpenter", "cluster-autoscaler"},
            {"example.com/booting"},
        )
        plane.kubectl("delete", "nodepools", "gpu")
        wait_for(lambda: "Karpenter" not in verdict(server, huge), "Karpenter to go")


def test_an_autoscaler_that_deletes_its_status_refuses_no_pod_even_after_a_restart(plane):
    flags, for_an_empty_group = ("--kubeconfig", plane.kubeconfig), asks("h100")
    plane.kubectl(
        "create", "configmap", "gpu-policy-shapes", "-n", "gpu-policy", f"--from-literal=shapes.json={VERSION_1}"
    )
    with WebhookServer(*flags) as server:
        server.register(plane)
        assert dry_run(plane, for_an_empty_group)[0] == 1
        plane.kubectl("create", "configmap", "cluster-autoscaler-status", "-n", "kube-system")
        wait_for(lambda: "cluster-autoscaler" in str(plane.api.find(SHAPES)["data"]), "the autoscaler to be saved")

        plane.kubectl("delete", "configmap", "cluster-autoscaler-status", "-n", "kube-system")
        plane.add_nodes(node("l4", "NVIDIA-L4", 1))
        wait_for(lambda: dry_run(plane, asks("l4")) == (0, ""), "a snapshot from after the deletion")
        assert dry_run(plane, for_an_empty_group)[0] == 0
        server.stop()
        server.start()
        assert dry_run(plane, for_an_empty_group)[0] == 0
        assert cli("check", "-", *flags, stdin=json.dumps(for_an_empty_group)).exit_code == 0


def test_shapes_that_cannot_be_saved_are_reported_and_kept_in_memory(plane):
    with WebhookServer("--kubeconfig", plane.kubeconfig, "--webhook-namespace=missing") as server:
        plane.add_nodes(node("p4", "Tesla-P4", 1))
        wait_for(lambda: verdict(server, asks("p4")) == "fits", "the node")
        plane.kubectl("delete", "node", "p4")
        wait_for(lambda: "seen in the last" in verdict(server, asks("p4")), "the deletion")
        assert server.metric("gpu_policy_shapes_write_failures_total") >= 1
        assert [line["event"] for line in server.log_lines()].count("shapes-not-saved") == 1


def test_shapes_in_a_later_format_are_left_alone(plane):
    later = {"shapes.json": '{"apiVersion": "gpu-policy/v2", "kind": "RememberedShapes"}'}
    plane.apply(
        namespace("later"),
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "gpu-policy-shapes", "namespace": "later"},
            "data": later,
        },
    )
    with WebhookServer("--kubeconfig", plane.kubeconfig, "--webhook-namespace=later") as server:
        plane.add_nodes(node("a2", "NVIDIA-A2", 1))
        wait_for(lambda: verdict(server, asks("a2")) == "fits", "the node")
        assert "shapes-not-read" in [line["event"] for line in server.log_lines()]
    assert plane.api.find(SHAPES.replace("/gpu-policy/", "/later/"))["data"] == later


def test_a_rotated_token_is_picked_up(plane):
    def token_for(account):
        plane.kubectl("create", "serviceaccount", account)
        plane.kubectl(
            "create",
            "clusterrolebinding",
            account,
            "--clusterrole=cluster-admin",
            f"--serviceaccount=default:{account}",
        )
        return plane.kubectl("create", "token", account).stdout.strip()

    client = Api(str(plane.write_kubeconfig("rotating", "expired")))
    with pytest.raises(ApiError, match="401"):
        client.call("GET", "/api/v1/nodes/t4")
    plane.write_kubeconfig("rotating", token_for("fresh"))
    wait_for(
        lambda: (
            "yes"
            in plane.kubectl(
                "auth", "can-i", "get", "nodes", "--as=system:serviceaccount:default:fresh", check=False
            ).stdout
        ),
        "RBAC",
    )
    assert client.call("GET", "/api/v1/nodes/t4")["metadata"]["name"] == "t4"


def test_lists_are_paged(plane, monkeypatch):
    plane.add_nodes(*(node(f"cpu-{number}") for number in range(5)))
    whole = [item["metadata"]["name"] for item in plane.api.items("/api/v1/nodes")]
    monkeypatch.setattr(api_module, "PAGE_SIZE", 2)
    assert len(list(plane.api.pages("/api/v1/nodes"))) >= 3
    assert [item["metadata"]["name"] for item in plane.api.items("/api/v1/nodes")] == whole


def test_a_heartbeat_is_no_change(plane, monkeypatch):
    """The watch's steps are taken by hand here, against the real API server."""
    monkeypatch.setattr(watch, "WATCH_SECONDS", 1)
    nodes = Watch(plane.api, "/api/v1/nodes", read_node)
    version = nodes._list()
    beat = {
        "status": {"conditions": [{"type": "Ready", "status": "False", "lastHeartbeatTime": "2026-01-01T00:00:00Z"}]}
    }
    plane.kubectl("patch", "node", "t4", "--subresource=status", "-p", json.dumps(beat))
    plane.kubectl("taint", "node", "t4", "node.kubernetes.io/not-ready:NoSchedule")
    plane.kubectl("label", "node", "t4", "team=vision")
    changes = []
    for event in plane.api.watch("/api/v1/nodes", version, 1):
        before = nodes.version
        nodes._apply(event["type"], event["object"])
        changes += [nodes.version - before] * (event["type"] != "BOOKMARK")
    assert changes == [0, 0, 1]


def test_410_gone_leads_to_a_new_list(own_plane):
    plane = own_plane
    plane.stop_api_server()  # so that it forgets the early versions
    plane.start_api_server()
    with pytest.raises(ApiError) as gone:
        list(plane.api.watch("/api/v1/nodes", "1", 1))
    assert gone.value.status == 410
    # This server starts every watch at that version, so it can learn of a node only by listing again.
    behind = (
        "from webhook.cluster.watch import Watch; from webhook.cli.main import main; follow = Watch._follow; "
        "Watch._follow = lambda self, version: follow(self, '1'); main()"
    )
    with WebhookServer("--kubeconfig", plane.kubeconfig, command=(sys.executable, "-c", behind)) as server:
        plane.add_nodes(node("a40", "NVIDIA-A40", 1))
        wait_for(lambda: verdict(server, asks("a40")) == "fits", "the new list")
