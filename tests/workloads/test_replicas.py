"""What a workload's pods demand of each other. test_scheduler.py holds the same bounds to a real scheduler."""

import json

import pytest

from tests.builders import GPU, GPU_TAINT, cli, engine, node, pod, write
from tests.engine.judging import A100_40, template_of, workload
from tests.karpenter.pools import node_pool
from tests.kube import judging
from tests.kube.judging import gpus, pytorch_job
from tests.kube.objects import mounting, unbound_claim
from webhook.workloads.workload import read_workload

HOST, REQUIRED = "kubernetes.io/hostname", "requiredDuringSchedulingIgnoredDuringExecution"
PRESENT = {"nvidia.com/gpu.present": "true"}
EAST = [node(name, A100_40, 8, labels={"zone": "east", **PRESENT}) for name in "ab"]
NODES = [*EAST, node("cpu", labels={"zone": "west"})]
OWN = {"labelSelector": {"matchLabels": {"app": "x"}}}
TOO_MANY, STALLS = ["warning replicas-never-fit"], ["warning rollout-stalls"]
REFUSED, DOUBTED = ["error gang-never-fits"], ["warning gang-never-fits"]
POOL = {"pools": [{"name": "more", "labels": {"zone": "east"}, "allocatable": {GPU: 8}}]}


def outcome(obj, *cluster, nodes=NODES, **policy):
    return judging.outcome(obj, *cluster, nodes=nodes, **policy)


def message(obj, *cluster, nodes=NODES, **policy):
    return judging.message(obj, *cluster, nodes=nodes, **policy)


def app(cards=1, role="worker", **spec):
    return gpus(cards, labels={"app": "x", "role": role}, **spec)


def shuns(key=HOST, **term):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, **(OWN | term)}]}}}


def follows(key=HOST, **term):
    return {"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": key, **(OWN | term)}]}}}


def spreads(key="zone", **fields):
    constraint = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **OWN}
    return {"topologySpreadConstraints": [constraint | fields]}


def with_ports(*ports, **spec):
    made = app(**spec)
    made["spec"]["containers"][0]["ports"] = list(ports)
    return made


def replicas(count, made, kind="Deployment", strategy="Recreate"):
    return workload(kind, "apps/v1", {"replicas": count, "strategy": {"type": strategy}, "template": template_of(made)})


def rolling(count, made):
    return replicas(count, made, strategy="RollingUpdate")


def gang(count, made):
    return pytorch_job(made, made, count - 1)


@pytest.mark.parametrize(
    ("made", "held", "says"),
    [
        (app(**shuns()), 2, "anti-affinity allows one pod for each node"),
        (app(**shuns("zone")), 1, "one pod for each zone"),
        (app(**shuns(labelSelector={})), 2, "anti-affinity"),
        (app(**shuns(namespaceSelector={})), 2, "anti-affinity"),
        (app(**shuns(matchLabelKeys=["role"])), 2, "anti-affinity"),
        (with_ports({"containerPort": 80, "hostPort": 8080}), 2, "host port 8080"),
        (with_ports({"containerPort": 53, "protocol": "UDP"}, hostNetwork=True), 2, "host port 53/UDP"),
        (app(**spreads(minDomains=3, maxSkew=2)), 2, "minDomains: 3, but finds 2 domains"),
    ],
)
def test_a_proof_refuses_a_gang_and_warns_of_replicas(made, held, says):
    assert outcome(replicas(held, made)) == []
    assert outcome(replicas(held + 1, made)) == TOO_MANY
    assert outcome(gang(held + 1, made)) == REFUSED
    assert says in message(gang(held + 1, made))
    assert f"at most {held}\n" in message(replicas(100, made))


@pytest.mark.parametrize(
    ("made", "held", "says"),
    [
        (app(**follows()), 8, "within one node"),
        (app(**spreads()), 1, "also counts west"),
        (app(**spreads(HOST)), 2, "also counts cpu"),
        (app(**spreads(nodeAffinityPolicy="Ignore"), nodeSelector=PRESENT), 1, "Remove nodeAffinityPolicy"),
        (app(affinity=follows()["affinity"] | shuns()["affinity"]), 1, "anti-affinity"),
        (app(**shuns(), schedulerName="another"), 2, "anti-affinity"),
    ],
)
def test_what_other_pods_or_another_scheduler_could_lift_only_warns(made, held, says):
    assert outcome(replicas(held, made)) == []
    assert outcome(gang(held + 1, made)) == DOUBTED
    assert says in message(replicas(100, made))
    assert outcome(gang(100, made)) == REFUSED


