"""A share is compared with one card, in its scheme's own units."""

import pytest

from tests.builders import GPU, node, pod, policy, snapshot, write
from tests.engine.judging import (
    A100_80,
    H100,
    T4,
    deployment,
    judged,
    rule,
    said,
    template_of,
    verdict_of,
    wants,
    workload,
)
from tests.gpus.test_identify import HAMI, MEMORY, REPLICAS, STRATEGY, VOLCANO, register
from webhook.engine.engine import Engine
from webhook.fleet.remembered import dumps, loads, remember
from webhook.fleet.snapshot import load_snapshot
from webhook.kube.node import read_node

COUNT, GPUMEM, NOS = "nvidia.com/gpu.count", "nvidia.com/gpumem", "nos.nebuly.com/gpu-partitioning"
NUMBER, VGPU_MEMORY = "volcano.sh/vgpu-number", "volcano.sh/vgpu-memory"
CORE, VCUDA_MEMORY, ACK = "tencent.com/vcuda-core", "tencent.com/vcuda-memory", "aliyun.com/gpu-mem"
TESLA = ("Tesla T4", 15360)
NEVER, UNSURE = ["error never-fits"], ["warning fit-unknown"]


def annotated(made, **annotations):
    made["metadata"]["annotations"] = annotations
    return made


def hami(*cards, name="hami", mode="hami-core", resource=GPU, **fields):
    return annotated(node(name, has={resource: 10 * len(cards)}, **fields), **{HAMI: register(*cards, mode=mode)})


def volcano(units, cards=1):
    labels = {COUNT: cards, MEMORY: 81920}
    return node("v", A100_80, labels=labels, has={NUMBER: 10 * cards, VGPU_MEMORY: units * cards})


def twice(made):
    made["spec"]["containers"].append({**made["spec"]["containers"][0], "name": "second"})
    return made


