"""Counts the pods that one domain of a Kueue topology holds. A domain is the nodes with one value of a label."""

from collections import defaultdict
from collections.abc import Mapping

from webhook.engine.workload.domains import total_amount
from webhook.fleet.derived import derived_from
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.selectors import HOSTNAME


def most_in_a_domain(fleet: Fleet, nodes: NodeSet, need: Mapping[str, int], level: str, pooled: bool) -> int:
    """Returns the most pods with this need that one domain of these nodes holds. A node without the label holds none.

    With `pooled`, the resources of a domain's nodes are added up, as if they were one node.
    """
    if level != HOSTNAME and level not in fleet.index.label_keys:
        return 0
    values, alike = _values(fleet, level), _first_of_its_size(fleet)
    members = defaultdict(list)
    for position in nodes:
        members[values[position]].append(alike[position])
    members.pop(None, None)

    def room(positions: tuple[int, ...]) -> int:
        candidates = [fleet.candidates[position] for position in positions]
        return min(sum(total_amount(fleet, c, r) for c in candidates) // amount for r, amount in need.items() if amount)

    domains = set(map(tuple, members.values()))  # most are alike, and one of each kind is enough
    if pooled:
        return max(map(room, domains), default=0)
    rooms = {position: room((position,)) for position in set[int]().union(*domains)}
    return max((sum(map(rooms.__getitem__, domain)) for domain in domains), default=0)


@derived_from()
def _first_of_its_size(fleet: Fleet) -> list[int]:
    """Returns, for each candidate, the position of the first one that has the same amounts of every resource."""
    first: dict[object, int] = {}
    return [
        first.setdefault((*each.amounts.items(), each.origin.partial, *each.node.allocatable.items()), each.position)
        for each in fleet.candidates
    ]


@derived_from()
def _values_by_level(fleet: Fleet) -> dict[str, list[str | None]]:
    """Returns the table that `_values` fills. It is only for labels that some node has, so requests cannot grow it."""
    return {}


def _values(fleet: Fleet, level: str) -> list[str | None]:
    """Returns each candidate's domain, or None for one that is in none."""
    table = _values_by_level(fleet)
    if level not in table:
        table[level] = [c.node.name if level == HOSTNAME else c.node.labels.get(level) for c in fleet.candidates]
    return table[level]
