"""With 1,000 nodes of 8 DRA devices on a real API server: the slices' memory, and reviews of new claims."""

import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench import samples
from dev.control_plane import ControlPlane
from dev.dra_objects import (
    CARDS,
    CLASSES,
    NVIDIA,
    PCIE_ROOT,
    Json,
    ask,
    card,
    claim,
    claiming,
    resource_slice,
    template,
)
from dev.process import wait_for
from dev.webhook_server import WebhookServer
from webhook.cluster.api import ApiError

NODES, DEVICES, RESOURCE_CLAIMS = 1000, 8, 20
_API = "/apis/resource.k8s.io/v1"
_GPU, _MEMORY = f"device.attributes['{NVIDIA}']", f"device.capacity['{NVIDIA}'].memory"
# Each number gives a claim, and a selector, that the server has not seen.
KINDS: dict[str, Callable[[int], Json]] = {
    "by memory": lambda n: {"requests": [ask(f"{_MEMORY}.compareTo(quantity('{20_000 + n}Mi')) >= 0", count=2)]},
    "by uuid": lambda n: {"requests": [ask(f"{_GPU}.uuid == '{_uuid(4 * n + 1, 0)}'")]},
    "alternatives on one PCIe root": lambda n: {
        "requests": [[ask(f"{_GPU}.productName.matches('H100|X{n}')", count=2), ask(count=4)], ask()],
        "constraints": [{"matchAttribute": PCIE_ROOT}],
    },
    "too many": lambda n: {"requests": [ask(f"{_GPU}.brand != '{n}'", count=5), ask(count=4)]},
    "too costly to decide": lambda n: {"requests": [ask(f"{_GPU}.uuid.endsWith('{n}')")]},
}


def _uuid(number: int, index: int) -> str:
    return f"GPU-{number:08x}-0000-0000-0000-{index:012x}"


def node(number: int) -> Json:
    found = samples.node(number)
    del found["status"]["images"], found["status"]["allocatable"][samples.GPU]
    found["metadata"]["labels"]["nvidia.com/gpu.product"] = [*CARDS.values()][number % 4][0].replace(" ", "-")
    return found


def devices(number: int) -> Json:
    """With all the attributes that NVIDIA's driver publishes."""
    cards = [
        card(
            [*CARDS][number % 4],
            {
                "uuid": _uuid(number, index),
                "architecture": "Hopper",
                "driverVersion": {"version": f"580.65.{number % 3}"},
                "cudaDriverVersion": {"version": "13.0.0"},
                PCIE_ROOT: f"pci0000:{index // 4}0",
                "resource.kubernetes.io/pciBusID": f"0000:{index}0:00.0",
            },
        )
        for index in range(DEVICES)
    ]
    return resource_slice(f"gpu-node-{number}", *cards)


def milliseconds(server: WebhookServer, objects: list[Json]) -> str:
    """By the server's own clock, which leaves out the client's TLS handshake."""
    series, times = 'gpu_policy_review_duration_seconds_sum{webhook="mutate"}', []
    for obj in objects:
        before = server.metric(series) or 0
        server.review("/mutate", obj)
        times.append(1000 * ((server.metric(series) or 0) - before))
    return f"median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms"


def placed_while_nodes_join(plane: ControlPlane, pods: int) -> int:
    """Creates a template and at once its pod, so many times, and returns how many pods got their toleration."""
    stop = threading.Event()

    def join() -> None:
        number = NODES
        while not stop.wait(1):
            plane.add_nodes(node(number))
            plane.api.call("POST", f"{_API}/resourceslices", devices(number))
            number += 1

    def is_placed(number: int) -> bool:
        time.sleep(0.37)  # so that the pods meet every stage of a rebuild
        fresh = template(f"fresh-{number}")
        plane.api.call("POST", f"{_API}/namespaces/default/resourceclaimtemplates", fresh)
        try:
            return samples.GPU in str(plane.create_pod(claiming(f"fresh-{number}", fresh))["spec"]["tolerations"])
        except ApiError:
            return False

    with ThreadPoolExecutor(1) as joining:
        joining.submit(join)
        try:
            return sum(map(is_placed, range(pods)))
        finally:
            stop.set()


def main() -> None:
    with ControlPlane() as plane, ThreadPoolExecutor(8) as pool:
        policy = plane.folder / "policy.yaml"
        policy.write_text(samples.POLICY)
        plane.kubectl("create", "namespace", "gpu-policy")
        list(pool.map(lambda number: plane.add_nodes(node(number)), range(NODES)))
        flags = ("--policy", policy, "--kubeconfig", plane.kubeconfig)
        with WebhookServer(*flags) as server:
            without = server.memory()
        list(pool.map(lambda number: plane.api.call("POST", f"{_API}/resourceslices", devices(number)), range(NODES)))
        templates = {
            kind: [
                template(f"t{k}-{n}", *make(n)["requests"], constraints=make(n).get("constraints"))
                for n in range(RESOURCE_CLAIMS)
            ]
            for k, (kind, make) in enumerate(KINDS.items())
        }
        plane.apply(*CLASSES, *(each for some in templates.values() for each in some))
        with WebhookServer(*flags) as server:
            wait_for(lambda: server.metric('gpu_policy_gpus{model="h100"}'), "the slices")
            time.sleep(1)
            print(f"{NODES:,} slices of {DEVICES} devices, and the evaluator, add {server.memory() - without:.0f} MiB")
            print("the first claim:", milliseconds(server, [claim("first")]))
            for kind, some in templates.items():
                print(f"a pod with a new claim, {kind}:", milliseconds(server, [claiming("p", each) for each in some]))
            own = [claim("c", *KINDS["by memory"](1000 + n)["requests"]) for n in range(RESOURCE_CLAIMS)]
            print("a new ResourceClaim:", milliseconds(server, own))
            server.register(plane, "--policy", policy)
            print(f"while a node joins each second, {placed_while_nodes_join(plane, 30)} of 30 new pods are placed")


if __name__ == "__main__":
    main()
