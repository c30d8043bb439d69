"""`pending`, `fleet` and `explain` on dumps where features meet: DRA, autoscalers, other queues and clusters."""

import json

import pytest

from dev import dra_objects as dra
from tests.builders import GPU, cli, node, snapshot, write
from tests.commands.running import running, workload
from tests.commands.waiting import L4, QUEUE, T4, autoscaler_status, event, job, kueue_workload, unschedulable
from tests.karpenter.pools import node_pool
from tests.kube.objects import claim, volume
from tests.node_groups.objects import machine_set
from tests.queues.objects import admission_check, cluster_queue, flavor, group, local_queue

POOL = "eks.amazonaws.com/nodegroup"
FLEET = [node("t4-1", T4, 2, labels={POOL: "gpu", "team": "a"})]
FULL = running("holder", "t4-1", limits={GPU: 2})
WAITS = unschedulable()


@pytest.fixture
def run(tmp_path):
    def command(objects, nodes, *arguments):
        files = ("--nodes", write(tmp_path / "nodes.json", *nodes), "--pods", write(tmp_path / "pods.json", *objects))
        return cli(*arguments, *files).stdout

    return command


@pytest.fixture
def answers(run):
    return lambda objects, nodes=FLEET: json.loads(run(objects, nodes, "pending", "-o", "json"))["workloads"]


@pytest.fixture
def causes(answers):
    return lambda *given: [each["cause"] for each in answers(*given)]


SERVING = dra.device_class(dra.NVIDIA, f"device.driver == '{dra.NVIDIA}'", extendedResourceName=GPU)
SERVED = [node("dra", L4), SERVING, dra.resource_slice("dra", *[dra.card("l4")] * 4)]
BY_REQUEST = running("by-request", "dra")


def allocated(pod_name, index):
    """A claim that holds one device of the node `dra` for a pod."""
    result = {"request": "r0", "driver": dra.NVIDIA, "pool": "dra", "device": f"device-0-{index}"}
    status = {"allocation": {"devices": {"results": [result]}}, "reservedFor": [{"resource": "pods", "name": pod_name}]}
    return dra.claim(pod_name, namespace="default") | {"status": status}


BY_CLAIM = [dra.claiming("by-claim", allocated("by-claim", 1), nodeName="dra"), allocated("by-claim", 1)]


@pytest.mark.parametrize(
    ("objects", "used"),
    [([BY_REQUEST, allocated("by-request", 0), *BY_CLAIM], 2), ([BY_REQUEST, *BY_CLAIM], 2), ([BY_REQUEST], 1)],
    ids=["with its claim", "before its claim", "claims unknown"],
)
def test_a_card_that_dra_serves_as_an_extended_resource_counts_once(run, objects, used):
    found = json.loads(run(objects, SERVED, "fleet", "-o", "json"))
    offers = [(offer["total"], offer["allocated"]) for row in found["nodes"] for offer in row["resources"]]
    assert offers == [(4, used)]
    assert [(team["model"], team["amount"]) for team in found["teams"]] == [("l4", used)]
    assert "by-request: 1 " in run(objects, SERVED, "fleet", "-o", "html")


def test_claims_and_requests_take_the_same_cards(run, answers):
    objects = [BY_REQUEST, allocated("by-request", 0), *BY_CLAIM, unschedulable(limits={GPU: 3})]
    (found,) = answers(objects, SERVED)
    assert found["cause"] == "cards-in-use"
    assert (
        "only 2 free on node dra. Held by Pod default/by-claim (1) and Pod default/by-request (1)" in found["message"]
    )
    assert f"no: 2 {GPU} free" in run(objects, SERVED, "explain", "pod/pod")


def test_a_plugin_is_down_also_where_dra_serves_other_nodes(causes):
    down = node("down", T4, labels={"nvidia.com/gpu.count": 2, "team": "a"})
    assert causes([unschedulable(nodeSelector={"team": "a"})], [*SERVED, down]) == ["plugin-down"]


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ('resource claim template "t": resourceclaimtemplate.resource.k8s.io "t" not found', "missing-object"),
        ("exceeded quota: q, requested: devices=1, used: devices=2, limited: devices=2", "quota-in-use"),
        ("exceeded quota: q, requested: devices=3, used: devices=0, limited: devices=2", "unexplained"),
        (None, "unexplained"),
    ],
)
def test_the_scheduler_is_not_blamed_for_a_claim_that_is_not_made(causes, said, cause):
    made = dra.claiming("p", dra.template("t"), metadata={"creationTimestamp": "2020-01-01T00:00:00Z"})
    reports = [event(made, "FailedResourceClaimCreation", said, "resource_claim")] if said else []
    assert causes([made, *reports]) == [cause]


