"""A pod that comes before its claim, and an update that grows an excess, are held to the rules."""

import json

import pytest

from dev import large_objects
from dev.dra_objects import CLASSES, NIC, ask, claiming, template
from dev.webhook_server import review_of
from tests.builders import GPU, GPU_TAINT, node, pod
from tests.dra.test_pods import PURE, T4_CARD, engine, gpu_node
from tests.engine.judging import FLEET, T4, deployment, patched, rule, said, verdict_of
from tests.kube.judging import job
from webhook.admission.request import read_request
from webhook.admission.validation import validate
from webhook.workloads.pod import read_pod
from webhook.workloads.workload import read_workload

ANY_TAINT = {"tolerations": [{"operator": "Exists"}]}
LAB = {"reservations": [{"name": "lab", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["nlp"]}}]}
DRA_FLEET = [node("cpu"), *CLASSES, *PURE, *gpu_node("lab", T4_CARD, label=T4, labels={"lab": "nlp"})]
DRA_FLEET += [template("network", ask(of=NIC)), template("cards")]
BY_POD_LABELS = {"match": {"podSelector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}}}


def early(**spec):
    return claiming("p", template("later"), **spec)


def nodes_left(judge, subject):
    """Returns the findings, and the nodes that the pod's selectors leave once it is patched and validated."""
    verdict = verdict_of(judge, subject)
    stored = patched(subject, verdict)
    assert said(verdict_of(judge, stored, final=True)) == said(verdict)
    selected = judge.fleet.index.selected(read_pod(read_workload(stored, "default").templates[0]).constraints)
    return said(verdict), sorted(
        candidate.node.name for candidate in judge.fleet.candidates_in(selected & judge.fleet.live)
    )


@pytest.mark.parametrize(
    ("policy", "spec", "expected"),
    [
        ({}, ANY_TAINT, ["cpu", "h100", "lab", "t4"]),
        (rule(forbiddenModels=["h100"]), ANY_TAINT, ["cpu", "h100", "lab", "t4"]),  # its claim gets the selector
        (LAB, ANY_TAINT, ["cpu", "h100", "t4"]),
        (LAB, {}, ["cpu", "h100", "t4"]),
        (LAB | {"mode": "warn"}, ANY_TAINT, ["cpu", "h100", "lab", "t4"]),
        (rule(maxGpusPerPod=2), {}, ["cpu"]),
        (rule(maxGpusPerPod=2, mode="audit"), {}, ["cpu", "h100", "lab", "t4"]),
    ],
)
def test_a_pod_before_its_template_is_admitted_and_kept_off_what_is_guarded(policy, spec, expected):
    assert nodes_left(engine(DRA_FLEET, **policy), early(**spec)) == (["warning missing-object"], expected)


@pytest.mark.parametrize(
    ("policy", "spec"),
    [
        (rule(maxGpusPerPod=2), ANY_TAINT),
        (rule(maxGpusPerPod=2), {"schedulingGates": [{"name": "wait"}]}),
        (rule(maxGpusPerPod=2), {"containers": pod()["spec"]["containers"]}),
        (rule(maxPerGpu={"cpu": 2}), ANY_TAINT),
        (rule(maxRuntime="1h"), ANY_TAINT),
        (rule(set={"nodeSelector": {"zone": "a"}}), ANY_TAINT),
        (rule(forbiddenModels=["h100"], **BY_POD_LABELS), ANY_TAINT),
        (rule(wholeCards=True, **BY_POD_LABELS), ANY_TAINT),
        (LAB, {"nodeSelector": {"lab": "nlp"}}),
        (LAB, {"affinity": large_objects.terms(1001)["spec"]["affinity"]}),
    ],
)
def test_it_is_refused_where_it_could_not_be_held_to_a_rule(policy, spec):
    verdict = verdict_of(engine([*DRA_FLEET, node("plugin", T4, 2, taints=[GPU_TAINT])], **policy), early(**spec))

    assert said(verdict) == ["error unknown-claim"]
    assert 'ResourceClaimTemplate "later" does not exist' in verdict.findings[0].message


def test_validation_does_not_trust_that_it_was_kept_off_a_reservation():
    assert said(verdict_of(engine(DRA_FLEET, **LAB), early(**ANY_TAINT), final=True)) == ["error unknown-claim"]


def test_a_workload_before_its_template_and_a_cluster_without_gpu_classes_are_only_warned():
    policy = LAB | rule(maxGpusPerPod=2)

    assert said(verdict_of(engine(DRA_FLEET, **policy), deployment(early(**ANY_TAINT)))) == ["warning missing-object"]
    assert said(verdict_of(engine([*FLEET, template("other")], **policy), early(**ANY_TAINT))) == [
        "warning missing-object"
    ]


def test_a_pods_size_does_not_hide_its_claims():
    judge, large = engine(DRA_FLEET, **LAB), {"affinity": large_objects.terms(1001)["spec"]["affinity"], **ANY_TAINT}
    buried = claiming("p", *[template("network")] * 1000, template("cards"), nodeSelector={"lab": "nlp"})

    assert said(verdict_of(judge, claiming("p", template("cards"), **large))) == ["error too-complex"]
    assert said(verdict_of(judge, claiming("p", template("network"), **large))) == []
    assert said(verdict_of(judge, buried)) == ["error unknown-claim"]


def answer(policy, new, old=None, **request):
    update = {"operation": "UPDATE", "oldObject": old} if old else {}
    review = read_request(json.dumps(review_of(new, **update, **request)).encode())
    return said(validate(review, engine([node("large", T4, 64, has={"cpu": 128})], **policy), {}))


CAP = rule(maxGpusPerWorkload=4)
REFUSED, KEPT = ["error too-many-gpus"], ["warning too-many-gpus"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [(0, 20, REFUSED), (8, 20, REFUSED), (4, 5, REFUSED), (20, 20, KEPT), (20, 8, KEPT), (0, 4, []), (20, 0, [])],
)
def test_an_update_may_keep_or_shrink_an_excess_but_not_grow_it(old, new, expected):
    assert answer(CAP, deployment(pod(), new), deployment(pod(), old)) == expected


def test_an_excess_cannot_grow_by_larger_pods_or_behind_a_change_of_suspension():
    def suspended(obj, suspend):
        return obj | {"spec": obj["spec"] | {"suspend": suspend}}

    assert answer(CAP, deployment(pod(limits={GPU: 2}), 8), deployment(pod(), 8)) == REFUSED
    assert answer(CAP, suspended(job(pod(), 20), False), suspended(job(pod(), 8), True)) == REFUSED
    assert answer(CAP, suspended(job(pod(), 8), False), suspended(job(pod(), 8), True)) == KEPT
    # Kueue restores the count of a Job that it admitted in part, when it evicts it.
    whole, part = (job(pod(), pods, labels={"kueue.x-k8s.io/queue-name": "q"}) for pods in (20, 4))
    assert answer(CAP, suspended(whole, True), part) == KEPT


def test_a_pods_own_excess_may_be_scaled_up_from_zero_but_not_grown():
    cap, eight = rule(maxGpusPerPod=4), pod(limits={GPU: 8})

    assert answer(cap, deployment(eight, 1), deployment(eight, 0)) == KEPT
    assert answer(cap, deployment(pod(limits={GPU: 16})), deployment(eight)) == REFUSED


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("someone@example.com", REFUSED),
        ("system:serviceaccount:default:ci", REFUSED),
        ("system:serviceaccount:kube-system:deployment-controller", []),
        ("system:kube-controller-manager", []),
    ],
)
def test_an_owner_lifts_the_cap_only_from_a_controllers_write(user, expected):
    owners = [{"apiVersion": "example.com/v1", "kind": "Invented", "name": "any", "uid": "1", "controller": True}]
    large, unfit = (
        deployment(pod(), 20, ownerReferences=owners),
        deployment(pod(nodeSelector={"no": "node"}), ownerReferences=owners),
    )

    assert answer(CAP, large, userInfo={"username": user}) == expected
    assert answer(CAP, unfit, userInfo={"username": user}) == []


@pytest.mark.parametrize(("old", "new", "allowed"), [(2, 64, False), (32, 64, False), (2, 8, True), (64, 32, True)])
def test_a_resize_may_not_pass_max_per_gpu_by_more(old, new, allowed):
    before, after = (pod(requests={"cpu": cpus}, nodeName="large") for cpus in (old, new))
    policy = rule(maxPerGpu={"cpu": 8}, forbiddenModels=["t4"])  # the ban is newer than the pod, and is not in its way

    assert answer(policy, after, before, subResource="resize") == ([] if allowed else ["error too-much-per-gpu"])
