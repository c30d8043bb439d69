"""`check` on what Kustomize and Helm take and give."""

import json
import subprocess

import pytest
import yaml

from dev.programs import program
from tests.builders import GPU, cli, node, pod, policy_text, write
from tests.engine.judging import T4

HALF = pod("half", limits={GPU: 0.5})
HELM = f"""\
---
# Source: chart/templates/fine.yaml
{yaml.safe_dump(pod())}---
# Source: chart/charts/sub/templates/half.yaml
# Source: a comment of the template's own
{yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [HALF]})}---
{yaml.safe_dump(HALF)}"""
VALUES = {"podSpec": pod(limits={GPU: 2})["spec"]}


def application(namespace):
    return {"destination": {"namespace": namespace}, "source": {"helm": {"valuesObject": VALUES}}}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("base", "my overlay"):
        (tmp_path / folder).mkdir()
    write(tmp_path / "base/pod.yaml", pod())
    write(tmp_path / "base/kustomization.yaml", {"resources": ["pod.yaml"], "images": [{"name": "a", "newTag": "b"}]})

    def overlay(name="kustomization.yaml", **fields):
        (tmp_path / "my overlay" / name).write_text(yaml.safe_dump({"resources": ["../base"], **fields}))

    return overlay


def unevaluated(*paths):
    results = json.loads(cli("check", *paths, "-o", "json").stdout)["results"]
    return [(r["name"], f["field"]) for r in results for f in r["findings"] if f["code"] == "not-evaluated"]


@pytest.mark.parametrize("name", ["kustomization.yaml", "kustomization.yml", "Kustomization"])
def test_an_overlay_alone_does_not_read_as_a_pass(tree, name):
    tree(name)
    done = cli("check", "my overlay")
    assert "Render it first: kubectl kustomize 'my overlay' | gpu-policy check -" in done.stdout
    assert f"at my overlay/{name}:1\n0 pod specs in" in done.stdout
    assert (done.exit_code, cli("check", "my overlay", "--strict").exit_code) == (0, 1)


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({}, None),
        ({"patches": [], "namePrefix": "x-"}, None),
        ({"namespace": "train"}, "namespace"),
        ({"components": ["../base"]}, "components"),
        ({"resources": ["../base", "https://example.com/more"]}, None),
        ({"resources": ["../base", {"a": 1}, "\0"]}, "resources"),
        ({"resources": 3, "bases": ["../base"]}, "resources"),
        ({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "spec": {"path": "./base"}}, None),
    ],
)
def test_only_a_kustomization_that_makes_something_else_is_warned_of(tree, fields, key):
    tree(**fields)
    assert unevaluated(".") == ([("my overlay", key)] if key else [])


def test_the_command_that_it_gives_finds_what_the_files_hide(tree, real_programs):
    change = [{"op": "replace", "path": "/spec/containers/0/resources/limits/nvidia.com~1gpu", "value": 0.5}]
    tree(patches=[{"target": {"kind": "Pod"}, "patch": json.dumps(change)}])
    assert unevaluated(".") == [("my overlay", "patches")]
    rendered = subprocess.check_output([program("kubectl"), "kustomize", "my overlay"])
    assert "[fractional-gpu]" in cli("check", "-", stdin=rendered).stdout


def test_the_policy_can_silence_it(tree):
    tree()
    assert (
        cli(
            "check", "my overlay", "--strict", "--policy", "-", stdin=policy_text(checks={"not-evaluated": "ignore"})
        ).exit_code
        == 0
    )


@pytest.mark.parametrize("output", ["text", "json", "junit", "sarif", "github"])
def test_every_format_has_the_overlay_and_names_helms_template(tree, output):
    tree()
    assert "kubectl kustomize" in cli("check", "my overlay", "-o", output).stdout
    assert cli("check", "-", "-o", output, stdin=HELM).stdout.count("chart/charts/sub/templates/half.yaml") == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_template_is_named_only_for_its_own_document(newline):
    results = json.loads(cli("check", "-", "-o", "json", stdin=HELM.replace("\n", newline)).stdout)["results"]
    assert [(result["file"], result.get("template")) for result in results] == [
        ("-", "chart/templates/fine.yaml"),
        ("-", "chart/charts/sub/templates/half.yaml"),
        ("-", None),
    ]


@pytest.mark.parametrize(
    ("version", "kind", "spec"),
    [
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", lambda to: {"targetNamespace": to, "values": VALUES}),
        ("argoproj.io/v1alpha1", "Application", application),
        ("argoproj.io/v1alpha1", "ApplicationSet", lambda to: {"template": {"spec": application(to)}}),
    ],
)
def test_a_charts_values_are_judged_in_the_namespace_that_they_are_installed_in(version, kind, spec, tmp_path):
    (tmp_path / "policy.yaml").write_text(
        policy_text(rules=[{"name": "small", "match": {"excludeNamespaces": ["train", "gitops"]}, "maxGpusPerPod": 1}])
    )
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": {f"requests.{GPU}": 0}}}
    quota["metadata"] = {"name": "none", "namespace": "gitops"}

    def judged(target):
        obj = {"apiVersion": version, "kind": kind, "metadata": {"name": "a", "namespace": "gitops"}}
        path = write(tmp_path / "release.yaml", quota, obj | {"spec": spec(target)})
        flags = ("--policy", tmp_path / "policy.yaml", "--nodes", write(tmp_path / "fleet.yaml", node("t4", T4, 8)))
        (result,) = json.loads(cli("check", path, *flags, "-o", "json").stdout)["results"]
        assert result["namespace"] == "gitops"
        return [finding["code"] for finding in result["findings"]]

    assert judged("train") == []
    assert judged("{{path.basename}}") == judged("${team}") == []
    assert judged("web") == ["too-many-gpus"]
    assert judged(None) == ["exceeds-quota"]
