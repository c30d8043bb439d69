"""Each finding code: when it is given, what it says, and when it is not."""

import re
from pathlib import Path

import pytest

from tests.builders import GPU, PRODUCT, node, pod
from tests.engine.judging import FLEET, H100, T4, affinity, deployment, expression, judged, rule, said, wants, workload
from webhook.policy.codes import CODES

MIG = "nvidia.com/mig-1g.10gb"
NO_T4 = rule(forbiddenModels="t4")
QUEUE = {"kueue.x-k8s.io/queue-name": "training"}
TEAM_TAINT = {"key": "team", "value": "a", "effect": "NoSchedule"}


def with_visible_devices(*values):
    made = pod(limits={})
    made["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": value} for value in values]
    return made


def custom(made):
    return workload("Trainer", "example.com/v1", deployment(made)["spec"])


def train_job(**resources):
    return workload("TrainJob", "trainer.kubeflow.org/v1alpha1", {"trainer": {"resourcesPerNode": resources}})


# By the one finding that is expected: the object, words of the message, and the fleet and policy if they differ.
CASES = {
    "error invalid-quantity": [
        (pod(limits={GPU: "two"}), '"two" of nvidia.com/gpu, which is not a Kubernetes quantity', {}),
        (pod(limits={GPU: -1}), "is negative", {}),
        (pod(limits={GPU: "1e999999999"}), "larger than Kubernetes can count", {}),
        (pod(limits={GPU: "$GPUS"}), "Fill in the variable", {}),
        (deployment(pod(limits={GPU: "{{ gpus }}"})), "Fill in the variable", {}),
        (pod(limits={GPU: 16, "memory": "1GB"}), "such as 2, 500m or 16Gi", {}),
    ],
    "error fractional-gpu": [
        (pod(limits={GPU: "0.5"}), "Ask for 1. This cluster offers no MIG slices", {}),
        (
            pod(limits={GPU: "1500m"}),
            f"Ask for 2, or for a part of a card: {MIG}",
            {"nodes": [node("n", has={MIG: 7})]},
        ),
        (pod(limits={GPU: 0.5}), "shared cards of t4", {"nodes": [node("n", f"{T4}-SHARED", 4)]}),
    ],
    "error request-without-limit": [(pod(limits={}, requests={GPU: 16}), "Move `nvidia.com/gpu: 16`", {})],
    "warning request-without-limit": [(train_job(requests={GPU: 1}), "This template is partial", {})],
    "error request-limit-mismatch": [
        (pod(limits={GPU: 2}, requests={GPU: 1}), "requests 1 nvidia.com/gpu but its limit is 2", {}),
        (pod(limits={GPU: 1}, requests={GPU: 0}), "requests 0 nvidia.com/gpu but its limit is 1", {}),
    ],
    "warning request-limit-mismatch": [(train_job(requests={GPU: 1}, limits={GPU: 2}), "partial", {})],
    "error invalid-field": [(pod(nodeSelector=["a"]), "spec.nodeSelector: must be a mapping, but is a list", {})],
    "error unknown-gpu-resource": [
        (pod(limits={name: 1}), "Did you mean nvidia.com/gpu?", {})
        for name in ("nvidia.com/gpus", "nvidia/gpu", "nvidia.com/GPU", "gpu")
    ],
    "warning unknown-gpu-resource": [(pod(limits={"nvidia.com/gpus": 1}), "Did you mean", {"autoscaler": "present"})],
    "error unknown-model": [
        (pod(annotations=wants(models="a1000")), "Did you mean a100", {}),
        (pod(annotations=wants(exclude_models="a100 h100")), "Separate models with commas: a100, h100", {}),
        (pod(annotations=wants(prefer_models="zzz")), "This cluster has: a100-40gb, a100-80gb, h100, t4", {}),
    ],
    "error invalid-annotation": [
        (pod(annotations=wants(model="t4")), "Did you mean gpu-policy/models?", {}),
        (pod(annotations=wants(min_gpu_memory="big")), "such as 40GB", {}),
        (pod(annotations=wants(min_gpu_memory="40960")), "A bare number is GB", {}),
        (pod(annotations=wants(models="t4," * 1000)), "longer than 2048", {}),
    ],
    "warning misplaced-annotation": [
        (deployment(pod(), annotations=wants(models="t4")), "Move it to spec.template.metadata.annotations", {}),
        (pod(labels=wants(models="t4")), "Move it to metadata.annotations", {}),
    ],
    "error forbidden-model": [
        (pod(annotations=wants(models="t4")), 'asks for t4, but rule "team" forbids t4', NO_T4),
        (pod(nodeSelector={PRODUCT: T4}), "Choose from: a100-40gb, a100-80gb, h100.", NO_T4),
        (pod(limits={GPU: 16}, nodeSelector={PRODUCT: T4}), "Choose from: a100-40gb, with at most 8", NO_T4),
        (pod(nodeSelector={PRODUCT: T4}), "selects t4", {**NO_T4, "nodes": None}),
        (pod(nodeName="t4"), "selects node t4", NO_T4),
        (pod(nodeSelector={"zone": "a"}), "allows only h100", rule(allowedModels="h100")),
        (pod(limits={"nvidia.com/t4": 1}), "asks for nvidia.com/t4", NO_T4),
        (pod(annotations=wants(min_gpu_memory="80")), "at most 40GB", rule(maxGpuMemory="40GB")),
    ],
    "warning forbidden-model": [
        (pod(annotations=wants(models="t4, h100")), "one of its other choices", NO_T4),
        (pod(affinity=affinity([expression(PRODUCT, "In", T4, H100)])), "one of its other choices", NO_T4),
    ],
    "error too-many-gpus": [
        (pod(limits={GPU: 16}), 'asks for 16 GPUs, but rule "team" allows at most 2', rule(maxGpusPerPod=2)),
        (pod(), "allows none", rule(maxGpusPerPod=0)),
    ],
    "error conflict": [
        (obj, words, {**rule(set={"nodeSelector": selector}), "autoscaler": "present"})
        for obj, selector, words in [
            (pod(nodeSelector={"zone": "a"}), {"zone": "b"}, 'selects zone=a, but rule "team" requires zone=b'),
            (pod(nodeName="t4"), {"zone": "b"}, "names node t4"),
            (pod(annotations=wants(models="h100")), {PRODUCT: T4}, "asks for other models"),
            (pod(annotations=wants(exclude_models="t4")), {PRODUCT: T4}, "leaves no node that the pod may use"),
        ]
    ],
    "error never-fits": [
        (pod(limits={GPU: 16}), "the largest has 8\nAsk for at most 8 cards", {}),
        (pod(limits={GPU: 9}), "at most 8 replicas", {"nodes": [node("n", f"{T4}-SHARED", 8)]}),
        (pod(limits={MIG: 9}), "at most 7 slices", {"nodes": [node("n", has={MIG: 7})]}),
        (pod(limits={"amd.com/gpu": 1}), "no node offers any\nAsk for what the nodes offer: nvidia.com/gpu", {}),
        (pod(), "Ask the platform team for GPU nodes", {"nodes": [node("cpu")]}),
        (pod(limits={GPU: 1, "memory": "1Ti"}), "Ask for at most 128Gi memory", {}),
        (pod(limits={GPU: 1, "example.com/nic": 1}), "no node with enough GPUs has any", {}),
        (pod(limits={GPU: 2}, nodeSelector={PRODUCT: T4}), "in gpu-policy/models in place of its selector", {}),
        (pod(limits={GPU: 8}, annotations=wants(min_gpu_memory="80", exclude_models="h100")), "Widen its choice", {}),
        (pod(limits={GPU: 8}), 'Rule "team" keeps it off', rule(allowedModels="t4")),
        (pod(), 'rule "team" allows only l4, and the nodes', rule(allowedModels="l4")),
        (pod(), 'rule "team" requires zone=c', rule(set={"nodeSelector": {"zone": "c"}})),
        (pod(annotations=wants(models="l4")), "You can use: a100-40gb, a100-80gb, h100.", NO_T4),
        (pod(annotations=wants(min_gpu_memory="100")), "a100-80gb, h100 (80GB), t4 (16GB)", {}),
        (pod(annotations=wants(models="h100"), nodeName="t4"), "or remove spec.nodeName", {}),
        (pod(annotations=wants(models="t4", exclude_models="t4")), "t4 other than t4", {"nodes": None}),
        (pod(annotations=wants(models="t4", min_gpu_memory="40")), "t4 with at least 40GB", {"autoscaler": "present"}),
        (pod(limits={MIG: 1}, annotations=wants(min_gpu_memory="40")), "the slice that it requests has 10GB", {}),
        (
            pod(nodeSelector={"zone": "c"}),
            "matches zone=c\nChange or remove the selector. The nodes with GPUs have zone: a, b",
            {},
        ),
        (pod(nodeName="cpu"), "names node cpu, which has no nvidia.com/gpu", {}),
        (pod(affinity=affinity([])), "only empty terms", {}),
        (pod(), "has the taint team=a:NoSchedule", {"nodes": [node("n", T4, 1, taints=[TEAM_TAINT])]}),
    ],
    "error too-complex": [
        (pod(affinity=affinity(*[[expression("zone", "Exists")]] * 1001)), "more than 1,000 node affinity terms", {}),
    ],
    "error placement-undone": [(pod(), "lacks the toleration nvidia.com/gpu:NoSchedule", {"final": True})]
    + [
        (pod(tolerations=[{"operator": "Exists"}], annotations=annotations), words, {**fields, "final": True})
        for annotations, fields, words in [
            (None, NO_T4, 'could reach node t4 (t4), which rule "team" rules out'),
            ({"gpu-policy/applied": '{"added":["affinity"]}'}, NO_T4, "could reach node t4"),
            (wants(models="h100"), {}, "its own annotations rule out"),
            (None, rule(set={"nodeSelector": {"zone": "b"}}), 'rule "team" rules out'),
        ]
    ],
    "warning queued-placement": [(deployment(pod(annotations=wants(models="t4")), labels=QUEUE), "nodeLabels", {})],
    "warning fit-unknown": [
        (
            pod(limits={GPU: 16}),
            "an autoscaler may add a node that takes it [fit-unknown]\nit needs",
            {"autoscaler": "present"},
        ),
        (pod(nodeName="new"), "fit is not checked: node new is not known", {}),
    ],
    "warning unmatched-label-value": [
        (pod(affinity=affinity([expression(PRODUCT, "In", "T4", H100)])), "the t4 nodes have Tesla-T4", {}),
        (pod(affinity=affinity([expression(PRODUCT, "NotIn", "T4")])), "gpu-policy/exclude-models: t4", {}),
    ],
    "warning shared-gpu-count": [(pod(limits={GPU: 2}), "not 2 cards", {"nodes": [node("n", f"{T4}-SHARED", 4)]})],
    "warning visible-devices": [
        (with_visible_devices(*values), "takes cards without asking", {}) for values in (["all"], ["none", "0,1"])
    ],
    "warning not-evaluated": [
        (custom(pod(limits={GPU: "{{ gpus }}"})), "is filled in later", {}),
        (custom(pod(annotations=wants(models="{{ card }}"))), "is filled in later", {}),
        (custom(pod(nodeSelector={"zone": "{{ zone }}"})), "is filled in later", {}),
        (custom(pod(nodeSelector=["a"])), "this template is not judged", {}),
        (pod(limits={}, resourceClaims=[{"name": "gpu"}]), 'rule "team" is not applied to DRA claims', NO_T4),
        (pod(limits={}, resourceClaims=[{"name": "gpu"}], annotations=wants(models="t4")), "DRA claims", {}),
        (
            pod(annotations=wants(models="l40g", min_gpu_memory="200")),
            "do not show the card's size",
            {"nodes": [node("n", gpus=8, labels={"accelerator": "l40g"})]},
        ),
    ],
}
EVERY_CASE = [
    pytest.param(finding, *case, id=f"{finding} {number}")
    for finding, cases in CASES.items()
    for number, case in enumerate(cases)
]


