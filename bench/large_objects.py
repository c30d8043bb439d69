"""What a review costs as each of an author's lists doubles, up to the API server's 3 MiB."""

import http.client
import json
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import orjson

from bench import samples
from dev.large_objects import SHAPES
from dev.webhook_server import WebhookServer, review_of

MOST_BYTES = 3 * 2**20
POLICY = """\
apiVersion: gpu-policy/v1
kind: GPUPolicy
rules:
  - {name: ban, forbiddenModels: [a100, h100]}
  - {name: tried, mode: warn, allowedModels: [l4, l40s]}
"""
_fresh = count()


def review(server: WebhookServer, route: str, obj: samples.Json) -> tuple[float, str]:
    """The milliseconds that it held the event loop, by the server's own clock, and the answer in a word."""
    obj["metadata"]["namespace"] = f"namespace-{next(_fresh)}"  # or the cache would answer
    update = {} if obj["kind"] == "Pod" else {"operation": "UPDATE", "oldObject": obj}
    series = f'gpu_policy_review_duration_seconds_sum{{webhook="{route}"}}'
    before, connection = (
        server.metric(series),
        http.client.HTTPSConnection("127.0.0.1", server.port, context=server.tls()),
    )
    connection.request("POST", f"/{route}", orjson.dumps(review_of(obj, **update)))
    response = connection.getresponse()
    body = response.read().decode()
    connection.close()
    past = response.status != 200 or any(mark in body for mark in ("too-complex", "not judged"))
    return 1000 * (server.metric(series) - before), "past" if past else "within"


def doubled(server: WebhookServer, name: str) -> Iterator[tuple[int, float, str]]:
    """The size, the slower of the two routes at its best of three, and whether it is within the limits."""
    size = 8
    while len(orjson.dumps(obj := SHAPES[name](size))) <= MOST_BYTES:
        routes = ("mutate", "validate") if obj["kind"] == "Pod" else ("validate",)
        answers = [min(review(server, route, obj) for _ in range(3)) for route in routes]
        yield size, max(answers)[0], answers[-1][1]
        size *= 2


def peak_memory(server: WebhookServer) -> float:
    status = Path(f"/proc/{server.worker()}/status").read_text()
    return next(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM")) / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        policy, nodes = Path(name, "policy.yaml"), Path(name, "nodes.json")
        policy.write_text(POLICY)
        nodes.write_text(json.dumps({"kind": "List", "items": [samples.node(number) for number in range(20)]}))
        with WebhookServer("--policy", policy, "--nodes", nodes) as server:
            print(f"{'shape':24}{'largest within':>15}{'10x the size':>14}{'slowest':>10}{'at':>10}")
            for shape in SHAPES:
                rows = list(doubled(server, shape))
                largest = max((size for size, _, answer in rows if answer == "within"), default=10)
                large, tenth = (
                    min(review(server, "validate", SHAPES[shape](n))[0] for _ in range(5))
                    for n in (largest, max(largest // 10, 1))
                )
                size, slowest, _ = max(rows, key=lambda row: row[1])
                print(f"{shape:24}{largest:15,}{large / tenth:13.1f}x{slowest:7.0f} ms{size:10,}")
            print(f"the worker's peak memory: {peak_memory(server):.0f} MiB")


if __name__ == "__main__":
    main()
