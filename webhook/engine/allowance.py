"""What one namespace may have, found by putting pods to the engine. It judges nothing itself."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from webhook.engine.engine import Engine
from webhook.engine.gpu_pod import GpuPod
from webhook.engine.verdict import Verdict
from webhook.fleet.fit import run_filters, stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus import supply
from webhook.gpus.resources import NVIDIA_GPU
from webhook.gpus.sharing import COUNT_RESOURCES
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE, format_short
from webhook.policy.policy import Match, Rule
from webhook.text import listed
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
            workload = read_workload(pod, self._namespace)
            namespaces = {} if self._known is None else {self._namespace: self._known}
            (template,), (verdict,) = workload.templates, self._engine.judge_workload(workload, namespaces)
            self._tried[key] = _Tried(verdict)
            if verdict.allowed:
                reasons = run_filters(self.fleet, self._engine.as_scheduled(self._engine.read(template), verdict))
                nodes = self.fleet.index.everything - stopped(reason for reason in reasons if not reason.doubt)
                self._tried[key] = _Tried(verdict, nodes, self.fleet.present - stopped(reasons))
        return self._tried[key]

    def matches(self, match: Match) -> bool:
        """Not where it only might, for want of the namespace's labels."""
        return bool(match.applies(self._namespace, self._known, self._labels))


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
    plain = prober.ask(NVIDIA_GPU).verdict
    pod = plain.pod
    offers: list[Json] = []
    notes, rest, kinds = [], {}, _kinds(fleet)
    for position, kind in enumerate(sorted(kinds)[start:], start):
        if position > start and out_of_time():
            rest = {"next": position}
            break
        offers += _offers(prober, kind, kinds[kind])
    # Only the codes: a message may name another team's reservation.
    if codes := {finding.code for finding in plain.findings if finding.severity == "error"} - {"never-fits"}:
        notes.append(f"A pod with one {NVIDIA_GPU} is refused as {listed(sorted(codes))}. `check --server` says why.")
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
        "exceptions": list(_exceptions(prober, pod)) if pod else [],
        "reservations": [each.name for each in pod.owns if prober.matches(each)] if pod else [],
        "guardOrdinaryPods": engine.policy.source.guard_ordinary_pods,
        "help": engine.policy.source.help,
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
    unenforced = [finding for finding in smallest.verdict.findings if finding.action(fleet.policy) == "deny"]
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
        "warnings": sorted({each.code for each in unenforced if each.severity == "warning"}),
    }


def _limits(rule: Rule) -> Json:
    """In the policy's own words. Its `match` may name other teams, and what it sets shows in the pod."""
    stated = rule.source.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"match", "set"})
    written = {key: write(stated[key]) for key, write in _AS_WRITTEN.items() if key in stated}
    return {**stated, **written, "mode": rule.mode}


def _duration(seconds: int) -> str:
    parts = zip((seconds // 3600, seconds // 60 % 60, seconds % 60), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number)


_AS_WRITTEN: dict[str, Callable[[Any], object]] = {
    "maxGpuMemory": "{:g}GB".format,
    "maxPerGpu": lambda amounts: {name: format_short(amount) for name, amount in amounts.items()},
    "maxRuntime": _duration,
}


def _exceptions(prober: _Prober, pod: GpuPod) -> Iterator[Json]:
    """One exception may also lift rules that hold only elsewhere."""
    own = {rule.name for rule in pod.policy.rules if prober.matches(rule)}
    for exception in pod.exceptions:
        if prober.matches(exception) and not pod.policy.has_ended(exception):
            source = exception.source
            lifted = [name for name in source.rules if name in own]
            yield {"rules": lifted, "until": source.until, "reason": source.reason}