@pytest.mark.parametrize(("finding", "obj", "words", "setting"), EVERY_CASE)
def test_one_cause_gives_one_finding_that_says_what_to_change(finding, obj, words, setting):
    verdict = judged(obj, **setting)

    assert said(verdict) == [finding]
    assert words in "\n".join(verdict.findings[0].render(""))
    assert verdict.allowed == finding.startswith("warning")
    assert verdict.allowed or verdict.patch == []


@pytest.mark.parametrize("finding", CASES)
def test_checks_set_what_each_code_does(finding):
    code, (obj, _, setting) = finding.split()[1], CASES[finding][0]

    assert f"error {code}" in said(judged(obj, checks={code: "deny"}, **setting))
    assert f"warning {code}" in said(judged(obj, checks={code: "warn"}, **setting))
    assert code not in [found.code for found in judged(obj, checks={code: "ignore"}, **setting).findings]


QUIET = {
    "a whole number in thousandths": (pod(limits={GPU: "1000m"}, requests={GPU: 1.0}), {}),
    "an ordinary pod that fits nowhere": (pod(limits={"cpu": 1000}, annotations=wants(models="zzz")), {}),
    "a malformed ordinary pod": (pod(limits={"memory": "1GB"}, initContainers="x"), {}),
    "a network resource of NVIDIA's": (pod(limits={"nvidia.com/hostdev": 1}), {}),
    "an odd name that nodes offer": (pod(limits={f"{GPU}s": 1}), {"nodes": [node("n", has={f"{GPU}s": 1})]}),
    "visible devices that give no card": (with_visible_devices("all", "none"), {}),
    "void among the visible devices": (with_visible_devices("0,void"), {}),
    "an unrestricted claim": (pod(limits={}, resourceClaims=[{"name": "gpu"}]), {}),
    "an annotation in both places": (
        deployment(pod(annotations=wants(models="t4")), annotations=wants(models="t4")),
        {},
    ),
    "a queued template that is not narrowed": (deployment(pod(), labels=QUEUE), {}),
    "one GPU where shared cards exist too": (pod(), {"nodes": [*FLEET, node("n", f"{T4}-SHARED", 4)]}),
    "an exempt namespace": (pod(limits={GPU: "0.5"}, namespace="kube-system"), {}),
    "more memory than the catalogue has, without a fleet": (
        pod(annotations=wants(min_gpu_memory="288")),
        {**NO_T4, "nodes": None},
    ),
    "a model of unknown size, without a fleet": (
        pod(annotations=wants(models="l40g", min_gpu_memory="100")),
        {"nodes": None},
    ),
}


