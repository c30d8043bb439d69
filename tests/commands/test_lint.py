import json
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import GPU, GPU_TAINT, cli, engine, node, pod, policy, policy_text, snapshot, write
from webhook.files.reader import parse_one
from webhook.kube.fields import dotted
from webhook.lint import lint
from webhook.lint.overlap import Overlaps
from webhook.workloads.workload import read_workload

TEAM_TAINT = {"key": "team", "value": "vision", "effect": "NoSchedule"}
T4 = node("t4-1", "Tesla-T4", 1, taints=[GPU_TAINT], labels={"pool": "small"})
A100 = node("a100-1", "NVIDIA-A100-SXM4-80GB", 8, taints=[GPU_TAINT], labels={"pool": "large"})
FLEET = [T4, A100]


def problems(*rules, nodes=None, **fields):
    named = [{"name": f"r{index}", **rule} for index, rule in enumerate(rules)]
    document = parse_one(policy_text(rules=named, **fields).encode(), "policy.yaml")
    return lint(document, None if nodes is None else snapshot(*nodes))


def found(code, *rules, **fields):
    return [(problem.severity, dotted(problem.field)) for problem in problems(*rules, **fields) if problem.code == code]


def labelled(**labels):
    return {"matchLabels": labels}


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def test_a_sound_policy_has_no_findings():
    assert problems({"allowedModels": ["a100"], "maxGpusPerPod": 4}, nodes=FLEET) == []


@pytest.mark.parametrize(
    ("rule", "field"),
    [
        ({"allowedModels": []}, "allowedModels"),
        ({"allowedModels": ["a100-80gb"], "forbiddenModels": ["a100"]}, "forbiddenModels"),
        ({"allowedModels": ["t4"], "forbiddenModels": ["t4"], "mode": "audit"}, "forbiddenModels"),
        ({"forbiddenModels": ["t4"], "set": {"nodeSelector": {"accelerator": "t4"}}}, "set.nodeSelector.accelerator"),
        (
            {"set": {"nodeSelector": {"pool": "a"}, "nodeSelectorTerms": [expression("pool", "In", "b")]}},
            "set.nodeSelectorTerms",
        ),
    ],
)
def test_a_rule_that_contradicts_itself_is_an_error_without_a_fleet(rule, field):
    assert found("no-card", rule) == [("error", f"rules[0].{field}")]


@pytest.mark.parametrize(
    "rule",
    [
        {"allowedModels": ["h100"]},
        {"forbiddenModels": ["t4", "a100"]},
        {"maxGpuMemory": "10GB"},
        {"set": {"nodeSelector": {"pool": "typo"}}},
        {"allowedModels": ["t4"], "set": {"nodeSelector": {"pool": "large"}}},
    ],
)
def test_a_rule_that_leaves_no_node_is_an_error_unless_an_autoscaler_may_add_one(rule):
    def severities(**fields):
        return [severity for severity, _ in found("no-card", rule, **fields)]

    assert severities() == []
    assert severities(nodes=FLEET) == ["error"]
    assert severities(nodes=FLEET, autoscaler="present") == ["warning"]
    assert severities(nodes=FLEET, autoscaler="present", poolsComplete=True) == ["error"]


def test_a_declared_pool_is_a_card():
    pool = {"name": "burst", "labels": {"accelerator": "h100"}, "taints": [GPU_TAINT], "allocatable": {GPU: 8}}
    assert problems({"allowedModels": ["h100"]}, nodes=FLEET, pools=[pool]) == []


@pytest.mark.parametrize(
    "sharing",
    [
        node("mixed", "NVIDIA-A100-SXM4-80GB", has={"nvidia.com/mig-1g.10gb": 7}),
        node("single", "NVIDIA-A100-SXM4-80GB-MIG-1g.10gb", 7),
        node("hami", "Tesla-T4", 10, labels={"nvidia.com/gpu.count": 1}),
        node("ack", "Tesla-T4", has={"aliyun.com/gpu-mem": 15}),
    ],
)
def test_slices_and_shares_meet_a_memory_cap(sharing):
    assert found("no-card", {"maxGpuMemory": "10GB"}, nodes=[*FLEET, sharing]) == []


def test_without_a_fleet_a_cap_that_only_shares_can_meet_is_a_warning():
    assert found("no-card", {"allowedModels": ["t4"], "maxGpuMemory": "8GB"}) == [("warning", "rules[0].maxGpuMemory")]


