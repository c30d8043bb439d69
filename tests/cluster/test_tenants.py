"""One tenant at its worst, beside another, on the real control plane."""

import json
import sys
import tracemalloc

import pytest

from dev import large_objects
from dev.dra_objects import CLASSES, ask, card, claim, claiming, resource_slice, template
from dev.large_watched import WATCHED_SHAPES, placed, with_parameters
from dev.process import wait_for
from dev.webhook_server import WebhookServer
from tests.builders import GPU, GPU_TAINT, cli, node, pod, policy_text
from tests.cluster.helpers import dry_run, namespace, refusal, workload
from tests.engine.judging import H100, T4
from tests.kube.live import collection_path, create, define_kinds_of
from tests.queues.objects import local_queue
from webhook.cluster.api import ApiError

ANY_TAINT = [{"operator": "Exists"}]
POLICY = policy_text(
    reservations=[{"name": "lab", "nodes": {"matchLabels": {"lab": "nlp"}}, "owners": {"namespaces": ["nlp"]}}],
    rules=[
        {"name": "ban", "match": {"namespaces": ["mallory"]}, "forbiddenModels": ["a100"]},
        {
            "name": "caps",
            "match": {"namespaces": ["capped"]},
            "maxGpusPerPod": 2,
            "maxGpusPerWorkload": 4,
            "maxPerGpu": {"cpu": 4},
        },
    ],
)


@pytest.fixture(scope="module")
def server(module_plane):
    plane, policy = module_plane, module_plane.folder / "tenants.yaml"
    policy.write_text(POLICY)
    plane.add_nodes(
        node("plugin", T4, 32, taints=[GPU_TAINT], has={"cpu": 96}),
        node("shared", T4, taints=[GPU_TAINT]),
        node("reserved", H100, taints=[GPU_TAINT], labels={"lab": "nlp"}),
    )
    slices = resource_slice("shared", *[card("t4")] * 8), resource_slice("reserved", card("h100"))
    plane.apply(*map(namespace, ("mallory", "capped")), *CLASSES, *slices, template("good"))
    define_kinds_of(plane, [placed(make(1), "mallory") for make in WATCHED_SHAPES.values()])
    flags = "--policy", policy, "--kubeconfig", plane.kubeconfig
    with WebhookServer(*flags) as running:
        running.register(plane, "--policy", policy)
        running.flags = flags
        yield running


@pytest.fixture
def cluster(module_plane, server):
    return module_plane


def others_are_judged_as_before(server):
    placed_pod = server.review("/mutate", claiming("p", template("good")))
    too_large = server.review("/validate", pod(limits={GPU: 64}))
    return "patch" in placed_pod and not too_large["allowed"] and 'failing"} 1' not in server.get("/metrics")[1]


def create_deep(plane, obj):
    """Creates a claim or template with parameters that are nested 1,100 deep, and returns the API server's answer."""
    text = json.dumps(with_parameters(obj, "DEEP")).replace('"DEEP"', "[" * 1100 + "]" * 1100)
    return plane.kubectl("create", "--raw", collection_path(obj), "-f", "-", stdin=text).stdout


def test_a_selector_that_crashes_the_library_ends_no_worker(cluster, server):
    worker = server.worker()
    crashing, optional = (claim("c", ask(large_objects.BAD_SELECTORS[name])) for name in ("crash", "optional"))
    dry_run_path = "/apis/resource.k8s.io/v1/namespaces/mallory/resourceclaims?dryRun=All"

    assert "added by gpu-policy" in json.dumps(cluster.api.call("POST", dry_run_path, crashing))
    with pytest.raises(ApiError, match="is invalid"):  # the API server refuses it, but only after it has called us
        cluster.api.call("POST", dry_run_path, optional)

    assert (server.worker(), server.metric('gpu_policy_reviews_total{result="error",webhook="mutate"}')) == (worker, 0)


def test_a_deeply_nested_template_is_read_and_a_deeply_nested_claim_gets_its_selector(cluster, server):
    create_deep(cluster, template("deep", namespace="mallory"))

    assert GPU in json.dumps(
        cluster.create_pod(claiming("p", template("deep"), metadata={"namespace": "mallory"}), True)
    )
    assert "added by gpu-policy" in create_deep(cluster, claim("deep", namespace="mallory"))
    assert others_are_judged_as_before(server)


def test_objects_that_cannot_be_read_are_named_and_count_against_their_namespace_alone(cluster, server):
    runtime = WATCHED_SHAPES["runtime_resources"](5000)
    large = WATCHED_SHAPES["daemonset_terms"](25_000), WATCHED_SHAPES["local_queue_lists"](20_000), runtime
    for obj in (*large, local_queue("odd", to=["a list"]), WATCHED_SHAPES["autoscaler_status"](0)):
        assert create(cluster, placed(obj, "mallory"))
    names = {f"{kind} mallory/large" for kind in ("DaemonSet", "LocalQueue", "TrainingRuntime")} | {
        "LocalQueue mallory/odd"
    }

    def named_by(replica):
        return {
            line["error"].partition(" cannot")[0] for line in replica.log_lines() if line["event"] == "object-not-read"
        }

    with WebhookServer(*server.flags) as restarted:
        for replica in (server, restarted):
            wait_for(lambda replica=replica: named_by(replica) == names, "the objects to be named")
            assert others_are_judged_as_before(replica)
    shown = cli("fleet", *server.flags, "--output", "yaml")
    assert all(name in shown.stderr for name in names)
    assert ("unreadNamespaces" in shown.stdout, "failing" in shown.stdout) == (True, False)


