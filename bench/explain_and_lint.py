"""`explain` on 5,000 nodes that all differ, and `lint` on 30 and 300 rules that select by pod labels."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from bench import samples
from dev.webhook_server import GPU_POLICY

MODELS = ("t4", "l4", "h100")
RULES = {
    "one label, a value for each": lambda n: {"team": f"team-{n}"},
    "a label for each, so that all overlap and most clash": lambda n: {f"label-{n}": "yes"},
}


def seconds(*arguments: object) -> float:
    """The median of five, with start-up."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        done = subprocess.run([*GPU_POLICY, *map(str, arguments)], capture_output=True, text=True, check=False)
        times.append(time.perf_counter() - started)
        assert done.returncode < 2, done.stderr
    return sorted(times)[2]


def different(number: int) -> samples.Json:
    node = samples.node(number)
    sizes = {
        "cpu": f"{8000 + number * 37 % 90_000}m",
        "memory": f"{32_000 + number * 7919 % 900_000}Mi",
        "ephemeral-storage": f"{100 + number * 13 % 3000}Gi",
    }
    node["status"] = {"allocatable": node["status"]["allocatable"] | sizes}
    return node


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        nodes, pod, policy = (Path(folder, f"{name}.json") for name in ("nodes", "pod", "policy"))
        nodes.write_text(json.dumps({"kind": "List", "items": [different(number) for number in range(5000)]}))
        pod.write_text(json.dumps(samples.pod(2)))
        print(f"explain, 5,000 nodes that all differ: {seconds('explain', pod, '--nodes', nodes):.2f} s")

        nodes.write_text(json.dumps({"kind": "List", "items": [samples.node(number) for number in range(20)]}))
        for name, labels in RULES.items():
            times = []
            for count in (30, 300):
                rules = [
                    {
                        "name": f"rule-{n}",
                        "match": {"podSelector": {"matchLabels": labels(n)}},
                        "allowedModels": [MODELS[n % 3]],
                    }
                    for n in range(count)
                ]
                policy.write_text(json.dumps({"apiVersion": "gpu-policy/v1", "kind": "GPUPolicy", "rules": rules}))
                times.append(seconds("lint", "--policy", policy, "--nodes", nodes))
            print(f"lint, {name}: 30 rules {times[0]:.2f} s, 300 rules {times[1]:.2f} s, {times[1] / times[0]:.1f}x")


if __name__ == "__main__":
    main()