@pytest.mark.parametrize(("host", "cause"), [("left", "node-gone"), ("cpu", "never-fits")])
def test_a_local_volume_ties_a_pod_to_its_node(causes, host, cause):
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [host]}]}
    waits = unschedulable(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    assert causes([waits], [*FLEET, node("cpu"), volume("disk", term), claim("data", "disk")]) == [cause]


@pytest.mark.parametrize(
    ("scope", "field"),
    [
        ({"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}, {"priorityClassName": "high"}),
        ({"scopeName": "Terminating", "operator": "Exists"}, {"activeDeadlineSeconds": 60}),
    ],
)
def test_only_pods_in_a_quotas_scope_hold_it(answers, scope, field):
    cards = {f"requests.{GPU}": 1}
    spec = {"hard": cards, "scopeSelector": {"matchExpressions": [scope]}}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": spec}
    pods = [running("inside", "t4-1", **field), running("outside", "t4-1")]
    (found,) = answers([quota | {"status": {"used": cards}}, *pods, job("j", **field)])
    assert found["message"].endswith("Held by Pod default/inside (1).")


REMOTE = [
    *FLEET,
    flavor("any"),
    cluster_queue("team", group(any=8), admissionChecksStrategy={"admissionChecks": [{"name": "remote"}]}),
    admission_check("remote", "kueue.x-k8s.io/multikueue"),
    local_queue(),
]
GATED = running("big", "", "Pending", limits={GPU: 8}, labels={QUEUE: "q"}, schedulingGates=[{"name": "kueue"}])


@pytest.mark.parametrize("owner", [GATED, job("big", queue="q", limits={GPU: 8})], ids=["Pod", "Job"])
@pytest.mark.parametrize(
    "status",
    [
        {"clusterName": "worker"},
        {"admissionChecks": [{"state": "Pending", "message": 'The workload got reservation on "worker"'}]},
    ],
)
def test_what_multikueue_has_sent_away_is_not_listed(run, causes, owner, status):
    queued = kueue_workload(owner, admitted_by="team")
    queued["status"] |= status
    assert causes([owner, queued], REMOTE) == []
    assert "sent to another cluster" in run([owner, queued], REMOTE, "explain", f"{owner['kind']}/big")


@pytest.mark.parametrize(
    "owner", [GATED, job("big", queue="q", limits={GPU: 8}, spec={"managedBy": "kueue.x-k8s.io/multikueue"})]
)
def test_what_waits_to_be_sent_away_needs_no_node_here(answers, owner):
    (found,) = answers([owner, kueue_workload(owner, "insufficient unused quota")], REMOTE)
    assert (found["cause"], found["pods"]) == ("queue-in-use", 1)


def test_explain_says_that_another_controller_manages_a_job(run):
    managed = job("j", spec={"managedBy": "kueue.x-k8s.io/multikueue"})
    assert run([managed], FLEET, "explain", "job/j").startswith("Job default/j is left to the controller")


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("a quota has reached the allowable limit of GPUs. Limit is 2 GPUs, currently 2 GPUs", "queue-in-use"),
        ("Non-preemptible workload is over quota. a quota is 1 GPUs, while 1 GPUs are already", "queue-in-use"),
        ("Non-preemptible workload is over quota. a quota is 0 GPUs, while 0 GPUs are already", "unexplained"),
    ],
)
def test_a_full_queue_of_kai_is_in_use(causes, said, cause):
    assert causes([unschedulable(message=said, schedulerName="kai-scheduler")]) == [cause]


def test_volcano_reports_a_full_queue_on_the_pod_group(causes):
    waits = unschedulable(message="pod group is not ready", annotations={"scheduling.k8s.io/group-name": "j-uid"})
    tasks = [{"name": "main", "replicas": 1, "template": workload("j")["spec"]["template"]}]
    metadata = {"name": "j", "uid": "uid"}
    no_pods = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": metadata, "spec": {"tasks": tasks}}
    pod_group = {"kind": "PodGroup", "metadata": {"name": "j-uid"}}
    full = event(pod_group, "Unschedulable", "queue resource quota insufficient", "volcano")
    vague = event(pod_group, "Unschedulable", "1/1 tasks in gang unschedulable", "volcano", "2021-01-01T00:00:00Z")
    assert causes([waits, no_pods, full, vague]) == ["queue-in-use"] * 2
    assert causes([waits, no_pods, vague]) == ["unexplained"] * 2


def g4dn_pool(**spec):
    return node_pool({"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["g4dn.12xlarge"]}, **spec)


def test_a_group_that_would_not_grow_for_the_pod_does_not_hide_a_limit(causes):
    status = autoscaler_status(**{"gpu": (1, 1, ""), "MachineSet/openshift-machine-api/cards": (0, 2, "")})
    waits = unschedulable(nodeSelector={"team": "a"})
    assert causes([waits, FULL], [*FLEET, machine_set(), status]) == ["group-at-limit"]
    assert causes([WAITS, FULL], [*FLEET, machine_set(), status]) == ["cards-in-use"]


def test_one_autoscalers_limit_does_not_bind_another(causes):
    assert causes([WAITS, FULL], [*FLEET, g4dn_pool(), autoscaler_status(gpu=(1, 1, ""))]) == ["cards-in-use"]


def test_one_autoscaler_declines_what_the_other_serves(causes):
    waits, nodes = unschedulable(limits={GPU: 4}), [*FLEET, g4dn_pool(), autoscaler_status()]
    declined = event(waits, "NotTriggerScaleUp", "1 Insufficient", when="2021-01-01T00:00:00Z")
    nominated = event(waits, "Nominated", "Pod should schedule on: nodeclaim/x", "karpenter")
    assert causes([waits, declined, nominated], nodes) == ["scaling-up"]
    assert causes([waits, declined], nodes) == ["unexplained"]


@pytest.mark.parametrize(
    ("reason", "source", "said", "cause"),
    [
        ("FailedScheduling", "karpenter", "no instance type has enough resources", "no-scale-up"),
        ("FailedScheduling", "karpenter", "no instance type has the required offering", "unexplained"),
        ("NotTriggerScaleUp", "cluster-autoscaler", "1 max node group size reached", "no-scale-up"),
    ],
)
def test_a_pod_that_suits_no_group_is_stuck_though_some_group_is_full(causes, reason, source, said, cause):
    waits = unschedulable(limits={GPU: 8})
    assert causes([waits, event(waits, reason, said, source), autoscaler_status(gpu=(1, 1, ""))]) == [cause]


def test_another_groups_growth_does_not_renew_an_old_event(causes):
    old = event(WAITS, "TriggeredScaleUp", "pod triggered scale-up: [{gpu 0->1 (max: 4)}]")
    status = autoscaler_status(gpu=(1, 4, "NoActivity"), cpu=(2, 4, "InProgress"))
    assert causes([WAITS, FULL, old, status]) == ["cards-in-use"]


def test_machine_sets_that_are_alike_have_the_sizes_that_the_autoscaler_reports(run):
    labels = {"metadata": {"labels": {"team": "a"}}}
    sets = [machine_set(name=name, most=1, machine="", **labels) for name in "ab"]
    sizes = {f"MachineSet/openshift-machine-api/{name}": (size, 1, "") for name, size in (("a", 1), ("b", 0))}
    lines = run([FULL], [*FLEET, *sets, autoscaler_status(**sizes)], "fleet").splitlines()
    assert [line.split()[-3:] for line in lines if "MachineSet" in line] == [["1", "1", "node"], ["0", "1", "node"]]


def test_a_user_who_cannot_read_dra_is_not_told_that_a_plugin_is_down(causes):
    hidden = snapshot(node("dra", L4, labels={"nvidia.com/gpu.count": 2}))
    hidden.failing.add("dra")
    assert causes([unschedulable(message="1 cannot allocate all claims")], [hidden.to_json()]) == ["unexplained"]
    assert causes([WAITS], [hidden.to_json()]) == ["plugin-down"]