NOS_MIG = node("n", A100_80, labels={NOS: "mig", COUNT: 1}, has={GPU: 0, "nvidia.com/mig-7g.80gb": 1})
NOS_MPS = node("n", T4, labels={NOS: "mps", COUNT: 1}, has={GPU: 1})
TENCENT = node("n", T4, labels={COUNT: 2}, has={CORE: 200, VCUDA_MEMORY: 120})
RENAMED = node("n", H100, 7, labels={COUNT: 8, REPLICAS: 8, STRATEGY: "time-slicing"}, has={f"{GPU}.10gb": 8})
LISTED_BY_VOLCANO = annotated(
    node("n", has={NUMBER: 20, VGPU_MEMORY: 0}),
    **{VOLCANO: "a,10,15360,NVIDIA-Tesla T4,true:b,10,23034,NVIDIA-L4,true:"},
)
CASES = {
    "HAMi: as many shares as cards": ({GPU: 2}, hami(TESLA, TESLA), []),
    "HAMi: more shares than cards": ({GPU: 3}, hami(TESLA, TESLA), NEVER),
    "HAMi: slices of one card": ({GPU: 2}, hami(TESLA, mode="mig"), ["warning shared-gpu-count"]),
    "HAMi: a list that its plugin left behind": ({GPU: 1, GPUMEM: 20000}, hami(TESLA) | node("n", T4, 1), []),
    "HAMi: all of the largest card": ({GPUMEM: 23034}, hami(TESLA, ("NVIDIA L4", 23034)), []),
    "HAMi: more than one card has": ({GPUMEM: 15361}, hami(TESLA, TESLA), NEVER),
    "HAMi: overcommitted memory": ({GPUMEM: 30000}, hami(("Tesla T4", 30720)), []),
    "HAMi: bytes for MiB": ({GPU: 1, GPUMEM: "8Gi"}, node("n", T4, 10), ["error invalid-quantity"]),
    "HAMi: a renamed count": ({"hami.io/gpu": 1, GPUMEM: 2000}, hami(TESLA, resource="hami.io/gpu"), []),
    "HAMi: renamed cores": ({GPU: 1, "example.com/vcuda-core": 30}, hami(TESLA), UNSURE),
    "HAMi: no renaming of its own": ({GPU: 1, "example.com/fpga": 1}, hami(TESLA), NEVER),
    "HAMi: another scheme's memory": ({ACK: 4}, hami(TESLA), NEVER),
    "HAMi: cores on a node without it": ({GPU: 1, "nvidia.com/cores": 30}, node("n", T4, 1), NEVER),
    "HAMi: AMD": ({"amd.com/gpumem": 16384}, node("n", has={"amd.com/gpu": 8}), []),
    "Volcano: all of a card": ({NUMBER: 2, VGPU_MEMORY: 8192}, volcano(8192, 2), []),
    "Volcano: more than one card has": ({NUMBER: 1, VGPU_MEMORY: 8193}, volcano(8192, 2), NEVER),
    "Volcano: more shares than cards": ({NUMBER: 3}, volcano(8192, 2), NEVER),
    "Volcano: the largest listed card": ({NUMBER: 1, VGPU_MEMORY: 23034}, LISTED_BY_VOLCANO, []),
    "Volcano: more than that": ({NUMBER: 1, VGPU_MEMORY: 23035}, LISTED_BY_VOLCANO, NEVER),
    "nos: a slice that is not cut yet": ({"nvidia.com/mig-1g.10gb": 7}, NOS_MIG, []),
    "nos: more than a card gives": ({"nvidia.com/mig-3g.40gb": 3}, NOS_MIG, NEVER),
    "nos: another card's profile": ({"nvidia.com/mig-1g.5gb": 1}, NOS_MIG, NEVER),
    "nos: a replica": ({"nvidia.com/gpu-10gb": 1}, NOS_MPS, UNSURE),
    "nos: a replica larger than the card": ({"nvidia.com/gpu-20gb": 1}, NOS_MPS, NEVER),
    "Tencent: a share": ({CORE: 50, VCUDA_MEMORY: 60}, TENCENT, []),
    "Tencent: more than one card has": ({CORE: 50, VCUDA_MEMORY: 61}, TENCENT, NEVER),
    "Tencent: two whole cards": ({CORE: 200, VCUDA_MEMORY: 120}, TENCENT, []),
    "AWS": ({"k8s.amazonaws.com/vgpu": 1}, node("n", T4, 1), NEVER),
    "renamed replicas": ({f"{GPU}.10gb": 1}, RENAMED, []),
    "the whole cards beside them": ({GPU: 7}, RENAMED, []),
    "more than those": ({GPU: 16}, RENAMED, NEVER),
}


@pytest.mark.parametrize("name", CASES)
def test_a_share_is_compared_with_one_card(name):
    limits, machine, findings = CASES[name]
    scheduler = {"schedulerName": "volcano"} if NUMBER in limits else {}
    assert said(judged(pod(limits=limits, **scheduler), [machine])) == findings


def test_a_refusal_gives_the_most_that_would_be_admitted():
    (finding,) = judged(pod(limits={GPU: 30}), [hami(TESLA, TESLA)]).findings
    assert "Ask for at most 2," in finding.lines[-1]


def test_two_containers_may_share_one_card():
    assert said(judged(twice(pod()), [hami(TESLA)])) == []


@pytest.mark.parametrize(("units", "asked", "allowed"), [(8192, 1024, True), (8192, 1025, False), (40960, 5120, True)])
def test_a_cap_counts_volcanos_memory_in_the_nodes_units(units, asked, allowed):
    made = pod(limits={NUMBER: 1, VGPU_MEMORY: asked})
    assert judged(made, [volcano(units)], **rule(maxGpuMemory="10GB")).allowed == allowed


def test_tencents_whole_cards_count_against_rules_whatever_memory_they_name():
    made = pod(limits={CORE: 200, VCUDA_MEMORY: 1})

    assert said(judged(made, [TENCENT], **rule(maxGpusPerPod=1))) == ["error too-many-gpus"]
    assert not judged(made, [TENCENT], **rule(maxGpuMemory="8GB")).allowed