@pytest.mark.parametrize(
    ("first", "second", "who"),
    [
        ({}, {}, "a pod in any namespace"),
        ({"namespaces": ["train-*"]}, {"namespaces": ["*-prod"]}, "a pod in namespace train-prod"),
        ({"namespaces": ["t*"], "excludeNamespaces": ["t"]}, {"namespaces": ["t*"]}, "a pod in namespace ta"),
        (
            {"podSelector": labelled(a="1")},
            {"podSelector": labelled(b="2")},
            "a pod labelled a=1, b=2 in any namespace",
        ),
        ({"namespaces": ["x"]}, {"namespaceSelector": labelled(team="a")}, "a pod in namespace x labelled team=a"),
        ({"namespaces": ["train-*"]}, {"namespaces": ["serve-*"]}, None),
        ({"namespaces": ["train-a*"]}, {"excludeNamespaces": ["train-*"]}, None),
        ({"namespaces": ["t[ab]"]}, {"excludeNamespaces": ["ta", "tb"]}, None),
        ({"namespaces": ["a", "kube-system"]}, {"namespaces": ["b", "kube-system"]}, None),
        ({"namespaces": ["a"]}, {"namespaceSelector": labelled(**{"kubernetes.io/metadata.name": "b"})}, None),
        ({"namespaceSelector": labelled(team="a")}, {"namespaceSelector": labelled(team="b")}, None),
        ({"podSelector": expression("a", "Exists")}, {"podSelector": expression("a", "DoesNotExist")}, None),
        ({"podSelector": labelled(a="1")}, {"podSelector": expression("a", "NotIn", "1")}, None),
    ],
)
def test_rules_clash_only_where_one_pod_can_match_both(first, second, who):
    rules = {"match": first, "allowedModels": ["t4"]}, {"match": second, "allowedModels": ["a100"]}
    headlines = [problem.lines[0] for problem in problems(*rules) if problem.severity == "error"]
    assert headlines == ([f'rules "r0" and "r1" together leave no card for {who}'] if who else [])


def test_three_rules_can_clash_where_no_two_do_and_a_bystander_is_not_blamed():
    lists = (["t4", "l4"], ["t4", "l4", "a100"], ["l4", "a100"], ["a100", "t4"])
    [problem] = problems(*({"allowedModels": models} for models in lists))
    assert problem.lines[0].startswith('rules "r0" and "r2" and "r3" together')


def test_rules_that_overlap_only_in_pairs_do_not_clash_as_three():
    spaces, lists = (["a", "b"], ["b", "c"], ["c", "a"]), (["t4", "l4"], ["l4", "a100"], ["a100", "t4"])
    rules = ({"match": {"namespaces": n}, "allowedModels": m} for n, m in zip(spaces, lists, strict=True))
    assert problems(*rules) == []


def test_an_overlap_that_the_clusters_namespaces_do_not_have_is_a_warning():
    rules = (
        {"match": {"namespaces": ["web"]}, "allowedModels": ["t4"]},
        {"match": {"namespaceSelector": labelled(team="ml")}, "allowedModels": ["a100"]},
    )

    def severity(web_team):
        teams = {"web": web_team, "train": "ml"}
        spaces = [{"kind": "Namespace", "metadata": {"name": n, "labels": {"team": t}}} for n, t in teams.items()]
        return found("no-card", *rules, nodes=[*FLEET, *spaces])[0][0]

    assert (severity("shop"), severity("ml")) == ("warning", "error")


def test_of_two_node_selectors_the_first_wins_but_the_second_is_still_checked_for_its_own_pods():
    first = {"match": {"namespaces": ["a"]}, "set": {"nodeSelector": {"pool": "large"}}}
    assert found("no-card", first, {"set": {"nodeSelector": {"pool": "small"}}}, nodes=FLEET) == []
    typo = {"set": {"nodeSelector": {"pool": "typo"}}}
    assert found("no-card", first, typo, nodes=FLEET) == [("error", "rules[1].set.nodeSelector.pool")]


def test_a_ban_on_gpus_is_fine_until_another_rule_tries_to_lift_it():
    team = {"match": {"namespaces": ["ml"]}, "maxGpusPerPod": 8}
    assert problems({"match": {"excludeNamespaces": ["ml"]}, "maxGpusPerPod": 0}, team) == []
    assert found("no-card", {"maxGpusPerPod": 0}, team) == [("error", "rules[0].maxGpusPerPod")]


def test_many_teams_with_rules_of_their_own_are_checked_in_full():
    teams = [{"match": {"namespaces": [f"team{i}-*"]}, "allowedModels": [("t4", "l4")[i % 2]]} for i in range(100)]
    labels = [{"match": {"podSelector": labelled(**{f"k{i}": "1"})}, "maxGpuMemory": "80GB"} for i in range(30)]
    assert [problem.code for problem in problems(*teams, *labels)] == ["author-labels"] * 30


def test_a_restriction_by_pod_labels_is_noted_and_a_default_is_not():
    by_label = {"match": {"podSelector": labelled(size="small")}}
    assert found("author-labels", by_label | {"maxGpusPerPod": 1}) == [("info", "rules[0].match.podSelector")]
    assert found("author-labels", by_label | {"defaultModels": ["t4"]}, {"maxGpusPerPod": 1}) == []


