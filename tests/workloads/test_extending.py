"""A node group and a limit on a count are each added as docs/architecture.md says, with no other change."""

import pytest

from tests.builders import GPU, PRODUCT, node
from tests.engine.judging import A100_40, H100, deployment, wants
from tests.kube.judging import gpus, message, outcome
from webhook.autoscalers.node_group import Autoscaler, NodeGroup, NodeTemplate
from webhook.engine.workload import capacity
from webhook.engine.workload.domains import DomainLimit
from webhook.fleet import candidates
from webhook.kube.node import Node
from webhook.kube.quantity import ONE


@pytest.fixture
def machine_set(monkeypatch):
    """Adds an autoscaler with one group of at most two nodes, each with four H100s."""
    template = NodeTemplate(Node("burst", {PRODUCT: H100}, (), {GPU: 4 * ONE}, {}))
    group = NodeGroup("MachineSet", "burst", [template], {"nodes": 2 * ONE}, ("machine-set", "burst"))
    scaler = Autoscaler("the machine controller", [group], is_seen=True, is_complete=True)
    monkeypatch.setattr(candidates, "AUTOSCALERS", [*candidates.AUTOSCALERS, lambda *_: scaler])


def test_a_pod_fits_what_a_new_kind_of_group_can_add_and_no_more(machine_set):
    h100 = wants(models="h100")

    assert outcome(gpus(4, annotations=h100)) == []
    assert "on one h100 node; the largest has 4" in message(gpus(5, annotations=h100))


def test_its_largest_size_bounds_the_replicas_and_counts_its_live_nodes(machine_set):
    nodes = [node("first", H100, 4, labels={"machine-set": "burst"})]
    recreated = {"strategy": {"type": "Recreate"}}
    eight, nine = (deployment(gpus(), count) for count in (8, 9))

    assert outcome(eight | {"spec": eight["spec"] | recreated}, nodes=nodes) == []
    assert "at most 8" in message(nine, nodes=nodes)
    assert "The limits of MachineSet burst allow no more." in message(nine, nodes=nodes)


ZONED = [node(f"{zone}{number}", A100_40, 8, labels={"zone": zone}) for zone in "ab" for number in range(3)]


def limit_each(monkeypatch, key, most):
    def limits(fleet, pod_sets):
        yield DomainLimit(key, pod_sets, most, "They keep apart.")

    monkeypatch.setattr(capacity, "DOMAIN_LIMITS", [limits])


@pytest.mark.parametrize(("key", "most", "held"), [("kubernetes.io/hostname", 1, 6), ("zone", 1, 2), ("zone", 2, 4)])
def test_a_limit_on_each_domain_bounds_the_replicas(monkeypatch, key, most, held):
    limit_each(monkeypatch, key, most)

    assert "warning replicas-never-fit" not in outcome(deployment(gpus(), held), nodes=ZONED)
    assert f"holds at most {held}\nThey keep apart." in message(deployment(gpus(), held + 1), nodes=ZONED)


def test_only_the_domains_that_the_pods_can_reach_count(monkeypatch):
    limit_each(monkeypatch, "kubernetes.io/hostname", 1)

    assert "holds at most 3" in message(deployment(gpus(nodeSelector={"zone": "a"}), 4), nodes=ZONED)


def test_a_node_outside_every_domain_or_yet_to_come_lifts_the_limit(monkeypatch):
    limit_each(monkeypatch, "zone", 1)
    pools = [{"name": "more", "labels": {"zone": "a"}, "allocatable": {GPU: 8}}]

    assert outcome(deployment(gpus(), 5), nodes=[*ZONED, node("nowhere", A100_40, 8)]) == []
    assert outcome(deployment(gpus(), 5), nodes=ZONED, pools=pools) == []
