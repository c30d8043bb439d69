"""An author who may only create and read pods in one namespace, on the real API server."""

import json
from types import SimpleNamespace

import pytest
import yaml

from dev import dra_objects as dra
from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, GPU_TAINT, cli, node, pod, policy_text, write
from tests.cluster.helpers import namespace, workload

NODES = [
    node("a100-1", "NVIDIA-A100-SXM4-80GB", 8, taints=[GPU_TAINT]),
    node("h100-1", "NVIDIA-H100-80GB-HBM3", 8, taints=[GPU_TAINT]),
    node("t4-1", "Tesla-T4", 2),
    node("l4-1", "NVIDIA-L4", 1, labels={"lab": "ours"}, taints=[{"key": "lab", "effect": "NoSchedule"}]),
    node("l40s-1", "NVIDIA-L40S", 8, labels={"lab": "theirs"}),
]
POLICY = policy_text(
    exempt={"namespaces": ["lab"]},
    help="Ask at https://wiki.example.com/gpus",
    reservations=[
        {
            "name": "teaching",
            "nodes": {"matchLabels": {"lab": "ours"}},
            "owners": {"namespaces": ["class", "merger"]},
            "tolerations": [{"key": "lab", "operator": "Exists"}],
        },
        {"name": "moonshot", "nodes": {"matchLabels": {"lab": "theirs"}}, "owners": {"namespaces": ["merger"]}},
    ],
    exceptions=[
        {
            "rules": ["t4-only", "skunkworks"],
            "match": {"namespaces": "class"},
            "until": "2999-01-01",
            "reason": "exams",
        },
        {"rules": ["no-h100"], "match": {"namespaces": "class"}, "until": "2020-01-01", "reason": "long over"},
        {"rules": ["no-h100"], "match": {"namespaces": "merger"}, "until": "2999-01-01", "reason": "takeover"},
    ],
    rules=[
        {"name": "fair", "maxPerGpu": {"cpu": 1.5, "memory": "32Gi"}, "maxRuntime": "1d30m", "maxGpusPerWorkload": 16},
        {"name": "t4-only", "match": {"namespaces": ["class"]}, "allowedModels": ["t4"]},
        {"name": "students", "match": {"namespaceSelector": {"matchLabels": {"tier": "class"}}}, "maxGpusPerPod": 4},
        {"name": "no-h100", "match": {"namespaces": ["class", "merger"]}, "forbiddenModels": ["h100"]},
        {"name": "skunkworks", "match": {"namespaces": ["merger"]}, "maxGpusPerPod": 1},
    ],
)
OTHER_TEAMS = ("skunkworks", "merger", "moonshot", "takeover")


@pytest.fixture(scope="module")
def cluster(module_plane, tmp_path_factory):
    plane, policy = module_plane, tmp_path_factory.mktemp("self-service") / "policy.yaml"
    policy.write_text(POLICY)
    plane.add_nodes(*NODES)
    # Neither Pod Security nor a quota would let the pod that carries a question be created.
    strict = namespace("strict", **{"pod-security.kubernetes.io/enforce": "restricted"})
    plane.apply(namespace("class", tier="class"), strict, *map(namespace, ("merger", "lab", "gpu-policy")))
    plane.kubectl("-n", "strict", "create", "quota", "none", "--hard=pods=0")
    plane.kubectl("-n", "gpu-policy", "create", "configmap", "gpu-policy", f"--from-file={policy}")
    plane.kubectl("-n", "class", "create", "serviceaccount", "author")
    plane.kubectl("-n", "class", "create", "role", "pods", "--verb=create,get,list", "--resource=pods")
    plane.kubectl("-n", "class", "create", "rolebinding", "pods", "--role=pods", "--serviceaccount=class:author")
    author = plane.write_kubeconfig("author", plane.kubectl("-n", "class", "create", "token", "author").stdout.strip())

    def run(kubeconfig):
        return lambda command, *rest: cli(command, "--kubeconfig", kubeconfig, "-n", "class", *rest)

    with WebhookServer("--kubeconfig", plane.kubeconfig, "--policy", policy) as server:
        server.register(plane, "--policy", policy)
        yield SimpleNamespace(plane=plane, server=server, author=run(author), admin=run(plane.kubeconfig))


