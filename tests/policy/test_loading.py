import copy
import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files.test_any_input import SYNTAX, VALUES, paths
from webhook.files.document import InputError
from webhook.policy.loader import load_policy, parse_policy

HEAD = "apiVersion: gpu-policy/v1\nkind: GPUPolicy\n"
RULE = "rules:\n- name: a\n  "
FULL = Path(__file__).with_name("v1.yaml")
FULL_VALUE = yaml.safe_load(FULL.read_text())


def load(text):
    return parse_policy((HEAD + text).encode(), "policy.yaml")


def test_the_full_v1_policy_keeps_its_meaning():
    policy = load_policy(str(FULL))
    training, lab, _ = policy.rules
    assert training.allowed == ({"a100-40gb", "a100-80gb"}, {"h100"})
    assert (training.forbidden, training.source.max_gpu_memory, training.source.max_gpus_per_pod) == ({"t4"}, 80, 8)
    assert training.applies("train-a", {"team": "vision"}, {"dag_id": "x"})
    assert not training.applies("train-sandbox", {"team": "vision"}, {"dag_id": "x"})
    assert training.applies("train-a", None, {"dag_id": "x"}) is None
    assert (lab.mode, lab.allowed, len(lab.node_terms)) == ("warn", (policy.catalogue.resolve("proto-7"),), 2)
    assert policy.source.pools[0].allocatable["nvidia.com/gpu"] == 8000
    assert [toleration.key for toleration in policy.tolerations_for(frozenset({"h100"}))] == ["reserved"]
    assert {"kube-system", "ours", "monitoring"} <= set(policy.exempt_namespaces("ours"))


def test_the_built_in_policy_enforces_and_has_no_rules():
    assert (load_policy(None).mode, load_policy(None).rules) == ("enforce", ())


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("rule: []", 3, 'unknown field "rule". Did you mean rules?'),
        (RULE + "forbidenModels: [t4]", 5, "in rules[0]. Did you mean forbiddenModels?"),
        (RULE + "max_gpus_per_pod: 1", 5, "Did you mean maxGpusPerPod?"),
        (RULE + "match:\n    namespace:", 6, "Did you mean namespaces?"),
        (RULE + "set:\n    tolerations:\n    - {key: a, efect: NoSchedule}", 7, "Did you mean effect?"),
        ("models:\n  t4:\n    labelValue: a", 5, "Did you mean labelValues?"),
        ("mode: warn\nmode: audit", 4, '"mode" is repeated; it is on line 3 too'),
        ("mode: enforced", 3, "Did you mean enforce?"),
        ("mode: off", 3, "Choose from: enforce, warn, audit."),
        ("rules: {name: a}", 3, "rules must be a list, but is a mapping"),
        ("rules:\n- mode: warn", 4, "rules[0].name is missing"),
        (RULE + "maxGpusPerPod: eight", 5, 'must be a whole number, but is the text "eight"'),
        (RULE + "maxGpusPerPod: true", 5, "must be a whole number"),
        (RULE + "maxGpusPerPod: -1", 5, "greater than or equal to 0"),
        (RULE + "maxGpuMemory: lots", 5, "is not a size, such as 40GB"),
        (RULE + "forbiddenModels:\n  - t4\n  - a1000", 7, 'unknown model "a1000". Did you mean a100'),
        (RULE + "allowedModels: h10", 5, "h100"),
        (RULE + "set: {nodeSelector: {gpu: true}}", 5, "Put it in quotes"),
        (RULE + "set: {nodeSelector: {a b: c}}", 5, "is not a valid key"),
        (RULE + "set: {annotations: {gpu-policy/models: t4}}", 5, "a rule cannot set"),
        (RULE + "set: {nodeSelectorTerms: [{}]}", 5, "an empty term matches no node"),
        (RULE + "match: {namespaces: []}", 5, "at least 1"),
        (RULE + "match: {podSelector: {matchExpressions: [{key: a, operator: In}]}}", 5, "In needs values"),
        ("rules:\n- name: a\n- name: a", 5, 'two rules are named "a"'),
        ("models:\n  h10: {tolerations: []}", 4, "A new model needs labelValues or memory"),
        ("models:\n  mine: {labelValues: nvidia}", 4, '"nvidia" cannot name a model'),
        ("checks:\n  never-fit: warn", 4, "Did you mean never-fits?"),
        ("checks:\n  never-fits: warning", 4, "Did you mean warn?"),
        ("exempt: {namespaces: 'kube-*'}", 3, "patterns are not taken here"),
        ("tolerations: [{key: a, operator: Exists, value: b}]", 3, "Exists takes no value"),
        ("pools:\n- name: a\n  allocatable: {memory: 8GB}", 5, "is not a Kubernetes quantity"),
        ("pools:\n- name: a\n  allocatable: {cpu: 1e999999999}", 5, "larger than Kubernetes can count"),
        ("pools:\n- name: a\n  allocatable:\n    cpu:", 6, "the amount is missing"),
        ("---\nmode: warn", 4, "a second document starts here"),
    ],
)
def test_a_fault_gives_the_file_the_line_and_the_fix(text, line, cause):
    with pytest.raises(InputError, match=rf"^policy\.yaml:{line}: .*{re.escape(cause)}"):
        load(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("# nothing", "is empty"), ("[]", "must be a mapping"), (HEAD.replace("v1", "v2"), "gpu-policy/v1")],
)
def test_a_file_that_is_no_policy_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_policy(text.encode(), "policy.yaml")


