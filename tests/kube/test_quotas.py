import pytest

from tests.builders import GPU, cli, node, pod, policy_text, snapshot, write
from tests.engine.judging import deployment, rule, workload
from tests.kube.judging import NODES, as_patch, findings, gpus, job, message, outcome, pytorch_job
from tests.kube.objects import limit_range, quota, runtime_class
from webhook.kube.fields import dotted

CARDS = f"requests.{GPU}"
REFUSED, WARNED = ["error exceeds-quota"], ["warning exceeds-quota"]
CPU_ONLY = pod(limits={"cpu": 8})


def test_the_message_names_the_quota_its_limit_and_what_is_asked():
    (finding,) = findings(job(gpus(8)), quota({CARDS: 4}))
    assert f"ResourceQuota team allows {CARDS}: 4, but one pod needs 8" in finding.message
    assert dotted(finding.field) == f"spec.template.spec.containers[0].resources.limits[{GPU}]"


@pytest.mark.parametrize("obj", [job(gpus(4), pods=8), deployment(gpus(4), replicas=3), gpus(4)])
def test_pods_that_can_run_in_turn_count_one_at_a_time(obj):
    assert outcome(obj, quota({CARDS: 4, "pods": 1})) == []
    assert outcome(obj, quota({CARDS: 3})) == REFUSED


def test_a_gang_counts_whole():
    gang = pytorch_job(gpus(2), gpus(4), workers=3)
    assert outcome(gang, quota({CARDS: 14, "pods": 4})) == []
    assert "4 pods must run together, and need 14" in message(gang, quota({CARDS: 13}))
    assert outcome(gang, quota({"count/pods": 3})) == REFUSED


def test_an_elastic_gang_counts_its_least():
    gang = pytorch_job(gpus(4), gpus(4), workers=7, spec={"elasticPolicy": {"minReplicas": 2}})
    assert (outcome(gang, quota({CARDS: 8})), outcome(gang, quota({CARDS: 7}))) == ([], REFUSED)


def test_a_gang_is_summed_without_rounding():
    member = gpus(limits={"memory": "0.1Gi"})
    assert outcome(pytorch_job(member, member, workers=9), quota({"limits.memory": "1Gi", "memory": "1Gi"})) == []


def test_a_member_without_a_gpu_counts_in_a_gang():
    assert outcome(pytorch_job(CPU_ONLY, gpus(limits={"cpu": 1})), quota({"cpu": 8})) == REFUSED


def test_a_scoped_quota_counts_only_the_members_in_its_scope():
    gang, short = pytorch_job(gpus(4, activeDeadlineSeconds=60), gpus(4)), {"scopes": ["Terminating"]}
    assert (outcome(gang, quota({CARDS: 4}, **short)), outcome(gang, quota({CARDS: 3}, **short))) == ([], REFUSED)


@pytest.mark.parametrize("obj", [CPU_ONLY, job(CPU_ONLY), pytorch_job(CPU_ONLY, CPU_ONLY)])
def test_a_workload_that_needs_no_gpu_is_left_to_the_api_server(obj):
    assert outcome(obj, quota({"pods": 0, "limits.memory": 1}), limit_range(max={"cpu": 1})) == []


def test_a_quota_on_a_priority_is_no_proof_against_a_pod_that_names_none():
    selector = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "NotIn", "values": ["high"]}]}
    lowly = quota({CARDS: 0}, scopeSelector=selector)
    said = [outcome(job(gpus(priorityClassName=name)), lowly) for name in ("low", "high", None)]
    assert said == [REFUSED, [], WARNED]


def test_a_scope_that_we_do_not_know_matches_nothing():
    assert outcome(job(gpus()), quota({CARDS: 0}, scopes=["VolumeAttributesClass"])) == []


@pytest.mark.parametrize("obstacle", [quota({CARDS: 1}), limit_range(max={GPU: 1})])
def test_what_is_scaled_to_zero_only_warns(obstacle):
    assert outcome(deployment(gpus(2), replicas=0), obstacle) == WARNED


@pytest.mark.parametrize(
    ("obstacle", "expected"),
    [
        (quota({CARDS: 1}), REFUSED),
        (quota({"limits.cpu": 4}), REFUSED),
        (limit_range(max={GPU: 1}), REFUSED),
        (quota({"requests.cpu": 4}), WARNED),
        (quota({CARDS: 1}, scopes=["NotTerminating"]), WARNED),
        (quota({"limits.memory": "1Ti"}), []),
        (limit_range(min={"memory": "1Ti"}), []),
    ],
)
def test_a_partial_template_is_refused_only_for_what_it_states(obstacle, expected):
    assert outcome(as_patch(job(gpus(2, limits={"cpu": 8}))), obstacle) == expected


def test_defaults_and_overhead_count_against_a_quota():
    given = limit_range(defaultRequest={"cpu": 2}), runtime_class(overhead={"cpu": "250m"})
    obj = job(gpus(runtimeClassName="kata"))
    assert outcome(obj, *given, quota({"cpu": "2250m"})) == []
    assert "one pod needs 2250m" in message(obj, *given, quota({"cpu": "2249m"}))


def test_a_limit_range_names_the_container_and_both_amounts():
    said = message(job(gpus(requests={"cpu": 1})), limit_range(default={"cpu": "250m"}))
    assert "LimitRange sizes gives container main a limit of 250m cpu, but it requests 1" in said


