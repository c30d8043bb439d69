"""On a real API server: the latency that we add, how soon changes count, and memory with 5,000 watched nodes."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench import samples
from bench.wrk import cores, rate
from dev.control_plane import ControlPlane
from dev.process import wait_for
from dev.webhook_server import WebhookServer

PODS, NODES, REVIEWS = 500, 5000, 200_000


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def creation_times(plane: ControlPlane, prefix: str) -> str:
    times = [1000 * seconds(lambda n=n: plane.create_pod(samples.pod(2, f"{prefix}-{n}"))) for n in range(PODS)]
    return f"median {statistics.median(times):.1f} ms, 99th percentile {statistics.quantiles(times, n=100)[98]:.1f} ms"


def new_node_delay(plane: ControlPlane, server: WebhookServer, number: int) -> float:
    node, pod = samples.node(number), samples.pod(1)
    pod["spec"] |= {
        "nodeSelector": {"kubernetes.io/hostname": node["metadata"]["name"]},
        "tolerations": [{"operator": "Exists"}],
    }
    assert not server.review("/validate", pod)["allowed"]
    plane.add_nodes(node)
    return seconds(lambda: wait_for(lambda: server.review("/validate", pod)["allowed"], "the node"))


def main() -> None:
    cores()
    with ControlPlane() as plane:
        policy = plane.folder / "policy.yaml"
        policy.write_text(samples.POLICY)
        plane.kubectl("create", "namespace", "gpu-policy")
        plane.add_nodes(*map(samples.node, range(20)))
        flags = ("--policy", policy, "--kubeconfig", plane.kubeconfig)
        creation_times(plane, "warm-up")
        print("pod creation without the webhook:", creation_times(plane, "plain"))
        with WebhookServer(*flags) as server:
            server.register(plane, "--policy", policy)
            print("pod creation with the webhook:   ", creation_times(plane, "placed"))
            print(f"a new node among 20 counts after {new_node_delay(plane, server, NODES + 1):.2f} s")
            policy.write_text(samples.POLICY + "mode: warn\n")
            delay = seconds(
                lambda: wait_for(lambda: server.review("/validate", samples.pod(16))["allowed"], "the policy")
            )
            print(f"an edited policy counts after {delay:.2f} s")

        policy.write_text(samples.POLICY)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda number: plane.add_nodes(samples.node(number)), range(20, NODES)))
        with WebhookServer(*flags) as server:
            print(f"a new node among {NODES:,} counts after {new_node_delay(plane, server, NODES + 2):.2f} s")
            print(f"memory at the start: {server.memory():.0f} MiB")
            done = 0.0
            while done < REVIEWS:
                for route, gpus in (("/mutate", 2), ("/validate", 2), ("/validate", 16)):
                    done += 5 * rate(server.url + route, samples.pod(gpus), 5, samples.MEMORY)
                print(f"memory after {done:,.0f} reviews: {server.memory():.0f} MiB")


if __name__ == "__main__":
    main()