@pytest.mark.parametrize(("strategy", "allowed"), [("mps", False), ("time-slicing", True)])
def test_only_mps_holds_a_replica_to_its_part_of_the_memory(strategy, allowed):
    shared = node("n", f"{T4}-SHARED", 2, labels={STRATEGY: strategy, REPLICAS: 2})
    assert judged(pod(annotations=wants(min_gpu_memory="16GB")), [shared]).allowed == allowed


ERROR, WARNING = ["error needs-scheduler"], ["warning needs-scheduler"]
KAI = {"limits": {}, "annotations": {"gpu-fraction": "0.5"}}
VGPU = {"limits": {NUMBER: 1}}
WHOLE = node("whole", T4, 1)


def ack(cards):
    return node("ack", has={ACK: 15 * cards, "aliyun.com/gpu-count": cards})


SCHEDULING = {
    "HAMi, by nodeName": (pod(nodeName="hami"), [hami(TESLA), WHOLE], ERROR),
    "a whole card, by nodeName": (pod(nodeName="whole"), [hami(TESLA), WHOLE], []),
    "HAMi's webhook corrects the default": (pod(schedulerName="default-scheduler"), [hami(TESLA)], []),
    "HAMi, by its own scheduler": (pod(schedulerName="hami-scheduler"), [hami(TESLA)], []),
    "an older HAMi replaces Volcano": (pod(schedulerName="volcano"), [hami(TESLA)], WARNING),
    "Volcano may give it a whole card": (pod(schedulerName="volcano"), [hami(TESLA), WHOLE], []),
    "HAMi, by a name that may be its own": (pod(schedulerName="ours"), [hami(TESLA)], WARNING),
    "Volcano, by nodeName": (pod(**VGPU, nodeName="v", schedulerName="volcano"), [volcano(8192)], ERROR),
    "Volcano, by KAI": (pod(**VGPU, schedulerName="kai-scheduler"), [volcano(8192)], ERROR),
    "Volcano, by default": (deployment(pod(**VGPU, schedulerName="default-scheduler")), [volcano(8192)], WARNING),
    "an operator names the scheduler": (
        workload("Training", "example.com/v1", {"template": template_of(pod(**VGPU))}),
        [volcano(8192)],
        [],
    ),
    "KAI, by KAI": (pod(**KAI, schedulerName="kai-scheduler"), [WHOLE], []),
    "KAI, by Volcano": (pod(**KAI, schedulerName="volcano"), [WHOLE], ERROR),
    "ACK, by nodeName": (pod(limits={ACK: 4}, nodeName="ack"), [ack(2)], ERROR),
    "ACK has one card to pick": (pod(limits={ACK: 4}, nodeName="ack"), [ack(1)], []),
}


@pytest.mark.parametrize("name", SCHEDULING)
def test_a_share_needs_the_scheduler_that_picks_its_card(name):
    made, nodes, findings = SCHEDULING[name]
    assert said(judged(made, nodes)) == findings


def test_a_pod_that_hamis_webhook_has_left_to_another_scheduler_is_refused():
    assert said(judged(pod(schedulerName="volcano"), [hami(TESLA)], final=True)) == ERROR


def test_a_rule_that_sets_the_scheduler_corrects_the_pod():
    made = pod(**VGPU, schedulerName="default-scheduler")
    assert said(judged(made, [volcano(8192)], **rule(set={"schedulerName": "volcano"}))) == []


def test_listed_cards_outlast_a_snapshot_and_the_remembered_shapes(tmp_path):
    known = snapshot(hami(TESLA, name="live"))
    gone = [read_node(hami(card, name=f"gone-{card[1]}", unschedulable=True)) for card in (TESLA, ("NVIDIA L4", 23034))]
    known.remembered += loads(dumps(remember([], gone, 3600, bool)))
    judge = Engine(policy(), load_snapshot(str(write(tmp_path / "fleet.yaml", known.to_json()))))

    fits = [verdict_of(judge, pod(limits={GPUMEM: mib})).fit.verdict for mib in (15360, 23034, 23035)]
    assert fits == ["fits", "unknown", "never"]
