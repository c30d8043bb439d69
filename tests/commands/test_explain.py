import json

import jsonpatch
import pytest

from tests.builders import GPU, GPU_TAINT, PRODUCT, cli, node, pod, policy_text, write
from tests.commands.running import running, workload

A100, T4 = "NVIDIA-A100-SXM4-40GB", "Tesla-T4"
RESERVED = {"key": "team", "value": "vision", "effect": "NoSchedule"}
FLEET = [
    node("a100-1", A100, 8, taints=[GPU_TAINT]),
    node("a100-2", A100, 8, taints=[GPU_TAINT]),
    node("cpu-1"),
    node("h100-1", "NVIDIA-H100-80GB-HBM3", 8, taints=[RESERVED]),
    node("t4-1", T4, 2),
]


@pytest.fixture
def explain(tmp_path):
    def run(obj, *flags, nodes=FLEET, pods=None, volcano=None, **policy):
        (tmp_path / "policy.yaml").write_text(policy_text(**policy))
        if nodes is not None:
            flags += ("--nodes", write(tmp_path / "nodes.json", *nodes))
        if pods is not None:
            flags += ("--pods", write(tmp_path / "pods.json", *pods))
        if volcano is not None:
            (tmp_path / "volcano.conf").write_text(volcano)
            flags += ("--volcano-config", tmp_path / "volcano.conf")
        return cli("explain", write(tmp_path / "pod.json", obj), "--policy", tmp_path / "policy.yaml", *flags)

    return run


@pytest.fixture
def ranking(explain):
    return lambda obj, **given: json.loads(explain(obj, "-o", "json", **given).stdout)["results"][0]["nodes"]


def row(done, name):
    return next(" ".join(line.split()) for line in done.stdout.splitlines() if line.strip().startswith(name))


def test_each_shape_says_what_stops_the_pod(explain):
    done = explain(pod(limits={GPU: 4}), "--all-nodes", pods=[running("x", "a100-1", limits={GPU: 6})])
    assert done.exit_code == 0
    assert row(done, "a100-2") == "a100-2, a100-1 8 x a100-40gb yes on 1 of 2"
    assert row(done, "cpu-1") == "cpu-1 none no has no nvidia.com/gpu"
    assert row(done, "h100-1") == "h100-1 8 x h100 no taint team=vision:NoSchedule"
    assert row(done, "t4-1") == "t4-1 2 x t4 no needs 4 nvidia.com/gpu, has 2"


@pytest.mark.parametrize(
    ("fields", "rule", "why"),
    [
        ({}, {"forbiddenModels": ["t4"]}, 'rule "team" rules the card out'),
        ({}, {"defaultModels": ["a100"]}, f'rule "team" adds {PRODUCT}={A100}'),
        ({"annotations": {"gpu-policy/models": "a100"}}, {}, "the pod's annotations rule it out"),
        ({"nodeSelector": {PRODUCT: A100}}, {}, f"it selects {PRODUCT}={A100}"),
        ({"nodeName": "a100-1"}, {}, "it names node a100-1"),
    ],
)
def test_an_obstacle_names_who_put_it_there(explain, fields, rule, why):
    done = explain(pod(**fields), "--all-nodes", rules=[{"name": "team", **rule}])
    assert row(done, "t4-1") == f"t4-1 2 x t4 no {why}"


def test_only_the_nodes_that_come_nearest_are_shown(explain):
    def shown(**fields):
        table = explain(pod(**fields)).stdout.partition("WHAT STOPS IT\n")[2]
        return [line.split()[0] for line in table.splitlines()]

    assert shown(limits={GPU: 4}, nodeSelector={PRODUCT: T4}) == ["t4-1", "--all-nodes"]
    assert {"h100-1", "t4-1", "cpu-1"}.intersection(shown(nodeSelector={"pool": "absent"})) == {"h100-1", "t4-1"}


