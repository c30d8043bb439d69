"""Decides as kube-scheduler's allocator would on empty nodes, once for all the nodes that the claims find alike."""

from collections import defaultdict
from collections.abc import Sequence, Set
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from webhook.dra.budget import Budget, Undecided
from webhook.dra.claims import MOST_DEVICES, Alternative, Capacity, Claim
from webhook.dra.inventory import Inventory, Reach
from webhook.dra.matching import Classes, Matcher
from webhook.dra.products import Product
from webhook.dra.search import Option, Search
from webhook.dra.slices import COUNTERS, SHARED, TAINTS, UNKNOWN_TYPE, Device, key_of
from webhook.dra.values import Quantity, Value
from webhook.text import quote

_MOST_REQUESTS = 256  # the search goes one call deeper for each
_NOT_WORKED_OUT = "what {} does to an allocation is not worked out"


class Wanted(NamedTuple):
    """One of a pod's claims."""

    claim: Claim
    barred: frozenset[Product] = frozenset()  # ruled out by the selector that it gets when it is created


class Shortfall(NamedTuple):
    """The request that a node cannot serve, as the positions of its claim and of the request in that claim."""

    claim: int
    request: int
    matching: tuple[int, ...]  # for each alternative, how many devices of the node it could use


class Outcome(NamedTuple):
    """What becomes of a pod's claims on one node."""

    verdict: Literal["fits", "never", "unknown"]
    doubt: str = ""
    # The scheduler may fail on the node, which keeps the pod off every other node too. `doubt` says why.
    disrupts: bool = False
    shortfall: Shortfall | None = None
    products: frozenset[Product] = frozenset()  # those that the pod may get
    gpus: int = 0  # the most that it may get


class Group(NamedTuple):
    """Nodes that the claims cannot tell apart, with their common outcome."""

    nodes: list[str]
    outcome: Outcome


