"""Compares `pending` with `audit` on one generated dump: python -m bench.pending [--pods N] [--waiting N]

The running pods are those of bench.audit, and one on each node that fills it. Each waiting pod is a workload by itself,
with its own size, and one in five is tied to one node, so that few of them share an answer.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from bench.audit import GPU, NODES, NOW, OLD_RULES, PRODUCTS, Json, measure, node, objects, template, write_list
from webhook.engine.engine import Engine
from webhook.fleet.snapshot import load_snapshot
from webhook.policy.loader import load_policy


def fillers() -> Iterator[Json]:
    """Yields a pod for each node that takes all its cards, so that every waiting pod's holders must be found."""
    for number in range(NODES):
        container = {"name": "main", "image": "app", "resources": {"limits": {GPU: "8"}}}
        spec = {"nodeName": f"node-{number}", "containers": [container]}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"filler-{number}"}, "spec": spec}


def waiting(pods: int) -> Iterator[Json]:
    """Yields pods that the scheduler has turned down, each with the Event that says so."""
    rng, message = random.Random(1), f"0/{NODES} nodes are available: {NODES} Insufficient {GPU}."
    for number in range(pods):
        pod, where = template(f"late-{number}", 1, rng), {"name": f"late-{number}", "namespace": f"train-{number % 99}"}
        pod["metadata"] |= {**where, "creationTimestamp": NOW}
        choices = {"nvidia.com/gpu.product": rng.choice(PRODUCTS), "topology.kubernetes.io/zone": f"zone-{number % 3}"}
        pod["spec"]["nodeSelector"] = choices if number % 5 else {"kubernetes.io/hostname": f"node-{number}"}
        if number % 10:
            pod["spec"]["tolerations"].append({"key": GPU, "operator": "Exists"})
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        yield {"apiVersion": "v1", "kind": "Pod", **pod, "status": {"phase": "Pending", "conditions": [condition]}}
        event = {"involvedObject": {"kind": "Pod", **where}, "reason": "FailedScheduling", "message": message}
        yield {"apiVersion": "v1", "kind": "Event", "metadata": where, "lastTimestamp": NOW, **event}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=50_000)
    parser.add_argument("--waiting", type=int, default=1000)
    arguments = parser.parse_args()
    print(f"{NODES:,} nodes, {arguments.pods:,} running pods and {arguments.waiting:,} that wait", flush=True)
    with tempfile.TemporaryDirectory(prefix="gpu-policy-") as name:
        folder = Path(name)
        policy, nodes, dump = (folder / file for file in ("policy.json", "nodes.json", "dump.json"))
        policy.write_text(json.dumps({"apiVersion": "gpu-policy/v1", "kind": "GPUPolicy", "rules": OLD_RULES}))
        write_list(nodes, map(node, range(NODES)))
        engine = Engine(load_policy(str(policy)), load_snapshot(str(nodes)))
        write_list(dump, chain(objects(arguments.pods - NODES, 1, engine), fillers(), waiting(arguments.waiting)))
        flags = ["--policy", policy.name, "--nodes", nodes.name]
        print("audit:", measure(folder, dump, ["audit", *flags]), flush=True)
        print("pending:", measure(folder, dump, ["pending", *flags], summary_line=0))


if __name__ == "__main__":
    main()
