"""What a review and a replica cost as each list that a tenant can write doubles, up to what the API server takes."""

import http.client
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from pathlib import Path

import orjson

from bench import samples
from bench.cluster import seconds
from bench.samples import Json
from dev import dra_objects
from dev.control_plane import ControlPlane
from dev.large_objects import BAD_SELECTORS, SHAPES
from dev.large_watched import WATCHED_SHAPES, limit_range_defaults, placed
from dev.process import wait_for
from dev.webhook_server import WebhookServer, review_of
from tests.cluster.helpers import namespace
from tests.karpenter.pools import CATEGORY, among, node_pool
from tests.kube.judging import gpus, job
from tests.kube.live import collection_path, create, define_kinds_of
from webhook.cluster.api import ApiError
from webhook.workloads.limits import LARGE
from webhook.workloads.workload import read_workload

MOST_BYTES = 3 * 2**20
MOST_STORED_BYTES = 3 * 2**19  # etcd's limit
SECONDS_FOR_A_SIZE = 4
POLICY = """\
apiVersion: gpu-policy/v1
kind: GPUPolicy
rules:
  - {name: ban, forbiddenModels: [a100, h100]}
  - {name: tried, mode: warn, allowedModels: [l4, l40s]}
"""
NODES = [samples.node(number) for number in range(20)]
# All that makes a review dearer: pools, devices, claims, and a LimitRange in the author's own namespace.
CROWDED = [
    *(node_pool(among(CATEGORY, "g", "p"), name=f"pool-{n}", labels={"team": f"t{n}"}) for n in range(50)),
    *dra_objects.CLASSES,
    *(dra_objects.resource_slice(f"gpu-node-{n}", *[dra_objects.card("l4")] * 8) for n in range(0, 20, 5)),
    placed(dra_objects.template("gpu"), "default"),
    placed(limit_range_defaults(500), "default"),
]
_fresh = count()


@cache
def _connection(server: WebhookServer) -> http.client.HTTPSConnection:
    """Returns the one connection to a server, which is kept alive as the API server's are."""
    return http.client.HTTPSConnection("127.0.0.1", server.port, context=server.tls())


def make_fresh(obj: Json) -> None:
    """Gives each pod spec in the object a toleration that the server has not seen, or a cached plan would answer."""
    for template in read_workload(obj, "default").templates:
        others = [each for each in template.spec.get("tolerations", ()) if each["key"] != "fresh"]
        template.spec["tolerations"] = [*others, {"key": "fresh", "value": str(next(_fresh))}]


def review(server: WebhookServer, route: str, obj: Json, update: bool = False) -> tuple[float, str]:
    """Returns the milliseconds that it held the event loop, by the server's own clock, and the answer in a word."""
    make_fresh(obj)
    request = {"operation": "UPDATE", "oldObject": obj} if update else {}
    series = f'gpu_policy_review_duration_seconds_sum{{webhook="{route}"}}'
    before = server.metric(series)
    connection = _connection(server)
    connection.request("POST", f"/{route}", orjson.dumps(review_of(obj, **request)))
    response = connection.getresponse()
    body = response.read().decode()
    assert response.status != 500
    past = response.status != 200 or any(mark in body for mark in ("too-complex", "not judged"))
    return 1000 * (server.metric(series) - before), "past" if past else "within"


def slowest_way(server: WebhookServer, obj: Json) -> tuple[float, str]:
    """Returns the slower of the object's two ways in, at its best of three, and whether it is within the limits."""
    ways = (
        [("mutate", False), ("validate", False)] if obj["kind"] == "Pod" else [("validate", False), ("validate", True)]
    )
    answers = [min(review(server, route, obj, update) for _ in range(3)) for route, update in ways]
    return max(answers)[0], answers[-1][1]


def doubled(make: Callable[[int], Json], most_bytes: int, factor: int = 2) -> Iterator[tuple[int, Json]]:
    """Yields ever larger objects with their sizes, for as long as they grow and stay within so many bytes."""
    size, last = 8, 0
    while last < (length := len(orjson.dumps(obj := make(size)))) <= most_bytes:
        yield size, obj
        size, last = size * factor, length


def fill_caches(server: WebhookServer) -> None:
    """Sends more pods than any cache has room for, all different, each nearly as large as a cached pod can be."""
    for make in (SHAPES["selector_keys"], SHAPES["near_misses"]):
        size = next(size for size in count(8, 8) if len(orjson.dumps(make(size + 8))) > LARGE)
        for _ in range(300):
            review(server, "mutate", make(size))


