"""A patch outlives the fleet that it was made for, and a default must not strand a pod."""

import pytest

from tests.builders import GPU, PRODUCT, node, pod
from tests.engine.judging import A100_40, A100_80, T4, judged, patched, rule, said, wants
from webhook.kube.pod import read_constraints
from webhook.kube.selectors import matches

AWS_NAME, AWS_MEMORY = "karpenter.k8s.aws/instance-gpu-name", "karpenter.k8s.aws/instance-gpu-memory"
AZURE_NAME = "karpenter.azure.com/sku-gpu-name"
SCALING = {"autoscaler": "present"}


def takes(made, verdict, labels):
    placed = read_constraints(patched(made, verdict)["spec"], ())
    return any(matches(placed.selector + way, labels) for way in placed.matchable_terms)


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [
        ({AWS_NAME: "a100", AWS_MEMORY: "40960"}, {AWS_NAME: "a100", AWS_MEMORY: "81920"}),
        ({AZURE_NAME: "A100", PRODUCT: A100_40}, {AZURE_NAME: "A100", PRODUCT: A100_80}),
    ],
)
def test_a_pools_node_may_have_labels_that_the_pool_does_not_state(smaller, larger):
    made = pod(annotations=wants(models="a100-80gb"))
    pool = {"name": "burst", "labels": dict(list(larger.items())[:1]), "allocatable": {GPU: 8}}
    verdict = judged(made, [node("n", gpus=8, labels=smaller)], pools=[pool])

    assert (takes(made, verdict, larger), takes(made, verdict, smaller)) == (True, False)


def test_a_label_that_does_not_say_the_model_is_not_used_to_select_it():
    site = {"accelerator": "training"}
    verdict = judged(pod(), [node("n", A100_80, 8, labels=site)], **rule(allowedModels=["a100"]))

    assert takes(pod(), verdict, {**site, PRODUCT: A100_80})
    assert not takes(pod(), verdict, {**site, PRODUCT: T4})


def test_a_size_beyond_the_catalogue_selects_by_the_memory_label():
    made = pod(annotations=wants(min_gpu_memory="400GB"))
    verdict = judged(made, [node("n", gpus=8, labels={AWS_NAME: "a100", AWS_MEMORY: "81920"})], **SCALING)

    assert [takes(made, verdict, {AWS_MEMORY: size}) for size in ("81920", "275040", "400000")] == [False, False, True]


def test_a_card_of_unknown_size_is_a_last_resort_and_gets_a_warning():
    made, unknown = pod(annotations=wants(min_gpu_memory="80GB")), node("new", "NVIDIA-L40G", 4)

    assert said(judged(made, [unknown])) == ["warning not-evaluated"]
    assert not takes(made, judged(made, [unknown, node("a", A100_80, 4)]), unknown["metadata"]["labels"])
    assert not takes(made, judged(made, [node("a", T4, 4)], **SCALING), {PRODUCT: "NVIDIA-T400"})


@pytest.mark.parametrize(("size", "findings"), [("32GB", []), ("40GB", ["error never-fits"])])
def test_a_memory_label_counts_where_no_label_names_the_model(size, findings):
    labels = {"amd.com/gpu.product-name": "AMD_Radeon_Graphics", "amd.com/gpu.vram": "32G"}
    made = pod(limits={"amd.com/gpu": 1}, annotations=wants(min_gpu_memory=size))

    assert said(judged(made, [node("n", labels=labels, has={"amd.com/gpu": 1})])) == findings


@pytest.mark.parametrize(("allowed", "findings"), [("a100", []), ("t4", ["error forbidden-model"])])
def test_a_per_model_resource_says_the_model_where_no_label_does(allowed, findings):
    one = {"nvidia.com/a100": 1}

    assert said(judged(pod(limits=one), [node("n", has=one)], **rule(allowedModels=[allowed]))) == findings


LARGE = node("large", A100_80, 16, has={"habana.ai/gaudi": 1, "nvidia.com/gpu.shared": 4})
SMALL = node("small", T4, 1)
RESERVED = node("small", T4, 1, taints=[{"key": "team", "effect": "NoSchedule"}])
DEFAULTS = {
    "it fits": (True, pod(), [SMALL], {}),
    "one card, and an autoscaler may add the model": (True, pod(), [], SCALING),
    "one card, and its node is starting": (True, pod(), [node("small", T4)], SCALING),
    "its plugin is down": (False, pod(), [node("small", T4)], {}),
    "more cards than the model may come in": (False, pod(limits={GPU: 16}), [], SCALING),
    "another vendor's device": (False, pod(limits={"habana.ai/gaudi": 1}), [], SCALING),
    "a sharing mode": (False, pod(limits={"nvidia.com/gpu.shared": 1}), [], SCALING),
    "a taint": (False, pod(schedulingGates=[{"name": "wait"}]), [RESERVED], {}),
    "a share that the card holds": (True, pod(limits={GPU: 1, "nvidia.com/gpumem": 8000}), [SMALL], {}),
    "a share that it does not": (False, pod(limits={GPU: 1, "nvidia.com/gpumem": 40000}), [SMALL], {}),
    "HAMi's own choice": (False, pod(annotations={"nvidia.com/use-gputype": "A100"}), [SMALL], {}),
}


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_default_is_applied_only_where_it_is_no_obstacle(name):
    applied, made, nodes, fields = DEFAULTS[name]
    verdict = judged(made, [LARGE, *nodes], **fields, **rule(defaultModels=["t4"]))

    assert verdict.allowed
    assert takes(made, verdict, LARGE["metadata"]["labels"]) != applied


@pytest.mark.parametrize(
    ("resource", "kept_off"),
    [(GPU, [True, True]), ("nvidia.com/mig-1g.10gb", [True, False]), ("amd.com/gpu", [False, False])],
)
def test_a_ban_spells_out_only_the_later_nodes_that_could_have_the_pods_resource(resource, kept_off):
    made = pod(limits={resource: 1})
    verdict = judged(made, [node("n", T4, has={resource: 1})], **rule(forbiddenModels=["a100"]))

    assert [not takes(made, verdict, {PRODUCT: value}) for value in (A100_80, f"{A100_80}-MIG-1g.10gb")] == kept_off
