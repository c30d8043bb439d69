"""A plain limit, such as nvidia.com/gpu, that a DeviceClass serves."""

import pytest

from dev.dra_objects import CLASSES, NVIDIA, card, claiming, device_class, mig, template
from dev.dra_objects import resource_slice as on
from tests.builders import GPU, node, pod
from tests.dra.test_pods import H100_CARD, MIXED, NO_H100, PURE, T4_CARD, UNLABELLED, engine, gpu_node
from tests.engine.judging import H100, deployment, patched, rule, said, verdict_of, wants
from tests.engine.test_ways_round import nodes_left
from webhook.workloads.workload import read_workload

SERVED = CLASSES[0] | {"spec": CLASSES[0]["spec"] | {"extendedResourceName": GPU}}
BY_PLUGIN = [node("plugin", "NVIDIA-L4", 4)]


def fits_on(fleet, subject, **policy):
    """Returns the findings, and the nodes that the pod can get a card on once it is patched and validated."""
    judge = engine([SERVED, *fleet], **policy)
    verdict = verdict_of(judge, subject)
    assert said(verdict_of(judge, patched(subject, verdict), final=True)) == said(verdict)
    nodes = verdict.fit.nodes & judge.fleet.live if verdict.fit else ()
    return said(verdict), sorted(judge.fleet.candidates[position].name for position in nodes)


@pytest.mark.parametrize("fleet", [PURE, UNLABELLED], ids=["labelled", "unlabelled"])
@pytest.mark.parametrize(
    ("subject", "policy", "expected"),
    [
        (pod(), {}, ([], ["h100", "plugin", "t4"])),
        (pod(), NO_H100, ([], ["plugin", "t4"])),
        (pod(), rule(allowedModels=["t4"]), ([], ["t4"])),
        (pod(), rule(maxGpuMemory="24GB"), ([], ["plugin", "t4"])),
        (pod(), rule(defaultModels=["t4"]), ([], ["t4"])),
        (pod(annotations=wants(models="h100")), {}, ([], ["h100"])),
        (pod(annotations=wants(min_gpu_memory="40GB")), {}, ([], ["h100"])),
        (pod(annotations=wants(models="h100")), NO_H100, (["error forbidden-model"], [])),
        (pod(limits={GPU: 2}), rule(maxGpusPerPod=2), ([], ["h100", "plugin"])),
        (pod(limits={GPU: 5}), {}, (["error never-fits"], [])),
    ],
)
def test_it_is_judged_by_the_devices_as_it_would_be_by_a_plugin(fleet, subject, policy, expected):
    assert fits_on([*fleet, *BY_PLUGIN], subject, **policy) == expected


def test_a_ban_keeps_it_off_a_node_that_has_both_cards():
    assert fits_on([*gpu_node("t4", T4_CARD), *MIXED], pod(), **NO_H100) == ([], ["t4"])
    assert nodes_left(engine([SERVED, *gpu_node("t4", T4_CARD), *MIXED], **NO_H100), pod()) == ([], ["t4"])


@pytest.mark.parametrize(
    "other",
    [
        [node("driver-down", H100)],
        [node("starting"), on("starting", H100_CARD, of=2)],
        gpu_node("shared", card("h100", allowMultipleAllocations=True)),
    ],
)
def test_a_node_whose_devices_are_not_all_known_leaves_it_in_doubt(other):
    assert fits_on([*UNLABELLED, *other], pod(limits={GPU: 4}))[0] == ["warning fit-unknown"]


def test_only_the_devices_that_the_newest_class_selects_count():
    fleet = gpu_node("n", T4_CARD, H100_CARD, mig("h100", "1g.10gb", "9984Mi"))
    newer = device_class("small", f"device.attributes['{NVIDIA}'].productName == 'Tesla T4'", extendedResourceName=GPU)
    newer["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"

    assert fits_on(fleet, pod(limits={GPU: 3}))[0] == ["error never-fits"]
    assert fits_on([*fleet, newer], pod(), **NO_H100) == ([], ["n"])


def test_replicas_are_counted_against_the_devices():
    verdicts = engine([SERVED, *UNLABELLED]).judge_workload(read_workload(deployment(pod(), 4), "default"), {})

    assert "holds at most 3" in verdicts[0].findings[0].message


def test_a_pod_with_a_claim_is_not_tied_to_todays_nodes_by_their_names():
    cards = template("cards")
    verdict = verdict_of(engine([SERVED, *UNLABELLED, cards], **rule(allowedModels=["t4"])), claiming("p", cards))

    assert (said(verdict), "hostname" in str(verdict.patch)) == ([], False)


def test_a_ban_holds_for_the_name_of_the_class_itself():
    subject = pod(limits={f"deviceclass.resource.kubernetes.io/{NVIDIA}": 1})

    assert nodes_left(engine([SERVED, *UNLABELLED], **NO_H100), subject)[1] == ["t4"]


@pytest.mark.parametrize(
    ("other", "is_counted"),
    [
        pytest.param(
            [node("driver-down", H100, taints=[{"key": "team", "effect": "NoSchedule"}])], False, id="tainted"
        ),
        pytest.param([node("driver-down", H100, has={"cpu": 1})], True, id="too small anyway"),
        pytest.param([node("starting"), on("starting", H100_CARD, of=2)], False, id="partly known"),
    ],
)
def test_unknown_devices_lift_the_bound_only_on_a_node_that_the_pods_may_use(other, is_counted):
    subject = deployment(pod(limits={GPU: 1, "cpu": 2}), 5)
    (verdict,) = engine([SERVED, *UNLABELLED, *other]).judge_workload(read_workload(subject, "default"), {})

    assert said(verdict) == (["warning replicas-never-fit"] if is_counted else [])
