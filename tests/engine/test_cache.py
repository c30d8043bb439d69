import copy
import gc
import itertools
import json
import random
import tracemalloc

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dev import large_objects
from dev.webhook_server import review_of
from tests.builders import GPU, GPU_TAINT, engine, node, pod, policy, snapshot
from tests.engine import seeded
from tests.kube.objects import claim, daemonset, mounting, runtime_class, storage_class, term, unbound_claim, volume
from webhook.admission.pods import review_pod
from webhook.admission.request import read_request
from webhook.admission.validation import validate
from webhook.engine.engine import Engine
from webhook.gpus.sharing import POD_LABELS
from webhook.workloads.workload import read_workload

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
    namespaces = {} if labels is None else {namespace: labels}
    assert review_pod(request(subject), CACHED, namespaces, final) == review_pod(
        request(subject), UNCACHED, namespaces, final
    )


def judged(judge, subject):
    return judge.judge(read_workload(subject, "default").templates[0], {})


@pytest.mark.parametrize("seed", range(20))
def test_in_a_cluster_with_every_feature_no_cache_changes_a_decision(seed):
    rng = random.Random(seed)
    known = policy(**seeded.random_policy(rng)), snapshot(*seeded.random_cluster(rng))
    cached, uncached = Engine(*known), Engine(*known, cache_size=0)
    for _ in range(5):
        original = seeded.random_pod(rng)
        for subject in (original, *(seeded.sibling_of(rng, original) for _ in range(12))):
            for final in (False, True):
                ours, fresh = (
                    review_pod(request(subject), judge, seeded.NAMESPACES, final) for judge in (cached, uncached)
                )
                assert ours == fresh, subject
            whole = request(seeded.deployment(subject, 9))
            assert validate(whole, cached, seeded.NAMESPACES) == validate(whole, uncached, seeded.NAMESPACES), subject


@pytest.mark.parametrize("seed", range(20))
def test_a_created_pod_gets_the_verdict_that_it_would_get_as_a_workload(seed):
    rng = random.Random(seed)
    judge = engine(seeded.random_cluster(rng), **seeded.random_policy(rng))
    for _ in range(30):
        subject = seeded.random_pod(rng)
        subject["metadata"]["uid"] = "1"
        (whole,) = judge.judge_workload(read_workload(subject, "default"), seeded.NAMESPACES)
        direct = judge.judge_created_pod(subject, "default", seeded.NAMESPACES, final=False)
        assert (direct.findings, direct.patch) == (whole.findings, whole.patch)


def plans(verdicts):
    """Returns how many plans the verdicts come from. Each plan has additions of its own."""
    return len({id(verdict.mutation) for verdict in verdicts})


def test_the_pods_of_one_stateful_set_share_one_plan():
    def replica(number):
        labels = {
            "app": "web",
            "controller-revision-hash": "web-5d8f7c",
            "statefulset.kubernetes.io/pod-name": f"web-{number}",
            "apps.kubernetes.io/pod-index": str(number),
        }
        volumes = [{"name": f"kube-api-access-{number}"}, *mounting(f"data-web-{number}")]
        return pod(f"web-{number}", labels=labels, annotations={"example.com/id": str(number)}, volumes=volumes)

    disks = [volume(f"disk-{number}", term("zone", "NotIn", "b")) for number in range(100)]
    fresh = engine([*NODES, *disks, *(claim(f"data-web-{n}", f"disk-{n}") for n in range(100))], rules=RULES)

    assert plans([judged(fresh, replica(number)) for number in range(100)]) == 1


