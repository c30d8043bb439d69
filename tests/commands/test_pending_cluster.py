"""One real control plane with a workload for each cause. The test speaks for Kueue and for the autoscaler."""

import json
import time

import pytest

from dev.process import wait_for
from tests.builders import GPU, GPU_TAINT, cli, node, pod, policy_text
from tests.cluster.helpers import define_kind, namespace
from tests.commands.running import workload
from tests.commands.waiting import (
    A100,
    CRASHING,
    LONG_AGO,
    T4,
    autoscaler_status,
    event,
    job,
    kueue_workload,
    on,
)
from tests.queues.objects import cluster_queue, flavor, group, local_queue
from webhook.fleet import remembered
from webhook.kube.node import read_node

EXPECTED = {
    "too-big": ("Deployment", "stuck", "never-fits"),
    "over-quota": ("Job", "stuck", "exceeds-quota"),
    "over-queue": ("Job", "stuck", "queue-never-admits"),
    "too-many": ("Deployment", "stuck", "replicas-never-fit"),
    "no-priority": ("Job", "stuck", "missing-object"),
    "no-queue": ("Job", "stuck", "missing-object"),
    "no-claim": ("Pod", "stuck", "missing-object"),
    "untolerated": ("Pod", "stuck", "placement-undone"),
    "left-behind": ("Pod", "stuck", "node-gone"),
    "no-plugin": ("Pod", "stuck", "plugin-down"),
    "unseen": ("Pod", "stuck", "no-scheduler"),
    "next": ("Job", "waiting", "cards-in-use"),
    "wide": ("Pod", "waiting", "fragmented"),
    "hungry": ("Pod", "waiting", "stranded"),
    "in-quota": ("Job", "waiting", "quota-in-use"),
    "in-queue": ("Job", "waiting", "queue-in-use"),
    "growing": ("Pod", "waiting", "scaling-up"),
    "capped": ("Pod", "waiting", "group-at-limit"),
    "follower": ("Pod", "unknown", "unexplained"),
    "no-controller": ("StatefulSet", "unknown", "unexplained"),
}
DUMPED = "pods,deployments,replicasets,statefulsets,jobs,resourcequotas,events,workloads.kueue.x-k8s.io"


def member(pool, gpus, number=1, product=T4, labels=None, **fields):
    return node(f"{pool}-{number}", product, gpus, labels={"example.com/pool": pool, **(labels or {})}, **fields)


def config_map(name, **data):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": "gpu-policy"},
        "data": data,
    }


def add_fleet(plane):
    sizes = {"open": 8, "full": 2, "small": 2, "split": 4, "greedy": 4, "growing": 1, "capped": 1}
    plane.add_nodes(*(member(pool, gpus) for pool, gpus in sizes.items()), member("split", 4, 2))
    plane.add_nodes(member("tainted", 1, taints=[GPU_TAINT]), member("down", 0, labels={"nvidia.com/gpu.count": 4}))
    gone = remembered.dumps([remembered.Seen(read_node(member("gone", 8, product=A100)), int(time.time()))])
    plane.apply(
        *map(namespace, ("gpu-policy", "limited", "secret-team")),
        config_map("gpu-policy", **{"policy.yaml": policy_text(mode="audit", poolsComplete=True)}),
        config_map("gpu-policy-shapes", **{"shapes.json": gone}),
        autoscaler_status(**{"eks-growing-1a2b": (2, 4, "InProgress"), "eks-capped-3c4d": (1, 1, "NoActivity")}),
    )
    for kind in ("Workload", "LocalQueue", "ClusterQueue", "ResourceFlavor"):
        scope = "Namespaced" if kind in ("Workload", "LocalQueue") else "Cluster"
        define_kind(plane, "kueue.x-k8s.io", kind, scope, "v1beta2")
    plane.apply(flavor("any"), cluster_queue("team", group(any=1)), local_queue())
    plane.kubectl("-n", "limited", "create", "quota", "cards", f"--hard=requests.{GPU}=1")
    wait_for(
        lambda: plane.api.find("/api/v1/namespaces/limited/resourcequotas/cards")["status"].get("used"), "the quota"
    )


def add_what_runs(plane):
    held = [("old", "full-1", {GPU: 1}), ("crashing", "full-1", {GPU: 1}), ("hog", "greedy-1", {"cpu": 31})]
    held += [(f"on-{name}", name, {GPU: 2}) for name in ("split-1", "split-2")]
    held += [(f"on-{name}", name, {GPU: 1}) for name in ("growing-1", "capped-1")]
    for name, where, limits in held:
        plane.create_pod(pod(name, namespace="secret-team", limits=limits, nodeName=where))
    for name, status in (("old", {"startTime": LONG_AGO}), ("crashing", {"containerStatuses": CRASHING})):
        path = f"/api/v1/namespaces/secret-team/pods/{name}/status"
        patch = {"status": {"phase": "Running", **status}}
        plane.api.call("PATCH", path, patch, content_type="application/merge-patch+json")
    plane.create_pod(pod("first", namespace="limited", **on("open")))
    plane.create_pod(pod("no-gpu", limits={"cpu": 999}))
    nightly = job("nightly", **on("open"))
    nightly |= {"kind": "CronJob", "spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": nightly["spec"]}}}
    plane.apply(
        workload("serving", replicas=2, **on("open")),
        workload("idle", replicas=0, **on("open", 99)),
        job("paused", spec={"suspend": True}, **on("open")),
        job("admitted", queue="q", spec={"suspend": False}, **on("open")),
        nightly,
    )


