"""Large objects and ways round the rules, through the real API server."""

import json
import threading

import pytest

from dev import large_objects
from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU_TAINT, cli, node, pod, policy_text
from tests.cluster.helpers import refusal
from webhook.cluster.registration import MUTATING_NAME

GATES = [{"name": "example.com/wait"}]


@pytest.fixture(scope="module")
def server(module_plane, tmp_path_factory):
    policy = tmp_path_factory.mktemp("policy") / "policy.yaml"
    ban = {"name": "ban", "forbiddenModels": ["a100", "h100", "h200", "b200"]}
    free = {"match": {"excludeNamespaces": ["free"]}}
    policy.write_text(policy_text(checks={"visible-devices": "deny"}, rules=[ban | free]))
    cards = {"t4": "Tesla-T4", "h100": "NVIDIA-H100-80GB-HBM3"}
    module_plane.add_nodes(*(node(name, product, 8, taints=[GPU_TAINT]) for name, product in cards.items()))
    module_plane.kubectl("create", "namespace", "free")
    with WebhookServer("--policy", policy, "--kubeconfig", module_plane.kubeconfig) as running:
        running.register(module_plane, "--policy", policy)
        running.policy = policy
        yield running


@pytest.fixture
def cluster(module_plane, server):
    return module_plane


@pytest.mark.parametrize("terms", [200, 400])
def test_a_pod_with_many_terms_under_a_ban_is_placed_and_stored(cluster, terms):
    made = large_objects.terms(terms)
    made["metadata"]["name"] = f"terms-{terms}"
    cluster.create_pod(made)
    assert cluster.bound_node(f"terms-{terms}") == "t4"


def test_others_are_admitted_while_one_author_sends_the_worst_in_a_loop(cluster):
    worst = [large_objects.keys_and_terms(8000), large_objects.near_misses(3000), large_objects.model_expressions(8000)]
    done, answers = threading.Event(), []

    def send():
        while not done.is_set() and len(answers) < 300:
            answers.append(refusal(cluster, worst[len(answers) % len(worst)]))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        others = []
        while sender.is_alive() and (len(answers) < 2 * len(worst) or len(others) < 20):
            others.append(refusal(cluster, pod()))
    finally:
        done.set()
        sender.join()
    assert set(others) == {None}
    assert "too-complex" in answers[0]


def test_kubectl_debug_cannot_take_the_cards(cluster):
    cluster.create_pod(pod("debugged", limits={"cpu": "1"}))

    def debug(*flags):
        return cluster.kubectl("debug", "debugged", "--image=example/shell", "--profile=general", *flags, check=False)

    assert "[visible-devices]" in debug("--env=NVIDIA_VISIBLE_DEVICES=all").stderr
    assert debug("--env=NVIDIA_VISIBLE_DEVICES=none").returncode == debug().returncode == 0


@pytest.mark.parametrize(
    "annotations", [{"gpu-fraction": "+0.5"}, {"gpu-fraction": "5e-1"}, {"gpu-memory": "+8"}], ids=json.dumps
)
def test_every_number_that_kai_reads_makes_a_gpu_pod(cluster, annotations):
    placed = cluster.create_pod(pod(limits={}, annotations=annotations), dry_run=True)
    assert "NVIDIA-H100-80GB-HBM3" in json.dumps(placed["spec"]["affinity"])


def test_a_gated_pod_cannot_be_given_a_gpu_later(cluster):
    cluster.create_pod(pod("gated", limits={}, schedulingGates=GATES))
    refused = cluster.kubectl("annotate", "pod", "gated", "gpu-fraction=0.5", check=False).stderr
    assert "[placement-undone]" in refused
    assert "create it with this request" in refused
    cluster.kubectl("annotate", "pod", "gated", "note=anything")


def test_a_gated_pod_that_was_placed_may_change_its_share(cluster):
    cluster.create_pod(pod("placed", limits={}, annotations={"gpu-fraction": "0.5"}, schedulingGates=GATES))
    cluster.kubectl("annotate", "--overwrite", "pod", "placed", "gpu-fraction=0.25")


def test_check_and_kubectl_both_refuse_an_unquoted_annotation(cluster, tmp_path):
    path = tmp_path / "pod.yaml"
    path.write_text(json.dumps(pod(annotations={"gpu-policy/min-gpu-memory": 40}), indent=1))
    assert cluster.kubectl("create", "--dry-run=server", "-f", path, check=False).returncode == 1
    checked = cli("check", path)
    assert (checked.exit_code, f"at {path}:7" in checked.stdout) == (1, True)


def test_skipped_mutation_is_named_as_the_cause(cluster, server):
    cluster.kubectl("delete", "mutatingwebhookconfiguration", MUTATING_NAME)
    try:
        message = wait_for(lambda: refusal(cluster, pod(namespace="free")), "mutation to stop")
    finally:
        server.register(cluster, "--policy", server.policy)
    assert "lacks the toleration nvidia.com/gpu:NoSchedule" in message
    assert "[placement-undone]" in message
