"""Reservations, exceptions, fair shares and the guard on ordinary pods."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import GPU, GPU_TAINT, PRODUCT, node, pod, policy, snapshot
from tests.engine.judging import (
    H100,
    T4,
    affinity,
    deployment,
    expression,
    judged,
    patched,
    rule,
    said,
    template_of,
    verdict_of,
    wants,
    workload,
)
from tests.engine.world import selects
from tests.karpenter.pools import node_pool
from tests.queues.objects import cluster_queue, flavor, group, local_queue
from webhook.engine.engine import Engine
from webhook.files.document import InputError
from webhook.kube.complement import matching_none
from webhook.kube.selectors import Requirement
from webhook.workloads.workload import read_workload

LAB_TAINT = {"key": "lab", "value": "nlp", "effect": "NoSchedule"}
NODES = [
    node("cpu"),
    node("shared", T4, 4, taints=[GPU_TAINT]),
    node("nlp", H100, 8, labels={"lab": "nlp"}, taints=[GPU_TAINT, LAB_TAINT]),
]
NLP = {"name": "nlp-lab", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["lab-nlp"]}}
RESERVED = {"reservations": [NLP | {"tolerations": [{"key": "lab", "value": "nlp"}]}]}
GUARDED = {"guardOrdinaryPods": True, **RESERVED}
ANYWHERE = [{"operator": "Exists"}]


def reach(made, nodes=NODES, **fields):
    spec = patched(made, judged(made, nodes, **fields))["spec"]
    return [each["metadata"]["name"] for each in nodes if selects(spec, each)]


def words(verdict):
    return "\n".join(finding.message for finding in verdict.findings)


KEYS, VALUES = ("a", "b", "c"), ("1", "2", "3")
labels = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES))
values = st.lists(st.sampled_from(VALUES), min_size=1, max_size=2, unique=True)
expressions = st.builds(
    lambda key, operator, values: expression(key, operator, *(values if operator.endswith("In") else ())),
    st.sampled_from(KEYS),
    st.sampled_from(["In", "In", "NotIn", "Exists", "DoesNotExist"]),
    values,
)
selectors = st.lists(expressions, min_size=1, max_size=3)


@settings(max_examples=300)
@given(
    st.lists(labels, min_size=1, max_size=6),
    st.lists(st.tuples(selectors, st.booleans()), min_size=1, max_size=3),
    st.fixed_dictionaries(
        {},
        optional={
            "nodeSelector": labels,
            "affinity": st.lists(selectors, min_size=1, max_size=2).map(lambda terms: affinity(*terms)),
            "nodeName": st.just("n0"),
        },
    ),
)
def test_a_pod_reaches_exactly_the_nodes_that_it_selects_and_that_no_other_team_has(fleet, reserved, spec):
    nodes = [node(f"n{number}", T4, 1, labels=each) for number, each in enumerate(fleet)]
    reservations = [
        {
            "name": f"r{n}",
            "nodes": {"matchExpressions": selector},
            "owners": {"namespaces": ["default" if own else "b"]},
        }
        for n, (selector, own) in enumerate(reserved)
    ]

    def is_open(each):
        owners = [own for selector, own in reserved if selects({"affinity": affinity(selector)}, each)]
        return any(owners) or not owners

    made = pod(tolerations=ANYWHERE, **spec)
    wanted = [each for each in nodes if selects(made["spec"], each)]
    expected = [each["metadata"]["name"] for each in wanted if is_open(each)]
    verdict = judged(made, nodes, reservations=reservations)
    assert verdict.allowed == bool(expected)
    if expected:
        assert reach(made, nodes, reservations=reservations) == expected
        assert said(judged(patched(made, verdict), nodes, final=True, reservations=reservations)) == []
        assert judged(made, nodes, final=True, reservations=reservations).allowed == (len(expected) == len(wanted))
    elif wanted:
        assert said(verdict) == ["error reserved-node"]


def test_reservations_on_the_same_labels_do_not_multiply():
    pairs = [(Requirement("lab", "In", (str(n),)), Requirement("rack", "In", (str(n),))) for n in range(30)]
    assert len(matching_none(pairs, 1000)) == 31
    assert len(matching_none([pair[:1] for pair in pairs], 1000)) == 1


@pytest.mark.parametrize("mode", ["enforce", "warn", "audit"])
@pytest.mark.parametrize(
    "made",
    [pod(annotations=wants(models="h100")), pod(limits={GPU: 8}), deployment(pod(nodeSelector={"lab": "nlp"}))],
    ids=["model", "size", "template"],
)
def test_what_only_another_team_has_is_reserved_and_no_toleration_is_named(made, mode):
    verdict = judged(made, NODES, mode=mode, **RESERVED)
    assert said(verdict) == [{"enforce": "error", "warn": "warning", "audit": "info"}[mode] + " reserved-node"]
    assert 'reserved for "nlp-lab"' in words(verdict)
    assert "tolerat" not in words(verdict)


def test_no_other_refusal_offers_a_reserved_node():
    assert "h100" not in words(judged(pod(limits={GPU: 6, "cpu": 100}), NODES, **RESERVED))
    assert "h100" not in words(judged(pod(annotations=wants(models="l4")), NODES, **RESERVED))
    assert "h100" in words(judged(pod(annotations=wants(models="l4"), namespace="lab-nlp"), NODES, **RESERVED))


def test_a_selector_for_reserved_nodes_is_refused_even_if_more_nodes_may_come():
    assert said(judged(pod(nodeSelector={"lab": "nlp"}), NODES, autoscaler="present", **RESERVED)) == [
        "error reserved-node"
    ]
    assert said(judged(pod(limits={GPU: 8}), NODES, autoscaler="present", **RESERVED)) == ["warning fit-unknown"]


@pytest.mark.parametrize(
    ("mode", "fenced", "tolerates"), [("enforce", True, True), ("warn", False, True), ("audit", False, False)]
)
def test_reservations_follow_the_mode(mode, fenced, tolerates):
    assert ("nlp" not in reach(pod(tolerations=ANYWHERE), mode=mode, **RESERVED)) == fenced
    assert ("'lab'" in str(judged(pod(namespace="lab-nlp"), NODES, mode=mode, **RESERVED).patch)) == tolerates
    assert judged(pod(tolerations=ANYWHERE), NODES, final=True, mode=mode, **RESERVED).allowed != fenced


def test_checks_can_let_a_pod_have_the_reserved_node_that_it_asks_for():
    made = pod(nodeSelector={"lab": "nlp"}, tolerations=ANYWHERE)
    assert reach(made, checks={"reserved-node": "warn"}, **RESERVED) == ["nlp"]


def test_a_default_model_that_only_another_team_has_is_not_applied():
    assert reach(pod(), **RESERVED, **rule(defaultModels="h100")) == ["cpu", "shared"]


def test_an_owner_is_not_refused_where_its_namespaces_labels_are_unknown():
    by_label = NLP | {"owners": {"namespaceSelector": {"matchLabels": {"lab": "nlp"}}}}
    judge = Engine(policy(reservations=[by_label]), snapshot(*NODES))
    (verdict,) = judge.judge_workload(read_workload(pod(nodeName="nlp"), "default"), {})
    assert (said(verdict), verdict.lacks_namespace) == (["warning not-evaluated"], True)


EXCEPTED = {
    **rule(forbiddenModels="t4"),
    "exceptions": [{"rules": ["team"], "match": {"namespaces": ["ads"]}, "until": "2027-03-01", "reason": "launch"}],
    "help": "Ask in #gpus",
}


def test_an_exception_holds_through_its_day_and_for_its_pods_only():
    def on(day, namespace):
        judge = Engine(policy(**EXCEPTED).on(day), snapshot(*NODES))
        return verdict_of(judge, pod(namespace=namespace, annotations=wants(models="t4")))

    assert said(on("2027-03-01", "ads")) == []
    ended, other = on("2027-03-02", "ads"), on("2027-03-01", "search")
    assert said(ended) == said(other) == ["error forbidden-model"]
    assert ended.findings[0].lines[-2:] == ('Its exception from rule "team" ended on 2027-03-01.', "Ask in #gpus")
    assert "exception" not in words(other)


def test_help_ends_no_warning_that_enforce_would_let_pass():
    assert "#gpus" not in words(
        judged(pod(limits={GPU: 99}), NODES, help="Ask in #gpus", checks={"never-fits": "warn"})
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"exceptions": [EXCEPTED["exceptions"][0] | {"rules": ["tema"]}], **rule()}, "Did you mean team?"),
        ({"exceptions": [EXCEPTED["exceptions"][0] | {"until": "2027-02-30"}], **rule()}, "not a day of the calendar"),
        ({"exceptions": [EXCEPTED["exceptions"][0] | {"until": "01/03/2027"}], **rule()}, "such as 2027-03-01"),
        ({"reservations": [NLP | {"nodes": {}}]}, "would reserve every node"),
        ({"reservations": [NLP | {"owners": {}}]}, "would make everyone an owner"),
        ({"reservations": [NLP, NLP]}, "two reservations"),
        (rule(maxRuntime=8), "such as 8h"),
        (rule(maxPerGpu={"gpu": 1}), "gpu"),
    ],
)
def test_a_mistake_in_these_fields_is_named(fields, cause):
    with pytest.raises(InputError) as error:
        policy(**fields)
    assert cause in str(error.value)


def job(made, **spec):
    return workload("Job", "batch/v1", {"template": template_of(made), **spec})


@pytest.mark.parametrize(("mode", "severity"), [("enforce", "error"), ("warn", "warning"), ("audit", "info")])
@pytest.mark.parametrize(
    ("loose", "tight", "within", "past", "code"),
    [
        (
            {"maxPerGpu": {"memory": "64Gi"}},
            {"maxPerGpu": {"memory": "8Gi"}},
            pod(limits={GPU: 2, "memory": "16Gi"}),
            pod(limits={GPU: 2, "memory": "17Gi"}),
            "too-much-per-gpu",
        ),
        (
            {"maxRuntime": "1d"},
            {"maxRuntime": "1h30m"},
            pod(activeDeadlineSeconds=5400),
            pod(activeDeadlineSeconds=5401),
            "runtime-too-long",
        ),
        (
            {"maxGpusPerWorkload": 9},
            {"maxGpusPerWorkload": 2},
            job(pod(), parallelism=9, completions=2),
            job(pod(), parallelism=3),
            "too-many-gpus",
        ),
    ],
)
def test_the_smallest_cap_holds_in_its_rules_mode(loose, tight, within, past, code, mode, severity):
    rules = [{"name": "loose", **loose}, {"name": "tight", "mode": mode, **tight}]
    judge = Engine(policy(rules=rules), snapshot(*NODES))
    (quiet,), (verdict,) = (judge.judge_workload(read_workload(each, "default"), {}) for each in (within, past))
    assert (said(quiet), said(verdict), verdict.findings[0].rule) == ([], [f"{severity} {code}"], "tight")


def test_overhead_does_not_count_against_a_share():
    assert (
        said(judged(pod(limits={GPU: 1, "cpu": 8}, overhead={"cpu": "250m"}), NODES, **rule(maxPerGpu={"cpu": 8})))
        == []
    )


def test_a_pod_too_large_for_the_open_nodes_is_told_their_size():
    assert "t4, with at most 4 nvidia.com/gpu on one" in words(judged(pod(limits={GPU: 8}), NODES, **RESERVED))


def whole(obj, objects, **fields):
    (verdict, *_) = Engine(policy(**fields), snapshot(*objects)).judge_workload(read_workload(obj, "default"), {})
    return verdict


@pytest.mark.parametrize("taints", [[], [LAB_TAINT]])
def test_a_queue_that_leads_only_to_reserved_nodes_says_so_and_names_no_toleration(taints):
    queue = [
        local_queue(),
        cluster_queue("team", group(theirs=8)),
        flavor("theirs", nodeLabels={"lab": "nlp"}, nodeTaints=taints),
    ]
    queued = job(pod()) | {"metadata": {"name": "job", "labels": {"kueue.x-k8s.io/queue-name": "q"}}}
    verdict = whole(queued, NODES + queue, **RESERVED)
    assert "error queue-never-admits" in said(verdict)
    assert 'reserved for "nlp-lab"' in words(verdict)
    assert "tolerat" not in words(verdict)


def test_a_gang_that_only_a_default_model_stops_is_told_of_the_default():
    gang = workload(
        "PyTorchJob",
        "kubeflow.org/v1",
        {"pytorchReplicaSpecs": {"Worker": {"replicas": 6, "template": template_of(pod(tolerations=ANYWHERE))}}},
    )
    assert 'Rule "team" gives them a default model' in words(whole(gang, NODES, **rule(defaultModels="t4")))


def test_a_deadline_is_added_by_an_enforced_rule_and_must_be_there_at_validation():
    made = pod(tolerations=ANYWHERE)
    assert patched(made, judged(made, NODES, **rule(maxRuntime="8h")))["spec"]["activeDeadlineSeconds"] == 28800
    assert judged(made, NODES, **rule(maxRuntime="8h", mode="warn")).patch == []
    assert said(judged(made, NODES, final=True, **rule(maxRuntime="8h"))) == ["error placement-undone"]


def ordinary(**fields):
    return pod(**{"limits": {"cpu": 1}, "tolerations": ANYWHERE, **fields})


def test_the_guard_keeps_an_ordinary_pod_off_every_gpu_node_but_its_owners():
    odd = [
        node("bare", gpus=1),
        node("named", gpus=1, labels={"accelerator": "l4"}),
        node("none", labels={"accelerator": "none"}),
    ]
    assert reach(ordinary(), NODES + odd, **GUARDED) == ["cpu", "none"]
    assert reach(ordinary(namespace="lab-nlp"), **GUARDED) == ["cpu", "nlp"]


@pytest.mark.parametrize(
    ("made", "nodes"),
    [
        (ordinary(), NODES[1:]),
        (ordinary(nodeSelector={"kubernetes.io/hostname": "shared"}), NODES[1:]),
        (ordinary(limits={"cpu": 64}), [*NODES, node("large", T4, 1, has={"cpu": 96})]),
        (ordinary(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{}]}}), NODES),
        (ordinary(nodeName="shared", annotations={"kubernetes.io/config.mirror": "1"}), NODES),
        (ordinary(nodeName="shared", namespace="kube-system"), NODES),
        (workload("DaemonSet", "apps/v1", {"template": template_of(ordinary(nodeSelector={PRODUCT: T4}))}), NODES),
        (ordinary(), None),
        (ordinary(nodeSelector={"karpenter.sh/capacity-type": "spot"}), [node("cpu"), node_pool()]),
        (ordinary(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "unbound"}}]), NODES),
        (ordinary(labels={"kueue.x-k8s.io/queue-name": "q"}), NODES),
    ],
    ids=[
        "only GPU nodes",
        "one of only GPU nodes",
        "too large",
        "follows a pod",
        "static",
        "exempt",
        "daemon",
        "no fleet",
        "a NodePool may launch a node without GPUs",
        "its disk may be anywhere",
        "queued",
    ],
)
def test_the_guard_never_strands_a_pod(made, nodes):
    verdict = judged(made, nodes, **GUARDED)
    assert (said(verdict), verdict.patch) == ([], [])


@pytest.mark.parametrize(("mode", "severity"), [("enforce", "error"), ("warn", "warning"), ("audit", "info")])
def test_an_ordinary_pod_that_insists_is_reported_and_only_enforce_steers(mode, severity):
    for spec in ({"nodeName": "shared"}, {"nodeSelector": {PRODUCT: T4}}):
        assert said(judged(ordinary(**spec), NODES, mode=mode, **GUARDED)) == [f"{severity} ordinary-pod-on-gpu-node"]
    assert bool(judged(ordinary(), NODES, mode=mode, **GUARDED).patch) == (mode == "enforce")
