import copy
import gc
import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from dev.webhook_server import review_of
from tests.builders import GPU, GPU_TAINT, engine, node, pod, policy, snapshot
from webhook.admission import pod_cache, pods
from webhook.admission.pods import decide_pod, review_pod
from webhook.admission.request import read_request
from webhook.engine.engine import Engine

NODES = [node("t4", "Tesla-T4", 1, taints=[GPU_TAINT]), node("l4", "NVIDIA-L4", 2, taints=[GPU_TAINT])]
RULES = [
    {"name": "team", "match": {"namespaceSelector": {"matchLabels": {"team": "a"}}}, "forbiddenModels": ["t4"]},
    {"name": "batch", "match": {"namespaces": ["b"], "podSelector": {"matchLabels": {"a": "b"}}}, "maxGpusPerPod": 0},
]
CACHED, UNCACHED = engine(NODES, rules=RULES), Engine(policy(rules=RULES), snapshot(*NODES), cache_size=0)
EDITS = [
    lambda p: p["metadata"].update(name="other", uid="1"),
    lambda p: p["metadata"].update(namespace="b"),
    lambda p: p["metadata"].update(labels={"a": "b"}),
    lambda p: p["metadata"].update(annotations={"gpu-policy/models": "t4"}),
    lambda p: p["metadata"].update(ownerReferences=[{"kind": "DaemonSet", "controller": True}]),
    lambda p: p["spec"].update(volumes=[{"name": "token"}], hostname="worker-1"),
    lambda p: p["spec"].update(tolerations=[{"operator": "Exists"}]),
    lambda p: p["spec"].update(nodeName="t4"),
    lambda p: p["spec"].update(schedulingGates=[{"name": "gate"}]),
    lambda p: p["spec"]["containers"][0].update(volumeMounts=[{"name": "token"}]),
    lambda p: p["spec"]["containers"][0].update(env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]),
    lambda p: p["spec"]["containers"][0].update(resources={"limits": {GPU: 16}}),
    lambda p: p["spec"]["containers"][0].update(resources={"limits": {GPU: 0.5}}),
]


def request(subject):
    return read_request(json.dumps(review_of(subject)).encode())


@settings(max_examples=600)
@given(st.lists(st.sampled_from(EDITS), max_size=3), st.sampled_from([None, {}, {"team": "a"}]), st.booleans())
def test_a_remembered_decision_is_what_the_uncached_engine_gives(edits, labels, final):
    subject = copy.deepcopy(pod())
    for edit in edits:
        edit(subject)
    namespace = subject["metadata"].get("namespace", "default")
    expected = decide_pod(subject, namespace, labels, UNCACHED, final)
    actual = review_pod(request(subject), CACHED, {} if labels is None else {namespace: labels}, final)
    assert actual == replace(expected, title=f"Pod {namespace}/{subject['metadata']['name']}")


def test_the_pods_of_one_workload_are_judged_once(monkeypatch):
    fresh, calls = engine(NODES), []
    monkeypatch.setattr(pods, "decide_pod", lambda *arguments: calls.append(1) or decide_pod(*arguments))
    for number in range(3):
        review_pod(request(pod(f"pod-{number}", volumes=[{"name": f"token-{number}"}])), fresh, {}, False)
    assert calls == [1]


def test_it_is_bounded_and_goes_with_its_engine():
    fresh = engine(NODES)
    for number in range(pod_cache.MOST_ENTRIES + 10):
        review_pod(request(pod(limits={GPU: 1, "memory": number})), fresh, {}, False)
    assert len(pod_cache._caches[fresh]) == pod_cache.MOST_ENTRIES
    assert pod_cache.key_of(pod(annotations={"a": "x" * pod_cache.MOST_KEY_BYTES}), "default", {}, False) is None
    gc.collect()
    before = len(pod_cache._caches)
    del fresh
    gc.collect()
    assert len(pod_cache._caches) == before - 1