def test_patterns_that_overlap_in_too_many_ways_are_reported_and_each_rule_is_still_checked():
    rules = [{"match": {"namespaces": [f"*{letter}*"]}, "maxGpusPerPod": 1} for letter in "abcdefghijklmnopqrstuvwx"]
    assert [problem.code for problem in problems(*rules, {"allowedModels": []})] == ["no-card", "not-evaluated"]


@pytest.mark.parametrize(
    "match",
    [
        {"namespaces": ["kube-system"]},
        {"namespaces": ["a-*"], "excludeNamespaces": ["a*"]},
        {"podSelector": labelled(a="1") | expression("a", "DoesNotExist")},
    ],
)
def test_a_rule_that_can_match_nothing_is_unused_and_leaves_nobody_without_a_card(match):
    assert [problem.code for problem in problems({"match": match, "allowedModels": []})] == ["unused-rule"]


def test_a_default_is_reported_only_if_it_is_ruled_out_for_all_of_the_rules_pods():
    narrow = {"match": {"namespaces": ["a"]}}
    assert found("ruled-out-choice", {"defaultModels": ["t4"]}, narrow | {"forbiddenModels": ["t4"]}) == []
    assert found("ruled-out-choice", narrow | {"defaultModels": ["l4", "t4"]}, {"forbiddenModels": ["t4"]}) == [
        ("warning", "rules[0].defaultModels[1]")
    ]


def test_forbidden_models_is_called_open_and_more_loudly_where_a_node_has_no_label():
    rule, field = {"forbiddenModels": ["t4"]}, "rules[0].forbiddenModels"
    assert found("open-list", rule) == [("info", field)]
    assert found("open-list", rule, nodes=[*FLEET, node("bare", None, 1)]) == [("warning", field)]
    assert found("open-list", rule, {"allowedModels": ["t4", "a100"]}) == []


def test_gpu_nodes_without_a_label_or_a_taint_are_named_and_other_nodes_are_not():
    reported = problems(nodes=[*FLEET, node("bare", None, 1), node("cpu"), node("db", taints=[TEAM_TAINT])])
    assert [(problem.code, problem.lines[0].rpartition(" ")[2]) for problem in reported] == [
        ("unlabelled-node", "bare"),
        ("untainted-node", "bare"),
    ]


def test_a_pools_fault_points_at_the_pool():
    assert found("untainted-node", pools=[{"name": "p", "allocatable": {GPU: 1}}]) == [("warning", "pools[0]")]


def test_a_taint_may_be_tolerated_by_the_policy_a_model_or_a_rule():
    nodes, given = [node("theirs", "Tesla-T4", 1, taints=[TEAM_TAINT])], {"tolerations": [TEAM_TAINT]}
    assert found("untolerated-taint", nodes=nodes) == [("warning", "tolerations")]
    assert found("untolerated-taint", nodes=nodes, models={"l4": given}) == [("warning", "tolerations")]
    assert found("untolerated-taint", nodes=nodes, **given) == []
    assert found("untolerated-taint", nodes=nodes, models={"t4": given}) == []
    assert found("untolerated-taint", {"set": given}, nodes=nodes) == []


def test_one_vendors_taint_is_not_tolerated_on_another_vendors_node():
    assert found("untolerated-taint", nodes=[node("amd", has={"amd.com/gpu": 8}, taints=[GPU_TAINT])])


def test_a_team_whose_only_cards_are_behind_another_teams_taint_is_warned():
    owner = {"match": {"namespaces": ["vision"]}, "allowedModels": ["t4"], "set": {"tolerations": [TEAM_TAINT]}}
    other = {"match": {"namespaces": ["web"]}, "allowedModels": ["t4"]}
    nodes = [A100, node("theirs", "Tesla-T4", 1, taints=[TEAM_TAINT])]
    assert found("tainted-cards", owner, other, nodes=nodes) == [("warning", "rules[1].allowedModels")]


def test_a_model_that_no_node_has_is_pointed_at():
    rule = {"allowedModels": ["t4", "h100"]}
    assert found("absent-model", rule, nodes=FLEET) == [("warning", "rules[0].allowedModels[1]")]
    assert found("absent-model", rule) == []


def test_a_fleet_without_gpus_gives_one_warning_and_no_error():
    assert [problem.code for problem in problems({"allowedModels": ["t4"]}, nodes=[node("cpu")])] == ["no-gpu-nodes"]


