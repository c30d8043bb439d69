"""`check` on a whole repository: what it skips, what it notes, and objects that are defined twice."""

import itertools
import json
from xml.etree import ElementTree

import pytest

from dev.dra_objects import claim, claiming
from tests.builders import GPU, cli, node, pod, policy_text
from tests.commands.repository import AMOUNT_LINE, chart, findings, overlay, put, report

HALF = pod("half", limits={GPU: 0.5})
HEAD = "apiVersion: v1\nkind: Pod\nmetadata:\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")
    put({"../nodes.yaml": node("a", "Tesla-T4", 8)})


def status(*arguments, stdin=None):
    return tuple(cli("check", *arguments, *more, stdin=stdin).exit_code for more in ((), ("--strict",)))


def test_a_repository_gets_a_verdict_and_a_short_summary():
    put(chart("web", "web", "cpu") | chart("web/charts/db", "db", "cpu"))
    put({"job.yaml": HALF, "job.j2.yaml": "{% if a %}\n", "tsconfig.json": '// a\n{"a": 1}', "old/a.yaml": "["})
    done = cli("check", ".", "--exclude", "old/")
    assert done.exit_code == 1
    assert done.stdout.splitlines()[-3:] == [
        "1 pod spec in 5 files, 1 checked for GPUs: 1 denied, 0 warnings",
        "Skipped 2 templates of 1 Helm chart, 1 template outside any chart, 1 file of other data, 1 excluded path.",
        "To check what Helm and Kustomize make too: gpu-policy check . --exclude=old/ --render",
    ]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.yaml", HEAD + "  name: {{ name }}\n", "template"),
        ("a.yaml", HEAD + '  name: "{{ include "name" . }}"\n', "template"),
        ("a.yaml", HEAD + "  name: a\n  ${more}\n\n  # b\nspec: {}\n", "template"),
        ("a.yaml", HEAD + "  name: %(name)s\n", "template"),
        ("a.yaml", HEAD + "  name: {user}/a\n", "template"),
        ("a.yaml", HEAD + "  name: @NAME@\n", "template"),
        ("a.yaml", "<% if a %>\n" + HEAD, "template"),
        ("a.json", '{"kind": "Pod", "a":{{ a }}}', "template"),
        ("a.json", '/* a */\n{"a": 1}', "not-a-manifest"),
        ("a.yaml", "max_norm: .inf\n", "not-a-manifest"),
        ("a.yaml", "only a sentence\n", "not-a-manifest"),
        ("a.yaml", "a: [\n", None),
        ("a.yaml", "apiVersion:v1\n", None),
        ("a.json", '{"apiVersion": "v1", "kind": ', None),
        ("a.yaml", 'a: "{{ b }}"\nc: echo ${HOME}\n' + HEAD + "  name: a\n b: c\n", None),
    ],
)
def test_only_a_broken_file_is_an_error_in_a_folder_but_any_is_when_named(name, text, reason):
    put({name: text})
    assert report(".")["skipped"] == ([{"file": name, "reason": reason}] if reason else [])
    assert (cli("check", ".").exit_code, cli("check", name).exit_code) == (0 if reason else 2, 2)


@pytest.mark.parametrize(
    ("values", "warned"),
    [
        (f"limits:\n  {GPU}: 1\n", True),
        ("model:\n  gpuCount: 2\n", True),
        ("name: a\nresource: amd.com/gpu\n", True),
        (f"limits: {{}}\n  # {GPU}: 1\n", False),
        (f"limits:\n  {GPU}: 0\n", False),
        (f"tolerations:\n  - key: {GPU}\n", False),
        (f"api: nvidia.com/v1\n{GPU}.present: 'true'\n", False),
    ],
)
def test_a_chart_is_warned_of_only_if_it_mentions_a_gpu(values, warned):
    put(chart("web", "web", "cpu") | {"web/values.yaml": values})
    assert findings(".") == ([("web/values.yaml", 2, "not-evaluated")] if warned else [])
    assert report(".")["notes"] == []


def test_a_chart_gets_one_warning_and_so_does_each_other_template():
    put(chart("a", "a") | chart("a/charts/b", "b") | {"t.yaml": f"a: 1\n{GPU}: {{{{ n }}}}\n"})
    assert findings(".") == [("a/templates/pod.yaml", AMOUNT_LINE, "not-evaluated"), ("t.yaml", 2, "not-evaluated")]
    assert findings("a/templates") == findings(".")[:1]


