import json

import pytest
from click.testing import CliRunner

from tests.builders import GPU, GPU_TAINT, cli, node, pod, policy_text, write
from tests.commands.running import owned_by, replica, running
from webhook.cli.columns import bar
from webhook.cli.main import main
from webhook.fleet.snapshot import load_snapshot

A100, T4 = "NVIDIA-A100-SXM4-40GB", "Tesla-T4"
COUNT = "nvidia.com/gpu.count"
NO_PODS = {"kind": "List", "items": []}


@pytest.fixture
def fleet(tmp_path):
    def run(nodes, pods=None, *flags):
        given = () if pods is None else ("--pods", write(tmp_path / "pods.json", *(pods or [NO_PODS])))
        return cli("fleet", "--nodes", write(tmp_path / "nodes.json", *nodes), *given, *flags)

    return run


@pytest.fixture
def report(fleet):
    return lambda nodes, pods=None: json.loads(fleet(nodes, pods, "-o", "json").stdout)


def test_models_add_up_their_nodes(report):
    nodes = [node("a", A100, 8), node("b", A100, 4), node("cpu")]
    found = report(nodes, [running("x", "a", limits={GPU: 6}), running("y", "b")])
    stock = {"name": GPU, "unit": "cards", "total": 12, "allocated": 7, "free": 5, "largestPod": 8, "largestPodNow": 3}
    assert found["models"] == [
        {"model": "a100-40gb", "memoryGB": 40, "sharing": "whole", "nodes": 2, "cards": 12, "resources": [stock]}
    ]
    assert [row["name"] for row in found["nodes"]] == ["a", "b"]


def test_only_bound_unfinished_pods_hold_cards(report):
    pods = [running(phase.lower(), "a", phase) for phase in ("Succeeded", "Failed", "Pending", "Running")]
    found = report([node("a", T4, 8)], [*pods, pod("unbound"), pods[-1]])
    assert found["models"][0]["resources"][0]["allocated"] == 2


def test_an_init_container_is_not_added_to_the_others(report):
    init = [{"name": "warm", "resources": {"limits": {GPU: 2}}}]
    assert report([node("a", T4, 4)], [running("x", "a", initContainers=init)])["workloads"][0]["amount"] == 2


def test_nothing_is_free_on_a_cordoned_node(report):
    found = report([node("a", T4, 4, unschedulable=True), node("b", T4, 2)], [])
    stock = found["models"][0]["resources"][0]
    assert (stock["total"], stock["free"], stock["largestPod"], stock["largestPodNow"]) == (6, 2, 4, 2)
    assert [row["schedulable"] for row in found["nodes"]] == [False, True]


def test_unknown_allocation_is_not_shown_as_free(fleet, report):
    shown, found = fleet([node("a", T4, 4)]), report([node("a", T4, 4)])
    assert "allocation is unknown" in shown.stderr
    assert "FREE" not in shown.stdout
    assert found["workloads"] is None
    assert found["models"][0]["resources"][0]["free"] is None


SMALL, LARGE, ACK = "nvidia.com/mig-1g.5gb", "nvidia.com/mig-3g.20gb", "aliyun.com/gpu-mem"
SHARED = {
    "time-slicing": (
        node("a", T4 + "-SHARED", 8, labels={COUNT: 2, "nvidia.com/gpu.replicas": 4}),
        {GPU: 1},
        (2, [(GPU, "replicas", 8, 7, 8)]),
    ),
    "MIG single": (
        node("a", A100 + "-MIG-1g.5gb", 14, labels={COUNT: 14}),
        {GPU: 1},
        (None, [(GPU, "slices", 14, 13, 14)]),
    ),
    "MIG mixed": (
        node("a", A100, 1, labels={COUNT: 2}, has={SMALL: 4, LARGE: 1}),
        {SMALL: 1},
        (2, [(GPU, "cards", 1, 1, 1), (SMALL, "slices", 4, 3, 4), (LARGE, "slices", 1, 1, 1)]),
    ),
    "ACK shared": (
        node("a", T4, has={ACK: 60, "aliyun.com/gpu-count": 4}),
        {ACK: 10},
        (4, [(ACK, "GiB", 60, 50, 15)]),
    ),
    "HAMi": (
        node("a", T4, 20, labels={COUNT: 2}),
        {GPU: 1, "nvidia.com/gpumem": 3000},
        (2, [(GPU, "shares", 20, 19, 2)]),
    ),
    "Volcano vGPU": (
        node("a", T4, labels={COUNT: 2}, has={"volcano.sh/vgpu-number": 20, "volcano.sh/vgpu-memory": 30720}),
        {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 720},
        (2, [("volcano.sh/vgpu-memory", "MiB", 30720, 30000, 15360), ("volcano.sh/vgpu-number", "shares", 20, 19, 2)]),
    ),
}


