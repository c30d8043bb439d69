"""`check --render`, with the real Helm and kubectl."""

import json
import os
import shutil
from pathlib import Path

import pytest

from dev.process import wait_for
from dev.programs import program
from tests.builders import GPU, cli, pod
from tests.commands.repository import AMOUNT_LINE, chart, findings, overlay, put, report
from tests.helm import helm
from webhook.cli import render


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch, real_programs):
    """Returns the only folder on PATH."""
    for name in ("bin", "repository"):
        (tmp_path / name).mkdir()
    for name in ("helm", "kubectl"):
        (tmp_path / "bin" / name).symlink_to(program(name))
    monkeypatch.chdir(tmp_path / "repository")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


def test_findings_point_at_the_template_and_at_the_kustomization():
    dependencies = [{"name": "db", "version": "1.0.0", "alias": "store"}]
    put(chart("-my $(chart)", "shop", amount=0.5, dependencies=dependencies))
    put(chart("-my $(chart)/charts/folder", "db", amount=1.5) | overlay("500m"))
    put(chart("library", "library", type="library"))
    expected = [
        ("-my $(chart)/charts/folder/templates/pod.yaml", AMOUNT_LINE, "fractional-gpu"),
        ("-my $(chart)/templates/pod.yaml", AMOUNT_LINE, "fractional-gpu"),
        ("prod/kustomization.yaml", 1, "fractional-gpu"),
    ]
    assert sorted(findings(".", "--render")) == expected
    text = cli("check", ".", "--render").stdout
    assert "\n  at -my $(chart)/templates/pod.yaml:17\n" in text
    assert text.endswith("3 checked for GPUs: 3 denied, 0 warnings\nRendered 1 chart and 1 kustomization.\n")
    results = json.loads(cli("check", ".", "--render", "-o", "sarif").stdout)["runs"][0]["results"]
    uris = [result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in results]
    assert "-my%20%24%28chart%29/templates/pod.yaml" in uris
    assert "::error file=prod/kustomization.yaml,line=1," in cli("check", ".", "--render", "-o", "github").stdout


def test_a_base_is_judged_only_as_its_overlay_makes_it():
    put(overlay(2) | {"base/pod.yaml": pod("based", limits={GPU: "500m"})})
    assert cli("check", ".", "--render", "--strict").exit_code == 0
    assert "nvidia.com/gpu: 2" in cli("mutate", ".", "--render").stdout.replace('"', "")


def test_values_and_the_namespace_reach_helm():
    put(chart("a", "a") | {'my, "values".yaml': {"amount": 0.5, GPU: 1}})
    Path("a/templates/pod.yaml").write_text(
        Path("a/templates/pod.yaml").read_text().replace(".Chart.Name", ".Release.Namespace")
    )
    found = report(".", "--render", '--values=my, "values".yaml', "-n", "train")
    assert [(r["name"], r["allowed"], r["template"]) for r in found["results"]] == [
        ("train", False, "a/templates/pod.yaml")
    ]
    assert found["notes"] == []
    assert "goes with --render" in cli("check", ".", "--values=a/values.yaml").stderr


def test_a_named_file_of_a_chart_renders_the_chart_as_pre_commit_needs():
    put(chart("a", "a") | chart("a/charts/b", "b", amount=0.5))
    for name in ("a/values.yaml", "a/templates/pod.yaml", "a/charts/b/Chart.yaml"):
        assert findings(name, "--render") == [("a/charts/b/templates/pod.yaml", AMOUNT_LINE, "fractional-gpu")]
    assert findings(".", "--render", "--exclude=charts/") == []


def test_a_packed_subchart_points_at_its_parent():
    put(chart("a", "a") | chart("b", "b", amount=0.5))
    helm("package", "b", "--destination=a/charts")
    shutil.rmtree("b")
    assert "at a/Chart.yaml:1 (in a/charts/b/templates/pod.yaml)" in cli("check", ".", "--render").stdout


def test_a_failed_render_has_the_tools_message_and_hides_nothing():
    put(chart("a", "a") | {"a/templates/b.yaml": '{{ fail "set a password" }}', "half.yaml": pod(limits={GPU: 0.5})})
    put({"b/kustomization.yaml": {"resources": ["gone.yaml"]}})
    done = cli("check", ".", "--render")
    first, second = done.stderr.splitlines()[:2]
    assert first.startswith("error: b/kustomization.yaml: kubectl kustomize failed: ")
    assert second.startswith("error: a/Chart.yaml: helm template failed: ")
    assert (done.exit_code, "gone.yaml" in first, "set a password" in second) == (2, True, True)
    assert "[fractional-gpu]" in done.stdout


def test_a_missing_program_is_named_once(programs):
    (programs / "helm").unlink()
    put(chart("a", "a") | chart("b", "b") | overlay(1))
    found = report(".", "--render")
    (error,) = found["errors"]
    assert error["message"].startswith("--render needs helm, which is not on PATH")
    assert [result["file"] for result in found["results"]] == ["prod/kustomization.yaml"]


def test_a_program_that_hangs_is_ended_with_its_children(programs, monkeypatch):
    monkeypatch.setattr(render, "RENDER_SECONDS", 1)
    (programs / "helm").unlink()
    put(chart("a", "a") | {programs / "helm": "#!/bin/sh\n/bin/sleep 60 &\necho $! > child\nwait\n"})
    (programs / "helm").chmod(0o755)
    assert "error: a/Chart.yaml: helm template did not finish in 1 s" in cli("check", ".", "--render").stderr
    child = Path("/proc", Path("child").read_text().strip(), "cwd")
    wait_for(lambda: not os.path.exists(child), "the child to end")  # noqa: PTH110 (Path.exists may raise in /proc)