def add_what_waits(plane):
    near = {"labelSelector": {"matchLabels": {"app": "absent"}}, "topologyKey": "kubernetes.io/hostname"}
    plane.apply(
        workload("too-big", **on("open", 16)),
        workload("too-many", replicas=3, **on("small")),
        workload("no-controller", "StatefulSet", **on("open")),
        job("over-quota", "limited", **on("open", 2)),
        job("in-quota", "limited", **on("open")),
        job("over-queue", queue="q", **on("open", 2)),
        job("in-queue", queue="q", **on("open")),
        job("no-queue", queue="absent", **on("open")),
        job("no-priority", priorityClassName="absent", **on("open")),
        job("next", **on("full")),
        pod("no-claim", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}], **on("open")),
        pod("untolerated", **on("tainted")),
        pod("left-behind", **on("gone")),
        pod("no-plugin", **on("down")),
        pod("unseen", schedulerName="vulcano", **on("open")),
        pod("wide", **on("split", 4)),
        pod("hungry", **on("greedy", cpu=8)),
        pod("growing", **on("growing")),
        pod("capped", **on("capped")),
        pod(
            "follower",
            affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near]}},
            **on("open"),
        ),
    )
    jobs = {each["metadata"]["name"]: each for each in plane.api.items("/apis/batch/v1/jobs")}
    plane.apply(
        kueue_workload(jobs["admitted"], admitted_by="team"),
        kueue_workload(jobs["in-queue"], f"insufficient unused quota for {GPU} in flavor any, 1 more needed"),
        kueue_workload(jobs["over-queue"], f"insufficient quota for {GPU} in flavor any"),
        event(pod("growing"), "TriggeredScaleUp", "pod triggered scale-up: [{eks-growing-1a2b 1->2 (max: 4)}]"),
    )


def has_settled(plane):
    pods = [each for each in plane.api.items("/api/v1/pods") if each["spec"]["schedulerName"] == "default-scheduler"]
    refused = {
        each["involvedObject"]["name"]
        for each in plane.api.items("/api/v1/events", fieldSelector="reason=FailedCreate")
    }
    looked_at = all(each["status"].get("conditions") or each["spec"].get("nodeName") for each in pods)
    return len(pods) == 26 and looked_at and refused == {"over-quota", "in-quota", "no-priority"}


@pytest.fixture(scope="module")
def cluster(module_plane):
    for step in (add_fleet, add_what_runs, add_what_waits):
        step(module_plane)
    wait_for(lambda: has_settled(module_plane), "the scheduler and the controllers")
    return module_plane


@pytest.fixture(scope="module")
def run(cluster):
    return lambda *arguments: cli(*arguments, "--kubeconfig", cluster.kubeconfig)


@pytest.fixture(scope="module")
def found(run):
    return by_name(run("pending", "-A", "-o", "json"))


def by_name(done):
    return {each["name"]: each for each in json.loads(done.stdout)["workloads"]}


def test_each_cause_is_named_and_nothing_that_runs_is_listed(found):
    assert {name: (each["kind"], each["state"], each["cause"]) for name, each in found.items()} == EXPECTED
    assert all(each["pods"] == 1 and each["since"] > LONG_AGO for each in found.values())
    states = [each["state"] for each in found.values()]
    assert states == sorted(states, key=["stuck", "waiting", "unknown"].index)
    assert [found[name]["action"] for name in ("too-big", "no-plugin", "next")] == ["author", "platform", None]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (
            "next",
            "Pod secret-team/crashing (1 for under 10 minutes, in CrashLoopBackOff) and Pod secret-team/old (1 for",
        ),
        ("wide", "4 are free on the 2 nodes that it fits, but at most 2 on any one"),
        ("hungry", "only 1 cpu of the 8 that it needs. Held by Pod secret-team/hog (31"),
        ("in-quota", "Held by Pod limited/first"),
        ("in-queue", "queue q (ClusterQueue team) is in use. Held by Job default/admitted"),
        ("no-priority", "absent"),
        ("follower", "didn't match pod affinity rules"),
    ],
)
def test_the_message_names_what_is_in_the_way(found, name, words):
    assert words in found[name]["message"]