@pytest.mark.parametrize("name", QUIET)
def test_nothing_is_said_about(name):
    obj, setting = QUIET[name]
    assert said(judged(obj, **setting)) == []


def test_a_refusal_names_the_field_the_shortfall_and_the_fix():
    verdict = judged(deployment(pod(limits={GPU: 8}, annotations=wants(models="a100-80gb"))))

    assert verdict.findings[0].render("Deployment train/llama") == [
        "Deployment train/llama, spec.template.spec: can never be scheduled [never-fits]",
        "it needs 8 nvidia.com/gpu on one a100-80gb node; the largest has 4",
        "8 cards fit on: a100-40gb, h100. Ask for one of those in gpu-policy/models, or for at most 4 cards.",
    ]


@pytest.mark.parametrize(
    ("key", "finding"), [("gpu-policy/min-gpu-memory", "error invalid-annotation"), ("port", "error invalid-field")]
)
def test_an_unquoted_annotation_is_refused_as_kubectl_refuses_it(key, finding):
    verdict = judged(pod(annotations={key: 40}))
    assert (said(verdict), verdict.findings[0].field) == ([finding], ("metadata", "annotations", key))
    assert 'Put it in quotes: "40"' in verdict.findings[0].message
    assert said(judged(pod(limits={}, annotations={key: 40}))) == []


def test_every_code_has_a_case():
    """Here, or with the tests of the source or the kind of object that it is about."""
    others = "".join(
        path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py") if path != Path(__file__)
    )
    assert [code for code in CODES.keys() - {finding.split()[1] for finding in CASES} if code not in others] == []


def test_every_code_has_a_row_in_the_docs_with_its_default():
    page = (Path(__file__).parents[2] / "docs/reference/findings.md").read_text()
    assert dict(re.findall(r"^\| `([a-z-]+)` \| (deny|warn|ignore) \|", page, re.MULTILINE)) == CODES