def test_two_limit_ranges_that_disagree_only_warn():
    ranges = limit_range("low", default={"cpu": 1}), limit_range("high", default={"cpu": 4})
    assert outcome(job(gpus(requests={"cpu": 2})), *ranges) == WARNED


def test_cards_that_a_limit_range_gives_are_judged_and_explained():
    cards = limit_range(max={GPU: 8})
    said = message(job(CPU_ONLY), cards, **rule(maxGpusPerPod=4))
    assert f"LimitRange sizes gives 8 {GPU} to each container that names none" in said
    assert outcome(job(pod(limits={GPU: 0})), cards, **rule(maxGpusPerPod=4)) == []


def test_a_default_that_no_node_holds_is_explained():
    said = message(job(gpus()), limit_range(defaultRequest={"cpu": 64, "memory": "1Gi"}))
    assert "LimitRange sizes gives 64 cpu" in said
    assert "memory" not in said


def test_a_stored_pod_is_not_judged_by_what_came_after_it():
    stored = gpus(8)
    stored["metadata"]["uid"] = "0b5e"
    assert outcome(stored, quota({CARDS: 1}), limit_range(max={GPU: 1}, defaultRequest={"cpu": 64})) == []


def test_an_ignored_source_refuses_nothing():
    assert outcome(job(gpus(8)), quota({CARDS: 4}), ignoreSources=["quotas"]) == []


@pytest.mark.parametrize(
    ("given", "says"),
    [
        (runtime_class(nodeSelector={"sandbox": "yes"}), "RuntimeClass kata adds the selector sandbox=yes"),
        (runtime_class(overhead={"cpu": 1}), "RuntimeClass kata adds 1 cpu"),
        (runtime_class(nodeSelector={"pool": "b"}), "RuntimeClass kata selects pool=b"),
    ],
)
def test_a_runtime_class_can_leave_a_pod_no_node(given, says):
    obj = job(gpus(limits={"cpu": 32}, runtimeClassName="kata", nodeSelector={"pool": "a"}))
    assert outcome(obj, given) == ["error never-fits"]
    assert says in message(obj, given)


def test_a_runtime_class_that_a_rule_sets_counts_as_the_pods_own():
    sandboxed, obj = rule(set={"runtimeClassName": "kata"}), gpus(limits={"cpu": 32})
    tainted = [node("sandbox", gpus=1, taints=[{"key": "sandbox", "effect": "NoSchedule"}])]
    assert outcome(obj, runtime_class(), nodes=tainted, **sandboxed) == ["error never-fits"]
    assert outcome(obj, runtime_class(tolerations=[{"operator": "Exists"}]), nodes=tainted, **sandboxed) == []
    assert outcome(obj, runtime_class(overhead={"cpu": 1}), **sandboxed) == ["error never-fits"]
    assert "kata, which selects pool=z" in message(obj, runtime_class(nodeSelector={"pool": "z"}), **sandboxed)
    assert (
        outcome(gpus(limits={"cpu": 1}), runtime_class(overhead={"cpu": 1}), quota({"cpu": 1}), **sandboxed) == REFUSED
    )
    assert outcome(obj, runtime_class("other"), **sandboxed) == ["warning missing-object"]


def test_a_runtime_class_is_missing_only_if_all_are_known():
    obj = job(gpus(runtimeClassName="cata"))
    assert outcome(obj) == []
    assert outcome(obj, runtime_class()) == ["warning missing-object"]
    assert "Did you mean kata?" in message(obj, runtime_class())


@pytest.mark.parametrize("spec", [{"tolerations": 1}, {"nodeSelector": []}, {"overhead": "x"}, {"resources": [1]}])
def test_a_malformed_template_gets_one_finding(spec):
    given = runtime_class(nodeSelector={"pool": "a"}, tolerations=[{"key": "a"}]), limit_range(max={"cpu": 1})
    assert outcome(job(gpus(runtimeClassName="kata", **spec)), *given, quota({"pods": 1})) == ["error invalid-field"]


def test_check_counts_a_quota_in_its_input_as_applied(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(policy_text())
    flags = ("--nodes", write(tmp_path / "nodes.yaml", *NODES), "--policy", policy)
    done = cli("check", write(tmp_path / "all.yaml", job(gpus(8)), quota({CARDS: 4})), *flags)
    assert (done.exit_code, "[exceeds-quota]" in done.output) == (1, True)


def test_what_a_quota_has_used_is_not_kept():
    def with_used(cards):
        return snapshot(quota({CARDS: 8}) | {"status": {"hard": {CARDS: 8}, "used": {CARDS: cards}}})

    assert with_used(1) == with_used(2) != snapshot(quota({CARDS: 4}))


def test_the_deadline_that_a_rule_adds_decides_the_scope():
    short, lasting = (quota({CARDS: 0}, scopes=[scope]) for scope in ("Terminating", "NotTerminating"))
    assert [outcome(job(gpus()), each, **rule(maxRuntime="8h")) for each in (short, lasting)] == [REFUSED, []]


@pytest.mark.parametrize(("limit", "expected"), [("16", REFUSED), ("8", [])])
def test_a_limit_range_holds_the_limit_that_an_inference_service_states(limit, expected):
    predictor = {"model": {"resources": {"limits": {GPU: 1, "cpu": limit}}}}
    service = workload("InferenceService", "serving.kserve.io/v1beta1", {"predictor": predictor})
    assert outcome(service, limit_range(max={"cpu": 8})) == expected
    assert outcome(service, limit_range(type="Pod", max={"cpu": 8})) == expected
