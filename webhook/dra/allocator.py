"""Decides as kube-scheduler's allocator would on empty nodes, once for all the nodes that the claims find alike."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import MOST_DEVICES, Alternative, Claim
from webhook.dra.inventory import Inventory, Reach
from webhook.dra.matching import Classes, Matcher
from webhook.dra.products import Product
from webhook.dra.search import Option, Search
from webhook.dra.slices import key_of
from webhook.dra.values import Value
from webhook.text import quote

_MOST_REQUESTS = 256  # the search goes one call deeper for each


class Wanted(NamedTuple):
    """One of a pod's claims."""

    claim: Claim
    barred: frozenset[Product] = frozenset()  # by the selector that it gets when it is created


class Shortfall(NamedTuple):
    claim: int
    request: int
    matching: tuple[int, ...]  # for each alternative, how many devices of the node it could use


class Outcome(NamedTuple):
    verdict: Literal["fits", "never", "unknown"]
    doubt: str = ""
    # The scheduler may fail on the node, which keeps the pod off every other node too. `doubt` says why.
    disrupts: bool = False
    shortfall: Shortfall | None = None
    products: frozenset[Product] = frozenset()  # that the pod may get
    gpus: int = 0  # the most that it may get


class Group(NamedTuple):
    nodes: list[str]
    outcome: Outcome


