"""Gives random replicas with anti-affinity, affinity, host ports and spread to a real kube-scheduler.

The engine is then asked about a gang of exactly the pods that were placed, which it must not object to. All the cases
share one cluster: each has nodes and topology keys of its own.
"""

import json
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jsonpatch

from dev.control_plane import ControlPlane
from dev.process import wait_for
from dev.seeded import Seeded
from webhook.engine.engine import Engine
from webhook.fleet.snapshot import Snapshot
from webhook.policy.loader import load_policy
from webhook.workloads.workload import read_workload

Json = dict[str, Any]

GPU, HOSTNAME, REQUIRED = "nvidia.com/gpu", "kubernetes.io/hostname", "requiredDuringSchedulingIgnoredDuringExecution"
RULES = ("pod anti-affinity", "pod affinity", "host port", "topology spread")
_QUIET_SECONDS = 3  # a pod that found no node is tried again after a second or two, if another was placed meanwhile


class Case(NamedTuple):
    name: str
    nodes: list[Json]
    templates: dict[str, Json]  # by role
    replicas: dict[str, int]


class Generator(Seeded):
    def case(self, name: str) -> Case:
        """Returns a small fleet, and one or two roles that mostly have the same rules."""
        nodes = [self._node(name, number) for number in range(self._between(3, 5))]
        roles, rules = self._pick([["a"], ["a"], ["a", "b"]]), self._rules(name)
        if roles[1:] and self._chance(0.25):  # each role shuns only the other
            term = {"topologyKey": self._pick([HOSTNAME, f"{name}/zone"]), "mismatchLabelKeys": ["role"]}
            rules = {"affinity": {"podAntiAffinity": {REQUIRED: [term | {"labelSelector": {}}]}}}
        templates = {
            role: self._template(name, role, rules if self._chance(0.7) else self._rules(name)) for role in roles
        }
        return Case(name, nodes, templates, {role: self._pick([1, 4, 7] if roles[1:] else [7]) for role in roles})

    def _node(self, case: str, number: int) -> Json:
        name, cards = f"{case}-{number}", self._pick([2, 4, 8] if number == 0 else [0, 0, 1, 2, 4, 8])
        labels = {HOSTNAME: name, "case": case, f"{case}/host": name, "cards": "yes" if cards else "no"}
        if self._chance(0.85):
            labels[f"{case}/zone"] = self._pick("xyz")
        # The engine counts a tainted node's cards as room, since a template may gain tolerations. So few are tainted.
        is_tainted = number and self._chance(0.05 if cards else 0.5)
        return _node(name, labels, cards, [{"key": "team", "effect": "NoSchedule"}] if is_tainted else [])

    def _template(self, case: str, role: str, rules: Json) -> Json:
        spec = dict(rules)
        container = {"name": "main", "image": "example/app", "ports": spec.pop("ports", [])}
        spec["containers"] = [container | {"resources": {"limits": {GPU: self._pick([1, 1, 2])}}}]
        spec["nodeSelector"] = {"case": case} | spec.get("nodeSelector", {})
        return {"metadata": {"labels": {"app": case, "role": role}}, "spec": spec}

    def _rules(self, case: str) -> Json:
        """Returns one kind of rule, or sometimes two. With more, the tightest would hide the rest."""
        rules: Json = {"affinity": {}}
        kinds = self._random.sample(
            ["podAntiAffinity", "podAffinity", "spread", "spread", "ports"], self._pick([1, 1, 2])
        )
        for kind in ("podAntiAffinity", "podAffinity"):
            if kind in kinds:
                rules["affinity"][kind] = {REQUIRED: [self._term(case) for _ in range(self._pick([1, 1, 2]))]}
        if "spread" in kinds:
            keys = self._random.sample([f"{case}/zone", f"{case}/host"], self._pick([1, 1, 2]))
            rules["topologySpreadConstraints"] = [self._constraint(case, key) for key in keys]
        if "ports" in kinds:
            rules |= self._ports()
        if self._chance(0.3):
            rules["nodeSelector"] = {"cards": "yes"}
        return rules

    def _selector(self, case: str) -> Json:
        """Returns the fields that say which pods a term or a constraint is about."""
        role = {"key": "role", "operator": self._pick(["In", "NotIn"]), "values": [self._pick("ab")]}
        own = {"matchLabels": {"app": case}}
        if self._chance(0.15):
            return self._pick([{}, {"labelSelector": {}}, {"labelSelector": {"matchLabels": {"app": "other"}}}])
        if self._chance(0.2):
            return {"labelSelector": own, "matchLabelKeys": [self._pick(["role", "absent"])]}
        return {"labelSelector": own | {"matchExpressions": [role] if self._chance(0.3) else []}}

    def _term(self, case: str) -> Json:
        term = {"topologyKey": self._pick([HOSTNAME, f"{case}/zone"]), **self._selector(case)}
        if [*term][1:] == ["labelSelector"] and "role" not in json.dumps(term) and self._chance(0.2):
            term["mismatchLabelKeys"] = ["role"]
        if self._chance(0.2):
            term |= self._pick([{"namespaces": ["default"]}, {"namespaces": ["other"]}, {"namespaceSelector": {}}])
        return term

    def _constraint(self, case: str, key: str) -> Json:
        constraint = {"topologyKey": key, "maxSkew": self._pick([1, 1, 2]), **self._selector(case)}
        if self._chance(0.1):
            return constraint | {"whenUnsatisfiable": "ScheduleAnyway"}
        optional = {"minDomains": self._between(2, 4), "nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor"}
        chosen = {name: value for name, value in optional.items() if self._chance(0.3)}
        return constraint | chosen | {"whenUnsatisfiable": "DoNotSchedule"}

    def _ports(self) -> Json:
        port = {"containerPort": self._pick([80, 80, 81]), "protocol": self._pick(["TCP", "TCP", "UDP"])}
        if self._chance(0.4):
            return {"hostNetwork": self._chance(0.8), "ports": [port]}
        port |= {"hostPort": port["containerPort"], "hostIP": self._pick(["", "0.0.0.0", "127.0.0.1", "127.0.0.2"])}
        if self._chance(0.7):
            return {"ports": [port]}
        init = {"name": "init", "image": "example/app", "ports": [port]}
        return {"initContainers": [init | ({"restartPolicy": "Always"} if self._chance(0.5) else {})]}