def allocate(wanted: Sequence[Wanted], classes: Classes, budget: Budget) -> list[Group]:
    """Returns the outcome on each group of nodes that reach any slice. All classes must exist. Raises Undecided."""
    inventory = classes.inventory
    if sum(len(one.claim.requests) for one in wanted) > _MOST_REQUESTS:
        raise Undecided(f"its claims have more than {_MOST_REQUESTS} requests")
    allocator = _Allocator(wanted, classes, budget)
    patterns = list({id(column): column for column in allocator.attributes}.values())
    columns = [*allocator.matcher.columns, *allocator.held.values(), *allocator.large_enough.values()]
    budget.spend(len(inventory.devices) * (1 + len(columns) + 3 * len(patterns)) // 8)
    return [Group(nodes, allocator.decide(inventory.nodes[nodes[0]])) for nodes in inventory.groups(columns, patterns)]


def at_most(wanted: Sequence[Wanted], inventory: Inventory, doubt: str) -> list[Group]:
    """Returns outcomes for claims that have no verdict.

    They may get any of a node's GPUs that is not barred to them all.
    """
    barred = frozenset(inventory.gpu_products).intersection(*(one.barred for one in wanted))
    amounts = [[each.amount for each in request] for one in wanted for request in one.claim.requests]
    most = sum(max(amount or len(inventory.devices) for amount in request) for request in amounts)
    groups = []
    for nodes in inventory.groups([], []):
        gpus = inventory.gpus(nodes[0])
        outcome = Outcome("unknown", doubt, products=frozenset(gpus) - barred, gpus=min(most, gpus.total()))
        groups.append(Group(nodes, outcome))
    return groups


class _Choice(NamedTuple):
    """An alternative of a request, with its claim's number, all its selectors, and the constraints that cover it."""

    alternative: Alternative
    claim: int
    selectors: tuple[str, ...]
    constraints: tuple[int, ...]


class _Allocator:
    def __init__(self, wanted: Sequence[Wanted], classes: Classes, budget: Budget) -> None:
        self._wanted, self._budget = wanted, budget
        self._inventory = inventory = classes.inventory
        self.attributes: list[Sequence[Value]] = []  # for each constraint, its attribute's value on each device
        self.held: dict[int, Sequence[bool]] = {}  # for each allocated claim, whether it holds each device
        self.large_enough: dict[Capacity, Sequence[bool]] = {}  # for each request of capacity, whether a device has it
        self._requests: list[list[_Choice]] = []
        self._places: list[tuple[int, int]] = []  # for each request, its claim's number and its index there
        absent: list[Value] = [None] * len(inventory.devices)
        for number, (claim, _) in enumerate(wanted):
            budget.spend(10 + len(claim.alternatives) * (5 + len(claim.constraints)) + len(claim.constraints))
            constraints = list(enumerate(claim.constraints, len(self.attributes)))
            for constraint in claim.constraints:
                self.attributes.append(inventory.columns.get(key_of("attributes", constraint.attribute, ""), absent))
            if claim.allocated:
                budget.spend(len(inventory.devices) // 4)
                self.held[number] = [identity in claim.allocated for identity in inventory.identities]
            for index, request in enumerate(claim.requests):
                self._places.append((number, index))
                choices = []
                for alternative in request:
                    if alternative.capacity and alternative.capacity not in self.large_enough:
                        budget.spend(len(inventory.devices) * len(alternative.capacity))
                        has = [_has_capacity(device, alternative.capacity) for device in inventory.devices]
                        self.large_enough[alternative.capacity] = has
                    covering = tuple(position for position, constraint in constraints if constraint.covers(alternative))
                    choices.append(_Choice(alternative, number, classes.selectors_of(alternative), covering))
                self._requests.append(choices)
        self._choices = [choice for request in self._requests for choice in request]
        self.matcher = Matcher(inventory, (text for choice in self._choices for text in choice.selectors), budget)

    def decide(self, reach: Reach) -> Outcome:
        """Returns the outcome on a node that reaches these slices. Raises Undecided."""
        inventory, numbers = self._inventory, self._inventory.numbers(reach)
        self._budget.spend(20 + len(numbers) * (len(self._choices) + len(self.attributes)))
        errors: list[str] = []
        requests = [[self._option(choice, numbers, errors) for choice in request] for request in self._requests]
        usable = reduce(or_, (option.devices for request in requests for option in request), 0)
        reached = [number for bit, number in enumerate(numbers) if usable >> bit & 1]
        gpus = sum(1 << bit for bit, number in enumerate(numbers) if inventory.products[number])
        most = sum(
            max((o.needed for o in request if o.devices & gpus and o.needed <= o.devices.bit_count()), default=0)
            for request in requests
        )
        found = Outcome("unknown", products=inventory.products_of(reached), gpus=most)
        if errors or reach.invalid:
            return found._replace(doubt=reach.invalid or errors[0], disrupts=True)
        if reach.partial and any(choice.alternative.amount is None for choice in self._choices):
            return found._replace(doubt=reach.partial, disrupts=True)
        unknown = [one.claim.unmodelled_field for one in self._wanted]
        of_devices = [inventory.devices[number].layout.unmodelled for number in numbers]
        fields = frozenset[str]().union(*(inventory.devices[number].layout.unmodelled for number in reached))
        if self.attributes and UNKNOWN_TYPE in fields:  # a constraint may be on that attribute
            unknown.append(UNKNOWN_TYPE)
        if field := next(filter(None, unknown), ""):
            return found._replace(doubt=_NOT_WORKED_OUT.format(field))
        values = [_by_value(column, numbers) for column in self.attributes]
        outcome = self._search(requests, values, reach, found)
        if outcome.shortfall and SHARED in fields and any(outcome.shortfall.matching):
            return found._replace(doubt=_NOT_WORKED_OUT.format(SHARED))  # one device may serve several requests
        if outcome.verdict == "fits" and (field := self._taken_away(requests, values, of_devices, fields)):
            return found._replace(doubt=_NOT_WORKED_OUT.format(field))
        return outcome

    def _taken_away(
        self, requests: list[list[Option]], values: list[list[int]], of_devices: list[frozenset[str]], fields: Set[str]
    ) -> str:
        """Returns a field that may take away a device which the claims need, or "" if they fit without such devices.

        `of_devices` has the unmodelled fields of each device of the node, and `fields` those that the claims can meet.
        """
        # Devices that share a counter rule each other out, which cannot happen to a single one.
        is_single = len(requests) == 1 and all(option.amount == 1 for option in requests[0])
        if not (narrowing := fields & ({TAINTS} if is_single else {TAINTS, COUNTERS})):
            return ""
        sure = sum(1 << bit for bit, has in enumerate(of_devices) if has.isdisjoint(narrowing))
        left = [[o._replace(devices=o.devices & sure, amount=o.needed) for o in request] for request in requests]
        return "" if Search(left, values, self._budget).first_unserved() is None else min(narrowing)

    def _option(self, choice: _Choice, numbers: list[int], errors: list[str]) -> Option:
        """Returns which of the node's devices the alternative may get, and adds selectors' failures to `errors`.

        A device on which a selector fails counts as one that it may get.
        """
        devices, barred, held = 0, self._wanted[choice.claim].barred, self.held.get(choice.claim)
        large_enough = None if held else self.large_enough.get(choice.alternative.capacity)
        for bit, number in enumerate(numbers):
            if large_enough and not large_enough[number]:
                continue
            result = held[number] if held else self.matcher.passes(choice.selectors, number)
            if isinstance(result, str):
                errors.append(f"a selector for request {quote(choice.alternative.name)} fails on a device: {result}")
            if result is not False and self._inventory.products[number] not in barred:
                devices |= 1 << bit
        if held:  # nothing is left to choose, and any of its devices shows that this is its node
            return Option(choice.claim, devices, 1)
        return Option(choice.claim, devices, choice.alternative.amount, choice.constraints)

    def _search(self, requests: list[list[Option]], values: list[list[int]], reach: Reach, found: Outcome) -> Outcome:
        """Returns `found` with the verdict of a search for an allocation, or with the reason why it has none."""
        # Kubernetes 1.34 goes wrong on `All` in any alternative but the first.
        sound = [[option for i, option in enumerate(request) if option.amount or not i] for request in requests]
        failed = Search(sound, values, self._budget).first_unserved()
        if risk := _risk(requests, values, self._budget):
            found = found._replace(doubt=risk, disrupts=True)
        if failed is None:
            return found if risk else found._replace(verdict="fits")
        if reach.partial or sound != requests:
            return found._replace(doubt=reach.partial or "`All` in a later alternative is not worked out")
        matching = tuple(option.devices.bit_count() for option in requests[failed])
        return found._replace(verdict="never", shortfall=Shortfall(*self._places[failed], matching))


def _has_capacity(device: Device, wanted: Capacity) -> bool:
    """Returns whether the device has at least so much of each capacity."""
    amounts = ((device.get(key_of("capacity", name, device.layout.driver)), least) for name, least in wanted)
    return all(isinstance(has, Quantity) and has.thousandths >= least for has, least in amounts)


def _by_value(column: Sequence[Value], numbers: list[int]) -> list[int]:
    """Returns, for each value of an attribute, the node's devices that have it, as bits."""
    devices: dict[Value, int] = defaultdict(int)
    for bit, number in enumerate(numbers):
        if column[number] is not None:
            devices[column[number]] |= 1 << bit
    return list(devices.values())


def _risk(requests: list[list[Option]], values: list[list[int]], budget: Budget) -> str:
    """Returns why the scheduler may fail on this node, or "".

    It fails, and does not go on, where `All` breaks a constraint or makes a claim too large.
    """
    met: dict[int, int] = defaultdict(int)  # for each constraint, the devices that may have set its value
    sizes: dict[int, int] = defaultdict(int)
    for request in requests:
        for option in request:
            if option.amount is not None or not option.devices:
                continue
            for constraint in option.constraints:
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