def test_rules_are_shown_with_what_each_adds(explain):
    rules = [
        {"name": "batch", "set": {"schedulerName": "volcano"}},
        {"name": "soon", "mode": "warn", "forbiddenModels": ["t4"]},
        {"name": "other", "match": {"namespaces": ["elsewhere"]}},
    ]
    shown = explain(pod(), rules=rules).stdout
    assert 'Rule "batch" matches, and adds:\n    schedulerName volcano\n' in shown
    assert 'Rule "soon" matches in warn mode, and adds nothing.' in shown
    assert "toleration nvidia.com/gpu:NoSchedule" in shown
    assert '"other"' not in shown


def test_a_rule_does_not_get_the_credit_for_an_annotation(explain):
    done = explain(pod(annotations={"gpu-policy/models": "a100"}), rules=[{"name": "team", "forbiddenModels": ["t4"]}])
    assert f"nodeSelector {PRODUCT}={A100} (with the pod's annotations)" in done.stdout


@pytest.mark.parametrize("models", ["a100", "t4", "h100", "l4"])
@pytest.mark.parametrize("gpus", [1, 4, 9])
def test_it_agrees_with_check(explain, tmp_path, models, gpus):
    done = explain(pod(limits={GPU: gpus}, annotations={"gpu-policy/models": models}), "-o", "json")
    checked = cli("check", tmp_path / "pod.json", "--nodes", tmp_path / "nodes.json", "-o", "json")
    (result,) = json.loads(done.stdout)["results"]
    assert any(entry["fits"] for entry in result.pop("nodes")) == (result["fit"] == "fits")
    assert ([result], done.exit_code) == (json.loads(checked.stdout)["results"], checked.exit_code)


def test_a_busy_node_still_fits_and_comes_after_those_with_room(ranking):
    nodes = [node("busy", T4, 1), node("cordoned", T4, 1, unschedulable=True), node("cpu"), node("idle", T4, 1)]
    assert ranking(pod(), nodes=nodes, pods=[running("x", "busy")]) == [
        {"name": "idle", "fits": True, "room": True, "score": None},
        {"name": "busy", "fits": True, "room": False, "score": None},
        {"name": "cordoned", "fits": True, "room": False, "score": None},
        {"name": "cpu", "fits": False, "room": False, "score": None},
    ]


def test_room_is_unknown_without_pods(explain, ranking):
    assert "allocation is unknown" in explain(pod()).stderr
    assert ranking(pod())[0]["room"] is None


def test_a_running_pod_is_not_in_its_own_way(ranking):
    itself = running("x", "a")
    assert ranking(itself, nodes=[node("a", T4, 1)], pods=[itself])[0]["room"] is True


def test_shared_memory_must_fit_one_card(explain):
    nodes = [node("a", T4, has={"aliyun.com/gpu-mem": 60, "aliyun.com/gpu-count": 4})]
    done = explain(pod(limits={"aliyun.com/gpu-mem": 20}), nodes=nodes)
    assert row(done, "a ") == "a t4: 60 aliyun.com/gpu-mem no needs 20 aliyun.com/gpu-mem on one card, has 15"
    assert row(explain(pod(), nodes=nodes), "a ") == "a t4 (ACK shared) no has no nvidia.com/gpu"


def test_a_declared_pool_is_shown_but_is_not_a_node(explain, ranking):
    pools = [{"name": "burst", "labels": {PRODUCT: A100}, "allocatable": {GPU: 16}}]
    assert row(explain(pod(limits={GPU: 16}), pools=pools), "pool") == "pool burst 16 x a100-40gb yes"
    assert len(ranking(pod(), pools=pools)) == len(FLEET)


def test_an_ordinary_pod_gets_no_toleration(ranking):
    assert [entry["name"] for entry in ranking(workload("web", limits={})) if entry["fits"]] == ["cpu-1", "t4-1"]


def test_without_a_fleet_only_the_rules_are_shown(explain):
    done = explain(pod(), nodes=None)
    assert "no fleet is known" in done.stderr
    assert done.stdout.endswith("No rule matches.\n")


@pytest.mark.parametrize(
    ("fields", "code"), [({"tolerations": "all"}, "invalid-field"), ({"limits": {GPU: 0.5}}, "fractional-gpu")]
)
def test_a_malformed_pod_gets_its_finding_and_no_nodes(explain, fields, code):
    done = explain(pod(**fields))
    assert done.exit_code == 1
    assert f"[{code}]" in done.stdout
    assert "FITS" not in done.stdout


