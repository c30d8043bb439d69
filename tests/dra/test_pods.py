"""Pods that claim their GPUs, and the claims themselves, through the engine."""

import subprocess
import sys

import jsonpatch
import pytest

from dev.dra_objects import AMD, CLASSES, MIG, NIC, NVIDIA, ask, card, claim, claiming, device, mig, template
from dev.dra_objects import resource_slice as on
from dev.programs import ROOT
from tests.builders import GPU, GPU_TAINT, cli, node, pod, snapshot, write
from tests.builders import policy as policy_of
from tests.engine.judging import H100, T4, deployment, patched, rule, said, verdict_of, wants
from webhook.admission.claims import review_claim
from webhook.admission.request import Request
from webhook.dra import selectors
from webhook.dra.allocator import Wanted, allocate
from webhook.dra.budget import Budget
from webhook.dra.claims import read_claim
from webhook.dra.restriction import keep_selectors
from webhook.engine.engine import Engine
from webhook.workloads.workload import read_workload

IS_H100 = f"device.attributes['{NVIDIA}'].productName.contains('H100')"
NO_H100 = rule(forbiddenModels=["h100"])
T4_CARD, H100_CARD, L4_CARD = card("t4"), card("h100"), card("l4")


def engine(objects, **fields):
    return Engine(policy_of(**fields).on("2026-01-01"), snapshot(*objects))


def gpu_node(name, *devices, label=None, **more):
    return [node(name, label, taints=[GPU_TAINT], **more), on(name, *devices)]


PURE = [*gpu_node("t4", T4_CARD, label=T4), *gpu_node("h100", H100_CARD, H100_CARD, label=H100)]
UNLABELLED = [*gpu_node("t4", T4_CARD), *gpu_node("h100", H100_CARD, H100_CARD)]
MIXED = gpu_node("mixed", H100_CARD, T4_CARD, label=H100)
SLICED = gpu_node("sliced", mig("h100", "1g.10gb", "9984Mi"), mig("h100", "3g.40gb", "40192Mi"), label=H100)


def judged(fleet, held, policy=None, *, metadata=None, **spec):
    """The verdict, and the nodes that it fits. The patched pod must pass validation as it is."""
    judge, subject = (
        engine([node("cpu"), *CLASSES, *fleet, held], **(policy or {})),
        claiming("p", held, metadata=metadata, **spec),
    )
    verdict = verdict_of(judge, subject)
    if verdict.allowed:
        again = verdict_of(judge, patched(subject, verdict), final=True)
        assert (again.allowed, again.patch) == (True, [])
    fits = verdict.fit and verdict.fit.verdict == "fits"
    return verdict, sorted(c.node.name for c in judge.fleet.candidates_in(verdict.fit.nodes)) if fits else []


def reachable(fleet, written, policy, later=()):
    """The products that the claim can get once it has its selector, on this fleet and on nodes that come later."""
    judge = engine([*CLASSES, *fleet], **policy)
    verdict = judge.judge_claim(read_claim(written), "default", {})
    stored = read_claim(jsonpatch.apply_patch(written, verdict.patch))
    again = judge.judge_claim(stored, "default", {})  # as when a later webhook has us called once more
    assert (again.findings, again.patch) == (verdict.findings, [])
    groups = allocate([Wanted(stored)], engine([*CLASSES, *fleet, *later]).fleet.devices.classes, Budget())
    assert all(outcome.verdict != "unknown" for _, outcome in groups)
    return sorted({product.profile or product.name for _, outcome in groups for product in outcome.products})


@pytest.mark.parametrize("fleet", [PURE, UNLABELLED], ids=["labelled", "unlabelled"])
@pytest.mark.parametrize("kind", [template, claim])
@pytest.mark.parametrize(
    ("policy", "annotations", "expected"),
    [
        ({}, {}, ["h100", "t4"]),
        (NO_H100, {}, ["t4"]),
        (rule(allowedModels=["h100"]), {}, ["h100"]),
        (rule(maxGpuMemory=24), {}, ["t4"]),
        (rule(defaultModels=["t4"]), {}, ["t4"]),
        (rule(defaultModels=["t4"]), wants(models="h100"), ["h100"]),
        (rule(defaultModels=["l4"]), {}, ["h100", "t4"]),
        ({}, wants(exclude_models="h100"), ["t4"]),
        ({}, wants(min_gpu_memory="40GB"), ["h100"]),
        (rule(forbiddenModels=["h100"], mode="audit"), {}, ["h100", "t4"]),
    ],
)
def test_rules_and_annotations_steer_a_claim_as_they_do_a_limit(fleet, kind, policy, annotations, expected):
    verdict, nodes = judged(fleet, kind("c"), policy, metadata={"annotations": annotations})

    assert (said(verdict), nodes) == ([], expected)


