"""A large cluster's quotas, volumes and queues: time until ready, memory, how soon each counts, and churn."""

import base64
import itertools
import json
import statistics
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from bench import samples
from bench.cluster import seconds
from bench.samples import GPU, Json
from bench.wrk import cores, rate
from dev.control_plane import ControlPlane
from dev.process import wait_for
from dev.webhook_server import GPU_POLICY, WebhookServer
from tests.kube import objects
from tests.kube.judging import gpus, job
from tests.kube.live import collection_path, create, define_kinds_of
from tests.queues.objects import cluster_queue, flavor, group, local_queue

NODES, NAMESPACES, VOLUMES, QUEUES = 5000, 2000, 20_000, 500
CHANGES_A_SECOND, ROUNDS = 50, 4
SOURCES = ("quotas", "runtime-classes", "volumes", "daemonsets", "queues")
CARDS = f"requests.{GPU}"
_MERGE = "application/merge-patch+json"


def quota(number: int, used: int = 0) -> Json:
    hard = {CARDS: "16", "requests.cpu": "256", "requests.memory": "2Ti", "pods": "100"}
    status = {"hard": hard, "used": dict.fromkeys(hard, "0") | {"requests.cpu": f"{used}m"}}
    return objects.quota(hard, namespace=f"team-{number}") | {"status": status}


def claim(number: int, phase: str = "Bound") -> Json:
    return objects.claim(f"data-{number}", f"pvc-{number:036}", f"team-{number % NAMESPACES}", phase)


def queue(number: int, cards: int = 16) -> Json:
    quotas = {f"pool-{(number + offset) % 20}": {GPU: cards, "cpu": 256, "memory": "2Ti"} for offset in range(3)}
    return cluster_queue(f"team-{number}", group(**quotas), cohort=f"org-{number % 20}")


def cluster() -> Iterator[Json]:
    yield from map(samples.node, range(NODES))
    for number in range(NAMESPACES):
        name = f"team-{number}"
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": name}}}
        yield from (quota(number), objects.limit_range(namespace=name, defaultRequest={"cpu": "1", "memory": "1Gi"}))
    for number in range(VOLUMES):
        # A quarter are local disks, each with a node of its own.
        key, value = (
            ("zone", f"zone-{number % 3}") if number % 4 else ("kubernetes.io/hostname", f"gpu-node-{number // 4}")
        )
        yield from (objects.volume(f"pvc-{number:036}", objects.term(key, "In", value)), claim(number))
    for number in range(QUEUES):
        yield from (queue(number), local_queue(to=f"team-{number}", namespace=f"team-{number}"))
    for number in range(20):
        yield flavor(f"pool-{number}", nodeLabels={"example.com/pool": f"pool-{number}"})
        yield objects.daemonset(
            f"agent-{number}", {"cpu": "50m", "memory": "64Mi"}, tolerations=[{"operator": "Exists"}]
        )


def store(plane: ControlPlane, everything: Iterator[Json]) -> None:
    """Straight into etcd: through the API server, so many objects take minutes."""
    etcd = HTTPConnection("127.0.0.1", plane.etcd_port)
    while batch := list(itertools.islice(everything, 100)):
        puts = []
        for obj in batch:
            metadata, api_group = obj["metadata"], obj["apiVersion"].rpartition("/")[0]
            metadata |= {"uid": str(uuid.uuid4()), "creationTimestamp": "2026-01-01T00:00:00Z"}
            resource = "minions" if obj["kind"] == "Node" else collection_path(obj).rpartition("/")[2]
            steps = ("/registry", "." in api_group and api_group, resource, metadata.get("namespace"), metadata["name"])
            pair = {"key": "/".join(filter(None, steps)), "value": json.dumps(obj)}
            puts.append({"requestPut": {name: base64.b64encode(text.encode()).decode() for name, text in pair.items()}})
        etcd.request("POST", "/v3/kv/txn", json.dumps({"success": puts}))
        answer = json.load(etcd.getresponse())
        assert answer.get("succeeded"), answer


