"""Volumes and DaemonSets. tests/kube/test_like_kubernetes.py holds the volume rule against the real scheduler."""

import pytest

from tests.builders import GPU, GPU_TAINT, node
from tests.engine.judging import T4, template_of, workload
from tests.karpenter.pools import among, node_pool
from tests.kube.judging import gpus, message, outcome
from tests.kube.objects import claim, daemonset, mounting, term, volume

NODES = [node("cpu", labels={"zone": "b"}), node("t4", T4, 1, labels={"zone": "a"}, taints=[GPU_TAINT])]
FAR = volume("disk", term("zone", "In", "b"))
NOTEBOOK = gpus(volumes=mounting("home"))
ANYWHERE = [{"operator": "Exists"}]
ZONE = "topology.kubernetes.io/zone"


def test_the_refusal_names_the_claim_and_where_its_volume_is():
    said = message(NOTEBOOK, claim("home", "disk"), FAR, nodes=NODES)
    assert "node t4 (t4) would take it, but claim home is bound to a volume that needs zone=b" in said


def deleted(obj):
    return obj | {"metadata": obj["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}


@pytest.mark.parametrize(
    "cluster",
    [
        [FAR],
        [claim("home", "disk")],
        [claim("home", "disk", phase="Pending"), FAR],
        [claim("home", "disk", namespace="other"), claim("home", "near"), FAR],
        [deleted(claim("home", "disk")), FAR],
        [claim("home", "disk"), volume("disk", term("failure-domain.beta.kubernetes.io/zone", "In", "a"))],
    ],
)
def test_only_a_bound_claim_with_its_volume_is_a_proof(cluster):
    assert outcome(NOTEBOOK, *cluster, nodes=NODES) == []


@pytest.mark.parametrize(
    ("labels", "needs", "expected"),
    [
        ({}, term("topology.ebs.csi.aws.com/zone", "In", "b"), []),
        ({"zone": "b"}, term("zone", "In", "b"), []),
        ({"zone": "c"}, term("zone", "In", "b"), ["error never-fits"]),
        ({}, term("kubernetes.io/hostname", "In", "cpu"), ["error never-fits"]),
    ],
)
def test_a_pool_reaches_a_volume_unless_it_says_otherwise(labels, needs, expected):
    pools = [{"name": "gpu", "labels": labels, "allocatable": {GPU: 1}}]
    assert outcome(NOTEBOOK, claim("home", "disk"), volume("disk", needs), nodes=NODES, pools=pools) == expected


@pytest.mark.parametrize(("name", "expected"), [("disk-0", []), ("other", ["error never-fits"])])
def test_a_stateful_sets_claim_template_replaces_the_volume_of_its_name(name, expected):
    spec = {"template": template_of(NOTEBOOK), "volumeClaimTemplates": [{"metadata": {"name": name}}]}
    assert outcome(workload("StatefulSet", "apps/v1", spec), claim("home", "disk"), FAR, nodes=NODES) == expected


def test_an_autoscaler_may_bring_a_node_to_the_volume():
    assert outcome(NOTEBOOK, claim("home", "disk"), FAR, nodes=NODES, autoscaler="present") == ["warning fit-unknown"]


def test_daemonsets_add_up_and_the_advice_fits():
    agents = [daemonset(name, {"cpu": cpu}, tolerations=ANYWHERE) for name, cpu in (("logs", "500m"), ("net", 1))]
    said = message(gpus(limits={"cpu": 31}), *agents, nodes=NODES)
    assert "has 32, less 1500m for kube-system/net, kube-system/logs\nRequest at most 30500m." in said
    assert outcome(gpus(limits={"cpu": "30500m"}), *agents, nodes=NODES) == []
    assert outcome(gpus(limits={"cpu": "30501m"}), *agents, nodes=NODES) == ["warning daemonset-overhead"]


@pytest.mark.parametrize("spec", [{}, {"tolerations": ANYWHERE, "nodeSelector": {"zone": "b"}}])
def test_a_daemonset_counts_only_where_it_runs(spec):
    assert outcome(gpus(limits={"cpu": 32}), daemonset("logs", {"cpu": 1}, **spec), nodes=NODES) == []


def test_one_node_with_room_is_enough():
    agent = daemonset("logs", {"cpu": 1}, tolerations=ANYWHERE, nodeSelector={"zone": "a"})
    assert outcome(gpus(limits={"cpu": 32}), agent, nodes=NODES) == ["warning daemonset-overhead"]
    assert outcome(gpus(limits={"cpu": 32}), agent, nodes=[*NODES, node("spare", T4, 1)]) == []


def test_a_daemonset_is_not_in_its_own_way():
    own = workload("DaemonSet", "apps/v1", {"template": template_of(gpus(tolerations=ANYWHERE))})
    assert outcome(own, own, nodes=NODES) == []


@pytest.mark.parametrize("key", [ZONE, "topology.ebs.csi.aws.com/zone"])
@pytest.mark.parametrize(("zone", "fits"), [("a", True), ("b", True), ("c", False)])
def test_a_node_pool_reaches_the_volumes_of_its_zones(key, zone, fits):
    pool = node_pool(among("node.kubernetes.io/instance-type", "g5.xlarge"), among(ZONE, "a", "b"))
    cluster = pool, claim("home", "disk"), volume("disk", term(key, "In", zone))
    assert outcome(NOTEBOOK, *cluster, nodes=[node("cpu")]) == ([] if fits else ["error never-fits"])


def test_a_node_pool_may_get_any_label_from_a_csi_driver():
    pool = node_pool(among("node.kubernetes.io/instance-type", "g5.xlarge"))
    cluster = pool, claim("home", "disk"), volume("disk", term("topology.example.com/rack", "In", "r1"))
    assert outcome(NOTEBOOK, *cluster, nodes=[node("cpu")]) == []
