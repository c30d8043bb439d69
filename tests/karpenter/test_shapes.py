import itertools

import pytest

from tests.builders import GPU
from tests.karpenter.pools import (
    AUTO,
    AZURE,
    CARD,
    CATEGORY,
    COUNT,
    FAMILY,
    TYPE,
    among,
    need,
    node_pool,
)
from webhook.autoscalers.karpenter.launches import MOST_CARDS, launches_of
from webhook.autoscalers.karpenter.objects import read_node_pool
from webhook.gpus.instance_types import instance_type, instance_types
from webhook.kube.label_values import values_of
from webhook.kube.quantity import ONE
from webhook.kube.selectors import Requirement


def shapes(*requirements, **fields):
    return launches_of(read_node_pool(node_pool(*requirements, **fields)))


def names(found):
    return {shape.type.name if shape.type else "open" for shape in found}


def test_the_table_holds_what_the_rules_rest_on():
    table = instance_types().values()
    assert max(known.count or 0 for known in table) == MOST_CARDS
    cards = {(known.family, known.model, known.label, known.arch) for known in table if known.cloud == "aws"}
    assert len(cards) == len({family for family, *_ in cards})
    assert instance_type("standard_nd96asr_v4").model == "a100-40gb"


@pytest.mark.parametrize(
    ("requirements", "fields", "expected"),
    [
        ([among(TYPE, "g5.xlarge", "m5.large")], {}, {"g5.xlarge"}),
        ([among("beta.kubernetes.io/instance-type", "g5.xlarge", "p99.large")], {}, {"g5.xlarge", "open"}),
        ([among(FAMILY, "p5", "c7i")], {}, {"p5.4xlarge", "p5.48xlarge"}),
        ([among(FAMILY, "p4d", "p99")], {}, {"p4d.24xlarge", "open"}),
        ([among(FAMILY, "p4d"), need(COUNT, "Lt", 8)], {}, {"open"}),
        ([among(FAMILY, "p4d"), among("kubernetes.io/arch", "arm64")], {}, set()),
        ([among(CATEGORY, "gr"), need(COUNT, "Gte", 1)], {}, {"gr6.4xlarge", "gr6.8xlarge", "open"}),
        ([among(CATEGORY, "c", "m", "r")], {}, set()),
        ([need(CARD, "DoesNotExist")], {}, set()),
        ([among("team", "a")], {"labels": {"team": "b"}}, set()),
        ([among(FAMILY, "p5")], {"limits": {GPU: 4}}, {"p5.4xlarge"}),
        ([among(FAMILY, "p5")], {"limits": {"cpu": 191}}, {"p5.4xlarge"}),
        ([among(FAMILY, "p5")], {"limits": {"memory": "240Gi"}}, {"p5.4xlarge"}),
        ([among(f"{AUTO}instance-family", "p4d")], {"provider": AUTO}, {"p4d.24xlarge"}),
        ([among(f"{AZURE}sku-family", "D", "E")], {"provider": AZURE}, set()),
        ([among(f"{AZURE}sku-name", "Standard_NC6s_v3", "Standard_D4s_v5")], {"provider": AZURE}, {"Standard_NC6s_v3"}),
        ([among(f"{AZURE}sku-gpu-name", "H200")], {"provider": AZURE}, {"Standard_ND96isr_H200_v5", "open"}),
        ([among(TYPE, "g5.xlarge")], {"provider": "example.com/"}, {"open"}),
    ],
)
def test_a_pool_launches(requirements, fields, expected):
    assert names(shapes(*requirements, **fields)) == expected


@pytest.mark.parametrize(
    ("requirements", "limits", "cards"),
    [
        ([], {}, 16),
        ([need(COUNT, "Lt", 4)], {}, 3),
        ([need(COUNT, "Lt", 100)], {}, 16),
        ([need(COUNT, "Lt", 1)], {}, 1),  # a fraction of a card counts as 0
        ([among(COUNT, 72)], {}, 72),
        ([], {GPU: 6}, 6),
    ],
)
def test_an_open_pool_is_bounded_by_its_own_words(requirements, limits, cards):
    assert shapes(*requirements, limits=limits)[-1].amounts[GPU] == cards * ONE


@pytest.mark.parametrize(
    ("reference", "cloud"),
    [
        ({"apiVersion": "karpenter.k8s.aws/v1beta1", "kind": "EC2NodeClass"}, "aws"),
        ({"kind": "AKSNodeClass"}, "azure"),
        ({"kind": "NodeClass"}, ""),
        ({}, ""),
    ],
)
def test_v1beta1_names_its_provider_in_other_ways(reference, cloud):
    pool = node_pool()
    pool["spec"]["template"]["spec"]["nodeClassRef"] = {"name": "default", **reference}
    assert read_node_pool(pool).provider.cloud == cloud


@pytest.mark.parametrize(
    "requirement", [need(TYPE, "Like", "g*"), need(COUNT, "Gt", "many"), need(COUNT, "Lt"), among(TYPE), {}, "g5"]
)
def test_a_requirement_that_cannot_be_read_is_named(requirement):
    assert "spec.template.spec.requirements[1]" in read_node_pool(node_pool(among(FAMILY, "g5"), requirement)).problem


def test_sets_of_values_agree_with_trying_each_value():
    single = [Requirement("k", operator) for operator in ("Exists", "DoesNotExist")]
    single += [Requirement("k", operator, values) for operator in ("In", "NotIn") for values in (("3", "a"), ("9",))]
    single += [Requirement("k", operator, (bound,)) for operator in ("Gt", "Lt") for bound in ("2", "3", "x")]
    tried = [None, "a", "b", *map(str, range(12))]
    for first, second in itertools.product(single, repeat=2):
        both = [value for value in tried if first.holds(value) and second.holds(value)]
        assert list(filter(values_of([first, second]).has, tried)) == both
        assert values_of([first]).overlaps(values_of([second])) == bool(both)
