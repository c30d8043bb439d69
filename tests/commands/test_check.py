import json
import subprocess
import sys

import pytest

from tests.builders import GPU, cli, node, pod, policy_text, write

HALF = pod("half", limits={GPU: 0.5})
WARNED = pod("warned", limits={"cpu": 1})
WARNED["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, obj in {"good": pod(), "half": HALF, "warned": WARNED, "nodes": node("a", "Tesla-T4", 4)}.items():
        write(tmp_path / f"{name}.yaml", obj)
    (tmp_path / "broken.yaml").write_text("a: [\n")
    (tmp_path / "empty.yaml").touch()
    write(tmp_path / "no-nodes.yaml", {"kind": "List", "items": []})


def report(*arguments, stdin=None):
    return json.loads(cli("check", *arguments, "-o", "json", stdin=stdin).stdout)


@pytest.mark.parametrize("output", ["text", "json", "junit", "sarif", "github"])
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("good.yaml", 0),
        ("good.yaml --strict", 0),
        ("warned.yaml", 0),
        ("warned.yaml --strict", 1),
        ("good.yaml half.yaml", 1),
        ("half.yaml broken.yaml", 2),
        ("missing.yaml", 2),
        ("good.yaml --policy good.yaml", 2),
        ("good.yaml --nodes good.yaml", 2),
        ("good.yaml --nodes nodes.yaml --cluster", 2),
        ("empty.yaml", 0),
        ("good.yaml --nodes empty.yaml", 2),
        ("good.yaml --nodes no-nodes.yaml", 0),
        ("good.yaml --policy=", 2),
        ("good.yaml --nodes=", 2),
        ("- --policy -", 2),
        ("", 2),
    ],
)
def test_exit_status(arguments, status, output):
    assert cli("check", *arguments.split(), "-o", output).exit_code == status


def test_json_has_a_result_for_each_pod_spec_in_input_order(tmp_path):
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "llama"}}
    job["spec"] = {"template": {"spec": pod(limits={GPU: 8})["spec"]}}
    path = write(tmp_path / "all.yaml", job, {"kind": "Service"}, pod("cpu", limits={"cpu": 1}), pod("gpu"))
    denied, ordinary, placed = report("all.yaml", "--nodes", "nodes.yaml", "-n", "train")["results"]
    (finding,) = denied.pop("findings")
    where = {"file": "all.yaml", "line": 1, "kind": "Job", "namespace": "train", "name": "llama"}
    assert denied == {**where, "path": "spec.template.spec", "allowed": False, "fit": "never", "patch": []}
    assert finding.keys() == {"code", "severity", "field", "message", "rule", "line"}
    assert (finding["code"], finding["severity"]) == ("never-fits", "error")
    assert GPU in path.read_text().splitlines()[finding["line"] - 1]
    assert (ordinary["allowed"], ordinary["fit"], ordinary["patch"]) == (True, None, [])
    assert (placed["fit"], "/spec/tolerations" in [step["path"] for step in placed["patch"]]) == ("fits", True)


def test_a_bad_file_does_not_stop_the_others():
    result = cli("check", "broken.yaml", "missing.yaml", "half.yaml")
    assert "error: broken.yaml:2: not valid YAML" in result.stderr
    assert "error: missing.yaml: cannot be read" in result.stderr
    assert "denied: Pod default/half" in result.stdout
    assert "1 denied, 0 warnings; 2 files could not be read" in result.stdout


def test_a_folder_is_searched():
    found = report(".")
    assert [result["file"] for result in found["results"]] == ["good.yaml", "half.yaml", "warned.yaml"]
    assert [(error["file"], error["line"]) for error in found["errors"]] == [("broken.yaml", 2)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_standard_input_is_read(encoding):
    (result,) = report("-", stdin=f"---\n# Source: chart\n{json.dumps(HALF)}\n---\n".encode(encoding))["results"]
    assert (result["file"], result["line"], result["allowed"]) == ("-", 3, False)


def test_without_a_fleet_it_says_so_once():
    assert cli("check", "good.yaml", "good.yaml").output.count("fit-unknown") == 1


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("good.yaml", "not-evaluated"),
        ("good.yaml namespace.yaml", "too-many-gpus"),
        ("good.yaml --nodes namespace.yaml", "too-many-gpus"),
    ],
)
def test_a_namespace_object_gives_its_labels_wherever_it_stands(arguments, code, tmp_path):
    rule = {"name": "none", "match": {"namespaceSelector": {"matchLabels": {"team": "web"}}}, "maxGpusPerPod": 0}
    (tmp_path / "policy.yaml").write_text(policy_text(rules=[rule]))
    metadata = {"name": "default", "labels": {"team": "web"}}
    write(tmp_path / "namespace.yaml", {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    (result,) = report(*arguments.split(), "--policy", "policy.yaml")["results"]
    assert [finding["code"] for finding in result["findings"]] == [code]


def test_a_huge_exponent_is_an_invalid_quantity():
    text = json.dumps(pod(limits={GPU: 7})).replace("7", "1e999999999")
    results = report("-", stdin=text)["results"] + report("-", stdin="# YAML\n" + text)["results"]
    assert [[finding["code"] for finding in result["findings"]] for result in results] == [["invalid-quantity"]] * 2


def test_a_name_cannot_forge_a_line_or_drive_the_terminal():
    output = cli("check", "-", stdin=json.dumps(pod("a\ndenied: b\x1b[2J\ud800", limits={GPU: 0.5}))).stdout
    assert r"Pod default/a\ndenied: b\x1b[2J\ud800" in output


def test_check_starts_without_the_server_or_the_client():
    command = [sys.executable, "-v", "-c", "from webhook.cli.main import main; main()", "check", "good.yaml"]
    done = subprocess.run([*command, "--nodes", "nodes.yaml"], capture_output=True, text=True, check=True, timeout=60)
    imported = {line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")}
    assert "webhook.engine.engine" in imported
    assert not imported & {"flask", "gunicorn", "kubernetes", "cryptography", "urllib3"}