def test_names_are_printed_as_text(explain):
    shown = explain(pod("[red]x\x1b[2J"), nodes=[node("a\x1b[2J", T4, 1)], volcano=binpack()).stdout
    assert r"[red]x\x1b[2J" in shown
    assert shown.count(r"a\x1b[2J") == 3


def binpack(**arguments):
    lines = "".join(f"      binpack.{key}: {value}\n" for key, value in arguments.items())
    return f"actions: allocate\ntiers:\n- plugins:\n  - name: binpack\n    arguments:\n{lines}"


def config_map(configuration):
    indented = "".join(f"    {line}\n" for line in configuration.splitlines())
    return f"apiVersion: v1\nkind: ConfigMap\ndata:\n  volcano-scheduler.conf: |\n{indented}"


def asking(cpu, gpus):
    return {"limits": {"cpu": cpu, "memory": "1Gi", **({GPU: gpus} if gpus else {})}}


def experiment(cpu_weight, gpu_weight):
    """Two equal nodes: one is ahead in CPUs, and the other in GPUs."""
    return {
        "nodes": [node(name, gpus=8, has={"cpu": 16}) for name in ("las1", "las2")],
        "pods": [running("cpus", "las1", **asking(8, 0)), running("gpus", "las2", **asking(1, 4))],
        "volcano": binpack(weight=100, cpu=cpu_weight, memory=0, resources=GPU, **{f"resources.{GPU}": gpu_weight}),
    }


@pytest.mark.parametrize(
    ("weights", "gpus", "scores", "verdict"),
    [
        ((1, 0), 0, [("las1", 5625), ("las2", 1250)], "Binpack prefers las1."),
        ((1, 0), 1, [("las1", 5625), ("las2", 1250)], "Binpack prefers las1."),
        ((0, 1), 1, [("las2", 6250), ("las1", 1250)], "Binpack prefers las2."),
        ((0, 1), 0, [("las1", 0), ("las2", 0)], "Binpack alone is a tie between las1, las2."),
    ],
)
def test_the_weights_decide_between_two_nodes(explain, ranking, weights, gpus, scores, verdict):
    new = pod(**asking(1, gpus))
    assert [(entry["name"], entry["score"]) for entry in ranking(new, **experiment(*weights))] == scores
    shown = explain(new, **experiment(*weights)).stdout
    assert verdict in shown
    assert "Other plugins" in shown


def test_the_config_map_gives_the_same_scores(ranking):
    given, new = experiment(0, 1), pod(**asking(1, 1))
    assert ranking(new, **given | {"volcano": config_map(given["volcano"])}) == ranking(new, **given)


@pytest.mark.parametrize("arguments", [{}, {"cpu": -5}])
def test_by_default_cpu_and_memory_count_and_gpus_do_not(explain, ranking, arguments):
    given, new = experiment(0, 0) | {"volcano": binpack(**arguments)}, pod(**asking(1, 1))
    assert ranking(new, **given)[0]["score"] == 100 * (9 / 16 + 2 / 128) / 2
    assert "nvidia.com/gpu does not count" in explain(new, **given).stdout


def test_a_node_that_would_overflow_scores_nothing(ranking):
    assert ranking(pod(**asking(1, 5)), **experiment(1, 1))[1] == {
        "name": "las2",
        "fits": True,
        "room": False,
        "score": 0,
    }


@pytest.mark.parametrize(
    ("configuration", "remark"),
    [
        (binpack(weight=0), "binpack is off"),
        ("tiers:\n- plugins:\n  - name: gang\n", "binpack is off"),
        (binpack(**{f"resources.{GPU}": 5}), "binpack.resources does not list it"),
    ],
)
def test_a_setting_without_effect_is_pointed_out(explain, configuration, remark):
    assert remark in explain(pod(), volcano=configuration).stderr


