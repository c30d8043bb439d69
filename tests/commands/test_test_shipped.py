"""The policies that we ship."""

import json
from pathlib import Path

import pytest

from tests.builders import cli
from webhook.policy.loader import load_policy

POLICIES = Path(__file__).parents[2] / "policies"
EXAMPLES = sorted(path.parent for path in POLICIES.glob("*/policy.yaml"))


def test_the_default_policy_is_the_built_in_one():
    assert load_policy(str(POLICIES / "default.yaml")).revision == load_policy(None).revision


def test_every_policy_has_a_suite_and_all_pass():
    result = cli("test", POLICIES, "--output", "json")
    assert result.exit_code == 0, result.output
    assert {Path(case["file"]).parent for case in json.loads(result.stdout)["cases"]} == {
        *EXAMPLES,
        POLICIES / "default",
    }


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_an_example_lints_cleanly_with_and_without_its_fleet(folder):
    for fleet in ([], ["--nodes", folder / "fleet.yaml"]):
        result = cli("lint", "--policy", folder / "policy.yaml", "--strict", *fleet)
        assert result.exit_code == 0, result.output