@dataclass
class Comparison:
    # Of the cases in which some pods found no node, the severity of what the engine says of one pod more.
    short: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)  # how many of those findings name each of RULES
    pods: int = 0
    disagreements: list[str] = field(default_factory=list)


def compare(plane: ControlPlane, cases: int, seed: int) -> Comparison:
    """Returns how the engine's bounds compare with what the cluster's scheduler places."""
    generator, policy, result = Generator(seed), load_policy(None), Comparison()
    made = [generator.case(f"case{number}") for number in range(cases)]
    plane.add_nodes(*(node for case in made for node in case.nodes))
    _wait_until_nodes_are_known(plane)
    engines = {}
    for case in made:
        snapshot = Snapshot()
        for node in case.nodes:
            snapshot.add(node)
        engines[case.name] = Engine(policy, snapshot)
        _create_pods(plane, engines[case.name], case)
    placed = _placed(plane)
    for case in made:
        counts = {role: placed[case.name, role] for role in case.templates}
        result.pods += sum(case.replicas.values())
        if said := _objections(engines[case.name], case, counts):
            result.disagreements.append(f"kube-scheduler placed {counts}, but: {said}\n{json.dumps(case)}")
        if role := next((role for role in counts if counts[role] < case.replicas[role]), None):
            said = _objections(engines[case.name], case, counts | {role: counts[role] + 1})
            result.short[min(said, default="nothing")] += 1
            result.causes.update(rule for rule in RULES if rule in " ".join(said.values()).lower())
    return result


def _node(name: str, labels: Json, cards: int, taints: list[Json]) -> Json:
    has = {"cpu": "32", "memory": "64Gi", "pods": "110"} | ({GPU: str(cards)} if cards else {})
    fields = {"spec": {"taints": taints}, "status": {"capacity": has, "allocatable": has}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, **fields}


def _wait_until_nodes_are_known(plane: ControlPlane) -> None:
    """Waits for a pod to be bound to a last node. A scheduler that had missed a domain would place too many."""
    plane.add_nodes(_node("last", {"case": "last"}, 0, []))
    spec = {"nodeSelector": {"case": "last"}, "containers": [{"name": "main", "image": "example/app"}]}
    plane.create_pod({"metadata": {"name": "probe", "labels": {"app": "probe", "role": "a"}}, "spec": spec})
    plane.bound_node("probe")


def _create_pods(plane: ControlPlane, engine: Engine, case: Case) -> None:
    """Creates the pods of each role, with our additions."""
    for role, template in case.templates.items():
        pod = {"apiVersion": "v1", "kind": "Pod", **template}
        pod = jsonpatch.apply_patch(pod, engine.judge(read_workload(pod, "default").templates[0], {}).patch)
        for number in range(case.replicas[role]):
            plane.create_pod(pod | {"metadata": pod["metadata"] | {"name": f"{case.name}-{role}-{number}"}})


def _placed(plane: ControlPlane) -> Counter[tuple[str, str]]:
    """Returns the number of bound pods of each case and role, once every pod was tried and no more are bound."""
    placed: Counter[tuple[str, str]] = Counter()

    def has_settled() -> bool:
        nonlocal placed
        time.sleep(_QUIET_SECONDS)
        pods = list(plane.api.items("/api/v1/namespaces/default/pods"))
        bound = (pod["metadata"]["labels"] for pod in pods if pod["spec"].get("nodeName"))
        before, placed = placed, Counter((labels["app"], labels["role"]) for labels in bound)
        return placed == before and all(pod["status"].get("conditions") for pod in pods)

    wait_for(has_settled, "the scheduler to settle", seconds=600)
    return placed


def _objections(engine: Engine, case: Case, counts: dict[str, int]) -> dict[str, str]:
    """Returns a message of each severity that the engine has for a gang with so many pods of each role."""
    tasks = [{"replicas": count, "template": case.templates[role]} for role, count in counts.items() if count]
    job = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": {"tasks": tasks}}
    verdicts = engine.judge_workload(read_workload(job, "default"), {})
    return {finding.severity: finding.message for verdict in verdicts for finding in verdict.findings}