@pytest.mark.parametrize(
    ("configuration", "error"),
    [
        (binpack(cpu="many"), 'volcano.conf:6: tiers[0].plugins[0].arguments[binpack.cpu] is "many"'),
        (config_map(binpack(cpu=0.5)), "volcano.conf:10: tiers[0].plugins[0].arguments[binpack.cpu]"),
        (config_map("tiers: ["), "in volcano-scheduler.conf: not valid YAML"),
        ("tiers: 3\n", "volcano.conf:1: tiers must be a list"),
        ("kind: Secret\n", "there are no `tiers` here"),
    ],
)
def test_a_bad_configuration_is_an_error_with_its_line(explain, configuration, error):
    done = explain(pod(), volcano=configuration)
    assert done.exit_code == 2
    assert error in done.stderr


def test_nodes_that_lack_room_share_a_row_only_where_it_is_true_of_each(explain):
    nodes = [node(f"t4-{number}", T4, 2) for number in range(4)]
    held = [{"cpu": 30}, {"cpu": 28}, {"cpu": 28}, {GPU: 2}]
    pods = [running(f"p{number}", f"t4-{number}", limits=limits) for number, limits in enumerate(held)]
    done = explain(pod(limits={GPU: 1, "cpu": 8}), nodes=nodes, pods=pods)
    assert row(done, "t4-0") == "t4-0 2 x t4 yes no: 2 cpu free"
    assert row(done, "t4-1") == "t4-1, t4-2 2 x t4 yes no: 4 cpu free"
    assert row(done, "t4-3") == "t4-3 2 x t4 yes no: 0 nvidia.com/gpu free"


def test_many_amounts_of_what_is_free_become_a_range(explain):
    nodes = [node(f"t4-{number}", T4, 2) for number in range(6)]
    pods = [running(f"p{number}", f"t4-{number}", limits={"cpu": 31 - number}) for number in range(6)]
    done = explain(pod(limits={GPU: 1, "cpu": 8}), nodes=nodes, pods=pods)
    assert row(done, "t4-0") == "t4-0, t4-1 and 4 more 2 x t4 yes no: 1 to 6 cpu free"


def test_nodes_of_nearly_one_size_each_say_what_they_have(explain):
    nodes = [node("t4-0", T4, 2, has={"cpu": 96}), node("t4-1", T4, 2, has={"cpu": 95})]
    done = explain(pod(limits={GPU: 1, "cpu": 100}), nodes=nodes)
    assert [row(done, name)[-6:] for name in ("t4-0", "t4-1")] == ["has 96", "has 95"]


def test_a_file_is_not_taken_for_a_live_object(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pod").mkdir()
    write(tmp_path / "pod/train", pod("train"))
    assert "Pod default/train: admitted" in cli("explain", "pod/train").stdout
    assert "pod/typo.yaml: cannot be read" in cli("explain", "pod/typo.yaml").stderr
    assert "a live object goes with no files" in cli("explain", "pod/train", "pod/other").stderr


@pytest.mark.parametrize(
    ("cards", "policy", "is_named"),
    [
        (16, {}, True),
        (1, {}, False),
        (16, {"autoscaler": "absent"}, False),
        (16, {"rules": [{"name": "cap", "maxGpusPerPod": 8}]}, False),
    ],
)
def test_a_refusal_that_rests_on_no_autoscaler_names_the_setting(explain, cards, policy, is_named):
    obj = pod(limits={GPU: cards})
    assert ("autoscaler: present" in " ".join(explain(obj, **policy).stdout.split())) is is_named
    if is_named:
        assert explain(obj, autoscaler="present").exit_code == 0


def test_a_rule_that_has_been_applied_is_not_said_to_add_nothing(explain):
    policy = {"rules": [{"name": "no-t4", "forbiddenModels": ["t4"]}]}
    (result,) = json.loads(explain(pod(), "--output=json", **policy).stdout)["results"]
    shown = explain(jsonpatch.apply_patch(pod(), result["patch"]), **policy).stdout
    assert 'Rule "no-t4" matches, and the pod already has what it adds.' in shown


def test_a_mistyped_command_is_answered_with_the_nearest():
    done = cli("explian")
    assert (done.exit_code, "Did you mean explain?" in done.stderr) == (2, True)