def test_a_list_is_held_one_object_at_a_time(cluster):
    for number in range(12):
        assert create(cluster, placed(WATCHED_SHAPES["daemonset_env"](2**15), "default", f"env-{number}"))

    tracemalloc.start()
    pages = cluster.api.pages_of_one_object("/apis/apps/v1/namespaces/default/daemonsets")
    count = sum(len(page.get("items", ())) for page in pages)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (count, peak < 24 * 2**20) == (12, True)


def test_a_pod_before_its_template_gets_no_reserved_card_and_passes_no_cap(cluster):
    only_reserved = template("later", ask("device.attributes['gpu.nvidia.com'].productName.contains('H100')"))
    cluster.create_pod(claiming("early", only_reserved, tolerations=ANY_TAINT))
    cluster.apply(only_reserved)

    def why_it_waits():
        stored = cluster.api.call("GET", "/api/v1/namespaces/default/pods/early")
        assert "nodeName" not in stored["spec"]
        return "cannot allocate all claims" in json.dumps(stored["status"])

    wait_for(why_it_waits, "the scheduler to find no device for it")
    greedy = claiming("early", template("all"), metadata={"namespace": "capped"}, tolerations=ANY_TAINT)
    assert "[unknown-claim]" in refusal(cluster, greedy)


def test_a_deployment_that_comes_before_its_template_runs_once_that_is_there(cluster):
    late = template("late", namespace="capped")
    cluster.apply(placed(workload("Deployment", "early", claiming("p", late, tolerations=ANY_TAINT)), "capped"))
    replica_sets, pods = "/apis/apps/v1/namespaces/capped/replicasets", "/api/v1/namespaces/capped/pods"
    wait_for(lambda: "[unknown-claim]" in json.dumps(cluster.api.call("GET", replica_sets)), "its pod to be refused")

    cluster.apply(late)

    wait_for(
        lambda: any(each["spec"].get("nodeName") == "shared" for each in cluster.api.items(pods)), "its pod to run"
    )


def test_no_update_and_no_invented_owner_passes_the_cap_on_a_workload(cluster):
    def deployment(replicas, **metadata):
        made = placed(workload("Deployment", "grows", pod(), replicas=replicas), "capped")
        return made | {"metadata": made["metadata"] | metadata}

    owner = {"apiVersion": "example.com/v1", "kind": "Invented", "name": "any", "uid": "1", "controller": True}
    assert "[too-many-gpus]" in dry_run(cluster, deployment(20, ownerReferences=[owner]))[1]
    cluster.apply(deployment(0))
    assert "[too-many-gpus]" in cluster.apply(deployment(20), check=False).stderr

    # The webhook does not see a scale, and does not get in the controller's way afterwards.
    cluster.kubectl("scale", "deployment/grows", "--namespace=capped", "--replicas=8")
    pods = "/api/v1/namespaces/capped/pods"
    wait_for(lambda: len([*cluster.api.items(pods, labelSelector="app=grows")]) == 8, "the pods")
    assert "[too-many-gpus]" in cluster.apply(deployment(20), check=False).stderr
    cluster.apply(deployment(6))


def test_a_resize_is_held_to_max_per_gpu_and_that_of_an_ordinary_pod_is_not_sent(cluster, server):
    def resize(name, cpus):
        change = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpus}}}]}}
        path = f"/api/v1/namespaces/capped/pods/{name}/resize"
        cluster.api.call("PATCH", path, change, content_type="application/strategic-merge-patch+json")

    cluster.create_pod(pod("resized", namespace="capped", requests={"cpu": 2}))
    cluster.create_pod(pod("ordinary", namespace="capped", limits={}, requests={"cpu": 2}))

    resize("resized", 4)
    with pytest.raises(ApiError, match="asks for 64 cpu with 1 GPU"):
        resize("resized", 64)
    calls = server.metric('gpu_policy_review_duration_seconds_count{webhook="validate"}')
    resize("ordinary", 64)
    assert server.metric('gpu_policy_review_duration_seconds_count{webhook="validate"}') == calls


# It stands for the rebuild of a large fleet, which this test cannot afford: no snapshot after the first is ever ready.
_NEVER_REBUILDS = """
import threading
from webhook.cli.main import main
from webhook.server.state import State
first = State.set_snapshot
State.set_snapshot = lambda self, snapshot: threading.Event().wait() if self._snapshot else first(self, snapshot)
main()
"""


def test_a_new_template_does_not_wait_for_a_rebuild_of_the_fleet(cluster, server):
    with WebhookServer(*server.flags, command=(sys.executable, "-c", _NEVER_REBUILDS)) as replica:
        fresh = template("fresh", namespace="default")
        assert create(cluster, fresh)

        wait_for(lambda: "patch" in replica.review("/mutate", claiming("p", fresh)), "the template", 10)