def reviewed(title: str, cluster: list[Json]) -> None:
    with tempfile.TemporaryDirectory() as name:
        policy, nodes = Path(name, "policy.yaml"), Path(name, "nodes.json")
        policy.write_text(POLICY)
        nodes.write_text(json.dumps({"kind": "List", "items": cluster}))
        with WebhookServer("--policy", policy, "--nodes", nodes) as server:
            fill_caches(server)
            print(f"{title:24}{'largest within':>15}{'10x the size':>14}{'slowest':>10}{'at':>10}")
            for shape, make in SHAPES.items():
                rows = [(size, *slowest_way(server, obj)) for size, obj in doubled(make, MOST_BYTES)]
                largest = max((size for size, _, answer in rows if answer == "within"), default=10)
                large, tenth = (
                    min(review(server, "validate", make(n))[0] for _ in range(5))
                    for n in (largest, max(largest // 10, 1))
                )
                size, slowest, _ = max(rows, key=lambda row: row[1])
                print(f"{shape:24}{largest:15,}{large / tenth:13.1f}x{slowest:7.0f} ms{size:10,}")
            for name, selector in BAD_SELECTORS.items():
                claim = dra_objects.claim("c", *[dra_objects.ask(selector)] * 8)
                print(f"{'selector: ' + name:53}{max(review(server, 'mutate', claim)[0] for _ in range(3)):7.0f} ms")
            print(f"peak memory: {server.peak_memory():.0f} MiB\n")


def fill(plane: ControlPlane, shape: str) -> int:
    """Writes one shape into the tenant's namespace, and returns the MiB written.

    The sizes go up fourfold. Each comes 60 times, or as often as makes 12 MiB, which fills the room of most kinds.
    The API server takes minutes over some, so a size gets only a few seconds, and a shape ends at one that takes more.
    """
    written = 0
    for size, obj in doubled(WATCHED_SHAPES[shape], MOST_STORED_BYTES, 4):
        length, deadline = len(orjson.dumps(obj)), time.monotonic() + SECONDS_FOR_A_SIZE
        for number in range(1 if obj["kind"] == "ConfigMap" else min(60, 12 * 2**20 // length)):
            try:
                written += length * create(plane, placed(obj, "tenant", f"{shape.replace('_', '-')}-{size}-{number}"))
            except (ApiError, AssertionError):  # too large for etcd with its managedFields, or a second ConfigMap
                break
            if time.monotonic() > deadline:
                if number == 0:
                    return written // 2**20
                break
    return written // 2**20


def watched() -> None:
    with ControlPlane() as plane:
        policy = plane.folder / "policy.yaml"
        policy.write_text(POLICY)
        plane.add_nodes(*NODES)
        plane.apply(namespace("tenant"), namespace("gpu-policy"))
        define_kinds_of(plane, [CROWDED[0], *(placed(make(1), "tenant") for make in WATCHED_SHAPES.values())])
        for obj in CROWDED:
            plane.api.call("POST", collection_path(obj), obj)
        flags = "--policy", policy, "--kubeconfig", plane.kubeconfig
        with WebhookServer(*flags) as server:
            print(f"{'watched, in turn':24}{'written':>10}{'a neighbour':>14}{'the tenant':>13}{'peak memory':>14}")
            for shape in WATCHED_SHAPES:
                written = fill(plane, shape)
                marker = dra_objects.template(shape.replace("_", "-"), namespace="default")
                create(plane, marker)  # any change makes a new engine, whose first review is the one to time
                subjects = gpus(), job(gpus()), dra_objects.claiming("p", marker)
                others, own = (
                    max(review(server, "validate", placed(subject, where))[0] for subject in subjects)
                    for where in ("neighbour", "tenant")
                )
                print(f"{shape:24}{written:6} MiB{others:11.0f} ms{own:10.0f} ms{server.peak_memory():10.0f} MiB")
            large = [SHAPES["claiming_templates"](500), SHAPES["empty_lists"](2**18), SHAPES["variables"](2**17)]
            slowest = max(review(server, "validate", obj)[0] for obj in large)
            print(f"then large reviews: {slowest:.0f} ms, {server.peak_memory():.0f} MiB")
        with WebhookServer(*flags) as server:
            took = seconds(
                lambda: wait_for(lambda: 'state="starting"} 1' not in server.get("/metrics")[1], "the lists")
            )
            print(f"a new replica has every source {took:.1f} s after it is ready: {server.peak_memory():.0f} MiB")


def main() -> None:
    reviewed("among 20 nodes", NODES)
    reviewed("with pools and claims", NODES + CROWDED)
    watched()


if __name__ == "__main__":
    main()
