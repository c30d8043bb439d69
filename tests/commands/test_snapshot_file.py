"""The time and the policy in what `fleet --output yaml` writes."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.builders import cli, node, pod, policy_text, write

BAN = policy_text(rules=[{"name": "retired", "allowedModels": ["a100"]}])
# As it is stored, so that it goes on opening.
STORED = """\
apiVersion: gpu-policy/v1
kind: FleetSnapshot
takenAt: "{time}"
nodes:
- metadata: {{name: t4-1, labels: {{nvidia.com/gpu.product: Tesla-T4}}}}
  status: {{allocatable: {{nvidia.com/gpu: "1", pods: "9"}}}}
policy: |
  apiVersion: gpu-policy/v1
  kind: GPUPolicy
  rules: [{{name: retired, {limit}: 0}}]
"""


def stored(days=0, time=None, limit="maxGpusPerPod"):
    return STORED.format(time=time or f"{datetime.now(UTC) - timedelta(days):%Y-%m-%dT%H:%M:%SZ}", limit=limit)


@pytest.fixture
def check(tmp_path):
    return lambda text, *flags: cli("check", write(tmp_path / "pod.json", pod()), "--nodes", "-", *flags, stdin=text)


def test_a_new_snapshot_has_the_time_and_a_policy_only_if_asked(tmp_path):
    nodes = write(tmp_path / "nodes.json", node("t4-1", "Tesla-T4", 1))
    flags = ("fleet", "--nodes", nodes, "--policy", "-", "-o", "yaml")
    plain, whole = (yaml.safe_load(cli(*flags, *more, stdin=BAN).stdout) for more in ((), ["--with-policy"]))
    assert datetime.now(UTC) - datetime.fromisoformat(plain["takenAt"]) < timedelta(minutes=5)
    assert ("policy" in plain, whole["policy"]) == (False, BAN)


def test_a_copy_keeps_the_time_of_its_original():
    copy = cli("fleet", "--nodes", "-", "--with-policy", "-o", "yaml", stdin=stored(time="2020-01-02T03:04:05Z")).stdout
    assert yaml.safe_load(copy)["takenAt"] == "2020-01-02T03:04:05Z"
    assert "retired" in yaml.safe_load(copy)["policy"]


@pytest.mark.parametrize(("days", "noted"), [(6.9, False), (7.1, True)])
def test_check_notes_a_snapshot_that_is_over_a_week_old(check, days, noted):
    assert ("over a week old" in check(stored(days)).stderr) == noted


def test_the_flag_wins_over_the_snapshots_policy(check, tmp_path):
    (tmp_path / "policy.yaml").write_text(policy_text())
    assert [check(stored(), *flags).exit_code for flags in ((), ("--policy", tmp_path / "policy.yaml"))] == [1, 0]


@pytest.mark.parametrize(
    ("text", "says"),
    [(stored(time="yesterday"), '-:3: takenAt is "yesterday"'), (stored(limit="maxGpus"), "the policy in -:3:")],
    ids=["time", "policy"],
)
def test_a_broken_field_is_an_error_at_its_line(check, text, says):
    done = check(text)
    assert done.exit_code == 2
    assert says in done.stderr


@pytest.mark.parametrize("flags", [("-o", "yaml"), ("--policy", "-")])
def test_with_policy_needs_a_policy_and_yaml(tmp_path, flags):
    done = cli("fleet", "--nodes", write(tmp_path / "nodes.json", node("a")), "--with-policy", *flags, stdin=BAN)
    assert (done.exit_code, done.stdout) == (2, "")
