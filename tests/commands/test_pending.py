"""`pending` on dumps, for what the real control plane cannot show or shows only by chance."""

import copy
import json
import random

import pytest

from dev.programs import ROOT
from tests.builders import GPU, GPU_TAINT, PRODUCT, cli, node, pod, policy_text, write
from tests.commands.running import owned_by, replica, running, workload
from tests.commands.waiting import L4, LONG_AGO, QUEUE, T4, autoscaler_status, event, job, kueue_workload, unschedulable
from tests.queues.objects import cluster_queue, flavor, group, local_queue
from webhook.clock import now

FLEET = [node("t4-1", T4, 2, labels={"eks.amazonaws.com/nodegroup": "gpu"})]
FULL = running("holder", "t4-1", limits={GPU: 2})
QUEUES = [flavor("any"), cluster_queue("team", group(any=1)), local_queue()]
WAITS = unschedulable()


@pytest.fixture
def pending(tmp_path):
    def run(objects, *flags, nodes=FLEET, command="pending", **policy):
        (tmp_path / "policy.yaml").write_text(policy_text(**policy))
        files = ("--nodes", write(tmp_path / "nodes.json", *nodes), "--pods", write(tmp_path / "pods.json", *objects))
        return cli(command, *files, "--policy", tmp_path / "policy.yaml", *flags)

    return run


@pytest.fixture
def answers(pending):
    return lambda objects, **given: json.loads(pending(objects, "-o", "json", **given).stdout)["workloads"]


@pytest.fixture
def causes(answers):
    return lambda objects, **given: [each["cause"] for each in answers(objects, **given)]


def with_status(obj, **status):
    return {**obj, "status": status}


def quota(cards, **status):
    spec = {"hard": {f"requests.{GPU}": cards}}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "cards"}, "spec": spec, "status": status}


@pytest.mark.parametrize("mode", ["enforce", "warn", "audit"])
def test_neither_the_mode_nor_checks_nor_an_exemption_hides_a_cause(causes, mode):
    policy = {"mode": mode, "checks": {"never-fits": "ignore"}, "exempt": {"namespaces": ["lab"]}}
    too_big = [unschedulable(name, namespace=name, limits={GPU: 4}) for name in ("default", "kube-system", "lab")]
    assert causes([*too_big, job("j", limits={GPU: 4})], **policy) == ["never-fits"] * 4


def test_a_stuck_pod_is_not_said_to_be_only_warned_of(answers):
    (answer,) = answers([unschedulable(limits={GPU: 4})], mode="warn")
    assert answer["message"].endswith("spread the work over several pods.")


def test_a_rule_does_not_stop_a_pod_that_is_stored_already(causes):
    rules = [{"name": "no-t4", "forbiddenModels": ["t4"], "maxGpusPerPod": 1}]
    stored = unschedulable(limits={GPU: 2}, annotations={"gpu-policy/models": "h100"})
    assert causes([FULL, stored], rules=rules) == ["cards-in-use"]


def test_a_rule_stops_the_pods_that_a_controller_has_yet_to_make(causes):
    made = job("j", limits={GPU: 2})
    refused = event(made, "FailedCreate", "admission webhook denied the request: [too-many-gpus]", "job-controller")
    rule = {"name": "small", "maxGpusPerPod": 1}
    assert causes([made, refused], rules=[rule]) == ["too-many-gpus"]
    assert causes([made], rules=[rule | {"mode": "warn"}]) == ["unexplained"]


def test_a_toleration_that_the_policy_would_have_added_is_placement_undone(causes):
    nodes = [node("a", T4, 1, taints=[{"key": "ours", "effect": "NoSchedule"}])]
    assert causes([WAITS], nodes=nodes) == ["never-fits"]
    assert causes([WAITS], nodes=nodes, tolerations=[{"key": "ours", "operator": "Exists"}]) == ["placement-undone"]


