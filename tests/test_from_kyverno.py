"""What the page on moving from Kyverno says of its example. tests/test_docs.py runs the page's commands."""

import json
import re

import pytest
import yaml

from dev.programs import ROOT
from tests.builders import PRODUCT, cli, pod, write
from tests.manual import code_blocks

PAGE = ROOT / "docs/platform/from-kyverno.md"
POLICY = ROOT / "examples/from-kyverno/policy.yaml"


def check(folder, mode, obj):
    """Returns the example policy's result for the object, in that mode."""
    policy = write(folder / "policy.yaml", yaml.safe_load(POLICY.read_text()) | {"mode": mode})
    fleet = ROOT / "examples/fleet.yaml"
    done = cli("check", "-", "--policy", policy, "--nodes", fleet, "--output=json", stdin=json.dumps(obj))
    return json.loads(done.stdout)["results"][0]


def test_the_manual_shows_the_example_and_names_each_rule():
    assert code_blocks(PAGE, "yaml") == [POLICY.read_text()]
    rules = [rule["name"] for rule in yaml.safe_load(POLICY.read_text())["rules"]]
    assert re.findall(r"\| The rule `(.+?)`", PAGE.read_text()) == rules


def test_the_example_has_no_mistake_that_lint_finds():
    assert cli("lint", "--strict", "--policy", POLICY, "--nodes", ROOT / "examples/fleet.yaml").exit_code == 0


@pytest.mark.parametrize(("mode", "added"), [("audit", []), ("warn", ["tolerations"])])
def test_an_old_rule_first_sees_our_changes_in_warn_mode(tmp_path, mode, added):
    result = check(tmp_path, mode, pod(namespace="web"))
    assert result["allowed"]
    assert [step["path"].split("/")[2] for step in result["patch"] if step["path"].startswith("/spec/")] == added


def test_a_selector_from_an_old_rule_takes_the_place_of_the_default(tmp_path):
    assert "NVIDIA-L4" in json.dumps(check(tmp_path, "enforce", pod(namespace="serve"))["patch"])
    result = check(tmp_path, "enforce", pod(namespace="serve", nodeSelector={PRODUCT: "NVIDIA-A100-SXM4-80GB"}))
    assert (result["allowed"], result["fit"]) == (True, "fits")
