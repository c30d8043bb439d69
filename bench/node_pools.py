"""Reviews a second on 20 nodes, with and without 50 NodePools. And how soon a change to one counts."""

import base64
import json
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import jsonpatch

from bench import samples
from bench.wrk import cores, rate
from dev.control_plane import ControlPlane
from dev.demo import KARPENTER_CRDS
from dev.process import wait_for
from dev.webhook_server import GPU_POLICY, WebhookServer

POOLS, ROUNDS, SECONDS = 50, 4, 1
_AWS = "karpenter.k8s.aws/"
_CHOICES = (
    ("instance-family", ["g5", "g6"]),
    ("instance-family", ["g4dn", "g6e"]),
    ("instance-family", ["p4d", "p5", "p5en"]),
    ("instance-gpu-name", ["l4", "l40s"]),
    ("instance-category", ["g", "p"]),
)


def node_pool(number: int) -> samples.Json:
    """Two in five are open, and one of those allows nearly every type."""
    key, values = _CHOICES[number % len(_CHOICES)]
    node = {
        "nodeClassRef": {"group": _AWS.rstrip("/"), "kind": "EC2NodeClass", "name": "default"},
        "requirements": [
            {"key": _AWS + key, "operator": "In", "values": values},
            {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot", "on-demand"]},
            {"key": f"{_AWS}instance-gpu-count", "operator": "Lt", "values": ["9"]},
        ],
        "taints": [{"key": samples.GPU, "effect": "NoSchedule"}]
        + [{"key": "team", "value": f"team-{number}", "effect": "NoSchedule"}] * (number % 2),
    }
    template = {"metadata": {"labels": {"team": f"team-{number}"}}, "spec": node}
    spec = {"limits": {samples.GPU: 64}, "template": template}
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": f"pool-{number}"}, "spec": spec}


def start(folder: Path, pools: int) -> WebhookServer:
    objects = [*map(samples.node, range(20)), *map(node_pool, range(pools))]
    (nodes := folder / f"{pools}.json").write_text(json.dumps({"kind": "List", "items": objects}))
    command = ("taskset", "-c", cores()[0], *GPU_POLICY)
    return WebhookServer("--policy", folder / "policy.yaml", "--nodes", nodes, command=command)


def compare_rates() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "policy.yaml").write_text(samples.POLICY)
        runs = {}
        servers = {pools: stack.enter_context(start(folder, pools)) for pools in (0, POOLS)}
        for name, gpus in (("admitted", 2), ("refused", 16)):
            for different in (False, True):
                for pools, server in servers.items():
                    pod = samples.pod(gpus)
                    if patch := server.review("/mutate", pod).get("patch"):
                        pod = jsonpatch.apply_patch(pod, json.loads(base64.b64decode(patch)))
                    assert server.review("/validate", pod)["allowed"] == (name == "admitted"), (name, pools)
                    runs[name + ", all different" * different, pools] = (server.url + "/validate", pod, different)
        measured = defaultdict(list)
        for _ in range(ROUNDS):  # in turn, so that a noisy moment does not fall on one side
            for key, (url, pod, different) in runs.items():
                measured[key].append(rate(url, pod, SECONDS, samples.MEMORY if different else ""))
    for name in dict.fromkeys(name for name, _ in runs):
        without, with_pools = (statistics.median(measured[name, pools]) for pools in servers)
        print(f"{name:26}{without:7,.0f}/s, with {POOLS} NodePools {with_pools:7,.0f}/s: {with_pools / without:.2f}")


def time_changes() -> None:
    """From the API server's answer to a write until a review shows it."""
    path, pool, delays = "/apis/karpenter.sh/v1/nodepools", node_pool(0), []
    with ControlPlane() as plane:
        plane.kubectl("create", "-f", KARPENTER_CRDS)
        plane.kubectl("wait", "--for=condition=Established", "-f", KARPENTER_CRDS)
        plane.add_nodes(samples.node(0))
        for number in range(1, POOLS):
            plane.api.call("POST", path, node_pool(number))
        pod = samples.pod(2)
        pod["spec"]["nodeSelector"] = {"karpenter.sh/nodepool": pool["metadata"]["name"]}
        pod["spec"]["tolerations"].append({"key": samples.GPU, "operator": "Exists"})
        with WebhookServer("--kubeconfig", plane.kubeconfig) as server:

            def until(allowed: bool) -> None:
                started = time.monotonic()
                wait_for(lambda: server.review("/validate", pod)["allowed"] == allowed, "the verdict to change")
                delays.append(time.monotonic() - started)

            stored = plane.api.call("POST", path, pool)
            until(True)
            for limit in (1, 64):
                stored["spec"]["limits"] = {samples.GPU: limit}
                stored = plane.api.call("PUT", f"{path}/pool-0", stored)
                until(limit > 1)
            plane.api.call("DELETE", f"{path}/pool-0")
            until(False)
    print(f"a NodePool that is created, edited or deleted changes the verdict within {max(delays):.2f} s")


if __name__ == "__main__":
    compare_rates()
    time_changes()