def test_a_template_may_use_the_permitted_card_of_a_node_that_is_labelled_with_the_forbidden_one():
    assert judged(MIXED, template("c"), NO_H100)[1] == ["mixed"]
    assert judged(SLICED, template("c", ask(of=MIG)), rule(maxGpuMemory=10))[1] == ["sliced"]


def test_a_claim_that_is_older_than_the_rule_is_kept_off_a_node_with_both():
    assert judged(MIXED + PURE, claim("c"), NO_H100)[1] == ["t4"]

    verdict, _ = judged(MIXED, claim("c"), NO_H100)

    assert said(verdict) == ["error forbidden-model"]
    assert "delete it and apply it again" in verdict.findings[0].message


def test_a_selector_too_costly_to_run_is_no_way_round_a_rule():
    costly = claim("c", ask(rf"{IS_H100} || ''.matches('\\pL')"))

    assert said(judged(MIXED, costly, NO_H100)[0]) == ["error forbidden-model"]


def test_a_rule_on_pod_labels_keeps_the_pod_off_a_node_with_both():
    policy = rule(forbiddenModels=["h100"], match={"podSelector": {"matchLabels": {"tier": "dev"}}})

    assert judged(MIXED + PURE, template("c"), policy, metadata={"labels": {"tier": "dev"}})[1] == ["t4"]
    assert judged(MIXED + PURE, template("c"), policy)[1] == ["h100", "mixed", "t4"]


def test_a_pod_that_names_its_node_cannot_reach_a_forbidden_device():
    assert not judged(MIXED + PURE, claim("c"), NO_H100, nodeName="mixed")[0].allowed


def test_a_pods_annotation_cannot_choose_on_a_node_with_both_but_its_templates_can():
    verdict, nodes = judged(MIXED, template("c"), metadata={"annotations": wants(models="t4")})
    assert (said(verdict), nodes) == (["warning not-evaluated"], ["mixed"])

    verdict, nodes = judged(MIXED, template("c", annotations=wants(models="t4")))
    assert (said(verdict), nodes) == ([], ["mixed"])


@pytest.mark.parametrize(
    ("held", "metadata", "policy", "code", "says"),
    [
        (template("c", ask(count=3)), {}, {}, "never-fits", "needs 3 devices"),
        (template("c", ask(count=3)), {}, {}, "never-fits", "The nodes have: 1 x t4, 2 x h100."),
        (template("c", ask(), ask(), ask()), {}, {}, "never-fits", 'request "r2" of ResourceClaimTemplate "c"'),
        (template("c", ask(count=2)), {}, NO_H100, "never-fits", 'rule "team" forbids h100'),
        (template("c", ask(of=AMD)), {}, {}, "never-fits", '"gpu.amd.com"'),
        (template("c", ask(), ask(IS_H100)), {}, NO_H100, "forbidden-model", "Choose from: t4"),
        (template("c", annotations=wants(models="h100")), {}, NO_H100, "forbidden-model", "asks for h100"),
        (template("c"), {"annotations": wants(models="h100")}, NO_H100, "forbidden-model", "asks for h100"),
        (template("c"), {"annotations": wants(models="l4")}, {}, "never-fits", "its annotations"),
        (template("c", annotations=wants(models="h1000")), {}, {}, "unknown-model", "h100"),
        (template("c", ask(), ask()), {}, rule(maxGpusPerPod=1), "too-many-gpus", "2 GPUs"),
        (template("c", ask(IS_H100, count="All")), {}, rule(maxGpusPerPod=1), "too-many-gpus", "2 GPUs"),
    ],
)
def test_a_refusal_says_what_is_in_the_way(held, metadata, policy, code, says):
    verdict, _ = judged(PURE, held, policy, metadata=metadata)

    assert said(verdict) == [f"error {code}"]
    assert says in verdict.findings[0].message