def allocate(wanted: Sequence[Wanted], classes: Classes, budget: Budget) -> list[Group]:
    """For the nodes that reach any slice. All the classes must exist. Raises Undecided."""
    inventory = classes.inventory
    if sum(len(one.claim.requests) for one in wanted) > _MOST_REQUESTS:
        raise Undecided(f"its claims have more than {_MOST_REQUESTS} requests")
    allocator = _Allocator(wanted, classes, budget)
    patterns = list({id(column): column for column in allocator.attributes}.values())
    columns = [*allocator.matcher.columns, *allocator.held.values()]
    budget.spend(len(inventory.devices) * (1 + len(columns) + 3 * len(patterns)) // 8)
    return [Group(nodes, allocator.decide(inventory.nodes[nodes[0]])) for nodes in inventory.groups(columns, patterns)]


def at_most(wanted: Sequence[Wanted], inventory: Inventory, doubt: str) -> list[Group]:
    """For claims that have no verdict: they may get any of a node's GPUs that is not barred to them all."""
    barred = frozenset(inventory.gpu_products).intersection(*(one.barred for one in wanted))
    amounts = [[way.amount for way in request] for one in wanted for request in one.claim.requests]
    most = sum(max(amount or len(inventory.devices) for amount in request) for request in amounts)
    groups = []
    for nodes in inventory.groups([], []):
        gpus = inventory.gpus(nodes[0])
        outcome = Outcome("unknown", doubt, products=frozenset(gpus) - barred, gpus=min(most, gpus.total()))
        groups.append(Group(nodes, outcome))
    return groups


class _Way(NamedTuple):
    alternative: Alternative
    claim: int
    selectors: tuple[str, ...]
    constraints: tuple[int, ...]


class _Allocator:
    def __init__(self, wanted: Sequence[Wanted], classes: Classes, budget: Budget) -> None:
        self._wanted, self._classes, self._budget = wanted, classes, budget
        self._inventory = inventory = classes.inventory
        self.attributes: list[Sequence[Value]] = []  # for each constraint
        self.held: dict[int, Sequence[bool]] = {}  # for each claim that is allocated
        self._requests: list[list[_Way]] = []
        self._places: list[tuple[int, int]] = []
        absent: list[Value] = [None] * len(inventory.devices)
        for number, (claim, _) in enumerate(wanted):
            budget.spend(10 + len(claim.alternatives) * (5 + len(claim.constraints)) + len(claim.constraints))
            constraints = list(enumerate(claim.constraints, len(self.attributes)))
            self.attributes += [
                inventory.columns.get(key_of("attributes", c.attribute, ""), absent) for _, c in constraints
            ]
            if claim.allocated:
                budget.spend(len(inventory.devices) // 4)
                self.held[number] = [identity in claim.allocated for identity in inventory.identities]
            for index, request in enumerate(claim.requests):
                self._places.append((number, index))
                self._requests.append(
                    [
                        _Way(
                            way,
                            number,
                            classes.named[way.device_class].selectors + way.selectors,
                            tuple(position for position, constraint in constraints if constraint.covers(way)),
                        )
                        for way in request
                    ]
                )
        self._ways = [way for request in self._requests for way in request]
        self.matcher = Matcher(inventory, (text for way in self._ways for text in way.selectors), budget)

    def decide(self, reach: Reach) -> Outcome:
        inventory, numbers = self._inventory, self._inventory.numbers(reach)
        self._budget.spend(20 + len(numbers) * (len(self._ways) + len(self.attributes)))
        errors: list[str] = []
        requests = [[self._option(way, numbers, errors) for way in request] for request in self._requests]
        usable = reduce(or_, (option.devices for request in requests for option in request), 0)
        reached = [number for bit, number in enumerate(numbers) if usable >> bit & 1]
        gpus = sum(1 << bit for bit, number in enumerate(numbers) if inventory.products[number])
        most = sum(
            max((o.needed for o in request if o.devices & gpus and o.needed <= o.devices.bit_count()), default=0)
            for request in requests
        )
        found = Outcome(
            "unknown", products=frozenset(filter(None, map(inventory.products.__getitem__, reached))), gpus=most
        )
        if errors or reach.invalid:
            return found._replace(doubt=reach.invalid or errors[0], disrupts=True)
        if reach.partial and any(way.alternative.amount is None for way in self._ways):
            return found._replace(doubt=reach.partial, disrupts=True)
        unmodelled_field = [one.claim.unmodelled_field for one in self._wanted] + [
            inventory.devices[n].layout.unmodelled_field for n in reached
        ]
        if field := next(filter(None, unmodelled_field), ""):
            return found._replace(doubt=f"what {field} does to an allocation is not worked out")
        return self._search(requests, [_by_value(column, numbers) for column in self.attributes], reach, found)

    def _option(self, way: _Way, numbers: list[int], errors: list[str]) -> Option:
        """A device on which a selector fails counts as one that the request may get."""
        devices, barred, held = 0, self._wanted[way.claim].barred, self.held.get(way.claim)
        for bit, number in enumerate(numbers):
            result = held[number] if held else self.matcher.passes(way.selectors, number)
            if isinstance(result, str):
                errors.append(f"a selector for request {quote(way.alternative.name)} fails on a device: {result}")
            if result is not False and self._inventory.products[number] not in barred:
                devices |= 1 << bit
        if held:  # nothing is left to choose, and any of its devices shows that this is its node
            return Option(way.claim, devices, 1)
        return Option(way.claim, devices, way.alternative.amount, way.constraints)

    def _search(self, requests: list[list[Option]], values: list[list[int]], reach: Reach, found: Outcome) -> Outcome:
        # Kubernetes 1.34 goes wrong on `All` in any alternative but the first.
        sound = [[option for i, option in enumerate(request) if option.amount or not i] for request in requests]
        failed = Search(sound, values, self._budget).first_unserved()
        if risk := _risk(requests, values, self._budget):
            found = found._replace(doubt=risk, disrupts=True)
        if failed is None:
            return found if risk else found._replace(verdict="fits")
        if doubt := reach.partial or (sound != requests and "`All` in a later alternative is not worked out"):
            return found._replace(doubt=doubt)
        matching = tuple(option.devices.bit_count() for option in requests[failed])
        return found._replace(verdict="never", shortfall=Shortfall(*self._places[failed], matching))


def _by_value(column: Sequence[Value], numbers: list[int]) -> list[int]:
    devices: dict[Value, int] = defaultdict(int)
    for bit, number in enumerate(numbers):
        if column[number] is not None:
            devices[column[number]] |= 1 << bit
    return list(devices.values())


def _risk(requests: list[list[Option]], values: list[list[int]], budget: Budget) -> str:
    """The scheduler fails, and does not go on, where `All` breaks a constraint or makes a claim too large."""
    met: dict[int, int] = defaultdict(int)  # for each constraint, the devices that may have set its value
    sizes: dict[int, int] = defaultdict(int)
    for request in requests:
        for option in request:
            for constraint in option.constraints if option.amount is None and option.devices else ():
                budget.spend(len(values[constraint]))
                devices = met[constraint] | option.devices
                if not any(devices & value == devices for value in values[constraint]):
                    return "the scheduler fails on a node where `All` finds devices that differ in a matchAttribute"
        for option in request:
            for constraint in option.constraints:
                met[constraint] |= option.devices
        sizes[request[0].claim] += min(option.needed for option in request)
    too_large = any(size > MOST_DEVICES for size in sizes.values())
    return f"the scheduler fails on a claim for more than {MOST_DEVICES} devices" if too_large else ""
