"""For one pod: every node, best first, with what stops the pod there or whether there is room."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from webhook.autoscalers.karpenter.node_groups import LaunchTemplate
from webhook.cli.results import Result
from webhook.commands.explain.binpack import Binpack
from webhook.commands.explain.live import state_json
from webhook.engine.checks.pod.request_form import MALFORMED
from webhook.engine.engine import Engine
from webhook.fleet.candidates import ORIGINS, Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.policy import RuledOut
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.fit import run_filters
from webhook.fleet.shapes import group_by_shape
from webhook.gpus.base import UNLIMITED
from webhook.gpus.resources import NVIDIA_GPU
from webhook.gpus.sharing import CARD_LIMITS
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE, format_short
from webhook.running.owners import Ref
from webhook.running.usage import Allocation, held_devices

_MOST_AMOUNTS = 4  # of what is free, that get a row each


class Shortage(NamedTuple):
    """Why a node that fits has no room."""

    resource: str = ""  # none where the node takes no pods at all
    free: int = 0


class NodeFit(NamedTuple):
    """Whether one node takes the pod."""

    name: str
    candidate: Candidate
    reasons: tuple[Reason, ...]
    room: bool | None  # None: allocation is not known
    busy: Shortage | None = None
    score: float | None = None

    @property
    def is_sure(self) -> bool:
        return not (self.reasons or self.candidate.origin.doubt)

    def to_json(self) -> Json:
        return {"name": self.name, "fits": not self.reasons, "room": self.room, "score": self.score}


class Shape(NamedTuple):
    """Nodes that are alike and that treat the pod alike."""

    offers: str
    stops: tuple[str, ...]
    members: list[NodeFit]
    busy: str = ""  # why none of them has room


class Explanation(NamedTuple):
    result: Result
    amounts: Mapping[str, int]
    nodes: list[NodeFit]  # the live ones, best first
    possible: list[NodeFit]  # pools, and nodes that may come back

    @property
    def best(self) -> list[NodeFit]:
        """The nodes with room that share the highest score."""
        open_to_it = [node for node in self.nodes if node.score is not None and node.room is not False]
        return [node for node in open_to_it if node.score == open_to_it[0].score]

    def to_json(self) -> Json:
        pools = [
            {"name": each.candidate.node.name, "type": template.instance_type, "launches": each.is_sure}
            for each in self.possible
            if isinstance(template := each.candidate.template, LaunchTemplate)
        ]
        nodes = [node.to_json() for node in self.nodes]
        more = state_json(self.result.document) | ({"nodePools": pools} if pools else {})
        return {**self.result.to_json(), "nodes": nodes, **more}


class Explainer:
    def __init__(self, engine: Engine, allocation: Allocation | None, binpack: Binpack | None) -> None:
        self._engine, self._allocation, self._binpack = engine, allocation, binpack
        self._fleet = fleet = engine.fleet
        self._held = held_devices(fleet)
        self._live = live = list(fleet.members(fleet.live))
        shapes = group_by_shape([candidate.node for candidate in live])
        self._largest_alike = {live[position]: live[shape[0]] for shape in shapes for position in shape}
        # A remembered node that was ailing is entered twice, and the later entry counts.
        gone = {f"{candidate.node.name} (gone)": candidate for candidate in fleet.members(fleet.remembered)}
        self._possible = {candidate.name: candidate for candidate in fleet.members(fleet.pools)} | gone

    def explain(self, result: Result) -> Explanation:
        template, verdict = result.template, result.verdict
        spec = self._engine.read(template)
        malformed = spec.unread or any(f.code in MALFORMED and f.severity == "error" for f in verdict.findings)
        if malformed or template.owned or not template.spec or (template.resources_only and not verdict.context):
            return Explanation(result, {}, [], [])
        info = self._engine.as_scheduled(spec, verdict)
        reasons: dict[int, list[Reason]] = defaultdict(list)
        for reason in run_filters(self._fleet, info):
            for position in reason.nodes:
                reasons[position].append(reason)
        # A pod that is running already must not stand in its own way.
        itself = Ref(template.namespace, "Pod", template.name) if template.is_pod else None
        nodes = [self._on(candidate, reasons[candidate.position], info, itself) for candidate in self._live]
        nodes.sort(key=lambda node: (bool(node.reasons), node.room is False, -(node.score or 0), node.name))
        possible = [NodeFit(name, each, tuple(reasons[each.position]), None) for name, each in self._possible.items()]
        return Explanation(result, info.requests, nodes, possible + self._node_pools(reasons))

    def _node_pools(self, reasons: Mapping[int, list[Reason]]) -> list[NodeFit]:
        """For each, the smallest type that it would launch, or else the one that comes closest."""

        def rank(each: Candidate) -> tuple[int, ...]:
            stops, size = reasons[each.position], each.amounts["cpu"] + sum(each.gpus.advertised.values())
            hard = sum(not reason.doubt for reason in stops)
            return hard, len(stops), ORIGINS.index(each.origin), -size if hard else size

        rows = []
        for name, shapes in groupby(self._fleet.members(self._fleet.launchable), key=lambda each: each.node.name):
            best = min(shapes, key=rank)
            kind = (best.template.instance_type if best.template else "") + (", unsure" if best.origin.doubt else "")
            rows.append(NodeFit(f"NodePool {name} ({kind})", best, tuple(reasons[best.position]), None))
        return rows

    def _on(self, candidate: Candidate, reasons: list[Reason], info: PodInfo, itself: Ref | None) -> NodeFit:
        node = candidate.node
        if reasons:
            return NodeFit(node.name, candidate, tuple(reasons), False)
        used = self._allocation.used(node.name, itself) if self._allocation else Counter()
        away = node.away and not info.constraints.node_name
        busy = Shortage() if away else self._shortage(candidate, info.requests, used)
        score = self._binpack.score(info.requests, used, node.allocatable) if self._binpack else None
        known = bool(self._allocation)
        if info.devices and not busy:
            busy, known = self._claimed(node.name, itself, known)
        return NodeFit(node.name, candidate, (), False if busy else True if known else None, busy, score)

    def _claimed(self, node: str, itself: Ref | None, known: bool) -> tuple[Shortage | None, bool]:
        """Why it is busy, and whether that is known: not if some of its devices are held and others free."""
        if self._held is None:
            return None, False
        held = self._held.by_node[node].total() - len(self._held.by_pod.get(itself, ()) if itself else ())
        all_held = held >= self._fleet.devices.gpus.get(node, Counter()).total()
        return Shortage("DRA GPUs") if all_held else None, known and held <= 0

    def _shortage(self, candidate: Candidate, amounts: Mapping[str, int], used: Counter[str]) -> Shortage | None:
        wanted = sorted({**amounts, "pods": ONE}.items(), key=lambda item: "/" not in item[0])  # GPUs first
        for name, amount in wanted:
            free = max(self._fleet.index.amount(candidate, name) - used[name], 0)
            if free < amount and name not in CARD_LIMITS:
                return Shortage(name, free)
        return None

    def shapes(self, explanation: Explanation) -> list[Shape]:
        """Those that fit come first. Shapes that would read the same, as those of two zones do, are one."""
        rows: dict[tuple[str, tuple[str, ...], Candidate | None], list[NodeFit]] = defaultdict(list)
        words: dict[tuple[Candidate, tuple[int, ...], tuple[int, ...]], tuple[str, tuple[str, ...]]] = {}
        for node in explanation.nodes + explanation.possible:
            by_driver = node.candidate.position in self._fleet.devices.with_gpus
            like = node.candidate if by_driver else self._largest_alike.get(node.candidate, node.candidate)
            has = [node.candidate.amounts.get(r.resource, 0) for r in node.reasons if isinstance(r, Insufficient)]
            if (key := (like, tuple(map(id, node.reasons)), tuple(has))) not in words:
                stops = tuple(reason.describe(self._fleet, node.candidate) for reason in self._worth_saying(node))
                words[key] = self._offers(like, explanation.amounts), stops
            rows[*words[key], None if node.candidate in self._largest_alike else node.candidate].append(node)
        shapes = [Shape(offers, stops, *part) for (offers, stops, _), alike in rows.items() for part in _split(alike)]
        return sorted(shapes, key=lambda shape: bool(shape.stops))

    def _worth_saying(self, node: NodeFit) -> Sequence[Reason]:
        """Nothing more of a node without the GPUs. Nor an addition that only carries out what is named already."""
        reasons = node.reasons
        if lacking := [r for r in reasons if isinstance(r, Insufficient) and r.lacks_gpus(self._fleet, node.candidate)]:
            return lacking
        chosen = any(isinstance(reason, RuledOut | NotSelected) for reason in reasons)
        return [reason for reason in reasons if not (chosen and isinstance(reason, NotSelectedByUs))]

    def _offers(self, candidate: Candidate, asked: Mapping[str, int]) -> str:
        """A node may list a dozen GPU resources, so only those that the pod asks for are named."""
        node, card, sharing = candidate.node, candidate.card, candidate.gpus.sharing
        gpus = {name: amount // ONE for name, amount in candidate.gpus.advertised.items() if amount != UNLIMITED}
        title = card.title if not sharing or card.sliced else f"{card.title} ({sharing})"
        if candidate.position in self._fleet.devices.with_gpus and not gpus.keys() & asked.keys():
            return f"{self._fleet.devices.describe(node.name)} (DRA)"
        if named := sorted(gpus.keys() & asked.keys() - {NVIDIA_GPU}):
            return f"{card.title}: {', '.join(f'{gpus[name]} {name}' for name in named)}"
        if NVIDIA_GPU in gpus:
            return f"{gpus[NVIDIA_GPU]} x {title}"
        return title if gpus or card.name or candidate.position in self._fleet.launchable else "none"


def _split(alike: list[NodeFit]) -> Iterator[tuple[list[NodeFit], str]]:
    """So that what a row says of room holds for each of its nodes. Where some have room, it says only how many."""
    short: dict[str, dict[int, list[NodeFit]]] = defaultdict(lambda: defaultdict(list))
    for node in alike:
        if not node.busy:
            yield alike, ""
            return
        short[node.busy.resource][node.busy.free].append(node)
    for resource, by_free in short.items():
        parts = {format_short(free): by_free[free] for free in sorted(by_free, reverse=True)}
        if len(parts) > _MOST_AMOUNTS or len(parts) < len(by_free):
            span = " to ".join(dict.fromkeys(map(format_short, (min(by_free), max(by_free)))))
            parts = {span: [node for nodes in by_free.values() for node in nodes]}
        for free, nodes in parts.items():
            yield nodes, f"{free} {resource} free" if resource else "cordoned or not ready"
