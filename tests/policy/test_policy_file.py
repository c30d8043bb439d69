"""The policy in Helm values and in our ConfigMap."""

import json
import textwrap

import pytest
import yaml

from tests.builders import GPU, cli, node, pod, write
from webhook.admission.policy_changes import policy_in
from webhook.files.document import InputError

HEADER = "apiVersion: gpu-policy/v1\nkind: GPUPolicy\n"
RULES = """\
# Two rules.
rules:
  - {name: everyone, allowedModels: [t4], maxGpusPerPod: 1}
  - name: training
    match: {namespaces: [train]}
    allowedModels: [a100]
"""


def config_map(rules, name="gpu-policy"):
    text = textwrap.indent(HEADER + rules, "    ")
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  policy.yaml: |  # ours\n{text}"


FORMS = {
    "a policy": lambda rules: HEADER + rules,
    "values": lambda rules: "replicas: 3\npolicy:\n" + textwrap.indent(rules, "  "),
    "values with a header": lambda rules: "policy:\n" + textwrap.indent(HEADER + rules, "  "),
    "a parent chart's values": lambda rules: "gpu-policy:\n  policy:\n" + textwrap.indent(rules, "    "),
    "the ConfigMap": config_map,
    "a whole install": lambda rules: f"kind: Service\n---\n{config_map('', 'other')}---\n{config_map(rules)}",
    "a List": lambda rules: "kind: List\nitems:\n-\n" + textwrap.indent(config_map(rules), "  "),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def line_with(text, word):
    return next(number for number, line in enumerate(text.splitlines(), 1) if word in line)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("form", FORMS)
def test_lines_count_in_the_file(form, newline):
    text = FORMS[form](RULES).replace("\n", newline)
    (finding,) = json.loads(cli("lint", "--policy=-", "-o", "json", stdin=text).stdout)["findings"]
    assert (finding["code"], finding["line"]) == ("no-card", line_with(text, "a100"))
    for wrong in ("a1000x", "a100]]"):
        for command in ("lint", "manifests"):
            done = cli(command, "--policy=-", stdin=text.replace("a100", wrong))
            assert (done.exit_code, done.stderr.split(": ")[1]) == (2, f"-:{line_with(text, 'a100')}")


@pytest.mark.parametrize("form", FORMS)
def test_every_command_takes_it_and_stores_the_policy_alone(form, tmp_path):
    (tmp_path / "ours.yaml").write_text(FORMS[form](RULES))
    write(tmp_path / "two.yaml", pod(limits={GPU: 2}))
    write(tmp_path / "nodes.yaml", node("a", "Tesla-T4", 4))
    case = {"name": "two", "manifests": "two.yaml", "expect": {"codes": ["too-many-gpus"]}}
    suite = {"apiVersion": "gpu-policy/v1", "kind": "GPUPolicyTest", "policy": "ours.yaml", "cases": [case]}
    assert cli("test", write(tmp_path / "suite.yaml", suite)).exit_code == 0
    assert "[too-many-gpus]" in cli("check", "two.yaml", "--policy=ours.yaml").stdout
    assert "too-many-gpus" in cli("audit", "two.yaml", "--policy=ours.yaml", "--nodes=nodes.yaml").stdout
    objects = yaml.safe_load_all(cli("manifests", "--policy=ours.yaml").stdout)
    (stored,) = (obj for obj in objects if obj["kind"] == "ConfigMap")
    assert [rule.name for rule in policy_in(stored).rules] == ["everyone", "training"]
    snapshot = cli("fleet", "--nodes=nodes.yaml", "--policy=ours.yaml", "--with-policy", "-o", "yaml").stdout
    assert yaml.safe_load(snapshot)["policy"] == stored["data"]["policy.yaml"]


@pytest.mark.parametrize("rules", [RULES, RULES.replace("a100", "a1000x"), RULES + "]"])
def test_quoted_text_points_at_its_key(rules):
    text = json.dumps(yaml.safe_load(config_map(rules)), indent=1)
    assert f"-:{line_with(text, 'policy.yaml')}" in cli("lint", "--policy=-", stdin=text).output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("policy:\n", "-:1: policy must be a mapping"),
        ("replicas: 2\npolicy: policy.yaml\n", "-:2: policy must be a mapping"),
        ("policy: {rulez: []}\n", 'unknown field "rulez"'),
        ("replicas: 2\n", "apiVersion is missing"),
        (HEADER + "policy: {}\n", 'unknown field "policy"'),
        ("kind: ConfigMap\ndata: {policy.yml: a}\n", "-:2: the ConfigMap has no text under the key policy.yaml"),
        (f"{config_map('')}---\n{config_map('')}", "a second ConfigMap gpu-policy"),
    ],
)
def test_what_holds_no_policy_is_an_error(text, cause):
    done = cli("lint", "--policy=-", stdin=text)
    assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr


def test_the_installed_config_map_must_hold_the_policy_itself():
    """A replica of an earlier release could not start with anything else."""
    with pytest.raises(InputError):
        policy_in({"data": {"policy.yaml": FORMS["values"](RULES)}})
