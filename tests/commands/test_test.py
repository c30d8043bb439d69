import json

import pytest

from tests.builders import GPU, GPU_TAINT, cli, node, pod, policy_text, write

FLEET = [
    node("t4-1", "Tesla-T4", 1, taints=[GPU_TAINT]),
    node("a100-1", "NVIDIA-A100-SXM4-40GB", 4),
    node("a100-2", "NVIDIA-A100-SXM4-80GB", 8),
    node("bare", None, 1),
]
HEADER = {"apiVersion": "gpu-policy/v1", "kind": "GPUPolicyTest"}
LARGE, ORDINARY = pod(limits={GPU: 16}), pod(limits={})


def suite(expect=None, manifests=None, **fields):
    expect = {"verdict": "admitted"} if expect is None else expect
    case = {"name": "the case", "manifests": pod() if manifests is None else manifests, "expect": expect}
    return {**HEADER, "policy": {}, "fleet": FLEET, "cases": [case], **fields}


def run(document, *options):
    return cli("test", "-", *options, stdin=json.dumps(document, indent=1))


def differences(document):
    result = run(document, "--output", "json")
    [case] = json.loads(result.stdout)["cases"]
    assert result.exit_code == int(not case["passed"])
    return [tuple(d.values()) for failure in case["failures"] for d in failure["differences"]]


@pytest.mark.parametrize(
    ("manifests", "expect"),
    [
        (pod(), {"verdict": "admitted", "codes": [], "models": ["Tesla-T4", "A100", "unlabelled"]}),
        (pod(limits={GPU: 8}), {"models": "a100", "nodes": "a100-2"}),
        (LARGE, {"verdict": "denied", "codes": ["never-fits"], "nodes": []}),
        (pod(), {"pod": {"spec": {"tolerations": [{"key": GPU}], "nodeSelector": None, "affinity": {}}}}),
        (pod(), {"pod": {"spec": {"containers": [{"resources": {"limits": {GPU: "1"}}}]}}}),
        (ORDINARY, {"verdict": "admitted", "pod": {"spec": {"tolerations": []}}}),
        ([ORDINARY, LARGE], {"verdict": "denied"}),
    ],
)
def test_expectations_that_hold(manifests, expect):
    assert differences(suite(expect, manifests)) == []


@pytest.mark.parametrize(
    ("manifests", "key", "expected", "actual"),
    [
        (LARGE, "verdict", "admitted", "denied"),
        (LARGE, "codes", [], ["never-fits"]),
        (LARGE, "models", ["a100"], []),
        (LARGE, "pod", {"kind": "Pod"}, None),
        ([pod(), LARGE], "verdict", "denied", "admitted"),
        (pod(limits={GPU: 2}), "models", ["a100-80gb"], ["a100-40gb", "a100-80gb"]),
        (pod(limits={GPU: 8}), "models", ["a100", "t4"], ["a100-80gb"]),
        (pod(limits={GPU: 2}), "nodes", ["a100-1"], ["a100-1", "a100-2"]),
        (ORDINARY, "nodes", [], None),
        (pod(namespace="kube-system"), "models", [], None),
    ],
)
def test_expectations_that_fail(manifests, key, expected, actual):
    assert differences(suite({key: expected}, manifests)) == [(key, expected, actual)]


def test_a_field_of_the_pod_that_differs_is_named():
    expect = {"pod": {"spec": {"schedulerName": "volcano", "tolerations": None}}}
    assert differences(suite(expect)) == [
        ("pod.spec.schedulerName", "volcano", None),
        ("pod.spec.tolerations", None, [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]),
    ]


def test_a_workload_does_not_reach_nodes_whose_taints_nothing_tolerates():
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": pod()}}
    fleet = [node("theirs", "Tesla-T4", 1, taints=[{"key": "team", "effect": "NoSchedule"}])]
    assert differences(suite({"nodes": ["theirs"]}, job, fleet=fleet)) == [("nodes", ["theirs"], [])]


def test_a_namespace_among_the_manifests_gives_its_labels():
    rule = {"name": "ml", "match": {"namespaceSelector": {"matchLabels": {"team": "ml"}}}, "allowedModels": ["t4"]}
    namespace = {"kind": "Namespace", "metadata": {"name": "default", "labels": {"team": "ml"}}}
    assert differences(suite({"models": ["t4"]}, [namespace, pod()], policy={"rules": [rule]})) == []


