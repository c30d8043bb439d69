"""Gives random pods and fleets to the engine and to a real kube-scheduler, and compares the nodes that each accepts.

The scheduler hands the nodes that pass its filters to an extender. Ours notes them and rejects them all, so the exact
set is known, nothing is ever bound, and every pod is judged on empty nodes.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import jsonpatch

from dev.control_plane import ControlPlane
from dev.process import Process
from dev.programs import program
from dev.seeded import Seeded
from webhook.cluster.api import ApiError
from webhook.engine.engine import Engine, Verdict
from webhook.engine.placement.mutation import write_patch
from webhook.fleet.snapshot import Snapshot
from webhook.policy.loader import load_policy
from webhook.workloads.workload import read_workload

Json = dict[str, Any]

GPU, PRODUCT, HUGE_PAGES = "nvidia.com/gpu", "nvidia.com/gpu.product", "hugepages-2Mi"
PODS_FOR_EACH_FLEET = 25
PRODUCTS = {"t4": "Tesla-T4", "a100": "NVIDIA-A100-SXM4-80GB", "l4": "NVIDIA-L4"}
LABELS = {"zone": ["a", "b", ""], "tier": ["1", "2", "02", "10", "x"], "example.com/disk": ["ssd", "hdd"]}
EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"]
TAINT_KEYS, TAINT_VALUES = ["team", "spot", GPU], ["", "a", "b"]
OVERHEADS = {"light": {"cpu": "1m", "memory": "1"}, "heavy": {"cpu": "1", "memory": "1Gi"}}
# Sums of what containers ask for land on, just under and just over what nodes have.
ASKED = {
    "cpu": ["0", "100u", "1500u", "0.5", "999500u", "1", "1000001u", "2", "2e0", 3],
    "memory": ["0", "500m", "1", "1G", "1Gi", "1073741823500m", "2Gi", "2147483649", "4Gi"],
    "ephemeral-storage": ["1Gi", "5Gi"],
    HUGE_PAGES: ["2Mi", "4Mi"],
    "example.com/nic": [0, 1, "2"],
}
OFFERED = {
    "cpu": ["2", "2999500u", "3", "4", "4001m", "8", "16"],
    "memory": ["2Gi", "4294967295500m", "4Gi", "4294967297", "8Gi", "16Gi"],
    "ephemeral-storage": [None, "5Gi", "20Gi", "20Gi"],
    HUGE_PAGES: [None, "4Mi", "1Gi", "1Gi"],
    "example.com/nic": [None, "1", "4", "4"],
    "pods": ["0", "1", *["110"] * 18],
}


class Generator(Seeded):
    def fleet(self, name: str) -> list[Json]:
        return [self._node(f"{name}-{number}") for number in range(self._between(3, 8))]

    def _node(self, name: str) -> Json:
        labels = {key: self._pick(values) for key, values in LABELS.items() if self._chance(0.75)}
        has = {resource: amount for resource, amounts in OFFERED.items() if (amount := self._pick(amounts))}
        if self._chance(0.9):
            has[GPU] = self._pick(["1", "2", "4", "8", "8"])
            if self._chance(0.9):
                labels[PRODUCT] = self._pick([*PRODUCTS.values()])
        taints = [
            {"key": key, "value": self._pick(TAINT_VALUES), "effect": self._pick(EFFECTS)}
            for key in TAINT_KEYS
            if self._chance(0.25)
        ]
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}},
            "spec": {"taints": taints},
            "status": {"capacity": has, "allocatable": has},
        }

    def pod(self, name: str, node_names: list[str]) -> Json:
        spec: Json = {
            "containers": [self._container(f"main-{i}", gpu=i == 0) for i in range(self._between(1, 2))],
            "initContainers": [
                self._container(f"init-{i}") | ({"restartPolicy": "Always"} if self._chance(0.5) else {})
                for i in range(self._pick([0, 0, 1, 2, 3]))
            ],
            "tolerations": [self._toleration() for _ in range(self._between(0, 3))],
        }
        if self._chance(0.25):
            spec["resources"] = self._pod_level()
        if self._chance(0.2):
            spec["runtimeClassName"] = runtime = self._pick([*OVERHEADS])
            spec["overhead"] = OVERHEADS[runtime]
        if self._chance(0.2):
            key = self._pick([*LABELS])
            spec["nodeSelector"] = {key: self._pick(LABELS[key])}
        if self._chance(0.6):
            terms = {"nodeSelectorTerms": [self._term(node_names) for _ in range(self._between(1, 3))]}
            spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        metadata: Json = {"name": name}
        if self._chance(0.25):
            key = self._pick(["gpu-policy/models", "gpu-policy/exclude-models"])
            metadata["annotations"] = {key: ", ".join(self._random.sample([*PRODUCTS], self._between(1, 2)))}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _container(self, name: str, gpu: bool = False) -> Json:
        resources: Json = {"limits": {}, "requests": {}}
        for resource in ("cpu", "memory"):
            if self._chance(0.6):
                resources[self._pick(["limits", "requests"])][resource] = self._pick(ASKED[resource])
            if resource in resources["requests"] and self._chance(0.2):
                resources["limits"][resource] = {"cpu": "64", "memory": "1Ti"}[resource]
        for resource in ("ephemeral-storage", HUGE_PAGES, "example.com/nic"):
            if self._chance(0.06):
                resources["limits"][resource] = self._pick(ASKED[resource])
        if gpu or self._chance(0.25):
            resources["limits"][GPU] = count = self._pick([1, 1, "1", "1000m", "2", 4])
            if self._chance(0.3):
                resources["requests"][GPU] = count
        return {"name": name, "image": "example/app", "resources": resources}

    def _pod_level(self) -> Json:
        resources: Json = {"limits": {}, "requests": {}}
        for resource, amounts in (("cpu", ["3", "4", "4000001u", "8", "64"]), ("memory", ["4Gi", "8Gi", "1Ti"])):
            for side in resources.values():
                if self._chance(0.45):
                    side[resource] = self._pick(amounts)
        if self._chance(0.15):
            resources["limits"][HUGE_PAGES] = self._pick(["4Mi", "8Mi"])
        return resources

    def _toleration(self) -> Json:
        toleration = {"effect": self._pick(["", "", *EFFECTS])}
        if self._chance(0.15):
            return toleration | {"operator": "Exists"}
        toleration |= {"key": self._pick(TAINT_KEYS), "operator": self._pick(["Exists", "Equal", ""])}
        return toleration if toleration["operator"] == "Exists" else toleration | {"value": self._pick(TAINT_VALUES)}

    def _term(self, node_names: list[str]) -> Json:
        if self._chance(0.12):
            return self._pick([{}, {"matchExpressions": []}])
        term = {"matchExpressions": [self._expression(node_names) for _ in range(self._pick([0, 1, 1, 1, 2]))]}
        if self._chance(0.25) or not term["matchExpressions"]:
            operator, name = self._pick(["In", "NotIn"]), self._pick([*node_names, "missing"])
            term["matchFields"] = [{"key": "metadata.name", "operator": operator, "values": [name]}]
        return term

    def _expression(self, node_names: list[str]) -> Json:
        operator = self._pick(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
        if operator in ("Gt", "Lt"):
            return {"key": "tier", "operator": operator, "values": [self._pick(["0", "1", "2", "03", "10", "x"])]}
        labels = {**LABELS, PRODUCT: [*PRODUCTS.values()], "kubernetes.io/hostname": node_names}
        key = self._pick([*labels])
        values = self._random.sample(labels[key], self._between(1, 2)) if operator in ("In", "NotIn") else []
        return {"key": key, "operator": operator, "values": values}


@dataclass
class Comparison:
    verdicts: Counter[str] = field(default_factory=Counter)
    fleets: int = 0
    pairs: int = 0  # of a pod and a node of its fleet
    disagreements: list[str] = field(default_factory=list)


@dataclass
class _Case:
    pod: Json
    nodes: list[Json]
    engine: Engine
    verdicts: dict[str, Verdict]


def compare(plane: ControlPlane, pods: int, seed: int) -> Comparison:
    plane.stop_scheduler()  # the one that is asked has a configuration of its own
    generator, policy, result = Generator(seed), load_policy(None), Comparison()
    cases: list[_Case] = []
    for name, overhead in OVERHEADS.items():
        runtime = {"metadata": {"name": name}, "handler": name, "overhead": {"podFixed": overhead}}
        plane.api.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime)
    while len(cases) < pods:
        result.fleets += 1
        nodes, snapshot = generator.fleet(f"fleet{result.fleets}"), Snapshot()
        plane.add_nodes(*nodes)
        for node in nodes:
            snapshot.add(node)
        engine = Engine(policy, snapshot)
        while len(cases) < min(pods, result.fleets * PODS_FOR_EACH_FLEET):
            pod = generator.pod(f"pod-{len(cases)}", [*snapshot.nodes])
            if verdicts := _submit(plane, engine, pod):
                cases.append(_Case(pod, nodes, engine, verdicts))
    accepted = ask_scheduler(plane)
    for case in cases:
        _score(case, accepted.get(case.pod["metadata"]["name"], set()), result)
    return result


def _submit(plane: ControlPlane, engine: Engine, pod: Json) -> dict[str, Verdict]:
    """The verdicts on the pod as `check` and as the webhook see it. None if the API server finds it invalid."""
    written = engine.judge(read_workload(pod, "default").templates[0], {})
    assert written.mutation
    try:
        # A refused pod gets the additions too, because the verdict is on the pod as patched.
        stored = plane.create_pod(jsonpatch.apply_patch(pod, write_patch(written.mutation, written.template)))
    except ApiError as error:
        if error.status != 422:
            raise
        return {}
    return {
        "as written": written,
        "as stored": engine.judge(read_workload(stored, "default").templates[0], {}, final=True),
    }


def _score(case: _Case, accepted: set[str], result: Comparison) -> None:
    theirs = sorted(accepted & {node["metadata"]["name"] for node in case.nodes})
    expected = "fits" if theirs else "never"
    result.verdicts[expected] += 1
    result.pairs += len(case.nodes)
    for form, verdict in case.verdicts.items():
        assert verdict.fit
        ours = sorted(each.node.name for each in case.engine.fleet.candidates_in(verdict.fit.nodes))
        if (verdict.fit.verdict, ours, verdict.allowed) != (expected, theirs, bool(theirs)):
            result.disagreements.append(
                f"{form}: {verdict.fit.verdict} on {ours}, but kube-scheduler accepts {theirs}\n"
                f"{json.dumps(case.pod)}\n{json.dumps(case.nodes)}"
            )


def ask_scheduler(plane: ControlPlane) -> dict[str, set[str]]:
    """The nodes that pass the filters, by pod. It starts last, so that it knows every node before the first pod."""
    accepted: dict[str, set[str]] = {}

    def is_done() -> bool:
        pods = plane.api.items("/api/v1/namespaces/default/pods")
        return all(any(c.get("status") == "False" for c in p["status"].get("conditions", ())) for p in pods)

    with _extender(accepted) as url:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 500, "burst": 500},
            "leaderElection": {"leaderElect": False},
            "percentageOfNodesToScore": 100,
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "60s"}],
        }
        path = plane.folder / "scheduler.json"
        path.write_text(json.dumps(config))
        command = [program("kube-scheduler"), f"--config={path}", "--secure-port=0"]
        scheduler = Process(command, plane.folder / "scheduler.log")
        try:
            scheduler.wait_until(is_done, "every pod was judged", seconds=600)
        finally:
            scheduler.stop()
    return accepted


@contextmanager
def _extender(accepted: dict[str, set[str]]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            accepted[request["Pod"]["metadata"]["name"]] = set(request["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
