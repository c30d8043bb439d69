"""Finds the cards, rules, exceptions and reservations that one namespace has, by putting pods to the engine."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import Alternative
from webhook.dra.products import Product
from webhook.dra.restriction import write_selector
from webhook.engine.claims.pod_claims import with_applied_claims
from webhook.engine.context import GpuPodContext
from webhook.engine.engine import Engine, never
from webhook.engine.verdict import Verdict
from webhook.fleet.fit import run_filters, stopped, surely_stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.base import NVIDIA_GPU, Card
from webhook.gpus.sharing import COUNT_RESOURCES
from webhook.gpus.sharing.mig import slice_size
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE, format_short
from webhook.policy.policy import Match, Rule
from webhook.text import listed
from webhook.workloads.metadata import MODELS
from webhook.workloads.workload import read_workload

_TEMPLATE = "gpu-policy-question"
# This is asked for where a node's amount is not known, as under a NodeOverlay. Bytes of memory stay below it.
_ENDLESS = 2**40


def read_allowance(
    engine: Engine,
    namespace: str,
    namespace_labels: Mapping[str, str] | None,
    labels: Mapping[str, str],
    start: int = 0,
    out_of_time: Callable[[], bool] = never,
) -> Json:
    """Returns the answer to `can-i` for pods with these labels, as JSON.

    It names no rule that does not match them, and no card that they cannot reach. When its time is up, `next` is the
    `start` of the rest of the models.
    """
    prober, fleet = Prober(engine, namespace, namespace_labels, labels), engine.fleet
    plain = prober.ask(Ask(NVIDIA_GPU)).verdict
    context = plain.context
    offers: list[Json] = []
    notes, rest, kinds = [], {}, _card_kinds(fleet)
    for position, (kind, nodes) in enumerate(kinds[start:], start):
        if position > start and out_of_time():
            rest = {"next": position}
            break
        if offer := _offer(prober, kind, nodes):
            offers.append(offer)
    # Only the codes are given, because a message may name another team's reservation.
    if codes := {finding.code for finding in plain.findings if finding.severity == "error"} - {"never-fits"}:
        notes.append(f"A pod with one {NVIDIA_GPU} is refused as {listed(sorted(codes))}. `check --server` says why.")
    if context and context.undecided:
        notes.append("The labels of the namespace are not known, so more rules may hold.")
    if not fleet.known:
        notes.append("The webhook does not know the nodes now, so there may be other cards.")
    elif fleet.unknown.card:
        notes.append("An autoscaler may add other cards.")
    return {
        "namespace": namespace,
        "mode": engine.policy.mode,
        "models": offers,
        "rules": [_limits(rule) for rule in context.rules] if context else [],
        "exceptions": list(_exceptions(prober, context)) if context else [],
        "reservations": [each.name for each in context.owns if prober.matches(each)] if context else [],
        "guardOrdinaryPods": engine.policy.source.guard_ordinary_pods,
        "help": engine.policy.source.help,
        "notes": notes,
        **rest,
    }


def _limits(rule: Rule) -> Json:
    """Returns a rule's limits and its mode, in the policy's own words.

    Its `match` is left out because it may name other teams, and its `set` because that shows in the pod.
    """
    stated = rule.source.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"match", "set"})
    written = {key: write(stated[key]) for key, write in _AS_WRITTEN.items() if key in stated}
    return {**stated, **written, "mode": rule.mode}


def _duration(seconds: int) -> str:
    """Returns the seconds as a policy writes them, such as "1h30m"."""
    parts = zip((seconds // 3600, seconds // 60 % 60, seconds % 60), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number)


_AS_WRITTEN: dict[str, Callable[[Any], object]] = {
    "maxGpuMemory": "{:g}GB".format,
    "maxPerGpu": lambda amounts: {name: format_short(amount) for name, amount in amounts.items()},
    "maxRuntime": _duration,
}


def _exceptions(prober: "Prober", context: GpuPodContext) -> Iterator[Json]:
    """Yields the exceptions in force, each with the rules that it lifts here. It may lift others elsewhere."""
    own = {rule.name for rule in context.policy.rules if prober.matches(rule)}
    for exception in context.exceptions:
        if prober.matches(exception) and not context.policy.has_ended(exception):
            source = exception.source
            lifted = [name for name in source.rules if name in own]
            yield {"rules": lifted, "until": source.until, "reason": source.reason}


class Ask(NamedTuple):
    """What a trial pod asks for: a resource, or devices of a class through a claim."""

    resource: str = ""
    device_class: str = ""
    selector: str = ""
    model: str = ""
    amount: int = 1


class CardKind(NamedTuple):
    """A kind of card that an author can tell from others when asking."""

    title: str
    ask: Ask
    time_shared: bool = False
    products: frozenset[Product] = frozenset()


class Tried(NamedTuple):
    """The verdict on a trial pod, and where it could run."""

    verdict: Verdict
    nodes: NodeSet = NO_NODES  # that might take it; none if it is refused
    sure: NodeSet = NO_NODES  # those of them that would


class Prober:
    """Puts trial pods with the given labels to the engine, in one namespace, and remembers the results."""

    def __init__(
        self, engine: Engine, namespace: str, namespace_labels: Mapping[str, str] | None, labels: Mapping[str, str]
    ) -> None:
        self.fleet, self._engine = engine.fleet, engine
        self._namespace, self._namespace_labels, self._labels = namespace, namespace_labels, labels
        self._tried: dict[Ask, Tried] = {}

    def ask(self, ask: Ask) -> Tried:
        if ask not in self._tried:
            self._tried[ask] = self._try(ask)
        return self._tried[ask]

    def _try(self, ask: Ask) -> Tried:
        engine = self._engine
        container: Json = {"name": "main", "image": "any"}
        spec: Json = {"containers": [container]}
        metadata = {"labels": self._labels, "annotations": {MODELS: ask.model} if ask.model else {}}
        if ask.device_class:
            template = _claim_template(ask, metadata.pop("annotations"))
            engine = engine.with_fleet(with_applied_claims(engine.fleet, [template], self._namespace))
            container["resources"] = {"claims": [{"name": "gpu"}]}
            spec["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": _TEMPLATE}]
        else:
            container["resources"] = {"limits": {ask.resource: ask.amount}}
        workload = read_workload({"kind": "Pod", "metadata": metadata, "spec": spec}, self._namespace)
        namespaces = {} if self._namespace_labels is None else {self._namespace: self._namespace_labels}
        (verdict,) = engine.judge_workload(workload, namespaces)
        if not verdict.allowed:
            return Tried(verdict)
        fleet = engine.fleet
        reasons = run_filters(fleet, engine.as_scheduled(engine.read(workload.templates[0]), verdict))
        possible = fleet.index.everything - surely_stopped(reasons)
        return Tried(verdict, possible, fleet.certain - stopped(reasons))

    def matches(self, match: Match) -> bool:
        """Returns whether it surely matches the pods. It is False where that depends on unknown namespace labels."""
        return bool(match.applies(self._namespace, self._namespace_labels, self._labels))


def _claim_template(ask: Ask, annotations: Mapping[str, str]) -> Json:
    """Returns a ResourceClaimTemplate for the devices that are asked for."""
    selectors = [{"cel": {"expression": ask.selector}}] if ask.selector else []
    exactly = {"deviceClassName": ask.device_class, "count": ask.amount, "selectors": selectors}
    claim_spec = {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": _TEMPLATE},
        "spec": {"metadata": {"annotations": annotations}, "spec": claim_spec},
    }


def _card_kinds(fleet: Fleet) -> list[tuple[CardKind, NodeSet]]:
    """Returns each kind of card in the fleet with its nodes, in a fixed order."""
    kinds: dict[CardKind, NodeSet] = defaultdict(NodeSet)
    for kind, nodes in (*_advertised(fleet), *_published(fleet)):
        if nodes:
            kinds[kind] |= nodes
    return sorted(kinds.items(), key=lambda item: item[0][:3])


def _advertised(fleet: Fleet) -> Iterator[tuple[CardKind, NodeSet]]:
    """Yields the kinds of card that nodes offer as extended resources, each with its nodes."""
    for _, card, with_card in fleet.card_groups:
        for resource in fleet.offering.keys() - COUNT_RESOURCES:
            nodes, ask = (with_card & fleet.offering[resource]) - fleet.any_card, Ask(resource, model=card.name)
            yield CardKind(card.title, ask), nodes - fleet.time_shared
            yield CardKind(card.title, ask, time_shared=True), nodes & fleet.time_shared


def _published(fleet: Fleet) -> Iterator[tuple[CardKind, NodeSet]]:
    """Yields the kinds of card that DRA drivers publish, each with its nodes.

    Each DRA device goes by one class that selects it: the driver's own, if there is one.
    """
    devices, budget = fleet.devices, Budget()
    class_of: dict[Product, str] = {}
    for name in sorted(devices.classes.named, key=lambda name: (not name.endswith((".nvidia.com", ".amd.com")), name)):
        if len(class_of) < len(devices.cards):
            with suppress(Undecided):
                selected = devices.classes.products(Alternative(name, name, (), 1, ()), budget)
                class_of = dict.fromkeys(selected, name) | class_of
    alike: dict[tuple[str, str, str, str], set[Product]] = defaultdict(set)
    for product, name in class_of.items():
        alike[devices.cards[product].title, devices.cards[product].name, name, product.driver].add(product)
    for (title, model, name, driver), products in alike.items():
        selector = write_selector(driver, {each: each in products for each in devices.cards}, closed=True)
        nodes = devices.named(node for node, gpus in devices.gpus.items() if not products.isdisjoint(gpus))
        yield CardKind(title, Ask("", name, selector, model), products=frozenset(products)), nodes


def _offer(prober: Prober, kind: CardKind, nodes: NodeSet) -> Json | None:
    """Returns the answer's entry for a kind of card, or None if the pods can reach none of its nodes.

    Naming a model gets past a default and brings the model's tolerations, so that is tried first.
    """
    for ask in (kind.ask, kind.ask._replace(model="")):
        smallest = prober.ask(ask)
        if reached := smallest.nodes & nodes:
            break
    else:
        return None
    fleet, reached = prober.fleet, (reached & smallest.sure) or reached

    def is_too_much(amount: int) -> bool:
        return not prober.ask(ask._replace(amount=amount)).nodes & reached

    card, unit, most = _on_the_largest(fleet, kind, reached)
    most = min(most, _ENDLESS)
    if is_too_much(most):
        most = bisect_left(range(1, most), True, key=is_too_much)
    unenforced = [finding for finding in smallest.verdict.findings if finding.action(fleet.policy) == "deny"]
    return {
        "model": kind.ask.model or None,
        "title": kind.title,
        "memoryGB": slice_size(ask.resource) or (card.memory[1] if card.memory else None),
        "resource": ask.resource or None,
        "deviceClass": ask.device_class or None,
        "unit": unit,
        "largestPod": most if most < _ENDLESS else None,
        "mustBeNamed": not prober.ask(ask._replace(model="", selector="")).nodes & reached,
        "live": bool(reached & fleet.live),
        "fit": "fits" if reached & smallest.sure else "unknown",
        "warnings": sorted({each.code for each in unenforced if each.severity == "warning"}),
    }


def _on_the_largest(fleet: Fleet, kind: CardKind, nodes: NodeSet) -> tuple[Card, str, int]:
    """Returns the card, the unit, and the most that one pod could have on these nodes if no rule said otherwise."""
    if kind.products:
        card, gpus = fleet.devices.cards[min(kind.products)], fleet.devices.gpus
        counts = (sum(gpus[each.node.name].get(p, 0) for p in kind.products) for each in fleet.candidates_in(nodes))
        return card, "slices" if card.sliced else "cards", max(counts)
    resource = kind.ask.resource
    best = fleet.first(fleet.index.largest(resource, nodes))
    most = best.gpus.largest_pod(resource) or fleet.index.amount(best, resource) // ONE
    return best.card, best.gpus.unit(resource), most