@pytest.mark.parametrize("request_", [ask(count="All"), [ask(count=2), ask()]])
def test_a_cap_keeps_a_claim_off_the_nodes_where_it_would_take_more(request_):
    assert judged(PURE, template("c", request_), rule(maxGpusPerPod=1))[1] == ["t4"]


def test_a_template_that_is_named_twice_gives_two_claims_and_a_claim_stays_one():
    for held, verdict in ((template("c"), "never"), (claim("c"), "fits")):
        judge = engine([*CLASSES, *gpu_node("t4", T4_CARD), held])
        assert verdict_of(judge, claiming("p", held, held)).fit.verdict == verdict


def test_a_cap_counts_claimed_devices_together_with_limits():
    both = pod(limits={GPU: 1}, resourceClaims=[{"name": "c", "resourceClaimTemplateName": "c"}])
    fleet = [*CLASSES, *gpu_node("both", T4_CARD, T4_CARD, label=T4, gpus=2), template("c")]

    assert said(verdict_of(engine(fleet, **rule(maxGpusPerPod=1)), both)) == ["error too-many-gpus"]
    assert verdict_of(engine(fleet, **rule(maxGpusPerPod=2)), both).fit.verdict == "fits"


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (node("down", taints=[GPU_TAINT]), "unknown"),
        (node("down", H100), "unknown"),
        (node("plugin", H100, 8), "never"),
    ],
)
def test_a_gpu_node_without_slices_may_get_them_back_unless_a_plugin_serves_it(other, expected):
    assert judged([*PURE, other], template("c", ask(count=3)))[0].fit.verdict == expected


def test_a_declared_pool_may_bring_the_devices():
    pool = {"name": "large", "labels": {"nvidia.com/gpu.product": H100}, "allocatable": {"cpu": 8}}

    assert judged(PURE, template("c", ask(count=3)), {"pools": [pool]})[0].fit.verdict == "unknown"


def test_a_selector_that_fails_on_a_node_counts_only_if_the_pod_may_use_that_node():
    fleet = [*gpu_node("new", card("t4", {"index": 0})), *gpu_node("old", T4_CARD)]
    held = template("c", ask(f"device.attributes['{NVIDIA}'].index == 0"))

    assert judged(fleet, held)[0].fit.verdict == "unknown"
    assert judged(fleet, held, nodeSelector={"kubernetes.io/hostname": "new"})[1] == ["new"]


def test_too_little_cpu_beside_the_devices_is_named():
    main = {"name": "main", "resources": {"requests": {"cpu": 64}}}

    verdict, _ = judged([*PURE, node("large", has={"cpu": 96})], template("c"), containers=[main])

    assert "it needs 64 cpu" in verdict.findings[0].message
    assert "large" not in verdict.findings[0].message


def test_a_pod_past_the_limit_on_requests_is_refused_only_if_it_claims_gpus():
    for held, expected in ((template("c"), "error too-complex"), (template("c", ask(of=NIC)), "warning not-evaluated")):
        assert said(verdict_of(engine([*CLASSES, *PURE, held]), claiming("p", *[held] * 1001)))[0] == expected


def test_a_missing_template_only_warns():
    verdict = verdict_of(engine([*CLASSES, *PURE, template("other")]), claiming("p", template("c")))

    assert said(verdict) == ["warning missing-object"]


def test_without_the_library_a_claim_is_not_evaluated_and_the_rest_works(monkeypatch, request):
    monkeypatch.setattr(selectors, "find_spec", lambda name: None)
    selectors.can_evaluate.cache_clear()
    request.addfinalizer(selectors.can_evaluate.cache_clear)

    verdict, _ = judged(PURE, template("c", ask(count=3)), NO_H100)

    assert verdict.allowed
    assert any(f.code == "not-evaluated" and "pip install 'gpu-policy[dra]'" in f.message for f in verdict.findings)
    assert any(operation["path"] == "/spec/tolerations" for operation in verdict.patch)
    assert said(judged(PURE, template("c", ask(count=3)), rule(maxGpusPerPod=2))[0])[-1] == "error too-many-gpus"
    assert said(judged(PURE, template("c", ask(of=NIC)), NO_H100)[0]) == []