@pytest.mark.parametrize(
    "made",
    [
        app(**shuns(labelSelector={"matchLabels": {"app": "db"}})),
        app(**shuns(labelSelector=None)),
        app(**shuns(labelSelector={"matchExpressions": [{"key": "index", "operator": "DoesNotExist"}]})),
        app(**shuns(namespaces=["other"])),
        app(**shuns(namespaceSelector={"matchLabels": {"team": "a"}})),
        app(**shuns(matchLabelKeys=["index"])),
        app(**shuns(mismatchLabelKeys=["app"])),
        app(**shuns("rack")),
        app(**shuns(labelSelector="{{selector}}")),
        app(**shuns(), nodeName="a"),
        app(**follows("{{key}}")),
        app(**follows("zone")),
        app(**follows(labelSelector={"matchLabels": {"app": "db"}})),
        app(**spreads(), nodeSelector=PRESENT),
        app(**spreads(labelSelector={})),
        app(**spreads(maxSkew="many")),
        app(**spreads("rack", whenUnsatisfiable="ScheduleAnyway")),
        app(hostNetwork=True),
        app(initContainers=[{"name": "init", "image": "a", "ports": [{"containerPort": 80, "hostPort": 80}]}]),
        with_ports({"containerPort": 80}, {"containerPort": 81, "hostPort": 0}, None),
    ],
)
def test_a_rule_that_does_not_surely_bind_its_own_pods_says_nothing(made):
    assert outcome(gang(6, made)) == outcome(rolling(3, made)) == []


@pytest.mark.parametrize("made", [app(**shuns()), app(**spreads()), with_ports({"containerPort": 80, "hostPort": 80})])
def test_nodes_that_may_come_lift_the_bound(made):
    assert outcome(gang(5, made), autoscaler="present") == []
    assert outcome(gang(5, made), **POOL) == []
    assert outcome(gang(5, made), node_pool()) == []


def test_a_node_without_the_key_holds_all_that_fits_on_it():
    nodes = [*EAST, node("bare", A100_40, 4)]
    assert outcome(gang(5, app(**shuns("zone"))), nodes=nodes) == []
    assert outcome(gang(6, app(**shuns("zone"))), nodes=nodes) == REFUSED


def test_an_update_stalls_only_if_old_and_new_pods_count_together():
    by_revision = {"matchLabelKeys": ["pod-template-hash"]}
    assert outcome(rolling(2, app(**shuns()))) == outcome(rolling(1, app(**spreads()))) == STALLS
    assert outcome(rolling(2, app(**shuns(**by_revision)))) == outcome(rolling(1, app(**spreads(**by_revision)))) == []
    assert outcome(rolling(3, app(**shuns(**by_revision)))) == TOO_MANY


def test_a_key_that_differs_for_each_pod_voids_the_bound():
    assert outcome(replicas(3, app(**shuns(matchLabelKeys=["apps.kubernetes.io/pod-index"])), "StatefulSet")) == []


def test_roles_that_shun_each_other_share_no_domain():
    master = app(role="master", **shuns(labelSelector={"matchLabels": {"role": "worker"}}))
    assert outcome(pytorch_job(master, app(), 8)) == []
    assert "share no node with spec.pytorchReplicaSpecs.Master" in message(pytorch_job(master, app(), 9))
    assert outcome(pytorch_job(master, app()), nodes=EAST[:1]) == REFUSED
    master["spec"]["schedulerName"] = "another"
    assert outcome(pytorch_job(master, app(), 9)) == DOUBTED


def test_a_master_without_the_term_is_shunned_all_the_same():
    assert outcome(pytorch_job(app(), app(**shuns()), 2)) == REFUSED
    assert outcome(pytorch_job(gpus(), app(**shuns()), 2)) == []


def test_one_port_on_two_addresses_is_no_clash():
    first, second, anywhere = (
        with_ports({"containerPort": 80, "hostPort": 80, "hostIP": ip}) for ip in ("127.0.0.1", "127.0.0.2", "0.0.0.0")
    )
    assert outcome(pytorch_job(first, second, 2)) == []
    assert outcome(pytorch_job(anywhere, second, 2)) == REFUSED


def test_the_smallest_domain_holds_the_others_back():
    nodes = [node("a", A100_40, 8), node("b", A100_40, 2)]
    assert outcome(replicas(5, app(**spreads(HOST))), nodes=nodes) == []
    assert "counts b, which holds only 2 pods" in message(replicas(6, app(**spreads(HOST))), nodes=nodes)


def test_a_tainted_node_counts_for_spread_unless_taints_are_honoured():
    nodes = [*EAST, node("control", taints=[{"key": "control-plane", "effect": "NoSchedule"}])]
    assert outcome(replicas(6, app(**spreads(HOST))), nodes=nodes) == TOO_MANY
    assert outcome(replicas(6, app(**spreads(HOST, nodeTaintsPolicy="Honor"))), nodes=nodes) == []