def test_under_an_autoscaler_a_lacking_toleration_is_still_named(answers):
    (found,) = answers([WAITS], nodes=[node("a", T4, 1, taints=[GPU_TAINT])], autoscaler="present")
    assert (found["cause"], f"lacks the toleration {GPU}" in found["message"]) == ("unexplained", True)


@pytest.mark.parametrize(
    "objects",
    [
        [with_status(job("j"), conditions=[{"type": "Complete", "status": "True"}])],
        [with_status(job("j", spec={"parallelism": 2}), succeeded=1)],
        [
            with_status(job("j", spec={"parallelism": 2, "completions": 3}), succeeded=2),
            owned_by(running("j-x", "t4-1"), "Job", "j", "batch/v1"),
        ],
        [job("j", spec={"managedBy": "kueue.x-k8s.io/multikueue"})],
        [workload("s", "StatefulSet", replicas=2), owned_by(running("s-0", "t4-1", "Pending"), "StatefulSet", "s")],
        [workload("web"), replica("web", 1, "t4-1")],
        [
            workload("n", "Notebook", "kubeflow.org/v1"),
            owned_by(workload("n", "StatefulSet", replicas=0), "Notebook", "n", "kubeflow.org/v1"),
        ],
        [workload("web", limits={"cpu": 1}), unschedulable(limits={"cpu": 999})],
    ],
)
def test_what_is_meant_to_be_as_it_is_is_not_listed(pending, objects):
    done = pending(objects)
    assert (done.exit_code, done.stdout) == (0, "No GPU workload waits.\n")


def test_pods_count_under_their_top_owner_and_the_most_pressing_cause_wins(answers):
    parent = owned_by(job("run-1", spec={"parallelism": 3}), "CronJob", "run", "batch/v1")
    pods = [unschedulable("a"), unschedulable("b"), unschedulable("c", limits={GPU: 3})]
    (found,) = answers([FULL, *(owned_by(each, "Job", "run-1", "batch/v1") for each in pods), parent])
    assert [found[key] for key in ("kind", "name", "pods", "since", "cause")] == [
        "CronJob",
        "run",
        3,
        LONG_AGO,
        "never-fits",
    ]


def test_a_jobs_pods_make_room_for_each_other_and_a_deployments_do_not(causes):
    def under(kind, version):
        return [owned_by(each, kind, "w", version) for each in (running("a", "t4-1"), running("b", "t4-1"), WAITS)]

    assert causes([job("w", spec={"parallelism": 3}), *under("Job", "batch/v1")]) == ["cards-in-use"]
    assert causes([workload("w", replicas=3), *under("Deployment", "apps/v1")]) == ["replicas-never-fit"]
    assert causes([workload("w", replicas=2), *under("Deployment", "apps/v1")]) == ["rollout-stalls"]


def test_a_gang_waits_though_one_of_its_pods_has_room(answers):
    task = {"name": "t", "replicas": 2, "template": {"spec": pod()["spec"]}}
    gang = {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {"name": "g"},
        "spec": {"tasks": [task]},
    }
    pods = [owned_by(unschedulable(name, "pod group is not ready"), "Job", "g", gang["apiVersion"]) for name in "ab"]
    (found,) = answers([gang, *pods, running("holder", "t4-1")])
    assert found["message"].startswith("2 of its pods must start together, and there is room for 1. Held by Pod")


@pytest.mark.parametrize("limit", [quota(2), quota(2, used={f"requests.{GPU}": "2"})])
def test_a_quota_is_measured_by_its_status_or_else_by_the_pods(causes, limit):
    assert causes([job("j"), FULL, limit]) == ["quota-in-use"]
    assert causes([job("j"), FULL], nodes=[*FLEET, limit]) == ["quota-in-use"]


def test_a_service_that_is_larger_than_its_quota_waits_for_nobody(causes):
    assert causes([workload("web", replicas=2), replica("web", 1, "t4-1"), quota(1)]) == ["exceeds-quota"]


