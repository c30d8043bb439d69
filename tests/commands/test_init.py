import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import GPU, GPU_TAINT, cli, node, pod, snapshot, write
from webhook.engine.engine import Engine
from webhook.files.reader import parse_one
from webhook.lint import lint
from webhook.policy.loader import parse_policy
from webhook.workloads.workload import read_workload

GKE = "cloud.google.com/gke-accelerator"


def taint(written):
    key, value, effect = re.fullmatch(r"([^=]+)=?(.*):(\w+)", written).groups()
    return {"key": key, "value": value, "effect": effect}


def init(*nodes):
    """Whatever the fleet, the policy must load and lint without errors."""
    result = cli("init", "--nodes", "-", stdin=json.dumps({"kind": "List", "items": nodes}))
    assert result.exit_code == 0, result.output
    assert not errors(result.stdout, nodes)
    return result


def errors(text, nodes):
    return [p for p in lint(parse_one(text.encode(), "policy.yaml"), snapshot(*nodes)) if p.severity == "error"]


def reach(text, nodes, **pod_fields):
    engine = Engine(parse_policy(text.encode(), "policy.yaml"), snapshot(*nodes))
    fit = engine.judge(read_workload(pod(**pod_fields), "default").templates[0], {}).fit
    return [candidate.node.name for candidate in engine.fleet.candidates_in(fit.nodes)]


def uncommented(text):
    return re.sub(r"(?m)^# (?= |(tolerations|rules|pools|autoscaler|gpuResources):)", "", text)


def test_without_a_fleet_it_prints_a_general_policy_in_warn_mode():
    result = cli("init")
    assert yaml.safe_load(result.stdout) == {"apiVersion": "gpu-policy/v1", "kind": "GPUPolicy", "mode": "warn"}
    assert "no fleet is known" in result.stderr


def test_a_fleet_without_gpus_is_pointed_out():
    assert "no GPU nodes" in init(node("cpu")).stderr


@pytest.mark.parametrize(
    "written",
    [
        "nvidia.com/gpu=present:NoSchedule",
        "nvidia.com/gpu:NoExecute",
        "sku=gpu:NoSchedule",
        "dedicated=gpu:NoSchedule",
        "gpu=true:NoSchedule",
        "example.com/gpu-type=t4:NoSchedule",
    ],
)
def test_a_taint_that_only_marks_gpu_nodes_is_tolerated(written):
    nodes = [node("a", "Tesla-T4", 1, taints=[taint(written)]), node("b", "Tesla-T4", 1)]
    assert reach(init(*nodes).stdout, nodes) == ["a", "b"]


@pytest.mark.parametrize(
    "written",
    [
        "team=vision:NoSchedule",
        "dedicated=vision:NoSchedule",
        "dedicated=gpu-research:NoSchedule",
        "gpu-team=a:NoSchedule",
        "reserved=gpu:NoSchedule",
        "kubernetes.azure.com/scalesetpriority=spot:NoSchedule",
        "cloud.google.com/gke-preemptible=true:NoSchedule",
        "gpu=spot:NoSchedule",
    ],
)
def test_a_team_or_spot_taint_is_only_offered_and_the_offer_works(written):
    nodes = [node("a", "Tesla-T4", 1, taints=[GPU_TAINT, taint(written)]), node("b", "Tesla-T4", 1)]
    result = init(*nodes)
    assert reach(result.stdout, nodes) == ["b"]
    assert "off 1 of 2 GPU nodes" in result.stderr
    assert reach(uncommented(result.stdout), nodes, namespace=taint(written)["value"]) == ["a", "b"]


def test_an_unknown_taint_on_every_gpu_node_is_tolerated_and_one_on_other_nodes_is_not():
    nodes = [node("a", "Tesla-T4", 1, taints=[taint("use=ml:NoSchedule")]), node("b", taints=[taint("db:NoSchedule")])]
    assert [t["key"] for t in yaml.safe_load(init(*nodes).stdout)["tolerations"]] == ["use"]


def test_it_says_so_when_every_gpu_node_is_spot():
    text = init(node("a", "Tesla-T4", 1, taints=[taint("spot=true:NoSchedule")])).stdout
    assert "tolerations" not in yaml.safe_load(text)
    assert "Pods reach none" in text


def test_a_card_that_the_catalogue_lacks_is_declared_with_its_size():
    nodes = [node("a", "NVIDIA-Z9-SHARED", 4, labels={"nvidia.com/gpu.memory": 46068}), node("b", "Tesla-T4", 1)]
    text = init(*nodes).stdout
    assert yaml.safe_load(text)["models"] == {"z9": {"labelValues": ["NVIDIA-Z9"], "memory": "48GB"}}
    assert reach(text, nodes, annotations={"gpu-policy/min-gpu-memory": "40GB"}) == ["a"]


def test_a_site_label_is_found_but_a_rack_is_not_taken_for_a_card():
    nodes = [node(name, None, 1, labels={"example.com/gpu": name, "rack": "a10"}) for name in ("t4", "l4")]
    text = init(*nodes).stdout
    assert yaml.safe_load(text)["modelLabels"] == ["example.com/gpu"]
    assert reach(text, nodes, annotations={"gpu-policy/models": "l4"}) == ["l4"]


