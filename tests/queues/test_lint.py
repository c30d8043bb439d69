import json

import pytest

from tests.builders import cli, node, policy_text, write
from tests.engine.judging import H100, T4
from tests.queues.objects import cluster_queue, flavor, group, local_queue

CLUSTER = [
    *(node(name, card, 8, labels={"pool": name}) for name, card in (("fast", H100), ("slow", T4))),
    *(flavor(name, nodeLabels={"pool": name}) for name in ("fast", "slow")),
    flavor("cpus"),
    cluster_queue("training", group(fast=8), group(cpus={"cpu": 64})),
    cluster_queue("mixed", group(fast=8, slow=8)),
    local_queue(to="training", namespace="ml"),
    local_queue(to="mixed", namespace="ads"),
]


def closed_queues(tmp_path, match=None, **fields):
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        policy_text(rules=[{"name": "cheap", "match": match or {}, "forbiddenModels": ["h100"]}], **fields)
    )
    done = cli("lint", "--policy", policy, "--nodes", write(tmp_path / "nodes.yaml", *CLUSTER), "--output", "json")
    return [problem for problem in json.loads(done.stdout)["findings"] if problem["code"] == "no-flavor"]


def test_a_rule_that_leaves_a_queue_no_flavor_is_an_error(tmp_path):
    (problem,) = closed_queues(tmp_path)
    assert (problem["severity"], problem["field"]) == ("error", "rules[0]")
    assert problem["message"].splitlines()[:3] == [
        'ClusterQueue training has no flavor that rule "cheap" permits',
        "Its flavors: fast (h100).",
        "No GPU workload can run through LocalQueue ml/q.",
    ]


def test_it_only_warns_where_an_autoscaler_may_bring_other_cards(tmp_path):
    assert [problem["severity"] for problem in closed_queues(tmp_path, autoscaler="present")] == ["warning"]


@pytest.mark.parametrize("match", [{"namespaces": ["ads"]}, {"podSelector": {"matchLabels": {"tier": "dev"}}}])
def test_a_rule_that_spares_the_queues_users_is_fine(tmp_path, match):
    assert closed_queues(tmp_path, match) == []
