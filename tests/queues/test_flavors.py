"""A queued workload is fitted once for each flavor. Kueue itself does not run here."""

import random

import pytest
import yaml

from tests.builders import GPU, node
from tests.engine.judging import A100_40, T4, affinity, deployment, expression, rule, template_of, workload
from tests.kube.judging import findings, gpus, job, pytorch_job
from tests.node_groups.objects import CLASS, compute_class, gpu
from tests.queues.objects import admission_check, cluster_queue, flavor, group, local_queue, topology
from tests.queues.test_kueue import IN_Q, MISSING, REFUSED, SUSPENDED, WARNED, queued
from webhook.queues.kueue import PROVISIONING, REQUIRED_TOPOLOGY

MISPLACED = ["warning queued-placement"]
NODES = [
    *(node(f"a{n}", A100_40, 8, labels={"pool": "big", "rack": f"r{n}"}) for n in (1, 2)),
    *(node(f"t{n}", T4, 4, labels={"pool": "small", "rack": "r3"}) for n in (1, 2)),
]


def queue(*names, flavors=(), **spec):
    """Each flavor is the nodes of the pool of its name, unless it is among `flavors`, and has quota to spare."""
    pools = [flavor(name, nodeLabels={"pool": name}) for name in names]
    return [local_queue(), cluster_queue("team", group(**dict.fromkeys(names, 64)), **spec), *pools, *flavors]


def said(obj, cluster, nodes=NODES, **policy):
    return [f"{each.severity} {each.code}" for each in findings(obj, *cluster, nodes=nodes, **policy)]


def lines(obj, cluster, nodes=NODES, **policy):
    (finding,) = findings(obj, *cluster, nodes=nodes, **policy)
    return finding.lines


def advised(advice):
    """The fields of a pod spec that the last line of a finding says to write."""
    written = yaml.safe_load(advice.partition(": ")[2])
    return written if "nodeSelector" in written else {"affinity": affinity(written["matchExpressions"])}


def test_nothing_is_said_where_every_flavor_runs_the_pods():
    assert said(queued(gpus(4)), queue("small", "big")) == []
    assert said(queued(gpus()), queue("big"), **rule(forbiddenModels=["t4"])) == []


@pytest.mark.parametrize(
    "pod",
    [
        gpus(8),
        gpus(annotations={"gpu-policy/models": "a100"}),
        gpus(nodeSelector={"rack": "r1"}),
    ],
)
@pytest.mark.parametrize("make", [queued, lambda pod: deployment(pod, replicas=1, labels=IN_Q)])
def test_pods_that_run_on_no_flavor_are_refused_and_on_some_are_steered(pod, make):
    obj = make(pod)
    obj["spec"]["strategy"] = {"type": "Recreate"}
    assert said(obj, queue("small")) == REFUSED
    assert said(obj, queue("small", "big")) == MISPLACED
    assert lines(obj, queue("small", "big"))[-1] == 'Add to the pod spec: nodeSelector: {pool: "big"}'


def test_the_refusal_says_what_each_flavor_lacks():
    assert lines(queued(gpus(8)), queue("small", "gone"))[:3] == (
        "queue q (ClusterQueue team) can never run it",
        f"flavor small leads to node t1 (t4) at best: needs 8 {GPU}, has 4",
        "flavor gone selects pool=gone, which no node has",
    )


def test_a_flavor_that_kueue_would_not_give_needs_no_selector():
    cluster = [*queue("small", "big"), cluster_queue("team", group(small=4, big=8))]
    assert said(queued(gpus(8)), cluster) == []


def test_a_pod_that_fits_nowhere_gets_one_finding():
    assert said(queued(gpus(16)), queue("small", "big")) == ["error never-fits"]
    assert said(queued(gpus(16)), queue("small", "big"), autoscaler="present") == ["warning fit-unknown"]


@pytest.mark.parametrize("seed", range(3))
def test_taking_the_advice_leaves_only_flavors_that_run_the_pods(seed):
    rng, steered = random.Random(seed), 0
    for _ in range(25):
        nodes, flavors = [], {}
        for n in range(rng.randint(2, 9)):
            labels = {"pool": f"p{n}", "spot": rng.choice(["true", "false"]), f"only-{n}": "8"}
            cards = rng.choice([4, 8])
            nodes.append(node(f"n{n}", A100_40, cards, labels=labels))
            keys = rng.choice([["pool"], ["pool", "spot"], [f"only-{n}"], ["spot", f"only-{n}"]])
            flavors[f"f{n}"] = cards, {key: labels[key] for key in keys}
        cluster = queue(*flavors, flavors=[flavor(name, nodeLabels=labels) for name, (_, labels) in flavors.items()])
        if {cards for cards, _ in flavors.values()} != {4, 8}:
            continue
        advice = lines(queued(gpus(8)), cluster, nodes)[-1]
        spec, steered = advised(advice), steered + 1
        assert said(queued(gpus(8, **spec)), cluster, nodes) == [], advice
        # This is Kueue's comparison, on the keys that a flavor has.
        wanted = [expression(key, "In", value) for key, value in spec.get("nodeSelector", {}).items()]
        wanted = wanted or yaml.safe_load(advice.partition(": ")[2])["matchExpressions"]
        given = {
            cards
            for cards, labels in flavors.values()
            if all((labels[e["key"]] in e["values"]) == (e["operator"] == "In") for e in wanted if e["key"] in labels)
        }
        assert given == {8}, advice
    assert steered > 15


