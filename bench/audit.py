"""Times `gpu-policy audit` on a generated dump of a large cluster: python -m bench.audit [--pods N] [--format F]

The pods are whole, as kubectl prints them: env, volumes, status, and the additions of the baseline policy.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import textwrap
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonpatch

from webhook.engine.engine import Engine
from webhook.files.writer import dump_yaml
from webhook.fleet.snapshot import load_snapshot
from webhook.policy.loader import load_policy
from webhook.workloads.workload import read_workload

Json = dict[str, Any]
GPU, NOW = "nvidia.com/gpu", "2025-01-01T00:00:00Z"
PRODUCTS = ("Tesla-T4", "NVIDIA-L4", "NVIDIA-A100-SXM4-80GB", "NVIDIA-H100-80GB-HBM3")
NODES, NAMESPACES = 5000, 200
OLD_RULES = [
    {"name": "training", "match": {"namespaces": ["train-*"]}, "defaultModels": ["a100"], "maxGpusPerPod": 8},
    {"name": "serving", "match": {"namespaces": ["serve-*"]}, "forbiddenModels": ["h100"]},
]
NEW_RULES = [{**OLD_RULES[0], "maxGpusPerPod": 4}, {**OLD_RULES[1], "forbiddenModels": ["h100", "t4"]}]


def node(number: int) -> Json:
    name = f"node-{number}"
    labels = {"kubernetes.io/hostname": name, "nvidia.com/gpu.product": PRODUCTS[number % len(PRODUCTS)]}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels | {"topology.kubernetes.io/zone": f"zone-{number % 3}"}},
        "spec": {"taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"cpu": "96", "memory": "1000Gi", "pods": "110", GPU: "8"}},
    }


def template(app: str, gpu_share: float, rng: random.Random) -> Json:
    amounts = {"cpu": f"{rng.randint(1, 32) * 250}m", "memory": f"{rng.randint(1, 128) * 512}Mi"}
    annotations = {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"}
    if rng.random() < gpu_share:
        amounts[GPU] = str(rng.choice([1, 1, 1, 2, 4, 8]))
        if rng.random() < 0.3:
            annotations["gpu-policy/models"] = rng.choice(["t4", "l4, t4", "a100", "a100, h100"])
    container = {
        "name": "main",
        "image": f"registry.example.com/{app}:1.4.2",
        "imagePullPolicy": "IfNotPresent",
        "args": ["--config=/etc/app/config.yaml", f"--run={app}"],
        "env": [{"name": f"SETTING_{i}", "value": f"{rng.getrandbits(64):x}"} for i in range(6)],
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "resources": {"limits": amounts, "requests": amounts},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "volumeMounts": [
            {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "api", "readOnly": True}
        ],
    }
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
        {"downwardAPI": {"items": [{"fieldRef": {"fieldPath": "metadata.namespace"}, "path": "namespace"}]}},
    ]
    spec = {
        "containers": [container],
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
        "tolerations": [
            {"effect": "NoExecute", "key": f"node.kubernetes.io/{key}", "operator": "Exists", "tolerationSeconds": 300}
            for key in ("not-ready", "unreachable")
        ],
        "volumes": [{"name": "api", "projected": {"defaultMode": 420, "sources": sources}}],
    }
    return {"metadata": {"labels": {"app": app, "pod-template-hash": "7c9d"}, "annotations": annotations}, "spec": spec}


def status(image: str, rng: random.Random) -> Json:
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    container = {
        "containerID": f"containerd://{rng.getrandbits(256):064x}",
        "image": image,
        "imageID": f"{image}@sha256:{rng.getrandbits(256):064x}",
        "name": "main",
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": NOW}},
    }
    return {
        "conditions": [
            {"lastProbeTime": None, "lastTransitionTime": NOW, "status": "True", "type": c} for c in conditions
        ],
        "containerStatuses": [container],
        "phase": "Running",
        "podIP": f"10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(256)}",
        "qosClass": "Guaranteed",
        "startTime": NOW,
    }


def objects(pods: int, gpu_share: float, engine: Engine) -> Iterator[Json]:
    """Deployments with their ReplicaSets, Jobs, and bare pods that are each unlike the others."""
    rng, made, number = random.Random(0), 0, 0

    def named(name: str, namespace: str, owner: Json | None) -> Json:
        metadata: Json = {"name": name, "namespace": namespace, "creationTimestamp": NOW}
        metadata["uid"] = str(uuid.UUID(int=rng.getrandbits(128)))
        if owner:
            reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
            metadata["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
        return metadata

    while made < pods:
        number += 1
        app, namespace = f"app-{number}", f"{rng.choice(['train', 'serve'])}-{rng.randrange(NAMESPACES // 2)}"
        written = template(app, gpu_share, rng)
        pod = {"apiVersion": "v1", "kind": "Pod", **written}
        verdict = engine.judge(read_workload(pod, namespace).templates[0], {})
        pod = jsonpatch.apply_patch(pod, verdict.patch)
        homes = list(verdict.fit.nodes) if verdict.fit and verdict.fit.nodes else range(NODES)
        kinds = rng.choice(
            [[("apps/v1", "Deployment", app), ("apps/v1", "ReplicaSet", f"{app}-7c9d")], [("batch/v1", "Job", app)], []]
        )
        replicas, owner = min(rng.choice([1, 2, 4, 8, 32]) if kinds else 1, pods - made), None
        for version, kind, name in kinds:
            spec = {"parallelism" if kind == "Job" else "replicas": replicas, "template": written}
            owner = {"apiVersion": version, "kind": kind, "metadata": named(name, namespace, owner), "spec": spec}
            yield owner
        for index in range(replicas):
            yield {
                **pod,
                "metadata": pod["metadata"] | named(f"{app}-{index}", namespace, owner),
                "spec": pod["spec"] | {"nodeName": engine.fleet.candidates[rng.choice(homes)].node.name},
                "status": status(pod["spec"]["containers"][0]["image"], rng),
            }
        made += replicas


def write_list(path: Path, items: Iterator[Json]) -> None:
    """One item at a time, in kubectl's layout."""
    with path.open("w") as file:
        if path.suffix == ".json":
            file.write('{\n    "apiVersion": "v1",\n    "items": [\n')
            for index, item in enumerate(items):
                file.write(",\n" * bool(index) + textwrap.indent(json.dumps(item, indent=4, sort_keys=True), " " * 8))
            file.write('\n    ],\n    "kind": "List"\n}\n')
        else:
            file.write("apiVersion: v1\nitems:\n")
            file.writelines(dump_yaml([[item]]) for item in items)
            file.write("kind: List\n")


