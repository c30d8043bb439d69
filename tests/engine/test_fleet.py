"""Shapes, cards and the snapshot."""

import pytest

from tests.builders import GPU, GPU_TAINT, PRODUCT, node, pod, policy, snapshot, write
from tests.engine.judging import A100_40, H100, T4, judged
from tests.engine.world import GKE, KARPENTER, KARPENTER_MEMORY, PARTITION
from webhook.files.document import InputError
from webhook.fleet.remembered import Seen
from webhook.fleet.shapes import group_by_shape
from webhook.fleet.snapshot import load_snapshot
from webhook.gpus.identify import identify
from webhook.kube.node import read_node

KIB = 2**27
TWINS = [node(f"n{i}", T4, 1, has={"memory": f"{KIB + i}Ki"}, labels={"example.com/asset": i}) for i in range(20)]


def test_per_node_labels_and_a_few_kib_make_one_shape_with_its_largest_node_first():
    (shape,) = group_by_shape([read_node(made) for made in TWINS])
    assert (shape[0], sorted(shape)) == (19, [*range(20)])


@pytest.mark.parametrize(
    "other",
    [
        node("b", H100, 1),
        node("b", T4, 2),
        node("b", T4, 1, has={"memory": "64Gi"}),
        node("b", T4, 1, taints=[GPU_TAINT]),
        node("b", T4, 1, labels={"zone": "a"}),
    ],
)
def test_a_real_difference_makes_another_shape(other):
    assert len(group_by_shape([read_node(node("a", T4, 1)), read_node(other)])) == 2


@pytest.mark.parametrize(("extra", "expected"), [(7, "fits"), (8, "never")])
def test_a_verdict_is_exact_within_a_shape(extra, expected):
    made = pod(limits={GPU: 1, "memory": f"{KIB + extra}Ki"}, nodeSelector={"kubernetes.io/hostname": "n7"})
    assert judged(made, TWINS).fit.verdict == expected


def test_cordoning_is_no_change_to_a_node():
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    assert read_node(node("n", T4, 1, unschedulable=True, taints=[taint])) == read_node(node("n", T4, 1))


@pytest.mark.parametrize(
    ("labels", "name", "memory"),
    [
        ({PRODUCT: f"{T4}-SHARED", "nvidia.com/gpu.memory": "15360"}, "t4", (16, 16)),
        ({PRODUCT: T4, "nvidia.com/gpu.memory": "16106127360"}, "t4", (16, 16)),
        ({PRODUCT: "NVIDIA-A10"}, "a10", (24, 24)),
        ({PRODUCT: "NVIDIA-GH200-480GB"}, "gh200-96gb", (96, 96)),
        ({PRODUCT: f"{A100_40}-MIG-1g.5gb"}, "a100-40gb", (5, 5)),
        ({GKE: "nvidia-tesla-a100", PARTITION: "1g.5gb"}, "a100-40gb", (5, 5)),
        ({KARPENTER: "a100"}, "a100", (40, 80)),
        ({KARPENTER: "a100", KARPENTER_MEMORY: "81920"}, "a100-80gb", (80, 80)),
        ({PRODUCT: "NVIDIA-Z9", "nvidia.com/gpu.memory": "46068"}, "z9", (48, 48)),
        ({"accelerator": "nvidia"}, "", None),
    ],
)
def test_labels_give_the_card_and_its_nominal_size(labels, name, memory):
    card = identify(labels, policy().catalogue)
    assert (card.name, card.memory) == (name, memory)


def test_a_snapshot_reads_back_as_it_was_written(tmp_path):
    ailing = node("ailing", H100, 7, has={"cpu": "7910m", "memory": "1234567Ki"}, taints=[GPU_TAINT])
    ailing["status"]["capacity"][GPU] = "8"
    known = snapshot(ailing, node("cordoned", unschedulable=True))
    known.remembered.append(Seen(read_node(node("gone", T4, 1)), 3600))
    known.namespaces["train"] = {"team": "vision"}
    known.autoscalers, known.startup_taints, known.dra_resources = {"Karpenter"}, {"warming"}, {GPU}
    known.own_namespace = "platform"

    read = load_snapshot(str(write(tmp_path / "fleet.yaml", known.to_json())))

    assert read == known
    assert read.nodes["cordoned"].unavailable


def test_other_real_kinds_beside_the_nodes_are_passed_over(tmp_path):
    others = {
        "v1": ["Pod", "ConfigMap", "Service", "PodTemplate", "ResourceQuotaList"],
        "karpenter.sh/v1": ["NodeClaim"],
        "longhorn.io/v1beta2": ["Node"],
        "resource.k8s.io/v1alpha2": ["ResourceClass"],
    }
    objects = [{"apiVersion": version, "kind": kind} for version, kinds in others.items() for kind in kinds]

    assert list(load_snapshot(str(write(tmp_path / "fleet.yaml", node("n"), *objects))).nodes) == ["n"]


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (pod(), "there are no Nodes here"),
        *((node("n") | {"kind": kind}, "Did you mean Node?") for kind in ("node", "Nodes", "Nod", "Ndoe")),
        ({"apiVersion": "karpenter.sh/v1", "kind": "Nodepool"}, "Did you mean NodePool?"),
        ({"apiVersion": "v1", "metadata": {"name": "n"}}, "kind is missing"),
        (node("n", has={"cpu": "many"}), "is not a Kubernetes quantity"),
        ({"apiVersion": "gpu-policy/v2", "kind": "FleetSnapshot"}, "this release reads gpu-policy/v1"),
        ({"apiVersion": "gpu-policy/v1", "kind": "FleetSnapshot", "node": []}, "Did you mean nodes?"),
    ],
)
def test_a_bad_node_file_is_refused_with_the_reason(tmp_path, obj, words):
    with pytest.raises(InputError) as raised:
        load_snapshot(str(write(tmp_path / "nodes.yaml", obj)))
    assert words in str(raised.value)