def test_an_autoscaler_cannot_select_by_a_label_that_comes_after_boot():
    rule = {"allowedModels": ["t4"]}
    early = node("t4", "Tesla-T4", 1, labels={"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"})
    assert found("late-label", rule, nodes=FLEET) == []
    assert found("late-label", rule, nodes=[early], autoscaler="present") == []
    assert found("late-label", rule, nodes=FLEET, autoscaler="present") == [
        ("warning", "modelLabels"),
        ("warning", "rules[0].allowedModels[0]"),
    ]
    pin = {"set": {"nodeSelector": {"nvidia.com/gpu.product": "Tesla-T4"}}}
    assert found("late-label", pin, autoscaler="present") == [("warning", "rules[0].set.nodeSelector")]


def test_a_preference_is_a_warning_only_under_karpenter():
    rule, theirs = {"preferredModels": ["a100"]}, node("cpu", labels={"karpenter.sh/nodepool": "default"})
    assert found("karpenter-preference", rule, nodes=FLEET, autoscaler="present") == []
    assert found("karpenter-preference", rule, nodes=[*FLEET, theirs]) == [("warning", "rules[0].preferredModels")]


PATTERNS = st.lists(st.sampled_from(["a", "b", "a*", "*b", "a?", "[ab]", "[!a]*", "*", "ab"]), min_size=1, max_size=2)
SELECTORS = st.sampled_from(
    [labelled(k="1"), labelled(k="2"), expression("k", "NotIn", "1"), expression("k", "DoesNotExist")]
)
MATCHES = st.fixed_dictionaries(
    {}, optional={"namespaces": PATTERNS, "excludeNamespaces": PATTERNS, "podSelector": SELECTORS}
)
NAMES = ["".join(letters) for length in (1, 2, 3) for letters in product("abc", repeat=length)]
PODS = list(product(NAMES, [{}, {"k": "1"}, {"k": "2"}]))


@settings(max_examples=100)
@given(st.lists(MATCHES, min_size=3, max_size=3))
def test_overlaps_agree_with_trying_every_short_name(matches):
    rules = policy(rules=[{"name": str(index), "match": match} for index, match in enumerate(matches)]).rules
    groups, complete = Overlaps(rules, []).groups(frozenset(rules))
    assert complete
    for some in (some for size in (1, 2, 3) for some in combinations(rules, size)):
        tried = any(all(rule.applies(name, {}, labels) for rule in some) for name, labels in PODS)
        assert tried == any({*some} <= {*group} for group in groups)


MODELS = st.lists(st.sampled_from(["t4", "a100", "a100-40gb", "h100"]), min_size=1, max_size=2)
LIMITS = {"allowedModels": MODELS, "forbiddenModels": MODELS, "maxGpuMemory": st.sampled_from([10, 16, 80])}


@settings(max_examples=40)
@given(st.lists(st.fixed_dictionaries({"match": MATCHES}, optional=LIMITS), min_size=2, max_size=3))
def test_lint_finds_an_error_exactly_when_the_engine_refuses_some_plain_pod(rules):
    judge = engine(FLEET, rules=[{"name": str(index), **rule} for index, rule in enumerate(rules)]).judge
    verdicts = (judge(read_workload(pod(labels=labels), name).templates[0], {}) for name, labels in PODS)
    assert bool(found("no-card", *rules, nodes=FLEET)) == any(not verdict.allowed for verdict in verdicts)


CLASH = """\
apiVersion: gpu-policy/v1
kind: GPUPolicy
rules:
  - name: everyone
    allowedModels: [t4]
  - name: "\\u202etraining"
    match: {namespaces: [train]}
    allowedModels: [a100]
"""


def test_the_command_points_at_lines_and_escapes_names():
    result = cli("lint", "--policy", "-", stdin=CLASH)
    assert result.exit_code == 1
    assert '  line 5: "everyone" allows only t4\n  line 8: "\\u202etraining" allows only a100\n' in result.stdout
    assert result.stdout.endswith("  at -:8\n1 error, 0 warnings\n")
    assert "no fleet is known" in result.stderr


def test_json_output():
    [finding] = json.loads(cli("lint", "--policy", "-", "-o", "json", stdin=CLASH).stdout)["findings"]
    assert finding.pop("message").startswith('rules "everyone" and')
    assert finding == {
        "code": "no-card",
        "severity": "error",
        "file": "-",
        "line": 8,
        "field": "rules[1].allowedModels",
    }


def test_warnings_fail_only_when_strict(tmp_path):
    command = ("lint", "--policy", "-", "--nodes", write(tmp_path / "nodes.yaml", node("bare", None, 1)))
    assert [cli(*command, *more, stdin=policy_text()).exit_code for more in ([], ["--strict"])] == [0, 1]


def test_a_policy_that_does_not_load_exits_with_2():
    result = cli("lint", "--policy", "-", stdin=CLASH.replace("match", "mach"))
    assert result.exit_code == 2
    assert '-:7: unknown field "mach"' in result.stderr