def measure(folder: Path, dump: Path, command: list[str], summary_line: int = -1) -> str:
    """Runs a command on the dump, and returns its time, its peak memory and one line of its output."""
    started = time.monotonic()
    with (folder / "report.txt").open("w") as report:
        child = subprocess.Popen(
            [sys.executable, "-m", "webhook", *command, "--pods", dump.name], cwd=folder, stdout=report
        )
        _, code, usage = os.wait4(child.pid, 0)
    elapsed, child.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(code)
    summary = (folder / "report.txt").read_text().strip().split("\n")[summary_line]
    if child.returncode not in (0, 1) or not summary:
        raise SystemExit(f"{command[0]} failed with status {child.returncode}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"{dump.suffix[1:]}, {dump.stat().st_size / 2**20:.0f} MiB: {elapsed:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {peak:.0f} MiB at most\n  {summary}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=50_000)
    parser.add_argument("--gpu-share", type=float, default=1.0, help="of the workloads; all by default")
    parser.add_argument("--format", choices=["json", "yaml"], action="append", help="both by default")
    arguments = parser.parse_args()
    print(f"{arguments.pods:,} pods, {NODES:,} nodes; the target for 50,000 in JSON is 30 s and 500 MiB", flush=True)
    with tempfile.TemporaryDirectory(prefix="gpu-policy-") as name:
        folder = Path(name)
        for file, rules in (("old.json", OLD_RULES), ("new.json", NEW_RULES)):
            (folder / file).write_text(json.dumps({"apiVersion": "gpu-policy/v1", "kind": "GPUPolicy", "rules": rules}))
        write_list(folder / "nodes.json", map(node, range(NODES)))
        engine = Engine(load_policy(str(folder / "old.json")), load_snapshot(str(folder / "nodes.json")))
        for suffix in arguments.format or ["json", "yaml"]:
            dump = folder / f"dump.{suffix}"
            write_list(dump, objects(arguments.pods, arguments.gpu_share, engine))
            flags = ["--policy", "new.json", "--baseline", "old.json", "--nodes", "nodes.json"]
            print(measure(folder, dump, ["audit", *flags]), flush=True)
            dump.unlink()


if __name__ == "__main__":
    main()