def test_the_advice_for_spread_is_a_selector_that_mends_it():
    assert 'nodeSelector {nvidia.com/gpu.present: "true"}' in message(replicas(6, app(**spreads(HOST))))
    mixed = [node("a", A100_40, 8), node("b", "Tesla-T4", 4, taints=[GPU_TAINT]), node("cpu")]
    assert "`nvidia.com/gpu.product Exists`" in message(replicas(6, app(**spreads(HOST))), nodes=mixed)


def test_a_selector_that_we_or_a_queue_will_add_leaves_the_empty_zone_out():
    assert outcome(replicas(4, app(**spreads(), annotations={"gpu-policy/models": "a100"}))) == []
    queued = replicas(4, app(**spreads()))
    queued["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "q"}
    assert outcome(queued) == []


def test_a_role_without_gpus_may_fill_the_empty_zone():
    assert outcome(pytorch_job(pod(limits={}, labels={"app": "x"}), app(**spreads()), 2)) == []


@pytest.mark.parametrize("rule", [spreads("rack"), follows("rack")])
def test_one_pod_needs_a_node_with_the_topology_key(rule):
    assert outcome(app(**rule)) == ["error never-fits"]
    assert "lacks the label rack" in message(app(**rule))
    assert outcome(app(**rule, schedulerName="another")) == ["warning fit-unknown"]
    assert outcome(app(**rule, nodeName="a")) == outcome(app(**rule), **POOL) == []


def test_a_node_that_karpenter_launches_may_get_any_topology_key():
    for key in (HOST, "topology.kubernetes.io/zone", "nvidia.com/gpu.clique"):
        assert outcome(app(**spreads(key)), node_pool(), nodes=[node("cpu")]) == []


def test_affinity_to_no_pod_is_refused_under_any_autoscaler():
    assert outcome(app(**follows(labelSelector=None)), autoscaler="present") == ["error never-fits"]
    assert outcome(replicas(0, app(**follows(labelSelector=None)))) == ["warning never-fits"]


def test_a_claim_for_one_pod_holds_under_any_autoscaler():
    claim, made = unbound_claim("data", "ReadWriteOncePod"), app(volumes=mounting("data"))
    assert outcome(replicas(1, made), claim) == []
    assert outcome(rolling(1, made), claim, autoscaler="present") == STALLS
    assert outcome(gang(2, made), claim, autoscaler="present") == REFUSED
    assert outcome(pytorch_job(pod(limits={}, volumes=mounting("data")), made), claim) == REFUSED


def test_a_claim_for_one_node_warns_only_if_the_pods_need_two():
    claim, four, eight = unbound_claim("data", "ReadWriteOnce"), *(app(n, volumes=mounting("data")) for n in (4, 8))
    assert outcome(gang(2, four), claim) == []
    assert outcome(gang(3, four), claim) == outcome(pytorch_job(four, eight), claim) == DOUBTED
    assert outcome(gang(3, four), claim | {"status": {"accessModes": ["ReadWriteOnce", "ReadWriteMany"]}}) == []


def test_explain_counts_the_bound(tmp_path):
    arguments = write(tmp_path / "app.yaml", replicas(2, app(**shuns()))), "--nodes", write(tmp_path / "n.yaml", *NODES)
    (whole,) = json.loads(cli("explain", *arguments, "--output", "json").stdout)["workloads"]
    assert (whole["holds"], whole["tightest"]) == (2, "room under pod anti-affinity")
    assert "holds at most 2 such GPU pods" in cli("explain", *arguments).stdout


def places_in(value):
    """Yields each container in the value with each of its keys, at any depth."""
    for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
        yield value, key
        if isinstance(item, dict | list):
            yield from places_in(item)


def test_no_value_in_any_of_these_fields_raises():
    term = {"matchLabelKeys": ["role"], "namespaces": ["default"], "namespaceSelector": {}}
    ephemeral = {"ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": "fast"}}}}
    spec = {"affinity": shuns(**term)["affinity"] | follows(**term)["affinity"], **spreads(minDomains=2)}
    port = {"containerPort": 80, "hostPort": 80, "protocol": "UDP", "hostIP": "0.0.0.0"}
    made = with_ports(port, **spec, hostNetwork=True, priorityClassName="high", volumes=[*mounting("data"), ephemeral])
    made = json.loads(json.dumps(made))
    judge = engine([*NODES, unbound_claim("data", "ReadWriteOnce")])
    for parent, key in places_in(made["spec"]):
        original = parent[key]
        for parent[key] in (None, True, -1, 2**70, 1.5, "", "\n", [], [None], [[]], {}, {"a": {}}):
            for obj in (pytorch_job(made, app(), 2), rolling(2, made)):
                judge.judge_workload(read_workload(obj, "default"), {})
        parent[key] = original
    assert outcome(rolling(2, made)) == TOO_MANY
