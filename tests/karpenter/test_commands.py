import json

import pytest
import yaml

from tests.builders import GPU, cli, node, pod, write
from tests.karpenter.pools import CATEGORY, FAMILY, among, node_pool


@pytest.fixture
def nodes(tmp_path):
    return write(
        tmp_path / "nodes.yaml",
        node("system"),
        node_pool(among(CATEGORY, "c", "m"), name="default"),
        node_pool(among(FAMILY, "g5"), taints=[{"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}]),
        node_pool(among(CATEGORY, "p"), name="nlp", taints=[{"key": "team", "value": "nlp", "effect": "NoSchedule"}]),
    )


def test_fleet_shows_every_pool(nodes):
    pools = json.loads(cli("fleet", "--nodes", nodes, "--output=json").stdout)["nodePools"]
    assert [(p["name"], p["mostCards"], p["otherTypes"]) for p in pools] == [
        ("default", 0, False),
        ("gpu", 8, False),
        ("nlp", 16, True),
    ]
    assert "gpu a10g 8 8 dedicated=gpu:NoSchedule" in " ".join(cli("fleet", "--nodes", nodes).stdout.split())


def test_explain_names_the_smallest_type_that_would_launch(nodes, tmp_path):
    path = write(tmp_path / "pod.yaml", pod(limits={GPU: 2}, tolerations=[{"key": "dedicated", "operator": "Exists"}]))
    (result,) = json.loads(cli("explain", path, "--nodes", nodes, "--output=json").stdout)["results"]
    assert result["nodePools"][0] == {"name": "gpu", "type": "g5.12xlarge", "launches": True}
    assert not result["nodePools"][1]["launches"]
    assert "NodePool gpu (g5.12xlarge) 4 x a10g yes" in " ".join(cli("explain", path, "--nodes", nodes).stdout.split())


def test_init_tolerates_a_pools_gpu_taint_and_declares_no_pool(nodes):
    text = cli("init", "--nodes", nodes).stdout
    written = yaml.safe_load(text)
    assert [toleration["key"] for toleration in written["tolerations"]] == ["dedicated"]
    assert written.keys().isdisjoint({"pools", "poolsComplete", "models"})
    assert "team=nlp:NoSchedule seems to set aside NodePool nlp" in text
