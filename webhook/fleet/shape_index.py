"""Answers "which of the NodePools' shapes can have this label?", whose value may be chosen at launch or come later."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.fleet.ladder import Ladder, label_ladder
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.karpenter.labels import UNKNOWN_PROVIDER, is_rewritten
from webhook.karpenter.shapes import Shape
from webhook.karpenter.values import ABSENT, ANY, Values


class Match(NamedTuple):
    running: NodeSet  # a node of the shape may come to have such a label
    launched: NodeSet  # Karpenter would launch one with it


class _Label(NamedTuple):
    fixed: dict[str, NodeSet]
    labelled: NodeSet
    numbers: Ladder
    open: dict[tuple[Values, Values], NodeSet]  # by what the shapes allow, and what they offer


class ShapeIndex:
    def __init__(self, shapes: Mapping[int, Shape]) -> None:
        """`shapes` are by their position among the candidates."""
        self._shapes = shapes
        self.everything = NodeSet.of(shapes)
        self._by_provider = NodeSet.by_key((position, shape.pool.provider) for position, shape in shapes.items())
        self._keys: set[str] = set().union(*(keys for s in shapes.values() for keys in (s.labels, s.chosen, s.unset)))
        self._labels: dict[str, _Label] = {}  # built on first use, and only for those keys
        self._overlaid = NodeSet.by_key((p, name) for p, shape in shapes.items() for name in shape.overlaid)

    def counting(self, resource: str) -> NodeSet:
        """Those on which Karpenter may count a resource that is not its own."""
        return self._overlaid.get(resource, NO_NODES) | self._by_provider.get(UNKNOWN_PROVIDER, NO_NODES)

    def matching(self, key: str, wanted: Values) -> Match:
        """`key` is in its stable form."""
        if key not in self._keys:
            knowing = (nodes for provider, nodes in self._by_provider.items() if provider.knows(key))
            possible = self.everything if wanted.meets(ANY) else NO_NODES
            return Match(possible, possible if wanted.meets(ABSENT) else possible & NodeSet.union(knowing))
        fixed, labelled, numbers, others = self._labels.get(key) or self._label(key)
        if wanted.among is not None:
            running = NodeSet.union([fixed[value] for value in fixed.keys() & wanted.among])
        else:
            bounded = wanted.least is not None or wanted.most is not None
            running = numbers.between(wanted.least, wanted.most) if bounded else labelled
            running -= NodeSet.union([fixed[value] for value in fixed.keys() & wanted.excluded])
        launched = running
        for (allowed, offered), nodes in others.items():
            if wanted.meets(offered):
                running, launched = running | nodes, launched | nodes
            elif allowed is not offered and wanted.meets(allowed):
                running |= nodes
        return Match(running, launched)

    def _label(self, key: str) -> _Label:
        settled = {} if is_rewritten(key) else {p: s.labels[key] for p, s in self._shapes.items() if key in s.labels}
        others = ((p, (s.allows(key), s.offers(key))) for p, s in self._shapes.items() if p not in settled)
        fixed = NodeSet.by_key(settled.items())
        self._labels[key] = _Label(fixed, NodeSet.of(settled), label_ladder(fixed), NodeSet.by_key(others))
        return self._labels[key]
