"""What one namespace may have, found by putting pods to the engine. It judges nothing itself."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from webhook.engine.engine import Engine
from webhook.engine.verdict import Verdict
from webhook.fleet.fit import run_filters, stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus import supply
from webhook.gpus.resources import NVIDIA_GPU
from webhook.gpus.sharing import COUNT_RESOURCES
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE
from webhook.policy.policy import Rule
from webhook.workloads.annotations import MODELS
from webhook.workloads.workload import read_workload


class _Kind(NamedTuple):
    """What an author can tell apart when asking."""

    title: str
    model: str
    resource: str
    time_shared: bool


class _Tried(NamedTuple):
    verdict: Verdict
    nodes: NodeSet = NO_NODES  # that might take it; none if it is refused
    sure: NodeSet = NO_NODES  # those of them that would


class _Prober:
    def __init__(self, engine: Engine, namespace: str, known: Mapping[str, str] | None, labels: Mapping[str, str]):
        self.fleet, self._engine = engine.fleet, engine
        self._namespace, self._known, self._labels = namespace, known, labels
        self._tried: dict[tuple[str, int, str], _Tried] = {}

    def ask(self, resource: str, amount: int = 1, model: str = "") -> _Tried:
        if (key := (resource, amount, model)) not in self._tried:
            container = {"name": "main", "image": "any", "resources": {"limits": {resource: amount}}}
            metadata = {"labels": self._labels, "annotations": {MODELS: model} if model else {}}
            pod = {"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
            (template,) = read_workload(pod, self._namespace).templates
            verdict = self._engine.judge(template, self._known)
            self._tried[key] = _Tried(verdict)
            if verdict.allowed:
                reasons = run_filters(self.fleet, self._engine.as_scheduled(self._engine.read(template), verdict))
                nodes = self.fleet.index.everything - stopped(reason for reason in reasons if not reason.doubt)
                self._tried[key] = _Tried(verdict, nodes, self.fleet.present - stopped(reasons))
        return self._tried[key]


def read_allowance(
    engine: Engine,
    namespace: str,
    namespace_labels: Mapping[str, str] | None,
    labels: Mapping[str, str],
    start: int = 0,
    out_of_time: Callable[[], bool] = bool,
) -> Json:
    """For pods with these labels. It names no rule that does not match them, and no card that they cannot reach.

    When its time is up, `next` is the `start` of the rest of the models.
    """
    prober, fleet = _Prober(engine, namespace, namespace_labels, labels), engine.fleet
    pod = prober.ask(NVIDIA_GPU).verdict.pod
    offers: list[Json] = []
    notes, rest, kinds = [], {}, _kinds(fleet)
    for position, kind in enumerate(sorted(kinds)[start:], start):
        if position > start and out_of_time():
            rest = {"next": position}
            break
        offers += _offers(prober, kind, kinds[kind])
    if pod and pod.undecided:
        notes.append("The labels of the namespace are not known, so more rules may hold.")
    if not fleet.known:
        notes.append("The webhook does not know the nodes now, so there may be other cards.")
    elif fleet.new_cards:
        notes.append("An autoscaler may add other cards.")
    return {
        "namespace": namespace,
        "mode": engine.policy.mode,
        "models": offers,
        "rules": [_limits(rule) for rule in pod.rules] if pod else [],
        "notes": notes,
        **rest,
    }


def _kinds(fleet: Fleet) -> dict[_Kind, NodeSet]:
    kinds: dict[_Kind, NodeSet] = defaultdict(NodeSet)
    for _, card, members in fleet.groups:
        for resource in fleet.offering.keys() - COUNT_RESOURCES:
            offering = (members & fleet.offering[resource]) - fleet.any_card
            for shared, nodes in ((False, offering - fleet.time_shared), (True, offering & fleet.time_shared)):
                if nodes:
                    kinds[_Kind(card.title, card.name, resource, shared)] |= nodes
    return kinds


def _offers(prober: _Prober, kind: _Kind, nodes: NodeSet) -> Iterator[Json]:
    """Naming a model gets past a default and brings the model's tolerations, so that is tried first."""
    fleet, resource = prober.fleet, kind.resource
    for model in (kind.model, ""):
        smallest = prober.ask(resource, 1, model)
        if reached := smallest.nodes & nodes:
            break
    else:
        return
    reached = reached & smallest.sure or reached
    best = fleet.first(fleet.index.largest(resource, reached))

    def is_too_much(amount: int) -> bool:
        return not prober.ask(resource, amount, model).nodes & reached

    most = supply.largest_pod(resource, best.node, best.card, fleet.policy) or fleet.index.amount(best, resource) // ONE
    if is_too_much(most):
        most = bisect_left(range(1, most), True, key=is_too_much)
    yield {
        "model": kind.model or None,
        "title": kind.title,
        "memoryGB": best.card.memory and best.card.memory[1],
        "resource": resource,
        "unit": supply.unit(resource, best.node, best.card, fleet.policy),
        "largestPod": most if most < supply.UNLIMITED // ONE else None,
        "mustBeNamed": not prober.ask(resource).nodes & reached,
        "live": bool(reached & fleet.live),
        "fit": "fits" if reached & smallest.sure else "unknown",
        "warnings": sorted({f.code for f in smallest.verdict.findings if f.severity == "warning"} - {"fit-unknown"}),
    }


def _limits(rule: Rule) -> Json:
    """In the policy's own words. Its `match` may name other teams, and what it sets shows in the pod."""
    stated = rule.source.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"match", "set"})
    return {**stated, "mode": rule.mode}