def test_a_failure_shows_expected_beside_actual_with_the_findings_and_escapes_names():
    document = suite({"verdict": "admitted", "codes": []}, LARGE)
    document["cases"][0]["name"] = "big\n\x1b[2J"
    lines = run(document).stdout.splitlines()
    assert lines[0].endswith(": big\\n\\x1b[2J")
    assert lines[2:5] == [
        "             expected  actual",
        "    verdict  admitted  denied",
        "    codes    []        [never-fits]",
    ]
    assert "can never be scheduled" in lines[5]
    assert lines[-1] == "0 passed, 1 failed"


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (suite(fleets="x"), 'unknown field "fleets". Did you mean fleet?'),
        (suite({"model": ["t4"]}), 'unknown field "model" in cases[0].expect. Did you mean models?'),
        (suite(apiVersion="gpu-policy/v2"), 'apiVersion cannot be "gpu-policy/v2"'),
        (suite(kind="GPUPolicy"), "a test suite has kind: GPUPolicyTest"),
        (suite(cases=[]), "a suite needs at least one case"),
        (suite(cases=suite()["cases"] * 2), 'two cases are named "the case"'),
        (suite({}), "expects nothing"),
        (suite({"pod": {}}), "expects nothing"),
        (suite({"verdict": "admitted", "codes": None}), "codes is empty"),
        (suite({"verdict": "allowed"}), 'verdict cannot be "allowed"'),
        (suite({"codes": ["never-fit"]}), "Did you mean never-fits?"),
        (suite({"models": ["a1000"]}), 'unknown model "a1000"'),
        (suite({"nodes": []}, fleet=None), "expect.nodes needs nodes"),
        (suite(manifests={"kind": "ConfigMap"}), "has no pod spec"),
        (suite(manifests=[]), "has no pod spec"),
        (suite(manifests={"spec": {}}), "needs a kind, such as Pod"),
        (suite(manifests=7), "must be a path, an object or a list"),
        (suite(manifests="absent.yaml"), 'there is no "absent.yaml"'),
        (suite(manifests="x" * 5000), "there is no"),
        (suite(policy=None), "policy is missing"),
        (suite(policy=["a"]), "policy must be a path or a mapping"),
        (suite(policy={"rule": []}), 'unknown field "rule". Did you mean rules?'),
        (suite(fleet=[pod()]), "there are no Nodes here"),
        ([], "must be a mapping"),
    ],
)
def test_a_faulty_suite_is_an_error_with_its_line(document, cause):
    result = run(document)
    assert result.exit_code == 2
    assert result.stderr.startswith("error: -:")
    assert cause in result.stderr


def test_a_fault_in_an_inline_policy_has_the_suites_line():
    text = "apiVersion: gpu-policy/v1\nkind: GPUPolicyTest\npolicy:\n  rules:\n    - {name: a, allowedModels: [t5]}\n"
    result = cli("test", "-", stdin=f"{text}cases: {json.dumps(suite()['cases'])}")
    assert result.stderr.startswith('error: -:5: unknown model "t5"')


def test_paths_start_at_the_suites_folder(tmp_path):
    (tmp_path / "tests/pods").mkdir(parents=True)
    (tmp_path / "policy.yaml").write_text(policy_text(rules=[{"name": "small", "allowedModels": ["t4"]}]))
    write(tmp_path / "fleet.yaml", *FLEET)
    write(tmp_path / "tests/pods/a.yaml", pod())
    document = suite({"nodes": ["t4-1"]}, "pods", policy="../policy.yaml", fleet="../fleet.yaml")
    file = write(tmp_path / "tests/any-name.yml", document)
    assert cli("test", tmp_path).stdout == f"passed: {file}, 1 case\n1 passed, 0 failed\n"


def test_the_command_lines_fleet_serves_only_suites_that_name_none(tmp_path):
    nodes = ("--nodes", write(tmp_path / "nodes.yaml", node("other", "NVIDIA-L4", 1)))
    assert run(suite({"nodes": ["other"]}, fleet=None), *nodes).exit_code == 0
    result = run(suite({"nodes": ["other"]}), *nodes)
    assert result.exit_code == 1
    assert "was not used" in result.stderr


def test_a_path_with_no_suites_is_an_error(tmp_path):
    write(tmp_path / "pod.yaml", pod())
    (tmp_path / "chart.yaml").write_text("{{ if .Values.cases }}\n\t{{ end }}")
    result = cli("test", tmp_path, tmp_path / "absent")
    assert result.exit_code == 2
    assert "no file here has kind: GPUPolicyTest" in result.stderr
    assert "absent: cannot be read" in result.stderr


@pytest.mark.parametrize(
    "text",
    [json.dumps(suite(kind=kind)) for kind in ("GpuPolicyTest", "GPUPolicyTst", None)]
    + ["kind: GPUPolicyTest\n\tcases: ["],
)
def test_a_broken_suite_in_a_folder_is_reported_and_the_others_still_run(tmp_path, text):
    (tmp_path / "broken.yaml").write_text(text)
    (tmp_path / "good.yaml").write_text(json.dumps(suite()), encoding="utf-16")
    result = cli("test", tmp_path, "-o", "json")
    report = json.loads(result.stdout)
    assert result.exit_code == 2
    assert [case["passed"] for case in report["cases"]] == [True]
    assert [error["file"] for error in report["errors"]] == [str(tmp_path / "broken.yaml")]