def test_an_event_of_an_earlier_namesake_does_not_count(causes):
    made = job("j")
    made["metadata"]["uid"] = "first"
    said = event(made, "FailedCreate", 'Error creating: pods "j-" is forbidden: serviceaccount "ci" not found')
    assert causes([made, said]) == ["missing-object"]
    made["metadata"]["uid"] = "second"
    assert causes([made, said]) == ["unexplained"]


@pytest.mark.parametrize(
    ("message", "spec", "expected"),
    [
        ("", {}, ("waiting", "queue-in-use")),
        ("ClusterQueue team is inactive", {}, ("stuck", "queue-never-admits")),
        ("request > maximum capacity (9 > 8)", {}, ("stuck", "queue-never-admits")),
        ("ClusterQueue team doesn't exist", {}, ("stuck", "missing-object")),
        ("something new", {}, ("unknown", "unexplained")),
        ("", {"active": False}, ("unknown", "unexplained")),
    ],
)
def test_kueues_own_word_is_read(answers, message, spec, expected):
    held = job("j", queue="q")
    objects = [held, kueue_workload(held, message, **spec), FULL, kueue_workload(FULL, admitted_by="team")]
    assert [(each["state"], each["cause"]) for each in answers(objects, nodes=FLEET + QUEUES)] == [expected]


def test_a_gated_pod_waits_for_its_queue_or_for_whoever_owns_the_gate(answers):
    gated = pod(labels={QUEUE: "q"}, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    (found,) = answers([gated, kueue_workload(gated, "insufficient unused quota")], nodes=FLEET + QUEUES)
    assert (found["cause"], found["pods"]) == ("queue-in-use", 1)
    assert "gate example.com/ready" in answers([pod(schedulingGates=[{"name": "example.com/ready"}])])[0]["message"]


OLD_STATUS = """Cluster-autoscaler status at 2020-01-01:
NodeGroups:
  Name:        eks-gpu-12ab
  Health:      Healthy (ready=1 cloudProviderTarget=1 (minSize=0, maxSize=1))
  ScaleUp:     NoActivity (ready=1)
"""
AT_MAX = event(WAITS, "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached")


@pytest.mark.parametrize(
    ("reports", "cause"),
    [
        ([event(WAITS, "TriggeredScaleUp", "pod triggered scale-up")], "scaling-up"),
        ([event(WAITS, "TriggeredScaleUp", "long ago"), autoscaler_status(gpu=(1, 4, "NoActivity"))], "cards-in-use"),
        ([event(WAITS, "Nominated", "Pod should schedule on: nodeclaim/gpu-x", "karpenter")], "scaling-up"),
        ([event(WAITS, "Nominated", "Pod should schedule on: node/t4-1", "karpenter")], "cards-in-use"),
        ([event(WAITS, "FailedScheduling", "all types exceed limits for nodepool", "karpenter")], "group-at-limit"),
        ([autoscaler_status(gpu=(2, 4, "InProgress"))], "scaling-up"),
        ([autoscaler_status(cpu=(2, 4, "InProgress"), gpu=(1, 1, "NoActivity"))], "group-at-limit"),
        ([autoscaler_status() | {"data": {"status": OLD_STATUS}}], "group-at-limit"),
        ([autoscaler_status("a-tenant", gpu=(2, 4, "InProgress"))], "cards-in-use"),
        ([AT_MAX], "group-at-limit"),
        ([AT_MAX, autoscaler_status(cpu=(4, 4, "NoActivity"), gpu=(1, 4, "Backoff"))], "cards-in-use"),
    ],
)
def test_an_autoscaler_counts_only_for_the_pods_own_group(causes, reports, cause):
    assert causes([WAITS, FULL, *reports]) == [cause]


@pytest.mark.parametrize(("cards", "cause"), [(2, "group-at-limit"), (16, "cards-in-use")])
def test_a_node_pool_is_held_to_its_limits(causes, cards, cause):
    requirements = [{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["g4dn.xlarge"]}]
    template = {
        "spec": {"requirements": requirements, "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass"}}
    }
    spec = {"limits": {GPU: cards}, "template": template}
    pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "gpu"}, "spec": spec}
    assert causes([WAITS, FULL], nodes=[node("t4-1", T4, 2, labels={"karpenter.sh/nodepool": "gpu"}), pool]) == [cause]


