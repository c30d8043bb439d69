"""Groups nodes that differ only in what is their own: the hostname, a serial number, a few KiB of memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

from webhook.gpus.identify import listed_cards
from webhook.kube.node import Node

_OWN_SUFFIXES = ("hostname", "instance-id", "/node", "/node-name", "/nodename", "timestamp", "/host", "/serial")
_SHARED_WORDS = ("pool", "group", "zone", "instance-type", "gpu", "accelerator")
_SIZES = ("cpu", "memory", "ephemeral-storage")
_TOLERANCE = 0.02


def _per_node_keys(nodes: Sequence[Node]) -> frozenset[str]:
    """Returns the label keys that tell single nodes apart: the known ones, and any with very many values."""
    pairs: set[tuple[str, str]] = set()
    holders: Counter[str] = Counter()
    for node in nodes:
        pairs.update(node.labels.items())
        holders.update(node.labels.keys())
    return frozenset(
        key
        for key, values in Counter(key for key, _ in pairs).items()
        if key.endswith(_OWN_SUFFIXES)
        or values > 64
        or (values >= 8 and values * 2 > holders[key] and not any(word in key for word in _SHARED_WORDS))
    )


def group_by_shape(nodes: Sequence[Node]) -> list[list[int]]:
    """Returns a list of positions in `nodes` for each shape. The largest node of a shape comes first."""
    own = _per_node_keys(nodes)
    sizes = [tuple(node.allocatable.get(name, 0) for name in _SIZES) for node in nodes]
    alike: dict[object, list[list[int]]] = defaultdict(list)
    # A shape is listed in every cell of a coarse grid that it reaches into, so a node is compared with few.
    near: dict[object, list[list[int]]] = defaultdict(list)
    for position in sorted(range(len(nodes)), key=sizes.__getitem__, reverse=True):
        node, size = nodes[position], sizes[position]
        shapes = alike[
            frozenset([item for item in node.labels.items() if item[0] not in own]),
            frozenset([item for item in node.allocatable.items() if item[0] not in _SIZES]),
            node.taints,
            listed_cards(node.annotations),
        ]
        rivals = near.get((id(shapes), *map(_cell, size)), ())
        if shape := next((s for s in reversed(rivals) if _about_equal(sizes[s[0]], size)), None):
            shape.append(position)
        else:
            shapes.append([position])
            for cell in product(*[{_cell(n * (1 - _TOLERANCE)), _cell(n * (1 + _TOLERANCE))} for n in size]):
                near[id(shapes), *cell].append(shapes[-1])
    return [shape for shapes in alike.values() for shape in shapes]


def _cell(amount: float) -> int:
    """Returns the amount's cell on a logarithmic grid. A cell is a little wider than twice the tolerance."""
    return int(math.log1p(max(amount, 0)) / (2.1 * _TOLERANCE))


def _about_equal(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    return all(abs(a - b) <= _TOLERANCE * a for a, b in zip(first, second, strict=True))
