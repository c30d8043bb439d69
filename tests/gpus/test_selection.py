"""Pods reach the right cards on nodes whose labels name no model, or not yet, or more than one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import GPU, node, pod
from tests.engine.judging import A100_80, H100, T4, judged, patched, rule, said, wants
from tests.engine.world import selects
from tests.gpus.test_identify import AMD, EKS, REPLICAS, STRATEGY
from tests.gpus.test_shares import TESLA, hami
from webhook.gpus.catalogue import Catalogue
from webhook.gpus.instance_types import INSTANCE_TYPE

L4 = ("NVIDIA L4", 23034)


def typed(name, instance_type, product=None, **labels):
    return node(name, product, 1, labels={INSTANCE_TYPE: instance_type, **labels})


def keyed(name, *models):
    return node(name, gpus=1, labels={f"{AMD}.AMD_Instinct_{model}": 1 for model in models})


def reached(made, verdict, nodes):
    spec = patched(made, verdict)["spec"]
    return [each["metadata"]["name"] for each in nodes if verdict.allowed and selects(spec, each)]


# Each node, with the models that a pod may get there and the GB of one device of each.
TRUTH = [
    (node("t4", T4, 1), {"t4": 16}),
    (node("l4", "NVIDIA-L4", 1), {"l4": 24}),
    (node("mps", "NVIDIA-L4", 2, labels={STRATEGY: "mps", REPLICAS: 2}), {"l4": 12}),
    (node("sliced", "NVIDIA-L4", 2, labels={STRATEGY: "time-slicing", REPLICAS: 2}), {"l4": 24}),
    (typed("aks-t4", "Standard_NC4as_T4_v3", accelerator="nvidia"), {"t4": 16}),
    (typed("aks-a100", "Standard_NC24ads_A100_v4", accelerator="nvidia"), {"a100-80gb": 80}),
    (typed("aks-mig", "Standard_NC24ads_A100_v4", f"{A100_80}-MIG-1g.10gb", accelerator="nvidia"), {"a100-80gb": 10}),
    (typed("p4d", "p4d.24xlarge", **{EKS: "nvidia-tesla-a100"}), {"a100-40gb": 40}),
    (typed("p4de", "p4de.24xlarge", **{EKS: "nvidia-tesla-a100"}), {"a100-80gb": 80}),
    (typed("g6f", "g6f.2xlarge"), {"l4": 6}),
    (hami(TESLA, name="hami-t4"), {"t4": 16}),
    (hami(L4, name="hami-l4"), {"l4": 24}),
    (hami(TESLA, L4, name="hami-both", product=T4), {"t4": 16, "l4": 24}),
    (keyed("mi210", "MI210"), {"mi210": 64}),
    (keyed("amd-both", "MI210", "MI300X_OAM"), {"mi210": 64, "mi300x": 192}),
    (node("plain", gpus=1), {}),
]
MODELS = st.lists(
    st.sampled_from(sorted({m for _, cards in TRUTH for m in cards})), min_size=1, max_size=3, unique=True
)
RULES = st.one_of(
    st.fixed_dictionaries({"allowedModels": MODELS}),
    st.fixed_dictionaries({"forbiddenModels": MODELS}),
    st.fixed_dictionaries({"maxGpuMemory": st.sampled_from([12, 16, 24, 40, 80])}),
)


def permits(fields, cards):
    if "forbiddenModels" in fields:
        return cards.keys().isdisjoint(fields["forbiddenModels"])
    if "allowedModels" in fields:
        return cards and cards.keys() <= set(fields["allowedModels"])
    return cards and max(cards.values()) <= fields["maxGpuMemory"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(TRUTH), min_size=1, max_size=8, unique_by=id), RULES)
def test_a_pod_reaches_exactly_the_nodes_on_which_every_card_is_permitted(fleet, fields):
    nodes = [each for each, _ in fleet]
    expected = [each["metadata"]["name"] for each, cards in fleet if permits(fields, cards)]

    assert reached(pod(), judged(pod(), nodes, **rule(**fields)), nodes) == expected


def test_a_ban_holds_on_later_nodes_that_show_only_their_instance_type():
    now, later = typed("t4", "Standard_NC4as_T4_v3"), typed("v100", "Standard_NC12s_v3")
    verdict = judged(pod(), [now], autoscaler="present", **rule(forbiddenModels=["v100"]))

    assert reached(pod(), verdict, [now, later]) == ["t4"]


def test_a_model_that_only_an_instance_type_will_show_is_selected_by_it():
    now, later = typed("t4", "Standard_NC4as_T4_v3"), typed("v100", "Standard_NC12s_v3")
    made = pod(annotations=wants(models="v100"))

    assert reached(made, judged(made, [now], autoscaler="present"), [now, later]) == ["v100"]


def test_a_label_that_covers_two_sizes_is_not_enough_for_later_nodes():
    large, small = (typed(name, f"{name}.24xlarge", **{EKS: "nvidia-tesla-a100"}) for name in ("p4de", "p4d"))
    made = pod(annotations=wants(models="a100-80gb"))

    assert reached(made, judged(made, [large]), [large, small]) == ["p4de"]


def test_a_ban_on_a_card_that_the_catalogue_lacks_holds_on_its_first_node():
    nodes = [node("t4", T4, 1), node("later", "NVIDIA-GeForce-RTX-3070-SHARED", 4)]
    assert reached(pod(), judged(pod(), nodes[:1], **rule(forbiddenModels=["rtx-3070"])), nodes) == ["t4"]


def test_an_author_may_have_a_node_with_two_models_for_either_with_a_warning():
    made, nodes = pod(annotations=wants(models="l4")), [node("t4", T4, 1), hami(TESLA, L4, product=T4)]
    verdict = judged(made, nodes)

    assert (said(verdict), reached(made, verdict, nodes)) == (["warning not-evaluated"], ["hami"])


STARTING = node("new", labels={"feature.node.kubernetes.io/pci-10de.present": "true", "pool": "new"})
PLUGIN_FIRST = node("new", gpus=8, labels={"nvidia.com/gpu.deploy.gpu-feature-discovery": "true"})
WHILE_STARTING = {
    "a model": ("unknown", pod(annotations=wants(models="h100")), STARTING, {}),
    "a model, with the plugin up": ("unknown", pod(annotations=wants(models="h100")), PLUGIN_FIRST, {}),
    "a model that nobody knows": ("unknown", pod(annotations=wants(models="NVIDIA-Z9")), STARTING, {}),
    "a size": ("unknown", pod(annotations=wants(min_gpu_memory="80GB")), STARTING, {}),
    "the driver's label": ("unknown", pod(nodeSelector={"nvidia.com/gpu.product": H100}), STARTING, {}),
    "a slice": ("unknown", pod(limits={"nvidia.com/mig-1g.10gb": 1}), STARTING, {}),
    "a rule's model": ("unknown", pod(nodeSelector={"pool": "new"}), STARTING, rule(allowedModels=["h100"])),
    "another label": ("never", pod(nodeSelector={"pool": "other"}), STARTING, {}),
    "too many CPUs": ("never", pod(limits={GPU: 1, "cpu": 999}, annotations=wants(models="h100")), STARTING, {}),
    "another model than its type has": (
        "never",
        pod(annotations=wants(models="h100")),
        node("new", labels={INSTANCE_TYPE: "g5.xlarge"}),
        {},
    ),
    "it has started": ("never", pod(annotations=wants(models="h100")), node("new", gpus=8), {}),
}


@pytest.mark.parametrize("name", WHILE_STARTING)
def test_a_starting_node_may_have_what_it_does_not_yet_show(name):
    fit, made, starting, fields = WHILE_STARTING[name]
    verdict = judged(made, [node("t4", T4, 1), starting], **fields)

    assert (verdict.fit.verdict, verdict.allowed) == (fit, fit == "unknown")


@pytest.mark.parametrize(
    ("fields", "offered"),
    [({}, ["3g.40gb", "7g.80gb"]), (rule(maxGpuMemory="40GB"), ["3g.40gb"]), (rule(forbiddenModels=["h100"]), [])],
)
def test_a_refusal_for_size_offers_the_slices_that_are_large_enough_and_permitted(fields, offered):
    profiles = ["1g.10gb", "3g.40gb", "7g.80gb"]
    nodes = [node("t4", T4, 1), node("mig", H100, has={f"nvidia.com/mig-{profile}": 1 for profile in profiles})]
    verdict = judged(pod(annotations=wants(min_gpu_memory="40GB")), nodes, **fields)
    words = " ".join(line for finding in verdict.findings for line in finding.lines)

    assert (verdict.allowed, [profile for profile in profiles if profile in words]) == (False, offered)


@pytest.mark.parametrize("key", ["models", "prefer_models"])
@pytest.mark.parametrize(("count", "findings"), [(32, []), (33, ["error too-complex"])])
def test_a_list_of_models_has_a_limit(key, count, findings):
    names = ["t4", *(f"mi{number}" for number in range(11, 10 + count))]
    assert said(judged(pod(annotations=wants(**{key: ",".join(names)})), [node("t4", T4, 1)])) == findings


def test_only_models_outside_the_catalogue_count_among_the_excluded():
    built_in, others = [name for name in Catalogue().names if name != "t4"], [f"NVIDIA-Z{n}" for n in range(33)]
    pods = [pod(annotations=wants(exclude_models=",".join(names))) for names in (built_in, others)]

    assert [said(judged(made, autoscaler="present"))[:1] for made in pods] == [[], ["error too-complex"]]