def test_a_flavors_toleration_settles_the_doubt_about_its_nodes_taint():
    tainted = [node("a", A100_40, 8, labels={"pool": "big"}, taints=[{"key": "spot", "effect": "NoSchedule"}])]
    tolerant = flavor("big", nodeLabels={"pool": "big"}, tolerations=[{"key": "spot", "operator": "Exists"}])
    assert said(queued(gpus()), queue("big"), tainted) == ["warning fit-unknown"]
    assert said(queued(gpus()), queue("big", flavors=[tolerant]), tainted) == []
    assert said(queued(gpus()), queue("big"), [*tainted, NODES[-1]]) == WARNED


def test_where_nodes_may_come_a_flavor_is_not_refused():
    provisioned = {"admissionChecks": ["grow"], "flavors": [admission_check("grow", PROVISIONING)]}
    for spec, policy in (({}, {"autoscaler": "present"}), (provisioned, {})):
        assert said(queued(gpus(8)), queue("empty", **spec), **policy) == []
        assert said(queued(gpus(8)), queue("small", **spec), **policy) == WARNED


def test_a_check_that_asks_for_nodes_shows_that_an_autoscaler_runs():
    gang = pytorch_job(gpus(8), gpus(8), 3, SUSPENDED, labels=IN_Q)
    for controller, expected in ((PROVISIONING, []), ("example.com/budget", ["error gang-never-fits"])):
        assert said(gang, queue("big", admissionChecks=["c"], flavors=[admission_check("c", controller)])) == expected


def test_another_resource_groups_flavor_may_replace_a_label():
    groups = group(big=8), group(small={"cpu": 8})
    assert said(queued(gpus(8, limits={"cpu": 1})), [*queue("big", "small"), cluster_queue("team", *groups)]) == []


def test_without_its_queue_a_template_is_warned_only_of_nodes_that_it_allows():
    no_t4 = rule(forbiddenModels=["t4"])
    assert said(queued(gpus()), [], **no_t4) == MISPLACED
    assert said(queued(gpus(nodeSelector={"pool": "big"})), [], **no_t4) == []
    assert said(queued(gpus()), [], **rule(forbiddenModels=["h100"])) == []


def torch(workers, spec=SUSPENDED):
    return pytorch_job(gpus(4), gpus(4), workers, spec, labels=IN_Q)


def test_a_gang_is_held_to_its_flavors_nodes():
    assert said(torch(1), queue("small")) == []
    assert said(torch(2), queue("small")) == ["error gang-never-fits"]
    assert "flavor small" in lines(torch(2), queue("small"))[1]
    assert said(torch(2, spec={}), queue("small")) == ["warning gang-never-fits"]
    assert said(torch(3), queue("small")) == REFUSED
    assert said(torch(9), queue("small")) == ["error gang-never-fits"]
    assert said(torch(3), queue("small", "big")) == MISPLACED
    assert said(torch(3), queue("small"), autoscaler="present") == []


def test_pods_that_can_run_in_turn_are_only_warned_of_their_flavors_nodes():
    in_part = {"kueue.x-k8s.io/job-min-parallelism": "2"}
    assert said(queued(gpus(4), pods=3), queue("small")) == ["warning replicas-never-fit"]
    assert said(queued(gpus(4), pods=3, annotations=in_part), queue("small")) == []


def test_a_job_that_kueue_may_cut_down_is_counted_at_its_least():
    def in_part(least):
        return {"kueue.x-k8s.io/job-min-parallelism": str(least)}

    anywhere = queue("any", flavors=[flavor("any")])
    assert said(queued(gpus(4), pods=9, annotations=in_part(2)), anywhere) == []
    assert said(queued(gpus(4), pods=9, annotations=in_part(7)), anywhere) == ["warning replicas-never-fit"]
    assert said(job(gpus(4), pods=9, annotations=in_part(2)), anywhere) == ["warning replicas-never-fit"]


def test_shared_cards_are_no_concern_where_no_flavor_leads_to_them():
    nodes = [*NODES, node("s", f"{T4}-SHARED", 8, labels={"pool": "shared", "nvidia.com/gpu.replicas": 4})]
    assert said(queued(gpus(2)), queue("big", "small"), nodes) == []
    assert said(queued(gpus(2)), queue("big", "shared"), nodes) == ["warning shared-gpu-count"]


