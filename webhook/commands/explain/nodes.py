"""For one pod: every node, best first, with what stops the pod there or whether there is room."""

from collections import Counter, defaultdict
from typing import NamedTuple

from webhook.cli.results import Result
from webhook.commands.explain.binpack import Binpack
from webhook.commands.explain.obstacles import Needs, Obstacle, needs_of
from webhook.engine.checks.request_form import MALFORMED
from webhook.engine.engine import Engine
from webhook.fleet.allocation import Allocation
from webhook.fleet.index import positions
from webhook.fleet.shapes import group_by_shape
from webhook.gpus.resources import NVIDIA_GPU
from webhook.gpus.supply import PER_CARD, UNLIMITED, advertised, sharing_mode
from webhook.kube.fields import Json, MalformedField
from webhook.kube.quantity import ONE, format_short
from webhook.workloads.owners import Ref


class Prospect(NamedTuple):
    """A pod's chances on one node."""

    name: str
    position: int
    obstacles: tuple[Obstacle, ...]
    room: bool | None  # None: allocation is not known
    busy: str = ""  # why a node that fits has no room
    score: float | None = None

    def to_json(self) -> Json:
        return {"name": self.name, "fits": not self.obstacles, "room": self.room, "score": self.score}


class Shape(NamedTuple):
    """Nodes that are alike and that treat the pod alike."""

    offers: str
    obstacles: tuple[str, ...]
    members: list[Prospect]


class Explanation(NamedTuple):
    result: Result
    amounts: dict[str, int]
    nodes: list[Prospect]  # the live ones, best first
    possible: list[Prospect]  # declared pools, and nodes that may come back

    @property
    def best(self) -> list[Prospect]:
        """The nodes with room that share the highest score."""
        open_to_it = [node for node in self.nodes if node.score is not None and node.room is not False]
        return [node for node in open_to_it if node.score == open_to_it[0].score]

    def to_json(self) -> Json:
        return {**self.result.to_json(), "nodes": [node.to_json() for node in self.nodes]}


class Explainer:
    def __init__(self, engine: Engine, allocation: Allocation | None, binpack: Binpack | None) -> None:
        self._engine, self._fleet, self._allocation, self._binpack = engine, engine.fleet, allocation, binpack
        nodes = self._fleet.index.nodes
        live = nodes[: self._fleet.live.bit_count()]
        self._largest_alike = {position: shape[0] for shape in group_by_shape(live) for position in shape}
        # A remembered node that was ailing is entered twice, and the later entry counts.
        gone = {f"{nodes[position].name} (gone)": position for position in positions(self._fleet.remembered)}
        self._possible = {f"pool {nodes[position].name}": position for position in positions(self._fleet.pools)} | gone

    def explain(self, result: Result) -> Explanation:
        template = result.template
        malformed = any(f.code in MALFORMED and f.severity == "error" for f in result.verdict.findings)
        if malformed or template.owned or (template.resources_only and not result.verdict.pod):
            return Explanation(result, {}, [], [])
        try:
            needs = needs_of(self._engine, template, result.verdict)
        except MalformedField:  # the findings say so, or else the API server will
            return Explanation(result, {}, [], [])
        # A pod that is running already must not stand in its own way.
        itself = Ref(template.namespace, "Pod", template.name) if template.is_pod else None
        nodes = [self._prospect(position, needs, itself) for position in positions(self._fleet.live)]
        nodes.sort(key=lambda node: (bool(node.obstacles), node.room is False, -(node.score or 0), node.name))
        possible = [Prospect(name, at, _obstacles_at(at, needs), None) for name, at in self._possible.items()]
        return Explanation(result, needs.amounts, nodes, possible)

    def _prospect(self, position: int, needs: Needs, itself: Ref | None) -> Prospect:
        node = self._fleet.index.nodes[position]
        if obstacles := _obstacles_at(position, needs):
            return Prospect(node.name, position, obstacles, False)
        used = self._allocation.used(node.name, itself) if self._allocation else Counter()
        away = node.away and not needs.constraints.node_name
        busy = "cordoned or not ready" if away else self._shortage(position, needs.amounts, used)
        score = self._binpack.score(needs.amounts, used, node.allocatable) if self._binpack else None
        return Prospect(node.name, position, (), False if busy else True if self._allocation else None, busy, score)

    def _shortage(self, position: int, amounts: dict[str, int], used: Counter[str]) -> str:
        wanted = sorted((amounts | {"pods": ONE}).items(), key=lambda item: "/" not in item[0])  # GPUs first
        for name, amount in wanted:
            free = max(self._fleet.index.amount(position, name) - used[name], 0)
            if free < amount and name not in PER_CARD:
                return f"{format_short(free)} {name} free"
        return ""

    def shapes(self, explanation: Explanation) -> list[Shape]:
        """Those that fit come first. Shapes that would read the same, as those of two zones do, are one."""
        rows: dict[tuple[str, tuple[str, ...], int], list[Prospect]] = defaultdict(list)
        words: dict[tuple[int, tuple[str, ...]], tuple[str, tuple[str, ...]]] = {}
        for node in explanation.nodes + explanation.possible:
            like = self._largest_alike.get(node.position, node.position)
            key = like, tuple(obstacle.why for obstacle in node.obstacles)
            if key not in words:
                stops = tuple(obstacle.describe(self._fleet, node.position) for obstacle in node.obstacles)
                words[key] = self._offers(like, explanation.amounts), stops
            rows[*words[key], -1 if node.position in self._largest_alike else node.position].append(node)
        shapes = [Shape(offers, obstacles, members) for (offers, obstacles, _), members in rows.items()]
        return sorted(shapes, key=lambda shape: bool(shape.obstacles))

    def _offers(self, position: int, asked: dict[str, int]) -> str:
        """A node may list a dozen GPU resources, so only those that the pod asks for are named."""
        node, card, policy = self._fleet.index.nodes[position], self._fleet.cards[position], self._engine.policy
        gpus = {name: amount // ONE for name, amount in advertised(node, policy).items() if amount != UNLIMITED}
        sharing = sharing_mode(node, card, policy)
        title = card.title if sharing == "whole" or card.sliced else f"{card.title} ({sharing})"
        if named := sorted(gpus.keys() & asked.keys() - {NVIDIA_GPU}):
            return f"{card.title}: {', '.join(f'{gpus[name]} {name}' for name in named)}"
        if NVIDIA_GPU in gpus:
            return f"{gpus[NVIDIA_GPU]} x {title}"
        return title if gpus or card.name else "none"


def _obstacles_at(position: int, needs: Needs) -> tuple[Obstacle, ...]:
    return tuple(obstacle for obstacle in needs.obstacles if obstacle.nodes >> position & 1)