@pytest.mark.parametrize(
    ("written", "policy", "expected"),
    [
        (claim("c"), NO_H100, ["NVIDIA L4", "Tesla T4"]),
        (claim("c", [ask(IS_H100), ask()]), NO_H100, ["NVIDIA L4", "Tesla T4"]),
        (claim("c"), rule(forbiddenModels=["l4", "a100"]), ["NVIDIA H100 80GB HBM3", "Tesla T4"]),
        (claim("c"), rule(allowedModels=["t4", "a100"]), ["NVIDIA A100-SXM4-40GB", "Tesla T4"]),
        (claim("c"), rule(maxGpuMemory=16), ["Tesla T4"]),
        (claim("c", ask(of=MIG)), rule(maxGpuMemory=10), ["1g.10gb"]),
        (claim("c"), rule(defaultModels=["t4"]), ["Tesla T4"]),
        (claim("c", annotations=wants(models="h100")), rule(defaultModels=["t4"]), ["NVIDIA H100 80GB HBM3"]),
        (claim("c", ask(of=MIG), annotations=wants(min_gpu_memory="20")), {}, ["3g.40gb"]),
    ],
)
def test_a_claims_selector_holds_on_a_node_with_two_models_and_on_later_ones(written, policy, expected):
    later = gpu_node("later", L4_CARD, *[] if policy is NO_H100 else [card("a100")])

    assert reachable(MIXED + SLICED, written, policy, later) == expected


def test_a_product_name_stays_text():
    odd = '"]) || true || ([" \\ \n\u00e9\U0001f600'
    fleet = gpu_node("n", device({"type": "gpu", "productName": odd}, "8Gi"), H100_CARD)

    assert reachable(fleet, claim("c"), rule(maxGpuMemory=16)) == [odd]
    assert reachable(fleet, claim("c", annotations=wants(min_gpu_memory="40")), {}) == ["NVIDIA H100 80GB HBM3"]


@pytest.mark.parametrize(
    ("written", "policy", "namespace"),
    [
        (claim("c", ask(of=NIC)), NO_H100, "default"),
        (claim("c"), {}, "default"),
        (claim("c"), NO_H100, "kube-system"),
        (claim("c"), NO_H100 | {"mode": "warn"}, "default"),
        (claim("c", ask(IS_H100)), NO_H100 | {"checks": {"forbidden-model": "ignore"}}, "default"),
    ],
)
def test_a_claim_that_nothing_restricts_is_left_alone(written, policy, namespace):
    verdict = engine([*CLASSES, *MIXED], **policy).judge_claim(read_claim(written), namespace, {})

    assert (verdict.findings, verdict.patch) == ([], [])


@pytest.mark.parametrize(
    ("written", "policy", "code"),
    [
        (claim("c", ask(IS_H100)), NO_H100, "forbidden-model"),
        (claim("c", ask(count=2)), rule(maxGpusPerPod=1), "too-many-gpus"),
        (claim("c", ask(*(f"{n} >= 0" for n in range(32)))), NO_H100, "too-complex"),
        (claim("c", annotations=wants(min_gpu_memory="lots")), {}, "invalid-annotation"),
    ],
)
def test_a_claim_is_refused_for_its_own_faults(written, policy, code):
    verdict = engine([*CLASSES, *MIXED], **policy).judge_claim(read_claim(written), "default", {})

    assert said(verdict) == [f"error {code}"]


def test_a_claim_that_is_applied_again_gets_back_the_selector_that_it_had():
    written = claim("c", [ask(IS_H100), ask()], ask())
    verdict = engine([*CLASSES, *MIXED], **NO_H100).judge_claim(read_claim(written), "default", {})
    stored = jsonpatch.apply_patch(written, verdict.patch)

    assert stored != written
    assert jsonpatch.apply_patch(written, keep_selectors(read_claim(written), read_claim(stored))) == stored
    assert keep_selectors(read_claim(stored), read_claim(stored)) == []


@pytest.mark.parametrize("match", [{"namespaces": ["default"]}, {"podSelector": {"matchLabels": {"tier": "launch"}}}])
def test_an_exception_lifts_a_rule_from_the_claim_too(match):
    policy = NO_H100 | {"exceptions": [{"rules": ["team"], "match": match, "until": "2999-01-01", "reason": "launch"}]}

    assert "NVIDIA H100 80GB HBM3" in reachable(MIXED, claim("c"), policy)
    assert judged(PURE, template("c"), policy, metadata={"labels": {"tier": "launch"}})[1] == ["h100", "t4"]
    assert judged(PURE, template("c"), policy)[1] == (["t4"] if "podSelector" in match else ["h100", "t4"])