def test_only_a_top_kustomization_that_may_read_a_gpu_is_warned_of():
    patch = json.dumps([{"op": "add", "path": "/spec/containers/0/resources/limits/nvidia.com~1gpu", "value": 1}])
    plain = {"web/pod.yaml": pod(limits={"cpu": 1}), "web/kustomization.yaml": {"resources": ["pod.yaml"]}}
    put(overlay(2) | plain)
    put({"top/kustomization.yaml": {"resources": ["../prod"]}})
    put({"cpu/kustomization.yaml": {"resources": ["../web"], "namespace": "a"}})
    put({"inline/kustomization.yaml": {"resources": ["../web"], "patches": [{"patch": patch}]}})
    put({f"{name}/kustomization.yaml": {"resources": [f"github.com/a/{name}?ref=1"]} for name in ("r1", "r2")})
    assert [file for file, _, _ in findings(".")] == ["inline/kustomization.yaml", "top/kustomization.yaml"]
    (note,) = (line for line in cli("check", ".").stderr.splitlines() if "fit-unknown" not in line)
    assert note.endswith("without --render: r1/kustomization.yaml:1, r2/kustomization.yaml:1.")


def test_kustomizations_in_a_cycle_end():
    put({"a/kustomization.yaml": {"resources": ["../b"]}, "b/pod.yaml": pod()})
    put({"b/kustomization.yaml": {"resources": ["../a", "pod.yaml"], "namespace": "b"}})
    assert findings(".") == [("a/kustomization.yaml", 1, "not-evaluated")]


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        (". --exclude tests", "a b/a"),
        (". --exclude /tests", "a b/a b/tests/a"),
        (". --exclude ./tests/", "a b/a b/tests/a"),
        (". --exclude a.yaml --exclude !b/a.yaml", "b/a"),
        (". --exclude b/**/a.*", "a tests/a"),
        ("b --exclude b/tests", "b/a"),
        ("../repository/b --exclude /tests", "../repository/b/a"),
        ("a.yaml tests/a.yaml --exclude tests/", "a"),
    ],
)
def test_exclude_works_as_gitignore_does(arguments, left):
    put({f"{name}.yaml": HALF for name in ("a", "b/a", "b/tests/a", "tests/a")})
    assert [file for file, _, _ in findings(*arguments.split())] == [f"{name}.yaml" for name in left.split()]


def test_a_bad_pattern_is_an_error():
    assert "error: --exclude: " in cli("check", ".", "--exclude", "a\\").stderr


def pipeline(card):
    container = {"image": "a", "resources": {"accelerator": {"count": "8", "type": card}}}
    return {"deploymentSpec": {"executors": {"train": {"container": container}}}}


@pytest.mark.parametrize(
    ("obj", "is_gap"),
    [
        (pipeline("NVIDIA_L4"), True),
        (pipeline(GPU), True),
        ({"resources": {"limits": {GPU: 8}}}, True),
        ({"apiVersion": "a.io/v1", "kind": "Model", "spec": {"gpuType": GPU, "count": 8}}, True),
        ({"apiVersion": "v1", "kind": "ConfigMap", "data": {"pod": f"limits:\n  {GPU}: 8\n"}}, True),
        ({"apiVersion": "v1", "kind": "Pod", "Spec": {"limits": {GPU: 8}}}, True),
        (pipeline("TPU_V3"), False),
        ({"apiVersion": "v1", "kind": "Service"}, False),
        ({"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": {GPU: 8}}}, False),
        ({"tolerations": [{"key": GPU}], "description": f"asks for {GPU} at times"}, False),
        ({"policy": {"pools": [{"resources": {GPU: 8}}]}}, False),
        (node("a", "Tesla-T4", 8), False),
    ],
)
def test_a_gpu_outside_any_pod_spec_is_no_pass(obj, is_gap):
    put({"a.yaml": obj, "good.yaml": pod()})
    assert status(".") == status("a.yaml") == (0, int(is_gap))
    assert [note["file"] for note in report(".")["notes"]] == (["a.yaml"] if is_gap else [])


def test_nor_is_one_in_a_file_of_other_data():
    put({"a.json": f'// a\n{{"{GPU}": 8}}'})
    assert [(note["line"], note["failsStrict"]) for note in report(".")["notes"]] == [(2, True)]


