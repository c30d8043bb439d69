"""Gives upper bounds on how many pods some empty nodes hold at once.

No packing is tried: a failed one proves nothing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

MAX_STEPS = 50_000


class Pods(NamedTuple):
    """Pods that are alike."""

    need: Mapping[str, int]
    least: int  # this many of them must be in the gang
    most: int


class Nodes(NamedTuple):
    """Nodes that are alike."""

    number: int
    allocatable: Mapping[str, int]
    takes: frozenset[int]  # the pods that may land on them, by index


class Room(NamedTuple):
    """One way to count the room for some kinds of pod. Each way gives an upper bound."""

    needs: Sequence[Mapping[str, int]]  # of one pod of each kind
    nodes: Sequence[Nodes]


class Bound(NamedTuple):
    """An upper bound on a number of pods."""

    pods: int
    resource: str = ""  # the one that runs out first


class Shortfall(NamedTuple):
    """A proof that `needed` pods of some kinds must run together, and that fewer fit."""

    indexes: tuple[int, ...]  # of the kinds of pod that show it
    needed: int
    bound: Bound


def most_at_once(pods: Sequence[Pods], offered: Mapping[int, int], fleet: Sequence[Nodes]) -> Bound:
    """Returns a bound on the offered pods that no placement passes.

    `offered` has a count for each index of `pods`. It is the lesser of two: the sum over each node, and the count for
    all the nodes' resources taken together.
    """
    resources = sorted({resource for index in offered for resource in pods[index].need})
    smallest_first = {r: sorted((pods[i].need.get(r, 0), i) for i in offered) for r in resources}

    def fill(allocatable: Mapping[str, int], counts: Mapping[int, int]) -> Bound:
        bounds = (Bound(_fill(allocatable.get(r, 0), smallest_first[r], counts), r) for r in resources)
        return min((Bound(sum(counts.values())), *bounds))

    node_by_node, tightest = 0, Counter[str]()
    pooled, alone = Counter[str](), Counter[int]()
    for nodes in fleet:
        room = {i: _alone(pods[i].need, nodes.allocatable, count) for i, count in offered.items() if i in nodes.takes}
        held = fill(nodes.allocatable, room)
        if held.pods:
            node_by_node += nodes.number * held.pods
            tightest[held.resource or _tightest(pods[next(iter(room))].need, nodes.allocatable)] += nodes.number
            pooled.update({r: nodes.number * nodes.allocatable.get(r, 0) for r in resources})
            alone.update({index: nodes.number * count for index, count in room.items()})
    together = fill(pooled, {index: min(count, offered[index]) for index, count in alone.items()})
    commonest = next((resource for resource, _ in tightest.most_common(1)), "")
    if node_by_node <= together.pods:
        return Bound(node_by_node, commonest)
    return Bound(together.pods, together.resource or commonest)


def find_shortfall(pods: Sequence[Pods], gang: int, fleet: Sequence[Nodes]) -> Shortfall | None:
    """Returns a proof that `gang` pods, with the least of each kind among them, never run together.

    None proves nothing: the search is not complete, and it stops after MAX_STEPS.
    """
    steps, tried = MAX_STEPS, set()
    resources = len({resource for each in pods for resource in each.need})
    for offered, needed in _trials(pods, gang):
        steps -= len(pods) + (len(fleet) + 1) * len(offered) * resources
        if steps < 0:
            break
        if needed and (key := (*offered.items(), needed)) not in tried:
            tried.add(key)
            bound = most_at_once(pods, offered, fleet)
            if bound.pods < needed:
                return Shortfall(tuple(offered), needed, bound)
    return None


def _trials(pods: Sequence[Pods], gang: int) -> Iterator[tuple[dict[int, int], int]]:
    """Yields parts of the gang to try, as counts by index, each with the number of pods that it must supply.

    Small pods hide that large ones do not fit, so the whole gang is not enough.
    """
    spare = sum(each.most for each in pods) - gang
    for part in _parts(pods):
        required = {index: pods[index].least for index in part if pods[index].least}
        yield required, sum(required.values())
        offered = {index: pods[index].most for index in part}
        yield offered, max(sum(offered.values()) - spare, 0)


def _parts(pods: Sequence[Pods]) -> Iterator[Sequence[int]]:
    """Yields sets of indexes: all the pods, each kind alone, and for each size the kinds that need at least so much."""
    yield range(len(pods))
    yield from ([index] for index in range(len(pods)))
    for resource, size in sorted({item for each in pods for item in each.need.items()}):
        yield [index for index, each in enumerate(pods) if each.need.get(resource, 0) >= size]


def _alone(need: Mapping[str, int], allocatable: Mapping[str, int], most: int) -> int:
    """Returns how many such pods an empty node holds, up to `most`."""
    return min((most, *(allocatable.get(resource, 0) // amount for resource, amount in need.items() if amount)))


def _tightest(need: Mapping[str, int], allocatable: Mapping[str, int]) -> str:
    """Returns the resource that runs out first when a node is filled with such pods, or "" if they need none."""
    return min((r for r in need if need[r]), key=lambda r: allocatable.get(r, 0) // need[r], default="")


def _fill(room: int, smallest_first: Iterable[tuple[int, int]], counts: Mapping[int, int]) -> int:
    """Returns how many pods fit in `room` of one resource. `smallest_first` has pairs of an amount and an index."""
    held = 0
    for amount, index in smallest_first:
        taken = min(counts.get(index, 0), room // amount) if amount else counts.get(index, 0)
        held, room = held + taken, room - taken * amount
    return held
