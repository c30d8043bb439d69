"""What `can-i` is told, and the questions that carry it."""

import json

import pytest

from dev import dra_objects as dra
from dev.webhook_server import review_of
from tests.builders import GPU, cli, engine, node, pod
from tests.karpenter.pools import TYPE, among, node_overlay, node_pool
from webhook.admission.questions import ANSWER, QUESTION, answer, question_pod
from webhook.admission.request import read_request
from webhook.engine.queries.can_i import read_allowance
from webhook.server.reviews import decide
from webhook.server.state import State

SLICE = "nvidia.com/mig-1g.10gb"
LAB = {"key": "lab", "value": "nlp", "effect": "NoSchedule"}
NODES = [
    node("a100-1", "NVIDIA-A100-SXM4-80GB", 8),
    node("a100-2", "NVIDIA-A100-SXM4-80GB", 2, labels={"nvidia.com/mig.strategy": "mixed"}, has={SLICE: 7}),
    node("h100-1", "NVIDIA-H100-80GB-HBM3", 8, taints=[LAB]),
    node("t4-1", "Tesla-T4", 2),
]
ALL = {("a100-80gb", GPU): 8, ("a100-80gb", SLICE): 7, ("t4", GPU): 2}


def allowance(nodes=NODES, labels=None, **policy):
    return read_allowance(engine(nodes, **policy), "class", {}, labels or {})


def largest(found):
    return {(offer["model"], offer["resource"]): offer["largestPod"] for offer in found["models"]}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, ALL),
        ({"maxGpusPerPod": 3}, {key: min(most, 3) for key, most in ALL.items()}),
        ({"maxGpusPerPod": 1}, dict.fromkeys(ALL, 1)),
        ({"maxGpusPerPod": 0}, {}),
        ({"maxGpuMemory": "16GB"}, {("a100-80gb", SLICE): 7, ("t4", GPU): 2}),
        ({"allowedModels": ["t4"]}, {("t4", GPU): 2}),
        ({"allowedModels": ["t4"], "mode": "warn"}, ALL),
        ({"set": {"tolerations": [LAB]}}, ALL | {("h100", GPU): 8}),
        (
            {"set": {"nodeSelector": {"kubernetes.io/hostname": "a100-2"}}},
            {("a100-80gb", GPU): 2, ("a100-80gb", SLICE): 7},
        ),
    ],
)
def test_the_largest_pod_of_each_kind_that_can_be_reached(rule, expected):
    assert largest(allowance(rules=[{"name": "class", **rule}])) == expected


def test_a_model_that_a_pod_gets_only_by_naming_it():
    found = allowance(models={"h100": {"tolerations": [LAB]}}, rules=[{"name": "cheap", "defaultModels": ["t4"]}])
    named = {offer["model"]: offer["mustBeNamed"] for offer in found["models"] if offer["resource"] == GPU}
    assert named == {"a100-80gb": True, "h100": True, "t4": False}


def test_a_rule_that_only_warns_is_shown_as_that():
    found = allowance(mode="warn", rules=[{"name": "class", "forbiddenModels": ["t4"]}])
    assert found["rules"] == [{"name": "class", "mode": "warn", "forbiddenModels": ["t4"]}]
    assert [offer["model"] for offer in found["models"] if offer["warnings"] == ["forbidden-model"]] == ["t4"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, {(10, dra.MIG): 2, (40, dra.MIG): 1, (80, dra.NVIDIA): 3, (16, dra.NVIDIA): 1}),
        ({"maxGpusPerPod": 2, "forbiddenModels": ["t4", "a100"]}, {(80, dra.NVIDIA): 2}),
        ({"maxGpuMemory": 16}, {(10, dra.MIG): 2, (16, dra.NVIDIA): 1}),
    ],
)
def test_dra_devices_are_listed_with_their_class(rule, expected):
    slices = [dra.mig("a100", f"{g}g.{gb}gb", f"{gb}Gi") for g, gb in ((2, 10), (2, 10), (7, 40))]
    devices = [dra.resource_slice("mixed", dra.card("t4"), *[dra.card("h100")] * 3), dra.resource_slice("cut", *slices)]
    objects = [node("mixed"), node("cut"), *devices, *dra.CLASSES, dra.device_class("any")]
    found = allowance(objects, rules=[{"name": "class", **rule}])
    assert {(offer["memoryGB"], offer["deviceClass"]): offer["largestPod"] for offer in found["models"]} == expected
    assert {offer["fit"] for offer in found["models"]} == {"fits"}


