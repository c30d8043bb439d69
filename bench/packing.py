"""What `pack` gains and costs, through the real webhook and scheduler: python -m bench.packing"""

import argparse
import os
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dev.control_plane import ControlPlane
from dev.packing import CARDS, PACKED, SPREAD, Json, gpu_node, gpu_pod, placed, remove_pods, serving
from dev.process import wait_for

NODES, LOADS, SIZES = 8, (0.25, 0.5, 0.75), (1, 1, 2, 4)


def free_nodes(plane: ControlPlane, namespace: str, load: float, steps: int) -> Iterator[int]:
    """Yields the number of wholly free nodes at each step, in which a random pod ends and new ones take its cards."""
    sizes, ends = random.Random(1), random.Random(2)
    running: dict[str, tuple[str, int]] = {}  # each pod's node and cards
    number, cards = 0, sizes.choice(SIZES)
    for _ in range(steps):
        while sum(held for _, held in running.values()) + cards <= load * NODES * CARDS:
            number += 1
            if node := placed(plane, gpu_pod(f"pod-{number}", namespace, cards)):
                running[f"pod-{number}"] = node, cards
            else:  # no node has that many free, so its author gives up
                remove_pods(plane, namespace, f"pod-{number}")
            cards = sizes.choice(SIZES)
        yield NODES - len({node for node, _ in running.values()})
        ended = ends.choice(list(running))
        remove_pods(plane, namespace, ended)
        del running[ended]
    remove_pods(plane, namespace)


def nodes_of_deployment(plane: ControlPlane, namespace: str, replicas: int, with_cpu: bool) -> int:
    """Returns how many nodes the one-card pods of a Deployment use in the empty cluster.

    Their CPU and memory matter here, because the scheduler's default spread of replicas nearly cancels packing.
    """
    labels, pod_spec = {"app": f"serve-{replicas}-{with_cpu}".lower()}, gpu_pod("", namespace, 1)["spec"]
    if not with_cpu:
        del pod_spec["containers"][0]["resources"]["requests"]
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
    plane.api.call("POST", path, {"metadata": {"name": labels["app"]}, "spec": spec})
    wait_for(lambda: _pods_by_node(plane, namespace).total() == replicas, "the replicas to be bound")
    used = len(_pods_by_node(plane, namespace))
    plane.kubectl("delete", "deployments,replicasets", "--all", "--namespace", namespace)
    wait_for(lambda: remove_pods(plane, namespace) or not _pods_by_node(plane, namespace), "the replicas to go")
    return used


def _pods_by_node(plane: ControlPlane, namespace: str) -> Counter[str]:
    pods = plane.api.items(f"/api/v1/namespaces/{namespace}/pods")
    return Counter(pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"])


def print_fragmentation(plane: ControlPlane, steps: int) -> None:
    """Prints how many nodes stay free at each load, and how many a Deployment uses, with and without packing."""
    print(f"{NODES} nodes of {CARDS} cards; pods of 1, 2 and 4 cards come and go", flush=True)
    for load in LOADS:
        for namespace in (SPREAD, PACKED):
            free = list(free_nodes(plane, namespace, load, steps))
            print(
                f"load {load:.0%}, {namespace}: {statistics.mean(free):.1f} nodes wholly free of at most "
                f"{NODES * (1 - load):.0f}; an 8-card pod could start {statistics.mean(map(bool, free)):.0%} "
                "of the time",
                flush=True,
            )
    for replicas, with_cpu in ((16, False), (16, True), (3, True)):
        asks = "a card with its share of CPU and memory" if with_cpu else "only a card"
        for namespace in (SPREAD, PACKED):
            used = nodes_of_deployment(plane, namespace, replicas, with_cpu)
            print(f"a Deployment of {replicas} pods of {asks}, {namespace}: {used} of the nodes", flush=True)


def scheduling_rate(plane: ControlPlane, pod: Json, count: int) -> str:
    """Returns how fast a scheduler binds this many waiting copies of the pod, and on how many nodes."""
    namespace = pod["metadata"]["namespace"]
    metadata = {"generateName": "rate-", "namespace": namespace, "labels": pod["metadata"].get("labels", {})}
    plane.stop_scheduler()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: plane.create_pod({"metadata": metadata, "spec": pod["spec"]}), range(count)))

    def has_pod(selector: str) -> bool:
        return bool(plane.api.call("GET", f"/api/v1/pods?limit=1&fieldSelector=spec.nodeName{selector}")["items"])

    pid = plane.start_scheduler().popen.pid
    while not has_pod("!%3D"):
        time.sleep(0.1)
    started, used_before = time.monotonic(), _processor_seconds(pid)
    while has_pod("%3D") and time.monotonic() < started + 300:
        time.sleep(0.25)
    seconds, used = time.monotonic() - started, _processor_seconds(pid) - used_before
    by_node = _pods_by_node(plane, namespace)
    while has_pod("!%3D"):  # a few at a time, since one request for all would time out
        plane.api.call("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0&limit=200")
    bound = by_node.total()
    return f"{bound / seconds:.0f} pods a second, {1000 * used / bound:.1f} ms of CPU each, on {len(by_node):,} nodes"


def _processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200, help="pods that end, at each load; 0 measures only the rate")
    parser.add_argument("--nodes", type=int, default=1000, help="for the scheduler's rate")
    arguments = parser.parse_args()
    with ControlPlane(scheduler=True, controllers=True) as plane:
        plane.add_nodes(*(gpu_node(f"gpu-{number}") for number in range(NODES)))
        with serving(plane):
            if arguments.steps:
                print_fragmentation(plane, arguments.steps)
            patched = [plane.create_pod(gpu_pod("rate", namespace, 1), dry_run=True) for namespace in (SPREAD, PACKED)]
        # The copies are patched already, and the scheduler gets the cores that the webhook would use.
        plane.kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: plane.add_nodes(gpu_node(f"gpu-{number}")), range(NODES, arguments.nodes)))
        for pod in patched:
            title = f"{2 * arguments.nodes:,} pods on {arguments.nodes:,} nodes, {pod['metadata']['namespace']}"
            print(f"{title}: {scheduling_rate(plane, pod, 2 * arguments.nodes)}", flush=True)


if __name__ == "__main__":
    main()
