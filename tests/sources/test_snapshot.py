"""What follows from the list of sources without a cluster: snapshots, `--nodes` and the rights."""

from pathlib import Path

import pytest
import yaml

from tests.builders import cli, node, policy, policy_text, snapshot, write
from webhook.files.document import InputError
from webhook.fleet.snapshot import Snapshot, load_snapshot
from webhook.sources import SOURCES
from webhook.sources.cluster_autoscaler import STATUS
from webhook.sources.dra import DEVICE_CLASSES
from webhook.sources.karpenter import NODE_POOLS
from webhook.sources.source import Collection

SAMPLE = Path(__file__).with_name("snapshot-v1.yaml")
COLLECTIONS = [collection for source in SOURCES for collection in source.collections]
RELEASED_KEYS = "apiVersion kind webhookNamespace autoscalers startupTaints draResources namespaces nodes remembered"


def node_pool(name="gpu", taints=({"key": "booting", "effect": "NoSchedule"},)):
    spec = {"template": {"spec": {"startupTaints": list(taints)}}, "disruption": {"consolidateAfter": "1m"}}
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}


def read_back(tmp_path, obj, ignored=()):
    return load_snapshot(str(write(tmp_path / "fleet.yaml", obj)), ignored)


def test_only_the_named_fields_are_kept():
    fields = ("spec.items.size", "spec.whole.part", "spec.whole", ("metadata", "labels", "example.com/a"))
    things = Collection("example.com", ("v1",), "things", "Thing", fields, dict, namespaced=True)
    head = {"apiVersion": "example.com/v1", "kind": "Thing"}
    spec = {"items": [{"size": 1, "colour": "red"}, "odd"], "whole": {"part": 1, "rest": 2}, "other": 1}
    metadata = {"name": "a", "uid": "1", "labels": {"example.com/a": "x", "b": "y"}}
    assert things.keep({**head, "metadata": metadata, "spec": spec, "status": {}}, "train") == {
        **head,
        "metadata": {"name": "a", "namespace": "train", "labels": {"example.com/a": "x"}},
        "spec": {"items": [{"size": 1}, "odd"], "whole": {"part": 1, "rest": 2}},
    }


def test_a_kind_is_known_if_the_file_has_an_object_of_it():
    found = snapshot(node("a"), node_pool(), {**node_pool("other"), "apiVersion": "hypershift.openshift.io/v1"})
    assert list(found.objects(NODE_POOLS)) == ["gpu"]
    assert [collection for collection in COLLECTIONS if found.knows(collection)] == [NODE_POOLS]


def test_a_snapshot_has_what_was_read_what_was_empty_and_what_failed(tmp_path):
    found = snapshot(node("a"), node_pool())
    found.set_objects(STATUS, {})
    found.failing.add("dra")
    written = found.to_json()
    assert (written["autoscalers"], written["startupTaints"]) == (["Karpenter"], ["booting"])
    assert "consolidateAfter" not in str(written)
    read = read_back(tmp_path, written)
    assert read == found
    assert (read.knows(STATUS), read.knows(DEVICE_CLASSES), read.unread_suppliers) == (True, False, ["dra"])


def test_without_sources_a_snapshot_has_only_the_released_keys():
    assert list(snapshot(node("a")).to_json()) == RELEASED_KEYS.split()


def test_the_sample_opens_whole():
    read = load_snapshot(str(SAMPLE))
    assert read.objects(DEVICE_CLASSES)["gpu.example.com"].extended_resource == "example.com/gpu"
    assert (list(read.objects(STATUS)), read.failing) == (["kube-system/cluster-autoscaler-status"], {"karpenter"})
    assert read.to_json()["sources"] == yaml.safe_load(SAMPLE.read_text())["sources"]


@pytest.mark.parametrize(
    ("sources", "words"),
    [
        ({"failing": ["karpentr"]}, "Did you mean karpenter?"),
        ({"objects": {"nodepools": []}}, "is not a kind that this release reads"),
        ({"objects": {"nodepools.karpenter.sh": [{}]}}, "is not one of nodepools.karpenter.sh"),
        ({"objects": {"nodepools.karpenter.sh": [1]}}, "must be a mapping"),
        ([], "sources must be a mapping"),
    ],
)
def test_bad_sources_are_refused_with_the_reason(tmp_path, sources, words):
    with pytest.raises(InputError) as raised:
        read_back(tmp_path, Snapshot().to_json() | {"sources": sources})
    assert words in str(raised.value)


def test_what_is_applied_to_a_copy_counts_there_alone_and_tells_nothing_of_its_kind():
    original = snapshot(node("a"))
    copy = original.copy()
    assert copy.apply(node_pool()) is NODE_POOLS
    assert (list(copy.objects(NODE_POOLS)), copy.knows(NODE_POOLS)) == (["gpu"], False)
    assert original == snapshot(node("a"))
    copy.copy().apply(node_pool("second"))
    assert list(copy.objects(NODE_POOLS)) == ["gpu"]


def test_an_ignored_source_is_not_read(tmp_path):
    assert not read_back(tmp_path, node_pool(taints=[1]), ["karpenter"]).knows(NODE_POOLS)
    ignored = ["karpenter", "dra"]
    for seen in (load_snapshot(str(SAMPLE), ignored), load_snapshot(str(SAMPLE)).without(ignored)):
        assert (seen.failing, seen.objects(DEVICE_CLASSES), seen.knows(STATUS)) == (set(), {}, True)


def test_an_unknown_source_cannot_be_ignored():
    with pytest.raises(InputError, match="Did you mean karpenter"):
        policy(ignoreSources=["carpenter"])


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_a_source_is_granted_unless_it_is_ignored(source):
    def granted(**fields):
        objects = yaml.safe_load_all(cli("manifests", "--policy", "-", stdin=policy_text(**fields)).stdout)
        rules = next(obj for obj in objects if obj["kind"] == "ClusterRole")["rules"]
        return {(*rule["apiGroups"], *rule["resources"], *rule["verbs"]) for rule in rules}

    wanted = {(collection.group, collection.resource, "list", "watch") for collection in source.collections}
    assert granted() - granted(ignoreSources=[source.name]) == wanted
