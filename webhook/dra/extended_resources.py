"""Finds what nodes offer of the extended resources that a DeviceClass serves, such as nvidia.com/gpu from 1.36 on.

The scheduler picks the devices for such a limit before it makes the claim, so no selector of ours comes in time. Only
the pod's affinity can hold a rule, as under a device plugin. So the fleet treats such a node as if a plugin advertised
the devices and listed their cards.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from webhook.dra.budget import Budget, Undecided
from webhook.dra.matching import Classes, Matcher
from webhook.dra.products import GPU_DRIVERS, Product
from webhook.dra.slices import SHARED


class Served(NamedTuple):
    """The devices that one node gives for one extended resource."""

    number: int | None  # None if not all its slices are there, or a device may be given out several times
    products: frozenset[Product]


def served_gpus(classes: Classes) -> dict[str, dict[str, Served]]:
    """Returns what each node gives of the extended resources that stand for GPUs, by resource and then by node."""
    # Of two classes that name one resource the newer wins, and then the one whose name sorts first.
    by_name = sorted(classes.named.items(), reverse=True)
    by_age = sorted(by_name, key=lambda item: item[1].created)
    serving = {each.extended_resource: name for name, each in by_age if each.extended_resource}
    found: dict[str, dict[str, Served]] = defaultdict(dict)
    for resource, name in serving.items():
        if classes.inventory.devices and classes.drivers(name) & GPU_DRIVERS.keys():
            for nodes, numbers in _matching(classes, name):
                found[resource].update(dict.fromkeys(nodes, _served(classes, nodes[0], numbers)))
    return dict(found)


def _matching(classes: Classes, name: str) -> list[tuple[list[str], list[int]]]:
    """Returns each group of alike nodes, with the numbers of the first one's devices that the class may select."""
    inventory, selectors = classes.inventory, classes.named[name].selectors

    def by_group(groups: list[list[str]], is_selected: Callable[[int], object]) -> list[tuple[list[str], list[int]]]:
        return [(nodes, [*filter(is_selected, inventory.numbers(inventory.nodes[nodes[0]]))]) for nodes in groups]

    try:
        matcher = Matcher(inventory, selectors, Budget())
        return by_group(inventory.groups(matcher.columns, []), lambda n: matcher.passes(selectors, n) is not False)
    except Undecided:  # the class may then select any GPU
        return by_group(inventory.groups([], []), inventory.products.__getitem__)


def _served(classes: Classes, node: str, numbers: list[int]) -> Served:
    """Returns what the node gives, if the devices with these numbers are those that the class selects."""
    inventory = classes.inventory
    is_open = inventory.nodes[node].partial or any(SHARED in inventory.devices[n].layout.unmodelled for n in numbers)
    return Served(None if is_open else len(numbers), inventory.products_of(numbers))