def test_all_faults_are_given_at_once_in_line_order():
    with pytest.raises(InputError) as raised:
        load("poolsComplete: 3\nmod: warn\nmode: 4")
    assert re.findall(r"(?m)^policy\.yaml:(\d)", str(raised.value)) == ["3", "4", "5"]


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("modelLabels: a/b\nexempt: {namespaces: 2024}", "modelLabels: [a/b]\nexempt: {namespaces: ['2024']}"),
        (
            RULE + "match: {namespaces: a}\n  allowedModels: t4",
            RULE + "match: {namespaces: [a]}\n  allowedModels: [t4]",
        ),
        ("rules:\nexempt:\nmode: # comment", ""),
        (RULE + "maxGpuMemory: 40", RULE + "maxGpuMemory: 40960Mi"),
        (RULE + "set: {nodeSelector: {a: 12.0, b: 010}}", RULE + "set: {nodeSelector: {a: '12.0', b: '010'}}"),
        (
            "rules:\n- &a {name: a, mode: warn}\n- {<<: *a, name: b}\n- {name: c, <<: *a}",
            "rules: [{name: a, mode: warn}, {name: b, mode: warn}, {name: c, mode: warn}]",
        ),
    ],
)
def test_short_forms_mean_the_same(short, full):
    assert load(short).revision == load(full).revision


def test_models_can_be_listed_as_in_annotations_or_come_from_a_pool():
    policy = load(RULE + "forbiddenModels: Tesla-T4, L4; Z9\npools: [{name: p, labels: {accelerator: z9}}]")
    assert policy.rules[0].forbidden == {"t4", "l4", "z9"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_saved_on_windows_is_the_same_policy(encoding):
    saved = FULL.read_text().replace("\n", "\r\n").encode(encoding)
    assert parse_policy(saved, "policy.yaml").revision == load_policy(str(FULL)).revision


@st.composite
def edited_policies(draw):
    """The full policy with one value replaced, or one key added."""
    policy = parent = copy.deepcopy(FULL_VALUE)
    *above, last = draw(st.sampled_from(list(paths(policy))[1:]))
    for step in above:
        parent = parent[step]
    if isinstance(parent, dict):
        last = draw(st.sampled_from([last, last, last, "other", "[key]", ""]))
    parent[last] = draw(st.sampled_from([None, "t4", "a", 1, [], {}, ["t4"], "[z-a]", "Exists"]) | VALUES)
    return policy


@st.composite
def edited_texts(draw):
    text = FULL.read_text()
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(st.sampled_from(SYNTAX)) + text[at + draw(st.integers(0, 5)) :]


@settings(max_examples=400)
@given(edited_policies().map(json.dumps) | edited_texts())
def test_any_edit_loads_or_is_refused_with_a_line(text):
    try:
        policy = parse_policy(text.encode(), "policy.yaml")
    except InputError as error:
        assert all(re.match(r"policy\.yaml:\d+: \S", line) and line.isprintable() for line in str(error).split("\n"))
    else:
        assert re.compile(policy.resources.pattern).match("nvidia.com/gpu")