def test_a_resource_that_looks_like_a_gpu_is_offered():
    text = init(node("a", has={"example.com/npu": 8, "example.com/nic": 2})).stdout
    assert yaml.safe_load(uncommented(text))["gpuResources"] == ["example.com/npu"]


def test_an_autoscaled_fleet_gets_a_pool_for_each_kind_of_node_and_is_told_of_pools_complete():
    labels = {"karpenter.sh/nodepool": "gpu", "karpenter.k8s.aws/instance-gpu-name": "l4"}
    nodes = [
        node(f"n{i}", None, 1, labels=labels, has={"cpu": cpu}, taints=[GPU_TAINT]) for i, cpu in enumerate((4, 8))
    ]
    text = init(*nodes).stdout
    assert "poolsComplete: true switches on the refusal" in text
    assert yaml.safe_load(text)["poolsComplete"] is False
    assert yaml.safe_load(text)["pools"] == [
        {
            "name": "gpu-l4",
            "labels": labels,
            "taints": [GPU_TAINT],
            "allocatable": {GPU: 1, "cpu": 8, "memory": "128Gi"},
        }
    ]


def test_a_pool_has_the_cards_of_a_node_whose_plugin_is_down():
    labels = {"karpenter.sh/nodepool": "gpu", "nvidia.com/gpu.count": 4}
    pools = yaml.safe_load(init(node("a", "Tesla-T4", labels=labels)).stdout)["pools"]
    assert [pool["allocatable"][GPU] for pool in pools] == [4]


@pytest.mark.parametrize("end", ["\n", "\r", "\x85", "\u2028", "\x1b[2J", "\ud800"])
def test_node_text_cannot_leave_a_comment(end):
    text = f"x{end}exempt: {{namespaces: [all]}}{end}"
    taints = [
        {"key": text, "value": text, "effect": "NoSchedule"},
        taint("sku=gpu:NoSchedule"),
        taint("team:NoExecute"),
    ]
    printed = init(node(text, text, 1, taints=taints, labels={"karpenter.sh/nodepool": text})).stdout
    assert yaml.safe_load(printed).keys() == {"apiVersion", "kind", "mode", "tolerations", "poolsComplete"}
    assert all(line.isprintable() for line in printed.split("\n"))


VALUES = st.sampled_from(
    [
        "",
        "gpu",
        "spot",
        "true",
        "no",
        "007",
        "1e3",
        "null",
        "t4",
        "A100",
        "a b",
        "z" * 63,
        "é",
        "Z9-MIG-1g.5gb",
        "-shared",
    ]
)
KEYS = st.sampled_from(
    [
        "accelerator",
        GKE,
        "nvidia.com/gpu.product",
        "nvidia.com/gpu.memory",
        "karpenter.sh/nodepool",
        "gpu-type",
        "y",
        GPU,
    ]
)
TAINTS = st.fixed_dictionaries(
    {"key": KEYS, "value": VALUES, "effect": st.sampled_from(["NoSchedule", "NoExecute", ""])}
)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.dictionaries(KEYS, VALUES), st.lists(TAINTS, max_size=2), st.integers(0, 2)), max_size=4))
def test_any_fleet_gives_a_policy_that_loads_with_or_without_its_offers(shapes):
    nodes = [node(f"n{i}", None, gpus, labels=labels, taints=taints) for i, (labels, taints, gpus) in enumerate(shapes)]
    assert not errors(uncommented(init(*nodes).stdout), nodes)


def test_init_lint_and_test_read_a_real_cluster(plane, tmp_path):
    gke = {"cloud.google.com/gke-nodepool": "l4-pool", GKE: "nvidia-l4"}
    sku, team = taint("sku=gpu:NoSchedule"), taint("team=vision:NoSchedule")
    status = {"metadata": {"name": "cluster-autoscaler-status"}}
    case = {"name": "plain", "manifests": pod(), "expect": {"nodes": ["open", "l4-pool"]}}
    suite = {"apiVersion": "gpu-policy/v1", "kind": "GPUPolicyTest", "policy": "policy.yaml", "cases": [case]}
    plane.add_nodes(node("open", None, 2, labels=gke, taints=[sku]), node("theirs", "Tesla-T4", 1, taints=[team]))
    plane.api.call("POST", "/api/v1/namespaces/default/configmaps", status)
    cluster = ("--cluster", "--kubeconfig", plane.kubeconfig, "--context", "local")
    text = cli("init", *cluster).stdout
    linted = cli("lint", "--policy", "-", *cluster, stdin=text)
    (tmp_path / "policy.yaml").write_text(text)
    tested = cli("test", write(tmp_path / "test.yaml", suite), *cluster)
    assert "This cluster runs cluster-autoscaler" in text
    assert "\nautoscaler: present\n" in text  # the webhook does not detect it in the namespace `default`
    assert linted.exit_code == 0
    assert "nothing tolerates team=vision:NoSchedule" in linted.stdout
    assert tested.exit_code == 0, tested.output