def names_no_other_team(done):
    return not any(name in done.output for name in OTHER_TEAMS)


def test_can_i_shows_what_holds_here_and_stores_nothing(cluster):
    before = cluster.plane.api.call("GET", "/api/v1/namespaces/class/pods")["items"]
    text, done = cluster.author("can-i"), cluster.author("can-i", "-o", "json")
    found = json.loads(done.stdout)
    assert [(offer["model"], offer["largestPod"]) for offer in found["models"]] == [
        ("a100-80gb", 4),
        ("l4", 1),
        ("t4", 2),
    ]
    assert [rule["name"] for rule in found["rules"]] == ["fair", "students", "no-h100"]
    assert f"a100-80gb 80GB {GPU} 4 cards" in " ".join(text.stdout.split())
    assert 'Rule "students":\n  maxGpusPerPod: 4\n' in text.stdout
    assert "  maxPerGpu: 1500m cpu, 32Gi memory\n  maxRuntime: 24h30m\n  maxGpusPerWorkload: 16\n" in text.stdout
    assert text.stdout.splitlines()[-3:] == [
        'An exception lifts "t4-only" through 2999-01-01: exams',
        'You may use the nodes that are reserved for "teaching".',
        "Ask at https://wiki.example.com/gpus",
    ]
    assert len(found["exceptions"]) == 1
    assert (text.exit_code, done.exit_code) == (0, 0)
    assert names_no_other_team(text)
    assert names_no_other_team(done)
    assert cluster.plane.api.call("GET", "/api/v1/namespaces/class/pods")["items"] == before


def test_can_i_is_answered_where_its_own_pod_would_be_refused(cluster):
    assert f"A pod with one {GPU} is refused as exceeds-quota." in cluster.admin("can-i", "-n", "strict").stdout


def test_an_author_cannot_ask_about_another_namespace(cluster, tmp_path):
    manifest = write(tmp_path / "pod.json", pod(namespace="merger", limits={GPU: 2}))
    for done in (cluster.author("can-i", "-n", "merger"), cluster.author("check", "--server", manifest)):
        assert done.exit_code == 2
        assert 'cannot create resource "pods"' in done.stderr
        assert "skunkworks" not in done.output


@pytest.mark.parametrize("output", ["text", "json", "junit", "sarif", "github"])
def test_check_server_reports_as_check_does_with_all_rights(cluster, tmp_path, output):
    objects = [
        pod("fine"),
        pod("plain", limits={"cpu": 1}),
        pod("half", limits={GPU: 0.5}),
        pod("system", namespace="kube-system", limits={GPU: 99}),
        workload("Deployment", "greedy", pod(limits={GPU: 8})),
        workload("Job", "picky", pod(annotations={"gpu-policy/models": "h100"})),
        dra.claiming("claiming", many := dra.template("many", dra.ask(count=5))),
        many,
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "other"}},
    ]
    manifests = tmp_path / "all.yaml"
    manifests.write_text(yaml.safe_dump_all(objects))
    asked, judged = (
        cluster.author("check", "--server", manifests, "-o", output),
        cluster.admin("check", manifests, "-o", output),
    )
    assert (asked.exit_code, asked.stdout) == (1, judged.stdout)
    assert all(code in asked.stdout for code in ("fractional-gpu", "too-many-gpus", "forbidden-model"))
    assert "asks for 5 GPUs" in asked.stdout
    assert names_no_other_team(asked)
    assert not cluster.plane.api.find("/api/v1/namespaces/class/pods/fine")


def test_an_exempt_namespace_gets_no_answer(cluster):
    done = cluster.admin("can-i", "-n", "lab")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "the webhook did not answer in namespace lab: the namespace is exempt" in done.stderr