@contextmanager
def churn(plane: ControlPlane) -> Iterator[list[int]]:
    """Of ten changes, six are to what a quota has used, three release or bind a claim, and one resizes a queue."""
    stop, made, started = threading.Event(), [0], time.monotonic()

    def change() -> None:
        while not stop.wait(started + made[0] / CHANGES_A_SECOND - time.monotonic()):
            step = next(_steps)
            if step % 10 < 6:
                obj, part = quota(step % NAMESPACES, used=step), "/status"
            elif step % 10 < 9:
                obj, part = claim(step // 10, "Lost" if step % 2 else "Bound"), "/status"
            else:
                obj, part = queue(step % QUEUES, cards=17 + step), ""
            plane.api.call("PATCH", f"{collection_path(obj)}/{obj['metadata']['name']}{part}", obj, content_type=_MERGE)
            made[0] += 1

    thread = threading.Thread(target=change)
    thread.start()
    try:
        yield made
    finally:
        stop.set()
        thread.join()


_steps = itertools.count()


def delays(plane: ControlPlane, server: WebhookServer) -> Iterator[tuple[str, float]]:
    """From the last object's creation to the first review that it changes."""
    nowhere = objects.volume("far", objects.term("zone", "In", "none"))
    agent = objects.daemonset("large", {"cpu": 50}, tolerations=[{"operator": "Exists"}])
    kata, queued = objects.runtime_class(nodeSelector={"zone": "none"}), {"kueue.x-k8s.io/queue-name": "q"}
    cases = {
        "runtime-classes": (job(gpus(runtimeClassName="kata")), [kata], "never-fits"),
        "volumes": (gpus(volumes=objects.mounting("home")), [nowhere, objects.claim("home", "far")], "never-fits"),
        "queues": (
            job(gpus(8), 100, labels=queued),
            [cluster_queue("small", group(any=1)), local_queue(to="small")],
            "queue-never",
        ),
        "quotas": (job(gpus(8)), [objects.quota({CARDS: 4})], "exceeds-quota"),
        "daemonsets": (gpus(limits={"cpu": 50}), [agent], "daemonset-overhead"),
    }
    for source, (subject, obstacles, code) in cases.items():

        def is_said(subject: Json = subject, code: str = code) -> bool:
            return code in str(server.review("/validate", subject))

        assert not is_said()
        assert all(create(plane, obj) for obj in obstacles)
        yield source, seconds(lambda: wait_for(is_said, "the verdict to change"))


def main() -> None:
    server_core, other_core = cores()
    with ControlPlane() as plane:
        define_kinds_of(plane, [queue(0), local_queue(), flavor("any")])
        store(plane, cluster())
        last = "/apis/apps/v1/namespaces/kube-system/daemonsets?resourceVersion=0"
        wait_for(lambda: len(plane.api.call("GET", last)["items"]) == 20, "the API server's cache")
        server = WebhookServer("--kubeconfig", plane.kubeconfig, command=("taskset", "-c", server_core, *GPU_POLICY))
        try:
            ready = seconds(server.start)
            states = [f'gpu_policy_source_state{{source="{source}",state="read"}}' for source in SOURCES]
            read = ready + seconds(lambda: wait_for(lambda: all(map(server.metric, states)), "the sources"))
            print(f"{NODES:,} nodes, {NAMESPACES:,} quotas and LimitRanges, {VOLUMES:,} bound volumes, {QUEUES} queues")
            print(f"ready after {ready:.1f} s, with every source after {read:.1f} s, in {server.memory():.0f} MiB")
            plane.pin(other_core)  # so that the rate shows what churn costs the webhook, not the API server
            quiet, busy, changes = [], [], 0
            for _ in range(ROUNDS):
                quiet.append(rate(f"{server.url}/validate", samples.pod(2), 2))
                with churn(plane) as made:
                    busy.append(rate(f"{server.url}/validate", samples.pod(2), 2))
                changes += made[0]
            still, moving = statistics.median(quiet), statistics.median(busy)
            print(f"validations a second, when quiet: {still:,.0f}")
            print(f"under {changes / ROUNDS / 2:.0f} changes a second: {moving:,.0f}, which is {moving / still:.2f}")
            print(
                "a new object counts after:",
                ", ".join(f"{name} {delay:.2f} s" for name, delay in delays(plane, server)),
            )
            print(f"memory at the end: {server.memory():.0f} MiB")
        finally:
            server.__exit__()


if __name__ == "__main__":
    main()
