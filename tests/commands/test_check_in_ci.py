"""The GitHub Action and the pre-commit hook."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dev.programs import program
from tests.builders import GPU, cli, node, pod, policy_text, write
from tests.commands.repository import chart, put
from tests.commands.test_check import WARNED

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def action(tmp_path):
    """Runs the last step as the runner does, with this environment in place of the one that the action installs."""
    (tmp_path / "gpu-policy").symlink_to(sys.prefix)
    step = ACTION["runs"]["steps"][-1]

    def action(**given):
        inputs = {name: given.get(name, entry.get("default", "")) for name, entry in ACTION["inputs"].items()}
        values = {f"${{{{ inputs.{name} }}}}": value for name, value in inputs.items()}
        env = {**os.environ, "RUNNER_TEMP": str(tmp_path), **{name: values[text] for name, text in step["env"].items()}}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60, check=False)

    return action


def test_no_input_is_pasted_into_a_script():
    assert [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")] == []


def test_the_action_passes_every_input_on_as_it_is(action, tmp_path):
    write(tmp_path / "-my $(pod) *.yaml", pod(limits={GPU: 2}))
    write(tmp_path / "large.yaml", pod(namespace="other", limits={GPU: 16}))
    write(tmp_path / "my nodes.yaml", node("a", "Tesla-T4", 4))
    rule = {"name": "one", "match": {"namespaces": "train"}, "maxGpusPerPod": 1}
    (tmp_path / "my policy.yaml").write_text(policy_text(rules=[rule]))
    files = {"policy": "my policy.yaml", "nodes": "my nodes.yaml", "sarif-file": "out.sarif"}
    done = action(paths="-my $(pod) *.yaml\n\n  large.yaml\n", namespace="train", **files)
    assert (done.returncode, done.stdout.count("::error file=")) == (1, 2), done.stderr
    results = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["too-many-gpus", "never-fits"]


@pytest.mark.parametrize(
    ("given", "status"), [({}, 0), ({"strict": "true"}, 1), ({"strict": "y"}, 2), ({"paths": ""}, 2)]
)
def test_the_actions_exit_status(given, status, action, tmp_path):
    write(tmp_path / "warned.yaml", WARNED)
    assert action(**{"paths": "warned.yaml", **given}).returncode == status


def test_the_hooks_entry_checks_the_files_that_it_is_given(tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    name, *arguments = shlex.split(hook["entry"])
    assert (name, cli(*arguments, write(tmp_path / "a.yaml", pod(limits={GPU: 0.5}))).exit_code) == ("gpu-policy", 1)


def test_the_action_renders_the_whole_repository_by_default(action, tmp_path, monkeypatch, real_programs):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(program('helm')).parent}{os.pathsep}{os.environ['PATH']}")
    put(chart("a", "a") | {"my values.yaml": {"amount": 0.5}, "old/a.yaml": "[", "b *.yaml": "["})
    done = action(render="true", values="my values.yaml\n", exclude="old/\nb *\n")
    assert (done.returncode, done.stdout.count("::error file=a/templates/pod.yaml,")) == (1, 1), done.stdout
    assert action(render="yes").returncode == 2