def test_a_flavor_may_select_the_compute_class():
    def through(labels):
        cluster = [compute_class(gpu()), *queue("f", flavors=[flavor("f", nodeLabels=labels)])]
        return said(queued(gpus()), cluster, [node("system")], poolsComplete=True)

    assert through({CLASS: "cards"}) == []
    assert through({}) == ["warning fit-unknown"]


def racked(*names, levels=("rack", "kubernetes.io/hostname")):
    flavors = [flavor(name, nodeLabels={"pool": name}, topologyName="dc") for name in names]
    return queue(*names, flavors=[*flavors, topology("dc", *levels)])


def in_one(level, cards, pods):
    return queued(gpus(cards, annotations={REQUIRED_TOPOLOGY: level}), pods)


@pytest.mark.parametrize(
    ("obj", "cluster", "expected"),
    [
        (in_one("rack", 4, 2), racked("big"), []),
        (in_one("rack", 4, 2), racked("small"), []),
        (in_one("rack", 4, 3), racked("big"), REFUSED),
        (in_one("kubernetes.io/hostname", 4, 2), racked("small"), REFUSED),
        (in_one("kubernetes.io/hostname", 4, 2), racked("small", "big"), []),
        (in_one("block", 1, 1), racked("big"), REFUSED),
        (in_one("block", 1, 1), racked("big", levels=["block"]), REFUSED),
        (in_one("rack", 1, 1), queue("big"), REFUSED),
        (in_one("rack", 1, 1), [*racked("big")[:-1], topology("other", "rack")], MISSING),
        (queued(gpus(annotations={"kueue.x-k8s.io/podset-preferred-topology": "rack"})), queue("big"), WARNED),
        (queued(gpus(8), pods=2), racked("big"), []),
        (queued(gpus(8)), [*racked("small", "big"), flavor("small", nodeLabels={"pool": "small"})], WARNED),
    ],
)
def test_a_required_topology_needs_a_flavor_with_a_domain_that_holds_the_pods(obj, cluster, expected):
    assert said(obj, cluster) == expected


def test_with_a_topology_kueue_passes_over_small_nodes_but_knows_nothing_of_a_rule():
    no_t4, both = rule(forbiddenModels=["t4"]), [*racked("all"), flavor("all", topologyName="dc")]
    assert said(queued(gpus(8)), racked("small", "big")) == []
    assert said(queued(gpus()), racked("small", "big"), **no_t4) == MISPLACED
    assert said(queued(gpus()), both, **no_t4) == MISPLACED
    assert said(queued(gpus(**advised(lines(queued(gpus()), both, **no_t4)[-1]))), both, **no_t4) == []


def test_a_topology_without_hosts_adds_up_a_domains_nodes():
    assert said(in_one("rack", 2, 4), racked("small", levels=["rack"])) == []
    assert said(in_one("rack", 2, 5), racked("small", levels=["rack"])) == REFUSED
    assert said(queued(gpus(8)), racked("small", "big", levels=["rack"])) == MISPLACED
    # Kueue admits three pods of 5 to 16 cards. Two run at a time.
    one_rack = [node(name, A100_40, 8, labels={"pool": "big", "rack": "r1"}) for name in "ab"]
    assert said(in_one("rack", 5, 3), racked("big", levels=["rack"]), one_rack) == ["warning replicas-never-fit"]
    assert said(in_one("rack", 5, 3), racked("big"), one_rack)[:1] == REFUSED


def test_an_autoscaler_may_fill_a_domain():
    assert said(in_one("rack", 4, 3), racked("big"), autoscaler="present") == []


def test_kueue_reads_the_template_of_a_leader_worker_set_and_lately_of_a_stateful_set():
    cluster = queue("any", flavors=[flavor("any", nodeTaints=[{"key": GPU, "effect": "NoSchedule"}])])
    groups = {"leaderWorkerTemplate": {"size": 2, "workerTemplate": template_of(gpus())}}
    assert said(workload("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", groups, labels=IN_Q), cluster) == REFUSED
    assert said(workload("StatefulSet", "apps/v1", {"template": template_of(gpus())}, labels=IN_Q), cluster) == WARNED


def test_a_job_with_no_label_is_warned_by_the_default_queue_until_kueue_has_seen_it():
    cluster, made = [*queue("small"), local_queue("default")], job(gpus(8))
    assert said(made, queue("small")) == []
    assert said(job(gpus(4)), cluster) == []
    assert said(made, cluster) == WARNED
    assert said(job(gpus(8), uid="0b5e"), cluster) == []
    assert said(workload("CronJob", "batch/v1", {"jobTemplate": made}, uid="0b5e"), cluster) == WARNED
