"""Packing, whole cards and the RuntimeClass in init, lint, test, explain, audit and can-i."""

import json

import pytest
import yaml

from tests.builders import GPU, GPU_TAINT, cli, engine, node, pod, policy_text, write
from tests.commands.test_init import init, uncommented
from tests.commands.test_lint import problems
from tests.engine.judging import judged, patched, rule, wants
from tests.karpenter.pools import FAMILY, among, node_pool
from tests.kube.objects import daemonset, runtime_class
from webhook.engine.queries.can_i import read_allowance

LARGE = node("large", "NVIDIA-L4", 8, taints=[GPU_TAINT])
SMALL = node("small", "Tesla-T4", 1, taints=[GPU_TAINT])
SHARING = {"nvidia.com/gpu.sharing-strategy": "time-slicing"}
SHARED = node("shared", "NVIDIA-L4-SHARED", 8, labels=SHARING, taints=[GPU_TAINT])
POOL = node_pool(among(FAMILY, "g6"), taints=[GPU_TAINT])
NVIDIA, PLUGIN = runtime_class("nvidia"), daemonset("nvdp-nvidia-device-plugin", {}, runtimeClassName="nvidia")
PACK_RULE, RUNTIME_RULE = (
    {"name": "pack", "pack": True},
    {"name": "nvidia-runtime", "set": {"runtimeClassName": "nvidia"}},
)


def proposed(*objects):
    """Returns the rules that init turns on, and those that it offers in comments."""
    text = init(*objects).stdout
    active = yaml.safe_load(text).get("rules", [])
    offered = yaml.safe_load(uncommented(text))["rules"]
    return active, [each for each in offered if each not in active and each["name"] != "small-jobs"]


def codes(*rules, nodes):
    return [f"{problem.severity} {problem.code}" for problem in problems(*rules, nodes=nodes)]


def test_init_proposes_packing_for_nodes_of_several_cards_and_only_offers_it_where_it_could_harm():
    assert proposed(LARGE, SMALL) == ([PACK_RULE], [])
    assert proposed(SMALL, SHARED) == ([], [])
    assert proposed(LARGE, SHARED) == proposed(LARGE, POOL) == ([], [PACK_RULE])


def test_init_proposes_the_device_plugins_runtime_class_and_lint_misses_it():
    assert proposed(SMALL, NVIDIA, PLUGIN) == ([RUNTIME_RULE], [])
    assert proposed(SMALL, node("amd", has={"amd.com/gpu": 1}), NVIDIA, PLUGIN) == ([], [RUNTIME_RULE])
    assert codes(nodes=[SMALL, NVIDIA, PLUGIN]) == ["warning no-runtime-class"]
    assert codes(RUNTIME_RULE, nodes=[SMALL, NVIDIA, PLUGIN]) == []


@pytest.mark.parametrize(
    "objects",
    [
        [PLUGIN],
        [NVIDIA, daemonset("nvidia-device-plugin", {"cpu": "1"})],
        [NVIDIA, daemonset("dcgm-exporter", {}, runtimeClassName="nvidia")],
        [runtime_class("kata"), daemonset("nvidia-device-plugin", {}, "tenant", runtimeClassName="kata")],
    ],
)
def test_no_runtime_class_is_proposed_without_both_signs(objects):
    assert proposed(SMALL, *objects) == ([], [])
    assert codes(nodes=[SMALL, *objects]) == []


def test_a_snapshot_keeps_the_plugins_runtime_class(tmp_path):
    saved = cli("fleet", "--nodes", write(tmp_path / "nodes.yaml", SMALL, NVIDIA, PLUGIN), "--output", "yaml").stdout
    assert "runtimeClassName: nvidia" in cli("init", "--nodes", "-", stdin=saved).stdout