def test_a_dump_gives_the_same_answer(cluster, run, found, tmp_path):
    nodes, dump = tmp_path / "fleet.yaml", tmp_path / "dump.json"
    nodes.write_text(run("fleet", "--with-policy", "-o", "yaml").stdout)
    lists = ([DUMPED], ["configmaps", "--field-selector=metadata.name=cluster-autoscaler-status"])
    dump.write_text("".join(cluster.kubectl("get", *each, "--all-namespaces", "-o", "json").stdout for each in lists))
    done = cli("pending", "--nodes", nodes, "--pods", dump, "-o", "json")
    assert (done.exit_code, list(by_name(done).items())) == (1, list(found.items()))
    assert found["wide"]["message"] in cli("explain", "pod/wide", "--nodes", nodes, "--pods", dump).stdout


def test_without_a_flag_it_shows_the_contexts_namespace_and_fits_the_terminal(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    for done in (run("explain", "deploy/too-big", "--all-nodes"), run("pending")):
        assert max(map(len, done.stdout.splitlines())) <= 90
    assert done.stdout.startswith("18 GPU workloads not running in namespace default: 10 stuck, 6 waiting, 2 unknown.")
    assert run("pending", "-n", "secret-team").exit_code == 0


@pytest.mark.parametrize("name", ["too-big", "over-queue", "in-queue", "no-queue", "left-behind", "no-controller"])
def test_explain_opens_with_the_same_sentence(run, found, name):
    first = run("explain", f"{found[name]['kind']}/{name}").stdout.splitlines()[0]
    assert f"[{found[name]['cause']}]: {found[name]['message']}" in first


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("jobs.batch/paused", "Job default/paused is suspended by its own spec"),
        ("deployment/serving", "Deployment default/serving has 2 pods, and none waits"),
        ("cj/nightly", "CronJob default/nightly has 0 pods"),
        ("pod/no-gpu", "Pod default/no-gpu waits for a node, but asks for no GPU."),
        ("rayjob/x", 'error: rayjob/x: there is no such file, and the cluster has no workloads of kind "rayjob"'),
    ],
)
def test_explain_says_how_anything_else_stands(run, name, opening):
    assert any(line.startswith(opening) for line in run("explain", name).output.splitlines()[:2])


def test_explain_does_not_say_that_a_node_which_has_left_fits(run):
    lines = [" ".join(line.split()) for line in run("explain", "pod/left-behind").stdout.splitlines()]
    assert lines[-2:] == ["gone-1 (gone) 8 x a100-80gb no it has left the cluster", "--all-nodes shows 10 more."]


def test_the_page_lists_what_pending_does(run, found):
    page = run("fleet", "-o", "html").stdout
    assert all(f"{each['kind']} {each['namespace']}/{name}<small>" in page for name, each in found.items())


def test_with_rights_in_one_namespace_it_names_no_other_team(cluster):
    cluster.kubectl("create", "serviceaccount", "author")
    resources = "--resource=pods,jobs,deployments,replicasets,events,workloads.kueue.x-k8s.io"
    cluster.kubectl("create", "role", "view", "--verb=get,list", resources)
    cluster.kubectl("create", "rolebinding", "view", "--role=view", "--serviceaccount=default:author")
    kubeconfig = cluster.write_kubeconfig("author", cluster.kubectl("create", "token", "author").stdout.strip())

    def causes():
        done = cli("pending", "-A", "-o", "json", "--kubeconfig", kubeconfig)
        assert "only namespace default" in done.stderr
        assert "secret-team" not in done.output
        return {name: each["cause"] for name, each in by_name(done).items()}

    seen = causes()
    assert all(cause in (EXPECTED[name][2], "unexplained") for name, cause in seen.items())
    assert {seen[name] for name in ("next", "too-big")} == {"unexplained"}  # without nodes, the two look the same
    assert all(seen[name] == EXPECTED[name][2] for name in ("no-priority", "unseen", "in-queue", "growing"))

    cluster.kubectl("create", "clusterrole", "nodes", "--verb=list", "--resource=nodes")
    cluster.kubectl("create", "clusterrolebinding", "nodes", "--clusterrole=nodes", "--serviceaccount=default:author")
    wait_for(lambda: causes()["next"] == "cards-in-use", "the new right")


def test_an_event_is_written_once_for_each_stuck_workload(cluster, run, found):
    assert run("pending", "-A", "--events").exit_code == 1
    assert run("pending", "-A", "--events", "--exit-zero").exit_code == 0
    events = list(cluster.api.items("/api/v1/events", fieldSelector="reason=GPUWorkloadStuck"))
    stuck = sorted(name for name, each in found.items() if each["state"] == "stuck")
    assert sorted((e["involvedObject"]["name"], e["type"], e["count"]) for e in events) == [
        (n, "Warning", 2) for n in stuck
    ]
    assert found["too-big"]["message"] in cluster.kubectl("describe", "deployment", "too-big").stdout


def test_audit_takes_the_installed_policy(run):
    done = run("audit", "--without-nodes", "example.com/pool=open")
    assert "using the policy in ConfigMap gpu-policy/gpu-policy" in done.stderr
    assert "Deployment default/serving (2 pods)\n  refused:" in done.stdout
    assert "too-big" not in done.stdout