def test_a_quota_bounds_the_largest_pod():
    spec = {"hard": {f"requests.{GPU}": "3", "limits.cpu": "8"}}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q", "namespace": "class"}, "spec": spec}
    found = allowance([*NODES, quota])
    assert largest(found) == ALL | {("a100-80gb", GPU): 3}
    assert not any(offer["warnings"] for offer in found["models"])


def test_pools_and_cards_without_a_label_are_listed():
    pool = {"name": "l4", "labels": {"nvidia.com/gpu.product": "NVIDIA-L4"}, "allocatable": {GPU: 4}}
    found = allowance([node("old", gpus=3)], pools=[pool], autoscaler="present")
    assert [(o["model"], o["largestPod"], o["live"]) for o in found["models"]] == [("l4", 4, False), (None, 3, True)]
    assert found["notes"] == ["An autoscaler may add other cards."]


def test_a_rule_for_pods_with_a_label_is_named_only_to_who_asks_for_that_label():
    rules = [{"name": "vision", "match": {"podSelector": {"matchLabels": {"team": "vision"}}}, "maxGpusPerPod": 1}]
    assert "vision" not in json.dumps(allowance(rules=rules))
    assert largest(allowance(labels={"team": "vision"}, rules=rules)) == dict.fromkeys(ALL, 1)


def test_a_node_pool_offers_the_cards_of_its_types():
    found = allowance([node("cpu"), node_pool(among(TYPE, "g5.12xlarge", "p4d.24xlarge", "unheard.of"))])
    assert largest(found) == {("a10g", GPU): 4, ("a100-40gb", GPU): 8}
    assert found["notes"] == ["An autoscaler may add other cards."]


def test_past_its_time_an_answer_says_where_to_go_on_and_the_command_does(monkeypatch):
    starts = []

    def slow_webhook(api, namespace, question):
        starts.append(question.get("start", 0))
        return read_allowance(engine(NODES), namespace, {}, {}, starts[-1], lambda: True)

    monkeypatch.setattr("webhook.cluster.api.Api", lambda *_: None)
    monkeypatch.setattr("webhook.cluster.asking.ask", slow_webhook)
    assert json.loads(cli("can-i", "-n", "class", "-o", "json").stdout) == allowance()
    assert starts == [0, 1, 2, 3]


def decided(obj, dry_run=True):
    judge = engine(NODES, rules=[{"name": "secret", "match": {"namespaces": ["other"]}, "maxGpusPerPod": 0}])
    request = read_request(json.dumps(review_of(obj, dryRun=dry_run)).encode())
    return decide(State(judge.policy, judge.fleet.snapshot, "gpu-policy"), "mutate", request)


@pytest.mark.parametrize(
    "question",
    [
        "",
        "[]",
        "[" * 900 + "]" * 900,
        '{"ask": "more"}',
        '{"ask": "can-i", "start": "1"}',
        '{"ask": "can-i", "labels": {"a": []}}',
        '{"ask": "check", "object": 3}',
        json.dumps({"ask": "check", "object": pod(), "claims": [dra.claim("c") | {"spec": {"devices": 3}}]}),
        json.dumps({"ask": "check", "object": pod(namespace="other")}),
    ],
    ids=lambda question: question[:40],
)
def test_a_bad_question_gets_an_error_and_nothing_else(question):
    answered = decided(pod(annotations={QUESTION: question})).answer
    assert list(json.loads(answered.removeprefix(ANSWER))) == ["error"]
    assert "secret" not in answered


def test_only_a_dry_run_is_a_question():
    asking = question_pod({"ask": "can-i"})
    assert decided(asking).answer
    assert not decided(asking, dry_run=False).answer


def test_under_a_node_overlay_the_largest_pod_of_slices_is_not_known():
    cluster = [*NODES, node_pool(among(TYPE, "g6.xlarge")), node_overlay({GPU: "4"})]
    found = largest(allowance(cluster))
    assert (found["l4", GPU], found["l4", SLICE]) == (1, None)


def test_a_finding_on_a_missing_object_can_be_sent_as_an_answer():
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}}
    asking = question_pod({"ask": "check", "object": pod(priorityClassName="hihg")})
    request = read_request(json.dumps(review_of(asking, dryRun=True)).encode())

    assert "Did you mean high?" in answer(request, engine([*NODES, priority]), {}, bool).answer