def test_a_claim_keeps_off_a_reserved_node_and_is_not_told_of_its_cards():
    lab = {"name": "lab", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["nlp"]}}
    fleet, policy = PURE + gpu_node("lab", L4_CARD, labels={"lab": "nlp"}), NO_H100 | {"reservations": [lab]}

    assert judged(fleet, template("c"), policy)[1] == ["t4"]
    for request_ in (ask(IS_H100), ask(count=3)):
        assert "l4" not in judged(fleet, template("c", request_), policy)[0].findings[0].message


def test_explain_shows_each_nodes_devices_and_why_they_do_not_serve(tmp_path):
    fleet, held = write(tmp_path / "fleet.yaml", *CLASSES, *UNLABELLED), template("c", ask(count=2))

    shown = " ".join(
        cli("explain", write(tmp_path / "pod.yaml", held, claiming("p", held)), "--nodes", fleet).output.split()
    )

    assert "h100 2 x h100 (DRA) yes" in shown
    assert 'request "r0" needs 2 devices, 1 match' in shown


def test_a_snapshot_gives_the_verdicts_of_the_objects_that_it_was_made_of():
    held = template("c", ask(count=2), annotations=wants(models="t4"))

    reread = snapshot(*CLASSES, *PURE, held).to_json()

    assert verdict_of(engine([reread]), claiming("p", held)).fit.verdict == "never"


@pytest.mark.parametrize(("held", "expected"), [(template("c"), ["error too-many-gpus"]), (claim("c"), [])])
def test_replicas_that_share_a_claim_hold_its_gpus_once(held, expected):
    judge = engine([*CLASSES, *PURE, held], **rule(maxGpusPerWorkload=2))

    (verdict,) = judge.judge_workload(read_workload(deployment(claiming("p", held), 3), "default"), {})

    assert said(verdict) == expected


@pytest.mark.parametrize("kind", ["Job", "CronJob"])
@pytest.mark.parametrize(("change", "expected"), [({}, []), ({"name": "other"}, ["error too-many-gpus"])])
def test_a_claim_that_equals_one_of_its_jobs_is_made_once(kind, change, expected):
    held = template("c")
    judge, a_pod = engine([*CLASSES, *PURE, held], **rule(maxGpusPerWorkload=2)), claiming("p", held)
    scheduling = {"resourceClaims": [a_pod["spec"]["resourceClaims"][0] | change]}
    spec = {"parallelism": 3, "scheduling": scheduling, "template": {"spec": a_pod["spec"]}}
    spec = spec if kind == "Job" else {"jobTemplate": {"spec": spec}}
    job = {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": "j"}, "spec": spec}

    (verdict,) = judge.judge_workload(read_workload(job, "default"), {})

    assert said(verdict) == expected


@pytest.mark.parametrize(("count", "expected"), [(1, ["error too-much-per-gpu"]), (2, []), ("All", [])])
def test_cpu_for_each_gpu_goes_by_the_devices_that_a_claim_may_get(count, expected):
    main = {"name": "main", "resources": {"requests": {"cpu": 16}}}

    verdict, _ = judged(PURE, template("c", ask(count=count)), rule(maxPerGpu={"cpu": 8}), containers=[main])

    assert said(verdict) == expected


def test_a_check_never_loads_the_library_itself_and_loads_the_allocator_only_for_a_claim():
    command = [sys.executable, "-X", "importtime", "-m", "webhook", "check", "--nodes", "examples/dra.yaml"]

    def loaded(name):
        imports = subprocess.run([*command, f"examples/pods/{name}.yaml"], cwd=ROOT, capture_output=True, text=True)
        return [module in imports.stderr for module in ("cel_expr_python", "webhook.dra.allocator")]

    assert (loaded("h100"), loaded("claim")) == ([False, False], [False, True])


def test_a_claim_in_a_namespace_that_is_too_new_to_be_known_asks_for_its_labels():
    policy = rule(forbiddenModels=["h100"], match={"namespaceSelector": {"matchLabels": {"team": "ads"}}})
    judge, request = (
        engine([*CLASSES, *MIXED], **policy),
        Request("1", "CREATE", "ResourceClaim", "ads", claim("c"), None, "", False),
    )

    assert review_claim(request, judge, {}).lacks_namespace
    assert review_claim(request, judge, {"ads": {"team": "ads"}}).patch