def test_every_format_shows_a_gap_and_the_policy_can_silence_it():
    put({"a,b.yaml": pipeline("NVIDIA_L4")})
    assert "a,b.yaml:7. This fails --strict." in cli("check", ".", "--strict").stderr
    assert "::notice file=a%2Cb.yaml,line=7," in cli("check", ".", "-o", "github").stdout
    (result,) = json.loads(cli("check", ".", "--strict", "-o", "sarif").stdout)["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("not-evaluated", "warning")
    assert ElementTree.fromstring(cli("check", ".", "--strict", "-o", "junit").stdout).get("failures") == "1"
    assert status(".", "--policy=-", stdin=policy_text(checks={"not-evaluated": "ignore"})) == (0, 0)


def test_empty_input_is_no_pass():
    assert status(".") == status("-", stdin="") == status("-", stdin="---\n# nothing\n") == (0, 1)
    put({"good.yaml": pod()})
    assert (status("good.yaml", "-", stdin=""), status("good.yaml")) == ((0, 1), (0, 0))


def test_without_a_fleet_a_claim_comes_from_the_input_or_is_noted():
    put({"claim.yaml": claim("gpu"), "pod.yaml": claiming("a", claim("gpu"))})
    put({"../policy.yaml": policy_text(rules=[{"name": "none", "maxGpusPerPod": 0}])})
    assert status("pod.yaml") == (0, 1)
    assert [code for _, _, code in findings(".", "--policy=../policy.yaml")] == ["too-many-gpus"]


def quota(gpus, name="gpus", kind="ResourceQuota"):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": {"hard": {f"requests.{GPU}": gpus}}}


@pytest.mark.parametrize("kind", ["RESOURCEQUOTA", "resourcequota", "ResourceQouta", "ResourceQuotas"])
def test_a_mistyped_kind_is_an_error(kind):
    put({"a.yaml": quota(1, kind=kind)})
    assert f'a.yaml:2: kind is "{kind}". Did you mean ResourceQuota?' in cli("check", ".").stderr


def test_a_kind_that_is_only_alike_is_none():
    put({"a.yaml": {"apiVersion": "resource.k8s.io/v1alpha2", "kind": "ResourceClass"}})
    assert status(".") == (0, 0)


def test_a_refusal_says_if_the_webhook_would_refuse_only_the_pods():
    cluster = {
        "apiVersion": "kubernetes.dask.org/v1",
        "kind": "DaskCluster",
        "spec": {"worker": {"spec": HALF["spec"]}},
    }
    put({"dask.yaml": cluster, "pod.yaml": HALF, "typo.yaml": HALF | {"kind": "POD"}})
    added = policy_text(workloads=[{"group": "kubernetes.dask.org", "resource": "daskclusters"}])
    assert cli("check", ".").stdout.count("refuse only its pods") == 1
    assert "only its pods" not in cli("check", ".", "--policy=-", stdin=added).stdout


@pytest.mark.parametrize(("gpus", "allowed"), [(4, True), (5, False)])
def test_only_what_every_version_would_refuse_is_refused_in_any_order(gpus, allowed):
    put({"prod/quota.yaml": quota(4), "staging/quota.yaml": quota(1), "job.yaml": pod(limits={GPU: gpus})})
    orders = itertools.permutations(["prod", "staging", "job.yaml"])
    first, *others = (report(*order, "--nodes=../nodes.yaml") for order in orders)
    assert others == [first] * 5
    (result,) = first["results"]
    assert (result["allowed"], len(result["findings"])) == (allowed, 0 if allowed else 1)
    assert all("prod/quota.yaml:1, staging/quota.yaml:1" in finding["message"] for finding in result["findings"])
    assert [note["file"] for note in first["notes"]] == ["prod/quota.yaml", "staging/quota.yaml"]


def test_versions_that_are_alike_are_one_and_another_fault_names_no_file():
    put({"a/quota.yaml": quota(4), "b/quota.yaml": quota("4"), "job.yaml": HALF})
    assert report(".", "--nodes=../nodes.yaml")["notes"] == []
    put({"b/quota.yaml": quota(2)})
    assert "quota.yaml" not in cli("check", ".", "--nodes=../nodes.yaml").stdout


@pytest.mark.parametrize(("gpus", "allowed"), [(4, True), (5, False)])
def test_with_too_many_combinations_each_folder_is_still_tried(gpus, allowed):
    for number in range(20):
        put({f"{folder}/{number}.yaml": quota(most, f"q{number}") for folder, most in (("a", 1), ("b", 4), ("c", 2))})
    put({"job.yaml": pod(limits={GPU: gpus})})
    assert report(".", "--nodes=../nodes.yaml")["results"][0]["allowed"] == allowed


def test_versions_past_the_limit_refuse_nothing():
    put({f"{number:03}.yaml": quota(f"{number + 1}m") for number in range(110)})
    put({"job.yaml": pod(), "half.yaml": HALF})
    assert [code for _, _, code in findings(".", "--nodes=../nodes.yaml")] == ["fractional-gpu"]


def test_a_namespace_has_versions_too():
    rule = {"name": "none", "match": {"namespaceSelector": {"matchLabels": {"team": "web"}}}, "maxGpusPerPod": 0}
    put({"../policy.yaml": policy_text(rules=[rule]), "job.yaml": pod()})
    for team in ("web", "ml"):
        put({f"{team}.yaml": {"kind": "Namespace", "metadata": {"name": "default", "labels": {"team": team}}}})
    for files, expected in (("web ml", 0), ("ml web", 0), ("web", 1)):
        paths = [f"{name}.yaml" for name in files.split()]
        assert cli("check", "job.yaml", *paths, "--policy=../policy.yaml").exit_code == expected
