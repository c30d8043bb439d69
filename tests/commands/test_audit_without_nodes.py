import json

import pytest

from tests.builders import GPU, PRODUCT, cli, node, policy_text, write
from tests.commands.running import owned_by, replica, running, workload
from tests.commands.waiting import L4, T4, job
from tests.node_groups.objects import machine_set
from tests.queues.objects import cluster_queue, flavor, group, local_queue
from webhook.commands.audit.selector import parse_selector

OLD, NEW = {"pool": "old"}, {"pool": "new"}
FLEET = [node("old-1", T4, 4, labels=OLD), node("new-1", L4, 2, labels=NEW)]
WANTS_T4 = {"annotations": {"gpu-policy/models": "t4"}}


@pytest.fixture
def audit(tmp_path):
    def run(objects, selector="pool=old", nodes=FLEET, **policy):
        (tmp_path / "policy.yaml").write_text(policy_text(**policy))
        files = (write(tmp_path / "dump.json", *objects), "--nodes", write(tmp_path / "nodes.json", *nodes))
        return cli("audit", *files, "--policy", tmp_path / "policy.yaml", "--without-nodes", selector, "-o", "json")

    return run


@pytest.fixture
def broken(audit):
    def run(objects, **given):
        done = audit(objects, **given)
        found = {o["name"]: [c["code"] or c["type"] for c in o["changes"]] for o in json.loads(done.stdout)["owners"]}
        assert done.exit_code == bool(found)
        return found

    return run


@pytest.mark.parametrize(
    "policy", [{}, {"mode": "warn"}, {"autoscaler": "present"}, {"checks": {"never-fits": "ignore"}}]
)
def test_what_loses_every_node_is_refused_and_what_is_broken_already_is_left_out(broken, policy):
    objects = [workload("tied", **WANTS_T4), workload("idle", replicas=0, nodeSelector=OLD), workload("free")]
    objects += [workload("hopeless", limits={GPU: 9}), running("bare", "old-1", limits={GPU: 4})]
    assert broken(objects, **policy) == {name: ["never-fits"] for name in ("tied", "idle", "bare")}


def test_a_group_that_would_not_grow_for_a_pod_is_no_room_for_it(broken):
    objects = [running("tied", "old-1", nodeSelector=OLD), running("free", "old-1", limits={GPU: 3})]
    assert broken(objects, nodes=[*FLEET, machine_set()]) == {"tied": ["never-fits"]}


def test_when_no_node_is_left_everything_breaks(broken):
    assert broken([workload("free")], selector="pool") == {"free": ["never-fits"]}


def test_pods_that_lose_their_node_compete_for_what_is_free(audit, broken):
    web = [workload("web", replicas=2), replica("web", 1, "old-1"), replica("web", 2, "old-1")]
    daemon = [workload("exporter", "DaemonSet"), owned_by(running("exporter-x", "old-1"), "DaemonSet", "exporter")]
    assert broken(web + daemon) == {}
    (owner,) = json.loads(audit([*web, running("stays", "new-1")]).stdout)["owners"]
    assert [(change["type"], change["pods"]) for change in owner["changes"]] == [("no-room", ["web-5d8f-2"])]


def test_a_group_goes_with_its_nodes_and_another_one_is_room(broken):
    def pool(name, product):
        return {"name": name, "labels": {"pool": name, PRODUCT: product}, "allocatable": {GPU: 4}}

    objects = [workload("tied", **WANTS_T4), running("large", "old-1", limits={GPU: 4})]
    assert set(broken(objects, pools=[pool("old", T4)])) == {"tied", "large"}
    assert set(broken(objects, pools=[pool("old", T4)], selector="kubernetes.io/hostname=old-1")) == {"tied", "large"}
    assert set(broken(objects, pools=[pool("old", T4), pool("new", L4)])) == {"tied"}


@pytest.mark.parametrize("policy", [{}, {"mode": "warn"}, {"autoscaler": "present"}])
def test_a_queues_flavors_count(broken, policy):
    queues = [flavor("old", nodeLabels=OLD), flavor("new", nodeLabels=NEW)]
    queues += [cluster_queue("one", group(old=4)), cluster_queue("both", group(old=4, new=2))]
    queues += [local_queue("one", "one"), local_queue("both", "both")]
    assert list(broken([job("tied", queue="one"), job("free", queue="both")], nodes=FLEET + queues, **policy)) == [
        "tied"
    ]


@pytest.mark.parametrize("selector", ["pool=odl", "", "pool=old,", "pool in old", "a b"])
def test_a_selector_that_is_malformed_or_selects_nothing_is_an_error(audit, selector):
    assert audit([workload("web")], selector).exit_code == 2


def test_a_selector_is_read_as_kubectl_reads_it():
    read = map(str, parse_selector("a=1, b==2,c!=3,example.com/d in (x, y),e notin (z),f,!g"))
    assert list(read) == [
        "a=1",
        "b=2",
        "c NotIn [3]",
        "example.com/d In [x, y]",
        "e NotIn [z]",
        "f Exists",
        "g DoesNotExist",
    ]