@pytest.mark.parametrize("sharing", SHARED)
def test_parts_of_cards_are_not_counted_as_cards(report, sharing):
    shared, limits, expected = SHARED[sharing]
    (model,) = report([shared], [running("x", "a", limits=limits)])["models"]
    stocks = [(s["name"], s["unit"], s["total"], s["free"], s["largestPod"]) for s in model["resources"]]
    assert (model["sharing"], (model["cards"], stocks)) == (sharing, expected)


def test_a_silent_or_ailing_device_plugin_is_named(fleet):
    nodes = [node("down", T4, labels={COUNT: 4}), node("ill", T4, 3, labels={COUNT: 4}), node("well", T4, 4)]
    warnings = [line for line in fleet(nodes, [running("x", "down")]).stdout.splitlines() if "warning" in line]
    assert warnings == [
        "warning: node down: its device plugin advertises nothing",
        "warning: node ill: it advertises 3 of 4 nvidia.com/gpu",
    ]


def test_pods_are_counted_under_their_top_owner(report):
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "nightly-1"}}
    pods = [
        replica("web", 1, "a"),
        replica("web", 2, "a"),
        owned_by(running("nightly-1-x", "a"), "Job", "nightly-1", "batch/v1"),
        owned_by(job, "CronJob", "nightly", "batch/v1"),
        running("bare", "gone"),
    ]
    held = [(w["kind"], w["name"], w["model"], w["pods"]) for w in report([node("a", T4, 4)], pods)["workloads"]]
    assert held == [("CronJob", "nightly", "t4", 1), ("Deployment", "web", "t4", 2), ("Pod", "bare", None, 1)]


def test_the_policy_names_a_sites_cards_and_pools(fleet, tmp_path):
    pools = [{"name": "burst", "labels": {"nvidia.com/gpu.product": T4}, "allocatable": {GPU: 1}}]
    models = {"lab-card": {"labelValues": ["proto-7"], "memory": "48GB"}}
    (tmp_path / "policy.yaml").write_text(policy_text(models=models, pools=pools))
    shown = fleet([node("a", "proto-7", 2)], None, "--policy", tmp_path / "policy.yaml").stdout
    assert shown.splitlines()[1].split()[:2] == ["lab-card", "48GB"]
    assert "pool burst t4 1 0" in " ".join(shown.split())


def test_the_snapshot_reads_back_to_the_same(fleet, tmp_path):
    objects = [
        node("a", T4, 4, taints=[GPU_TAINT], labels={"yes": "no", "n": "010"}, unschedulable=True),
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "labels": {"tier": "1"}}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status"}},
    ]
    saved = tmp_path / "fleet.yaml"
    saved.write_text(fleet(objects, None, "-o", "yaml").stdout)
    assert load_snapshot(str(saved)) == load_snapshot(str(tmp_path / "nodes.json"))
    assert cli("fleet", "--nodes", saved, "-o", "yaml").stdout == saved.read_text()


def test_names_are_printed_as_text(fleet):
    shown = fleet([node("[red]a\x1b[2J\nb", T4, labels={COUNT: 1})], []).stdout
    assert shown.count(r"[red]a\x1b[2J\nb") == 2


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color_turns_colour_off(tmp_path, no_color):
    nodes = write(tmp_path / "nodes.json", node("a", T4, labels={COUNT: 1}))
    shown = CliRunner().invoke(main, ["fleet", "--nodes", str(nodes)], env={"NO_COLOR": no_color}, color=True).stdout
    assert ("\x1b[" in shown) == (not no_color)


def test_a_cluster_without_gpus_says_so(fleet):
    assert fleet([node("cpu")], []).stdout == "1 node, 0 with GPUs\n"


@pytest.mark.parametrize(
    ("pods", "error"),
    [
        ([node("a")], "pods.json:1: there are no Pods here"),
        ([running("x", "a", containers="main")], "pods.json:8: spec.containers must be a list"),
    ],
)
def test_a_bad_pod_list_is_an_error_with_its_line(fleet, pods, error):
    done = fleet([node("a", T4, 1)], pods)
    assert done.exit_code == 2
    assert error in done.stderr


def test_with_no_cluster_to_read_it_asks_for_nodes():
    done = cli("fleet")
    assert done.exit_code == 2
    assert "or --nodes to work without a cluster" in done.stderr


@pytest.mark.parametrize(
    ("amounts", "drawn"), [((1, 999, 1000), "█░░░░░░░"), ((999, 1, 1000), "███████░"), ((2, 2, 8), "██░░····")]
)
def test_a_bar_shows_even_the_smallest_part(amounts, drawn):
    assert bar(*amounts).text == drawn
