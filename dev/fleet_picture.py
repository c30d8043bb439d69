"""`make picture`: draws the page of a made-up fleet, and has Chromium take the README's picture of it.

python -m dev.fleet_picture [--nodes N] [--dark] [--size WIDTH,HEIGHT] [--to FILE]
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dev.programs import ROOT
from dev.webhook_server import GPU_POLICY

Json = dict[str, Any]
GPU, PRODUCT = "nvidia.com/gpu", "nvidia.com/gpu.product"
POOLS = (("h100", "NVIDIA-H100-80GB-HBM3", 8), ("a100", "NVIDIA-A100-SXM4-80GB", 8), ("l4", "NVIDIA-L4", 4))
TEAMS = ("research", "serving", "vision", "speech")


def _node(name: str, product: str, cards: int) -> Json:
    amounts = {"cpu": str(12 * cards), "memory": f"{96 * cards}Gi", "pods": "110", GPU: str(cards)}
    metadata = {"name": name, "labels": {PRODUCT: product, "nvidia.com/gpu.count": str(cards)}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {}, "status": {"allocatable": amounts}}


def _pod(team: str, job: str, name: str, cards: int, cpus: int, day: int, **spec: Any) -> Json:
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "controller": True}
    metadata = {"name": name, "namespace": team, "ownerReferences": [owner]}
    metadata["creationTimestamp"] = f"2027-03-{day:02}T06:00:00Z"
    containers = [{"name": "main", "image": "app", "resources": {"limits": {GPU: cards, "cpu": cpus}}}]
    status = {"conditions": [{"type": "PodScheduled", "reason": "" if "nodeName" in spec else "Unschedulable"}]}
    body = {"spec": {"containers": containers, **spec}, "status": status}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, **body}


def objects(nodes: int) -> Iterator[Json]:
    """Yields a seeded cluster that is mostly in use, with some of each kind of waste."""
    rng, teams = random.Random(1), [*TEAMS, *(f"project-{number}" for number in range(nodes // 30))]
    yield {"apiVersion": "gpu-policy/v1", "kind": "FleetSnapshot", "takenAt": "2027-03-09T09:00:00Z"}
    for number in range(nodes):
        pool, product, cards = POOLS[number % len(POOLS)]
        node = _node(name := f"{pool}-{number // len(POOLS) + 1}", product, cards)
        is_greedy, left = number % 23 == 1, cards - rng.choice([0, 0, 0, 0, 1, 2, 3])
        if number % 41 == 5:
            node["spec"]["unschedulable"], left = True, 1
        elif number % 53 == 20:
            node["status"]["allocatable"][GPU], left = "0", 0
        yield node
        while left:
            held = 3 if is_greedy else min(left, rng.choice([1, 2, 4, 8]))
            team, job = rng.choices(teams, [1 / rank for rank in range(2, len(teams) + 2)])[0], f"train-{number % 7}"
            cpus, left = (12 * cards - 1, 0) if is_greedy else (8 * held, left - held)
            pod = _pod(team, job, f"{job}-{number}-{left}", min(held, cards), cpus, rng.randint(1, 8), nodeName=name)
            if rng.random() < 0.03:
                pod["status"]["containerStatuses"] = [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
            yield pod
    for number in range(2 + nodes // 40):
        job, cards, product = (("pretrain", 16, POOLS[0][1]), ("finetune", 8, POOLS[1][1]))[number % 2]
        job += f"-{number}" if number > 1 else ""
        yield _pod(teams[number % len(teams)], job, job, cards, 32, 8 + number % 2, nodeSelector={PRODUCT: product})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=24)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--size", default="1200,824")
    parser.add_argument("--to", type=Path, default=ROOT / "docs/fleet.png")
    arguments = parser.parse_args()
    if not (browser := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        sys.exit("The picture needs Chromium or Chrome on PATH.")
    with tempfile.TemporaryDirectory(prefix="gpu-policy-") as name:
        dump, page = Path(name, "dump.json"), Path(name, "fleet.html")
        dump.write_text(json.dumps({"kind": "List", "items": list(objects(arguments.nodes))}))
        with page.open("wb") as file:
            subprocess.run(
                [*GPU_POLICY, "fleet", "--nodes", dump, "--pods", dump, "-o", "html"], stdout=file, check=True
            )
        flags = [
            "--headless",
            "--no-sandbox",  # it does not start as root otherwise, and opens only our own page
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--hide-scrollbars",
            "--disable-lcd-text",  # grey edges compress better
            f"--user-data-dir={name}/profile",
            f"--window-size={arguments.size}",
            f"--blink-settings=preferredColorScheme={0 if arguments.dark else 1}",
            f"--screenshot={arguments.to.resolve()}",
        ]
        subprocess.run([browser, *flags, page.as_uri()], capture_output=True, check=True, timeout=120)
    print(f"{arguments.to}: {arguments.to.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
