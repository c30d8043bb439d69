"""What init, lint and explain say of node groups."""

import pytest
import yaml

from tests.builders import GPU, GPU_TAINT, PRODUCT, cli, node, pod, write
from tests.commands.test_init import errors, init, uncommented
from tests.commands.test_lint import found, problems
from tests.engine.judging import H100
from tests.karpenter.pools import CATEGORY, FAMILY, among, node_pool
from tests.node_groups.objects import (
    CLASS,
    as_text,
    as_yaml,
    compute_class,
    gpu,
    machine_deployment,
    machine_set,
    status,
)
from tests.queues.objects import cluster_queue, flavor, group, local_queue

MANAGED = "eks.amazonaws.com/nodegroup"
BIG = node("big", H100, 8, labels={MANAGED: "big", "tier": "fast"}, taints=[GPU_TAINT])
L4_POOL = node_pool(among(FAMILY, "g6"), taints=[GPU_TAINT])
EKS = "eks-burst-12c4a5b6-0000-1111-2222-333344445555"
GKE = "https://www.googleapis.com/compute/v1/projects/p/zones/z/instanceGroups/gke-prod-1-big-cards-0a1b2c3d-grp"
GROUPS = {EKS: (0, 4), "in-use": (2, 4), "switched-off": (0, 0)}


def lint_of_init(tmp_path, *objects):
    policy, nodes = tmp_path / "policy.yaml", write(tmp_path / "nodes.yaml", *objects)
    policy.write_text(init(*objects).stdout)
    return yaml.safe_load(cli("lint", "--policy", policy, "--nodes", nodes, "--output=json").stdout)["findings"]


@pytest.mark.parametrize(
    "objects",
    [
        [BIG, L4_POOL],
        [BIG, node_pool(among(CATEGORY, "g"), taints=[GPU_TAINT])],
        [node("system"), compute_class(gpu(), gpu("nvidia-tesla-t4"))],
        [node("system"), machine_set()],
        [node("system"), machine_deployment(labels=f"{PRODUCT}={H100}")],
    ],
)
def test_lint_finds_no_fault_in_what_init_writes(tmp_path, objects):
    assert [found for found in lint_of_init(tmp_path, *objects) if found["code"] != "packed-replicas"] == []
    assert "pools" not in yaml.safe_load(init(*objects).stdout)


@pytest.mark.parametrize(("labels", "severity"), [({MANAGED: "big"}, "error"), ({"tier": "fast"}, "warning")])
def test_a_node_pool_with_other_cards_does_not_hide_a_closed_queue(labels, severity):
    queue = [flavor("fast", nodeLabels=labels), cluster_queue("team", group(fast=8)), local_queue()]
    assert found("no-flavor", {"forbiddenModels": ["h100"]}, nodes=[BIG, L4_POOL, *queue]) == [(severity, "rules[0]")]
    with_label = node_pool(among(FAMILY, "g6"), labels=labels)
    assert found("no-flavor", {"forbiddenModels": ["h100"]}, nodes=[BIG, with_label, *queue]) == []


@pytest.mark.parametrize("written", [as_yaml, as_text])
@pytest.mark.parametrize("live", [BIG, node("system")], ids=["beside a pool", "alone"])
def test_init_offers_a_pool_for_each_empty_group(written, live):
    cluster = [live, status(written(GROUPS))]
    text = uncommented(init(*cluster).stdout)
    assert yaml.safe_load(text)["pools"][-1] == {"name": EKS, "maxNodes": 4}
    assert ("in-use" in text, "switched-off" in text, errors(text, cluster)) == (False, False, [])
    assert found("undescribed-group", nodes=cluster, pools=yaml.safe_load(text)["pools"]) == []


@pytest.mark.parametrize("written", [as_yaml, as_text])
def test_lint_names_the_empty_groups_and_warns_where_they_cause_refusals(written):
    cluster = [BIG, status(written(GROUPS))]
    (problem,) = (each for each in problems(nodes=cluster) if each.code == "undescribed-group")
    assert (problem.severity, problem.lines[0].rpartition(": ")[2]) == ("info", EKS)
    assert found("undescribed-group", nodes=cluster, poolsComplete=True) == [("warning", "pools")]
    assert found("undescribed-group", nodes=cluster, autoscaler="absent") == []
    assert found("undescribed-group", nodes=[BIG, status(written(GROUPS), "team")]) == []


@pytest.mark.parametrize(
    ("name", "pool", "is_described"),
    [
        (EKS, {"name": "burst"}, True),
        (EKS, {"name": "a", "labels": {MANAGED: "burst"}}, True),
        (EKS, {"name": "eks"}, False),
        ("aks-cards-12345678-vmss", {"name": "cards"}, True),
        (GKE, {"name": "big-cards"}, True),
        (GKE, {"name": "gke-prod-1-big-cards-0a1b2c3d-grp"}, True),
        (GKE, {"name": "big"}, False),
        ("x" * 100, {"name": "x" * 63}, True),
        ("MachineDeployment/infra/cards", {"name": "other"}, True),
        ("MachineDeployment/infra/unseen", {"name": "other"}, False),
    ],
)
def test_what_describes_a_group(name, pool, is_described):
    cluster = [BIG, status(as_yaml({name: (0, 1)})), machine_deployment("infra")]
    assert bool(found("undescribed-group", nodes=cluster, pools=[pool])) != is_described


def test_explain_shows_the_priority_that_takes_the_pod(tmp_path):
    nodes = write(tmp_path / "nodes.yaml", node("system"), compute_class(gpu(count=4), gpu()))
    a_pod = write(tmp_path / "pod.yaml", pod(limits={GPU: 2}, nodeSelector={CLASS: "cards"}))
    (row,) = (line for line in cli("explain", a_pod, "--nodes", nodes).stdout.splitlines() if "ComputeClass" in line)
    assert "needs" not in row