def test_pods_share_a_plan_until_their_size_rules_a_node_out():
    fresh = engine([*NODES, node("small", "NVIDIA-L4", 1, has={"memory": "16Gi"})])
    small, large = ([judged(fresh, pod(requests={"memory": f"{n}Gi"})) for n in ns] for ns in ((1, 16), (17, 128)))

    assert (plans(small), plans(large), plans(small + large)) == (1, 1, 2)
    assert [verdict.context.request.need["memory"] // 2**30 for verdict in large] == [17_000, 128_000]


def test_a_refusal_quotes_each_pods_own_size():
    fresh = engine(NODES)
    for size in ("200Gi", "300Gi"):
        assert f"it needs {size} memory" in judged(fresh, pod(requests={"memory": size})).findings[0].message


def test_pods_that_are_equal_but_written_otherwise_each_get_a_patch_that_applies():
    fresh = engine(NODES)
    for subject in (pod(), pod(tolerations=[]), pod(tolerations=None)):
        assert jsonpatch.apply_patch(subject, judged(fresh, subject).patch)["spec"]["tolerations"]


def test_the_cache_keeps_neither_many_pods_nor_large_ones():
    small = Engine(policy(), snapshot(*NODES), cache_size=4)
    first, large = judged(small, pod()), pod(annotations={"note": "x" * 20_000})
    assert plans([judged(small, large), judged(small, large)]) == 2
    assert plans([judged(small, pod()), first]) == 1
    for number in range(4):
        judged(small, pod(nodeSelector={"number": str(number)}))
    assert plans([judged(small, pod()), first]) == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda number: large_objects.near_misses(600 + number),
        lambda number: large_objects.selector_keys(900 + number),
        lambda number: pod(
            annotations={"gpu-policy/whole-cards": "true"},
            limits={f"nvidia.com/A{each}_{number}": 1 for each in range(900)},
        ),
    ],
    ids=["plans", "scheduling fields", "placements"],
)
def test_what_the_caches_keep_stops_growing_after_a_few_bulky_pods(make):
    fresh, kept = engine(NODES), []
    tracemalloc.start()
    for number in range(48):
        judged(fresh, make(number))
        if number % 4 == 3:
            gc.collect()
            kept.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()

    assert max(kept[6:]) < 1.3 * max(kept[:6])


LIMITS = [
    node("large", "NVIDIA-L4", 2),
    node("small", "Tesla-T4", 2, has={"cpu": 8, "memory": "32Gi"}, labels={"zone": "a"}),
    daemonset("agent", {"cpu": "500m", "memory": "1Gi"}),
    runtime_class(overhead={"cpu": "1", "memory": "2Gi"}),
    volume("near", term("zone", "In", "a")),
    volume("far", term("zone", "In", "c")),
    *(claim(name, name) for name in ("near", "far")),
    storage_class("remote", "c"),
    unbound_claim("waiting", storageClassName="remote"),
    unbound_claim("unbound"),
]
ONE_DIFFERENCE = [
    *({"requests": {"cpu": cpu}} for cpu in seeded.CPUS),
    *({"requests": {"memory": memory}} for memory in [*seeded.MEMORIES, "lots"]),
    *({"volumes": mounting(name)} for name in ("near", "far", "unbound", "waiting", "missing")),
    *(
        {"topologySpreadConstraints": [{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]}
        for key in ("zone", "rack")
    ),
    *(
        {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": key, **by}]}}}
        for key in ("zone", "rack")
        for by in ({}, {"labelSelector": {}})
    ),
    *({"annotations": {key: value}} for key in ("billing", "nvidia.com/use-gputype") for value in ("", "A100")),
    *({"annotations": {"port": port}} for port in (80, 443)),
    *({"annotations": {key: "1"}, "nodeName": "large"} for key in ("note", "kubernetes.io/config.mirror")),
    *({"labels": {key: "2"}, "annotations": {"note": "1"}} for key in ("note", *POD_LABELS)),
]


@pytest.mark.parametrize("limits", [{GPU: 1}, {GPU: 2}, {}])
@pytest.mark.parametrize(
    "rule",
    [
        {"forbiddenModels": ["l4"]},
        {"defaultModels": ["t4"], "set": {"runtimeClassName": "kata", "annotations": {"billing": "research"}}},
        {"maxPerGpu": {"cpu": "4", "memory": "16Gi"}, "mode": "warn"},
    ],
)
def test_pods_on_either_side_of_each_limit_get_their_own_decision(rule, limits):
    known = policy(rules=[{"name": "rule", **rule}], guardOrdinaryPods=True), snapshot(*LIMITS, node("cpu"))
    uncached, asked = Engine(*known, cache_size=0), [request(pod(limits=limits, **each)) for each in ONE_DIFFERENCE]
    for in_order, final in itertools.product((asked, asked[::-1]), (False, True)):
        cached = Engine(*known)
        for each in in_order:
            assert review_pod(each, cached, {}, final) == review_pod(each, uncached, {}, final), each.object