@pytest.fixture(scope="module")
def waiting(cluster):
    """Two replicas hold all of the T4s and a third waits, and so does a pod of its own."""
    plane, on_t4 = cluster.plane, {"gpu-policy/models": "t4"}
    serving = workload("Deployment", "serve", pod(annotations=on_t4), replicas=3)
    serving["metadata"]["namespace"] = "class"
    plane.apply(serving)

    def judged():
        return [p["status"].get("conditions") for p in plane.api.items("/api/v1/namespaces/class/pods")]

    wait_for(lambda: sum(map(bool, judged())) == 3, "the replicas to be scheduled")
    plane.create_pod(pod("late", namespace="class", annotations=on_t4))
    wait_for(lambda: all(judged()), "the scheduler's message")


def test_explain_gives_an_author_the_verdict_and_the_schedulers_message(cluster, waiting):
    done = cluster.author("explain", "pod/late")
    assert done.exit_code == 0
    assert done.stdout.startswith("Pod class/late is waiting [cards-in-use]: It fits a node, but none has enough")
    assert "Pod class/late: a new copy would be admitted\n  It fits a node" in done.stdout
    assert "Pod late: Unschedulable: 0/5 nodes are available: 1 Insufficient nvidia.com/gpu" in done.stdout
    assert names_no_other_team(done)
    (result,) = json.loads(cluster.author("explain", "po/late", "-o", "json").stdout)["results"]
    assert (result["fit"], result["nodes"], result["states"][0]["reason"]) == ("fits", [], "Unschedulable")


def test_pending_asks_the_webhook_for_an_author_who_may_not_list_nodes(cluster, waiting):
    done = cluster.author("pending", "-o", "json")
    found = {each["name"]: each["cause"] for each in json.loads(done.stdout)["workloads"]}
    assert found == {"late": "cards-in-use", "serve": "cards-in-use"}
    assert names_no_other_team(done)


def test_explain_shows_the_nodes_to_whoever_may_list_them(cluster, waiting):
    printed = " ".join(cluster.admin("explain", "deployment/serve").stdout.split())
    assert "t4-1 2 x t4 yes no: 0 nvidia.com/gpu free" in printed
    assert printed.index("Unschedulable: 0/5 nodes") < printed.index("Pending: it is bound to node t4-1")


def test_a_bound_pod_is_shown_where_else_it_could_go(cluster):
    cluster.plane.create_pod(pod("bound", namespace="lab", limits={"cpu": 1}))
    bound = cluster.plane.bound_node("bound", "lab")
    printed = cluster.admin("explain", "pod/bound", "-n", "lab").stdout
    assert f"it is bound to node {bound}" in printed
    assert "it names node" not in printed


def test_a_job_says_why_it_has_no_pods(cluster):
    held = workload("Job", "held", pod(), suspend=True)
    held["metadata"]["namespace"] = "class"
    cluster.plane.apply(held)
    wait_for(lambda: "JobSuspended: Job suspended" in cluster.admin("explain", "job/held").stdout, "the condition")


@pytest.mark.parametrize(("name", "says"), [("pod/absent", "not found"), ("job/held", 'cannot get resource "jobs"')])
def test_an_object_that_cannot_be_read_is_an_error(cluster, name, says):
    done = cluster.author("explain", name)
    assert done.exit_code == 2
    assert says in done.stderr


def test_a_snapshot_with_the_policy_is_all_that_ci_needs(cluster, tmp_path):
    written = cli("fleet", "--kubeconfig", cluster.plane.kubeconfig, "--with-policy", "-o", "yaml").stdout
    assert yaml.safe_load(written)["policy"] == POLICY
    manifest = write(tmp_path / "pod.json", pod(namespace="class", limits={GPU: 8}))
    done = cli("check", manifest, "--nodes", "-", stdin=written)
    assert (done.exit_code, done.stderr) == (1, "")
    assert 'rule "students" allows at most 4' in done.stdout


def test_a_webhook_that_is_down_is_no_pass(cluster, waiting, tmp_path):
    manifest = write(tmp_path / "pods.json", pod(limits={"cpu": 1}), workload("Job", "train", pod()))
    cluster.server.stop()
    try:
        runs = [cluster.author(*each) for each in (["can-i"], ["check", "--server", manifest], ["explain", "pod/late"])]
    finally:
        cluster.server.start()
    assert [(done.exit_code, done.stderr.count("the webhook did not answer")) for done in runs] == [(2, 1)] * 3
    assert "Unschedulable" in runs[-1].stdout
