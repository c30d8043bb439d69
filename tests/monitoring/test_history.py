"""What a server keeps of its reviews: counts by namespace, and in the log what enforce would have added."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dev.webhook_server import review_of
from tests.builders import GPU, GPU_TAINT, node, pod, policy, snapshot
from webhook.server.app import create_app
from webhook.server.metrics import Metrics
from webhook.server.state import State

NODES = [
    node("cpu"),
    node("t4-1", "Tesla-T4", 4, taints=[GPU_TAINT]),
    node("l4-1", "NVIDIA-L4", 4, labels={"lab": "a"}),
]
CHEAP = {"name": "cheap", "allowedModels": ["t4"], "set": {"annotations": {"example.com/key": "hunter2"}}}


class Served:
    def __init__(self, **fields):
        state = State(policy(**fields), snapshot(*NODES), "gpu-policy")
        self.metrics = Metrics(state)
        self._client = create_app(state, self.metrics).test_client()

    def review(self, route, obj, **request):
        assert self._client.post(route, json=review_of(obj, **request)).status_code == 200

    def history(self):
        families = text_string_to_metric_families(self.metrics.render().decode())
        (family,) = (each for each in families if each.name == "gpu_policy_namespace_findings")
        return {tuple(s.labels[key] for key in ("namespace", "code", "severity")): s.value for s in family.samples}


def test_an_object_counts_once_for_each_code_and_a_dry_run_not_at_all():
    served, twice = Served(), pod(namespace="ads", limits={GPU: 0.5})
    twice["spec"]["containers"] *= 2
    for dry_run in (False, True, False):
        served.review("/validate", twice, dryRun=dry_run)
        served.review("/mutate", pod(namespace="fine"), dryRun=dry_run)
    assert served.history() == {("ads", "fractional-gpu", "error"): 2}


def test_the_series_that_has_been_quiet_longest_gives_way(monkeypatch):
    monkeypatch.setattr("webhook.server.metrics.MOST_NAMESPACE_SERIES", 2)
    served, odd = Served(), 'c"\n} 1'
    for namespace in ("a", "b", "a", odd):
        served.review("/validate", pod(namespace=namespace, limits={GPU: 8}))
    assert served.history() == {("a", "never-fits", "error"): 2, (odd, "never-fits", "error"): 1}


@pytest.fixture
def would_add(capfd):
    def run(obj, **fields):
        Served(**fields).review("/mutate", obj)
        lines = map(json.loads, capfd.readouterr().out.splitlines())
        return [tuple(each.values()) for line in lines for each in line["wouldAdd"]]

    return run


@pytest.mark.parametrize(
    ("mode", "rule_mode", "fields"),
    [
        ("enforce", "enforce", []),
        ("enforce", "audit", ["annotation", "nodeSelector"]),
        ("warn", "warn", ["annotation", "nodeSelector"]),
        ("audit", "audit", ["toleration", "annotation", "nodeSelector"]),
        ("audit", "enforce", ["toleration"]),
    ],
)
def test_the_log_has_what_the_mode_holds_back(would_add, mode, rule_mode, fields):
    assert [field for field, *_ in would_add(pod(), mode=mode, rules=[CHEAP | {"mode": rule_mode}])] == fields


def test_the_log_has_the_rule_and_the_selector_but_no_annotations_value(would_add):
    assert would_add(pod(), mode="warn", rules=[CHEAP]) == [
        ("annotation", "example.com/key", ["cheap"]),
        ("nodeSelector", "nvidia.com/gpu.product=Tesla-T4", ["cheap"]),
    ]


def test_enforce_would_add_nothing_to_a_pod_that_it_refuses(would_add):
    assert would_add(pod(limits={GPU: 8}), mode="warn", rules=[CHEAP]) == []


@pytest.mark.parametrize("limits", [{GPU: 1}, {"cpu": 1}])
def test_the_log_has_what_would_keep_a_pod_off_reserved_and_gpu_nodes(would_add, limits):
    reserved = {"name": "a", "nodes": {"matchLabels": {"lab": "a"}}, "owners": {"namespaces": ["a"]}}
    found = would_add(pod(limits=limits), mode="warn", reservations=[reserved], guardOrdinaryPods=True)
    assert [field for field, *_ in found] == ["affinity"]
