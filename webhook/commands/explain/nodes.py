"""Lists every node for one pod, best first, with what stops the pod there or whether there is room."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from webhook.autoscalers.karpenter.node_groups import LaunchTemplate
from webhook.cli.results import Result
from webhook.commands.explain.binpack import Binpack
from webhook.commands.explain.live import state_json
from webhook.engine.checks.pod.request_form import MALFORMED
from webhook.engine.engine import Engine
from webhook.fleet.candidates import ORIGINS, REMEMBERED, Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.policy import RuledOut
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.fit import run_filters
from webhook.fleet.shapes import group_by_shape
from webhook.gpus.base import NVIDIA_GPU, UNLIMITED
from webhook.gpus.sharing import CARD_LIMITS
from webhook.kube.fields import Json
from webhook.kube.quantity import ONE, format_short
from webhook.running.owners import Ref
from webhook.running.usage import Allocation, held_devices

_MOST_AMOUNTS = 4  # up to this many different free amounts get a row each; more are shown as a range


class Shortage(NamedTuple):
    """Says why a node that fits has no room."""

    resource: str = ""  # empty where the node takes no pods at all
    free: int = 0


class NodeFit(NamedTuple):
    """Says whether one node takes the pod, and if not, why."""

    name: str
    candidate: Candidate
    reasons: tuple[Reason, ...]
    room: bool | None  # None: allocation is not known
    busy: Shortage | None = None
    score: float | None = None

    @property
    def is_sure(self) -> bool:
        """Returns whether the pod fits, with no doubt about what the node would be like."""
        return not (self.reasons or self.candidate.origin.doubt)

    def to_json(self) -> Json:
        return {"name": self.name, "fits": not self.reasons, "room": self.room, "score": self.score}


class Distance(IntEnum):
    """How far a node is from taking a pod."""

    FITS = 0
    CHOSEN = 1  # the pod and its rules would have it, but it is too small, tainted or the like
    NOT_CHOSEN = 2
    NO_SUCH_GPU = 3


class Shape(NamedTuple):
    """Holds nodes that are alike and that treat the pod alike, so that they share a row."""

    offers: str
    stops: tuple[str, ...]
    distance: Distance
    nodes: list[NodeFit]
    busy: str = ""  # why none of them has room


class Explanation(NamedTuple):
    result: Result
    amounts: Mapping[str, int]
    nodes: list[NodeFit]  # the live ones, best first
    possible: list[NodeFit]  # pools, and nodes that may come back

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
        self._held = held_devices(fleet, allocation)
        self._live = live = list(fleet.candidates_in(fleet.live))
        shapes = group_by_shape([candidate.node for candidate in live])
        self._largest_alike = {live[position]: live[shape[0]] for shape in shapes for position in shape}
        # A remembered node that advertised too few cards is entered twice, and the later entry counts.
        self._gone = {f"{each.node.name} (gone)": each for each in fleet.candidates_in(fleet.remembered)}

    def explain(self, result: Result) -> Explanation:
        """Returns how the pod fits each node. It lists none for a spec that is malformed or is not judged as a pod."""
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
        nodes = [self._fit_on(candidate, reasons[candidate.position], info, itself) for candidate in self._live]
        nodes.sort(key=lambda node: (bool(node.reasons), node.room is False, -(node.score or 0), node.name))
        # A group with several templates is shown by the one that comes closest.
        groups = groupby(self._fleet.candidates_in(self._fleet.stated_templates), key=lambda each: each.name)
        closest = {name: min(alike, key=lambda each: len(reasons[each.position])) for name, alike in groups}
        possible = [NodeFit(name, c, tuple(reasons[c.position]), None) for name, c in (closest | self._gone).items()]
        return Explanation(result, info.requests, nodes, possible + self._node_pools(reasons))

    def _node_pools(self, reasons: Mapping[int, list[Reason]]) -> list[NodeFit]:
        """Returns a row for each NodePool, with the smallest type that it would launch, or else the closest one."""

        def rank(each: Candidate) -> tuple[int, ...]:
            stops, size = reasons[each.position], each.amounts["cpu"] + sum(each.gpus.advertised.values())
            hard = sum(not reason.doubt for reason in stops)
            return hard, len(stops), ORIGINS.index(each.origin), -size if hard else size

        rows = []
        for name, types in groupby(self._fleet.candidates_in(self._fleet.launchable), key=lambda each: each.node.name):
            best = min(types, key=rank)
            kind = (best.template.instance_type if best.template else "") + (", unsure" if best.origin.doubt else "")
            rows.append(NodeFit(f"NodePool {name} ({kind})", best, tuple(reasons[best.position]), None))
        return rows

    def _fit_on(self, candidate: Candidate, reasons: list[Reason], info: PodInfo, itself: Ref | None) -> NodeFit:
        """Returns how the pod fits a live node. What the running pod `itself` holds there counts as free."""
        node = candidate.node
        if reasons:
            return NodeFit(node.name, candidate, tuple(reasons), False)
        used = self._allocation.used(node.name, itself) if self._allocation else Counter()
        if self._held and candidate.served:  # a claim takes the same devices as a request that DRA serves
            used = used | self._held.as_requests(node.name, itself)
        unavailable = node.unavailable and not info.constraints.node_name
        busy = Shortage() if unavailable else self._shortage(candidate, info.requests, used)
        score = self._binpack.score(info.requests, used, node.allocatable) if self._binpack else None
        known = bool(self._allocation)
        if info.devices and not busy:
            busy, known = self._device_shortage(node.name, itself, known)
        if busy:
            return NodeFit(node.name, candidate, (), False, busy, score)
        return NodeFit(node.name, candidate, (), True if known else None, None, score)

    def _device_shortage(self, node: str, itself: Ref | None, known: bool) -> tuple[Shortage | None, bool]:
        """Returns a shortage if other pods hold all of the node's DRA GPUs, and whether its room is known.

        It is not known if some of the devices are held and others are free.
        """
        if self._held is None:
            return None, False
        own = self._held.by_pod.get(itself, ()) if itself else ()
        held = self._held.by_node[node].total() - len(own)
        all_held = held >= self._fleet.devices.gpus.get(node, Counter()).total()
        return Shortage("DRA GPUs") if all_held else None, known and held <= 0

    def _shortage(self, candidate: Candidate, amounts: Mapping[str, int], used: Counter[str]) -> Shortage | None:
        """Returns the first resource of which the node has too little free, or None if it has room."""
        wanted = sorted({**amounts, "pods": ONE}.items(), key=lambda item: "/" not in item[0])  # GPUs first
        for name, amount in wanted:
            free = max(self._fleet.index.amount(candidate, name) - used[name], 0)
            if free < amount and name not in CARD_LIMITS:
                return Shortage(name, free)
        return None

    def shapes(self, explanation: Explanation) -> list[Shape]:
        """Returns the nodes grouped into the table's rows, with those that fit first.

        Shapes that would read the same, as those of two zones do, share a row.
        """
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
        shapes = [
            Shape(offers, stops, self._distance(alike[0]), *part)
            for (offers, stops, _), alike in rows.items()
            for part in _split(alike)
        ]
        return sorted(shapes, key=lambda shape: (shape.distance, shape.nodes[0].candidate.origin is REMEMBERED))

    def _distance(self, node: NodeFit) -> Distance:
        """Returns how far the node is from taking the pod. One whose plugin is down counts as having its GPUs."""
        lacks = any(isinstance(r, Insufficient) and r.lacks_gpus(self._fleet, node.candidate) for r in node.reasons)
        if lacks and not node.candidate.plugin_down:
            return Distance.NO_SUCH_GPU
        if any(isinstance(reason, RuledOut | NotSelected | NotSelectedByUs) for reason in node.reasons):
            return Distance.NOT_CHOSEN
        return Distance.CHOSEN if node.reasons else Distance.FITS

    def _worth_saying(self, node: NodeFit) -> Sequence[Reason]:
        """Returns the reasons to show for a node.

        If the node lacks the GPUs, nothing else is said. An addition of ours is left out if it only carries out a
        choice that is named already.
        """
        reasons = node.reasons
        if lacking := [r for r in reasons if isinstance(r, Insufficient) and r.lacks_gpus(self._fleet, node.candidate)]:
            return lacking
        chosen = any(isinstance(reason, RuledOut | NotSelected) for reason in reasons)
        return [reason for reason in reasons if not (chosen and isinstance(reason, NotSelectedByUs))]

    def _offers(self, candidate: Candidate, asked: Mapping[str, int]) -> str:
        """Returns the node's GPUs in words.

        A node may list a dozen GPU resources, so only those that the pod asks for are named.
        """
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
    """Yields the nodes in groups, each with the reason why it has no room, so that a row is true of all its nodes.

    If any node is not busy, they stay together with no reason, and the row says only how many have room.
    """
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