@pytest.mark.parametrize(
    ("more", "nodes", "expected"),
    [
        ({}, [LARGE, SMALL], []),
        ({}, None, []),
        ({}, [LARGE, SHARED], ["warning harmful-packing"]),
        ({"wholeCards": True}, [LARGE, SHARED], []),
        ({}, [LARGE, POOL], ["warning harmful-packing"]),
        ({}, [SMALL], ["warning unused-packing"]),
        ({"set": {"schedulerName": "volcano"}}, [LARGE], ["warning unused-packing"]),
        ({"preferredModels": "l4"}, [LARGE, SMALL], ["warning unused-packing"]),
    ],
)
def test_lint_warns_where_packing_does_harm_or_nothing(more, nodes, expected):
    assert [code for code in codes({"pack": True, **more}, nodes=nodes) if code != "info packed-replicas"] == expected


def test_lint_finds_whole_cards_that_no_node_has():
    assert codes({"wholeCards": True, "allowedModels": "l4"}, nodes=[SMALL, SHARED]) == ["error no-card"]
    assert codes({"wholeCards": True}, nodes=[SMALL, SHARED]) == []


@pytest.fixture
def files(tmp_path):
    (tmp_path / "policy.yaml").write_text(policy_text(**rule(pack=True, wholeCards=True)))
    return "--policy", tmp_path / "policy.yaml", "--nodes", write(tmp_path / "nodes.yaml", LARGE, SMALL, SHARED)


def test_a_policy_test_sees_both(files, tmp_path):
    expect = {"nodes": ["large", "small"], "pod": {"metadata": {"labels": {"gpu-policy/pack": "true"}}}}
    suite = {"apiVersion": "gpu-policy/v1", "kind": "GPUPolicyTest", "policy": "policy.yaml", "fleet": "nodes.yaml"}
    write(tmp_path / "test.yaml", suite | {"cases": [{"name": "both", "manifests": pod(), "expect": expect}]})
    assert "1 passed, 0 failed" in cli("test", tmp_path / "test.yaml").output


def test_explain_shows_what_they_add_and_why_a_pod_is_not_packed(files):
    said = cli("explain", "-", *files, stdin=json.dumps(pod())).stdout
    assert "podAffinity to nodes with packed pods of any namespace" in said
    assert "sharing-strategy NotIn [mps, time-slicing]" in said
    said = cli("explain", "-", *files, stdin=json.dumps(pod(annotations=wants(prefer_models="t4")))).stdout
    assert "It is not packed, because it prefers some nodes" in said


def audited(files, tmp_path, on, placed_under, *flags):
    made = pod(namespace="default")
    running = patched(made, judged(made, [LARGE, SMALL, SHARED], **placed_under))
    running["spec"]["nodeName"] = on
    dump = write(tmp_path / "pods.yaml", running | {"status": {"phase": "Running"}})
    output = json.loads(cli("audit", *files, "--pods", dump, "--output", "json", *flags).stdout)
    return [(change["type"], change["message"]) for each in output["owners"] for change in each["changes"]]


def test_audit_reports_what_the_two_fields_change_and_nothing_once_they_hold(files, tmp_path):
    changes = audited(files, tmp_path, "shared", {})
    assert [kind for kind, _ in changes] == ["forbidden-card", "moved", "moved"]
    assert changes[1][1].startswith("loses shared")
    assert changes[2][1] == "pack is true (was unset)"
    both = rule(pack=True, wholeCards=True)
    assert audited(files, tmp_path, "large", both) == []
    assert audited(files, tmp_path, "shared", {}, "--baseline", files[1]) == []
    files[1].write_text(policy_text(**rule()))
    assert [said for _, said in audited(files, tmp_path, "large", both)] == [
        "gains shared (l4)",
        "pack is unset (was true)",
    ]


def test_can_i_lists_the_fields_and_offers_no_shared_card():
    allowance = read_allowance(engine([LARGE, SHARED], **rule(pack=True, wholeCards=True)), "default", {}, {})
    assert allowance["rules"] == [{"name": "team", "wholeCards": True, "pack": True, "mode": "enforce"}]
    assert [(offer["resource"], offer["unit"]) for offer in allowance["models"]] == [(GPU, "cards")]
