import json
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from tests.builders import GPU, cli, pod, policy_text, write
from tests.commands.test_check import WARNED

HALF = """\
apiVersion: v1
kind: Pod
metadata: {name: half}
spec:
  containers:
  - image: example/app
    resources:
      limits:
        nvidia.com/gpu: 0.5
"""
ODD_FILE = "a, b: 100%\n<é>#?.yaml"
ODD_NAME = ']]><x>&"%0A\n::error::no\x00\ufffe\ud800{0}[a](b)'
ODD_NAME_SHOWN = r"]]><x>&\"%0A\n::error::no\x00\ufffe\ud800{0}[a](b)".replace(r"\"", '"')


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("half.yaml").write_text(HALF)
    Path("broken.yaml").write_text("a: 1\nb: *c\n")
    write(Path("more.yaml"), pod(), WARNED)
    Path(ODD_FILE).write_text(json.dumps(pod(ODD_NAME, limits={GPU: 0.5})))


def sarif(*arguments, stdin=None):
    return json.loads(cli("check", *arguments, "-o", "sarif", stdin=stdin).stdout)["runs"][0]


def places(run):
    found = [(result, result["locations"][0]["physicalLocation"]) for result in run["results"]]
    return [(r["level"], r["ruleId"], at["artifactLocation"]["uri"], at["region"]["startLine"]) for r, at in found]


def junit(*arguments):
    return ElementTree.fromstring(cli("check", *arguments, "-o", "junit").stdout_bytes)


def github(*arguments, stdin=None):
    return cli("check", *arguments, "-o", "github", stdin=stdin).stdout.splitlines()


def test_sarif_points_at_each_field_and_each_unreadable_file(tmp_path):
    run = sarif(tmp_path / "half.yaml", "./broken.yaml", "missing.yaml", "more.yaml")
    *errors, warning = places(run)
    assert errors == [
        ("error", "unreadable-input", "broken.yaml", 2),
        ("error", "unreadable-input", "missing.yaml", 1),
        ("error", "fractional-gpu", "half.yaml", 9),
    ]
    assert warning[:3] == ("warning", "visible-devices", "more.yaml")
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == {result["ruleId"] for result in run["results"]}


def test_sarif_escapes_paths_placeholders_and_links():
    run = sarif(ODD_FILE)
    uri = places(run)[0][2]
    assert (unquote(uri), set(uri) & set(" :#?<\n")) == (ODD_FILE, set())
    assert r"{{0}}[a\](b)" in run["results"][0]["message"]["text"]


def test_junit_has_a_test_for_each_pod_spec_and_each_unreadable_file():
    root = junit("half.yaml", "more.yaml", "broken.yaml")
    cases = [(case.get("file"), [child.tag for child in case]) for case in root.iter("testcase")]
    assert cases == [
        ("half.yaml", ["failure"]),
        ("more.yaml", []),
        ("more.yaml", ["system-out"]),
        ("broken.yaml", ["error"]),
    ]
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert root.find(".//testcase").get("line") == "9"
    assert root.find(".//failure").text.startswith("half.yaml:9: error: Pod default/half")


def test_junit_fails_on_a_warning_only_when_strict():
    assert [junit("more.yaml", *strict).get("failures") for strict in ([], ["--strict"])] == ["0", "1"]


def test_junit_stays_well_formed():
    case = junit(ODD_FILE).find(".//testcase")
    assert case.get("name") == f"Pod default/{ODD_NAME_SHOWN}, spec"
    assert case.get("file") == ODD_FILE.replace("\n", r"\n")


def test_github_annotates_each_field_and_each_unreadable_file():
    unreadable, denied, summary = github("half.yaml", "broken.yaml")
    assert unreadable.startswith("::error file=broken.yaml,line=2,title=gpu-policy unreadable-input::")
    assert denied.startswith("::error file=half.yaml,line=9,title=gpu-policy fractional-gpu::Pod default/half")
    assert "[fractional-gpu]%0AAsk for 1" in denied
    assert "1 denied" in summary


def test_github_keeps_users_text_inside_one_command():
    command, _summary = github(ODD_FILE)
    assert command.startswith("::error file=a%2C b%3A 100%25%0A<é>#?.yaml,line=1,")
    assert ODD_NAME_SHOWN.replace("%", "%25") in command


def test_standard_input_is_no_file_to_annotate():
    assert github("-", stdin=HALF)[0].startswith("::error title=")
    assert places(sarif("-", stdin=HALF))[0][2:] == ("stdin", 9)


def test_audit_mode_gives_notes():
    Path("policy.yaml").write_text(policy_text(mode="audit"))
    assert github("half.yaml", "--policy", "policy.yaml")[0].startswith("::notice ")
    assert places(sarif("half.yaml", "--policy", "policy.yaml"))[0][0] == "note"


def test_every_fault_of_a_bad_policy_is_in_the_report():
    Path("policy.yaml").write_text(policy_text(mod="warn", rule=[]))
    arguments = ("half.yaml", "--policy", "policy.yaml")
    assert [place[2:] for place in places(sarif(*arguments))] == [("policy.yaml", 4), ("policy.yaml", 5)]
    assert junit(*arguments).get("errors") == "2"