def test_a_full_group_hides_no_cause_that_lasts(causes):
    pool, full = {"eks.amazonaws.com/nodegroup": "gpu"}, autoscaler_status(gpu=(1, 1, "NoActivity"))
    assert causes([WAITS, full], nodes=[node("a", T4, labels=pool | {"nvidia.com/gpu.count": 2})]) == ["plugin-down"]
    too_big = unschedulable(limits={GPU: 4}, nodeSelector=pool)
    assert causes([too_big, full, event(too_big, "NotTriggerScaleUp", "1 Insufficient")]) == ["no-scale-up"]


def test_a_pod_that_the_autoscaler_has_declined_is_stuck(causes):
    wants_l4 = unschedulable(nodeSelector={PRODUCT: L4})
    declined = event(wants_l4, "NotTriggerScaleUp", "1 node(s) didn't match Pod's node affinity/selector")
    assert causes([wants_l4], autoscaler="present") == ["unexplained"]
    assert causes([wants_l4, declined], autoscaler="present") == ["no-scale-up"]


def test_a_scheduler_that_is_at_work_gets_a_minute(answers):
    new, other = pod(), unschedulable("other", limits={"cpu": 999})
    new["metadata"]["creationTimestamp"] = now()
    assert [(each["cause"], each["action"]) for each in answers([new, other])] == [("no-scheduler", "platform")]
    other["status"]["conditions"][0]["lastTransitionTime"] = now()
    assert [each["cause"] for each in answers([new, other])] == ["unexplained"]


def test_nodes_that_are_missing_or_cordoned(answers):
    assert answers([running("lost", "gone", "Pending")])[0]["cause"] == "node-gone"
    assert answers([unschedulable(nodeSelector={"kubernetes.io/hostname": "gone"})])[0]["cause"] == "node-gone"
    assert "cordoned or not ready: a" in answers([WAITS], nodes=[node("a", T4, 1, unschedulable=True)])[0]["message"]


def test_the_manual_shows_what_a_terminal_does(monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")
    done = cli("pending", "--nodes", ROOT / "examples/fleet.yaml", "--pods", ROOT / "examples/running-pods.yaml")
    assert (done.exit_code, done.stdout in (ROOT / "docs/reference/pending.md").read_text()) == (1, True)


def test_names_are_printed_as_text(pending):
    shown = pending([unschedulable("a\x1b[2J\nb", "said\x1b[2J")]).stdout
    assert (shown.count("\n"), shown.count(r"\x1b[2J")) == (4, 2)


@pytest.mark.parametrize(
    ("flags", "error"),
    [(["--events"], "goes with no dump"), (["-A", "-n", "x"], "not both"), (["--cluster"], "not both")],
)
def test_bad_usage(pending, flags, error):
    done = pending([WAITS], *flags)
    assert (done.exit_code, error in done.stderr) == (2, True)


def test_no_value_in_a_dump_gives_a_traceback(pending):
    held, made = job("j", queue="q"), job("k")
    objects = [WAITS, FULL, held, kueue_workload(held, "x"), kueue_workload(FULL, admitted_by="team"), made, AT_MAX]
    objects += [event(made, "FailedCreate", "x"), quota(2, used={}), autoscaler_status(gpu=(1, 1, "Backoff"))]
    rng, statuses = random.Random(0), set()
    for _ in range(250):
        changed = copy.deepcopy(objects)
        parent, key = changed, rng.randrange(len(changed))
        while parent is changed or (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.75):
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = rng.choice([None, "text", 7, True, [], [None], [[]], {}, {"a": []}])
        statuses.add(pending(changed, nodes=FLEET + QUEUES).exit_code)
    assert statuses >= {0, 2}
