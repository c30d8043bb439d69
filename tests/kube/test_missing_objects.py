"""A claim, StorageClass or PriorityClass is reported only where it is known to be missing."""

import re

import pytest
import yaml

from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import cli, node, pod, snapshot
from tests.engine.judging import template_of, workload
from tests.kube.judging import NODES, gpus, job, message, outcome
from tests.kube.live import create
from tests.kube.objects import claim, mounting, priority_class, storage_class, unbound_claim, volume

RIGHTS = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
MISSING = ["warning missing-object"]
MOUNTS, URGENT = job(gpus(volumes=mounting("data"))), job(gpus(priorityClassName="urgent"))
FAST = unbound_claim("data", storageClassName="fast")


def by_hand(phase):
    made = volume("disk")
    return made | {"spec": made["spec"] | {"storageClassName": "fast"}, "status": {"phase": phase}}


def test_each_missing_object_is_named():
    assert 'no PersistentVolumeClaim "data" in namespace default' in message(MOUNTS, unbound_claim("other"))
    assert 'no StorageClass "fast", which claim "data" names' in message(MOUNTS, FAST, storage_class("standard"))
    assert "Did you mean urgent-jobs?" in message(URGENT, priority_class("urgent-jobs"))


@pytest.mark.parametrize(
    ("obj", "cluster"),
    [
        (MOUNTS, []),
        (MOUNTS, [FAST]),
        (MOUNTS, [FAST, storage_class("fast")]),
        (MOUNTS, [FAST, storage_class("standard"), by_hand("Available")]),
        (MOUNTS, [unbound_claim("data", storageClassName="fast", volumeName="disk"), storage_class("standard")]),
        (MOUNTS, [unbound_claim("data"), storage_class("standard")]),
        (job(pod(limits={}, volumes=mounting("data"))), [unbound_claim("other")]),
        (job(gpus(volumes=mounting("{{name}}"))), [unbound_claim("other")]),
        (workload("Unknown", "example.com/v1", MOUNTS["spec"]), [unbound_claim("other")]),
        (URGENT, []),
        (URGENT, [priority_class("urgent")]),
        (job(gpus(priorityClassName="system-node-critical")), [priority_class("low")]),
    ],
)
def test_what_exists_or_cannot_be_seen_is_not_reported(obj, cluster):
    assert outcome(obj, *cluster) == []


def test_a_claim_template_needs_its_class_and_no_claim():
    spec = {"storageClassName": "fast"}
    templates = [{"metadata": {"name": "disk-0"}, "spec": spec}]
    fields = {"template": template_of(gpus(volumes=mounting("data"))), "volumeClaimTemplates": templates}
    ephemeral = gpus(volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}])
    for obj in (workload("StatefulSet", "apps/v1", fields), ephemeral):
        assert outcome(obj, unbound_claim("other"), storage_class("fast")) == []
        assert outcome(obj, unbound_claim("other"), storage_class("slow")) == MISSING


def test_a_stored_pod_is_told_only_if_it_has_no_controller():
    stored = gpus(volumes=mounting("data"))
    stored["metadata"]["uid"] = "1"
    assert outcome(stored, unbound_claim("other")) == MISSING
    stored["metadata"]["ownerReferences"] = [{"kind": "StatefulSet", "name": "web", "controller": True}]
    assert outcome(stored, unbound_claim("other")) == []


def test_a_class_that_makes_volumes_only_away_from_the_gpus_warns():
    zoned = {"nodes": [node("gpu", "Tesla-T4", 1, labels={"zone": "a"})]}
    assert outcome(MOUNTS, FAST, storage_class("fast", "a", "b"), **zoned) == []
    assert outcome(MOUNTS, FAST, storage_class("fast", "b"), by_hand("Bound"), **zoned) == ["warning fit-unknown"]
    assert outcome(MOUNTS, FAST, storage_class("fast", "b"), by_hand("Available"), **zoned) == []


def test_a_snapshot_that_has_only_the_bound_claims_shows_none_to_be_missing():
    taken = snapshot(*NODES, claim("other", "disk")).to_json()
    assert outcome(MOUNTS, taken, nodes=[]) == MISSING
    del taken["sources"]["revisions"]
    assert outcome(MOUNTS, taken, nodes=[]) == outcome(MOUNTS, snapshot(taken).to_json(), nodes=[]) == []


def test_a_namespace_with_a_claim_that_was_left_out_shows_none_to_be_missing():
    taken = snapshot(*NODES, claim("other", "disk")).to_json()
    taken["sources"]["unreadNamespaces"] = {"persistentvolumeclaims": ["default"]}
    assert outcome(MOUNTS, taken, nodes=[]) == []


def warnings(server, obj):
    return " ".join(server.review("/validate", obj).get("warnings", ()))


def test_in_a_cluster_with_the_installs_own_rights(plane, tmp_path):
    rights = [obj for obj in yaml.safe_load_all(cli("manifests").stdout) if obj["kind"] in RIGHTS]
    plane.apply(*rights)
    plane.add_nodes(node("gpu", "Tesla-T4", 8))
    token = plane.kubectl("create", "token", "gpu-policy", "--namespace=gpu-policy").stdout.strip()
    account = "--kubeconfig", plane.write_kubeconfig("account", token)
    assert create(plane, FAST)
    both = job(gpus(volumes=mounting("data", "later"), priorityClassName="urgent"))

    (fleet := tmp_path / "fleet.yaml").write_text(cli("fleet", *account, "--output", "yaml").stdout)
    assert outcome(both, yaml.safe_load(fleet.read_text()), nodes=[]) == MISSING * 3

    # An install from before these sources has no right to list them.
    (role,) = (obj for obj in rights if obj["kind"] == "ClusterRole" and obj["metadata"]["name"] == "gpu-policy")
    earlier = [rule for rule in role["rules"] if not {"storageclasses", "priorityclasses"} & {*rule["resources"]}]
    plane.apply(role | {"rules": earlier})
    wait_for(lambda: plane.kubectl("get", "storageclasses", *account, check=False).returncode, "the rights to go")
    with WebhookServer(*account) as server:
        assert re.findall(r"there is no (\w+)", warnings(server, both)) == ["PersistentVolumeClaim"]

    plane.apply(role)
    wait_for(lambda: not plane.kubectl("get", "storageclasses", *account, check=False).returncode, "the rights")
    with WebhookServer(*account) as server:
        assert warnings(server, both).count("[missing-object]") == 3
        # As in one `kubectl apply`, the workload follows its objects at once.
        assert all(
            create(plane, obj) for obj in (storage_class("fast"), priority_class("urgent"), unbound_claim("later"))
        )
        assert warnings(server, both) == ""
        for number in range(5):
            assert create(plane, unbound_claim(f"new-{number}"))
            assert warnings(server, job(gpus(volumes=mounting(f"new-{number}")))) == ""
