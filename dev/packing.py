"""A cluster in which one namespace's pods are packed and another's are not, for the demo, the tests and bench/."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dev.control_plane import ControlPlane
from dev.programs import ROOT
from dev.webhook_server import WebhookServer

Json = dict[str, Any]

POLICY = ROOT / "examples/packing.yaml"
PACKED, SPREAD = "packed", "spread"  # the namespaces; the policy's rule matches the first
CARDS = 8
_GPU = "nvidia.com/gpu"


def gpu_node(name: str, product: str = "NVIDIA-H100-80GB-HBM3") -> Json:
    """Returns a node with eight cards."""
    amounts = {"cpu": "96", "memory": "1024Gi", "pods": "110", _GPU: str(CARDS)}
    labels = {"kubernetes.io/hostname": name, "nvidia.com/gpu.product": product}
    return {"metadata": {"name": name, "labels": labels}, "status": {"capacity": amounts, "allocatable": amounts}}


def gpu_pod(name: str, namespace: str, cards: int) -> Json:
    """Returns a pod that asks for cards, with CPU and memory in proportion."""
    resources = {"limits": {_GPU: cards}, "requests": {"cpu": 8 * cards, "memory": f"{64 * cards}Gi"}}
    container = {"name": "main", "image": "example/train", "resources": resources}
    return {"metadata": {"name": name, "namespace": namespace}, "spec": {"containers": [container]}}


@contextmanager
def serving(plane: ControlPlane) -> Iterator[WebhookServer]:
    """Makes the two namespaces, and runs the webhook under the policy that packs one of them."""
    plane.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in (PACKED, SPREAD)))
    with WebhookServer("--policy", POLICY, "--kubeconfig", plane.kubeconfig) as server:
        server.register(plane, "--policy", POLICY)
        yield server


def placed(plane: ControlPlane, pod: Json) -> str:
    """Creates the pod, and returns the node that the scheduler binds it to, or "" if the scheduler finds none."""
    metadata = plane.create_pod(pod)["metadata"]
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        found = plane.api.call("GET", f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}")
        if "nodeName" in found["spec"] or found["status"].get("conditions"):
            return str(found["spec"].get("nodeName", ""))
        time.sleep(0.005)
    raise TimeoutError(f"the scheduler did not look at pod {metadata['name']}")


def remove_pods(plane: ControlPlane, namespace: str, name: str = "") -> None:
    """Deletes one pod of the namespace, or all of them. No kubelet would confirm it, so there is no grace period."""
    plane.api.call("DELETE", f"/api/v1/namespaces/{namespace}/pods/{name}".rstrip("/") + "?gracePeriodSeconds=0")


def show_packing() -> None:
    """Shows, in a cluster of its own, an 8-card pod that waits among spread pods and starts among packed ones."""
    print(f"\n# Now a second cluster, with three empty nodes of {CARDS} cards each.", flush=True)
    print(f"$ cat {POLICY.relative_to(ROOT)}\n{POLICY.read_text()}", end="", flush=True)
    with ControlPlane(scheduler=True) as plane, ExitStack() as stack:
        plane.add_nodes(*(gpu_node(f"h100-{number}") for number in (1, 2, 3)))
        stack.enter_context(serving(plane))
        for namespace in (SPREAD, PACKED):
            nodes = [placed(plane, gpu_pod(f"small-{number}", namespace, 1)) for number in range(6)]
            print(f"\nIn namespace {namespace}, six pods of one card are bound to: {', '.join(sorted(set(nodes)))}")
            node = placed(plane, gpu_pod("large", namespace, CARDS))
            outcome = f"is bound to {node}" if node else f"waits, though {3 * CARDS - len(nodes)} cards are free"
            print(f"pod/large, of {CARDS} cards, {outcome}", flush=True)
            remove_pods(plane, namespace)
