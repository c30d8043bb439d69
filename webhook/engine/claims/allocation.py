"""Works out what a pod's claims can get on each candidate, and gives it as the reasons of a filter."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from webhook.dra.allocator import Group, Outcome, Wanted, allocate, at_most
from webhook.dra.budget import Undecided
from webhook.dra.selectors import NO_LIBRARY, can_evaluate
from webhook.engine.claims.card_limits import Limit, rejected_products
from webhook.engine.claims.pod_claims import PodClaims
from webhook.fleet.filters.devices import Disrupting, NoDevices, TooFewDevices
from webhook.fleet.filters.filter import Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.text import quote


class Allocated(NamedTuple):
    possible: dict[Outcome, NodeSet]  # the nodes with slices that are not ruled out
    reasons: list[Reason]

    @property
    def nodes(self) -> NodeSet:
        """Returns all the nodes on which the claims may be allocated."""
        return NodeSet.union(self.possible.values())

    def where(self, test: Callable[[Outcome], object]) -> NodeSet:
        """Returns those of the nodes whose outcome passes the test."""
        return NodeSet.union(nodes for outcome, nodes in self.possible.items() if test(outcome))


def allocate_claims(claims: PodClaims, limits: Sequence[Sequence[Limit]], fleet: Fleet) -> Allocated:
    """Returns where the claims may be allocated, and why not elsewhere. `limits` has those that each claim carries."""
    devices = fleet.devices
    wanted = [Wanted(each.claim, rejected_products(own, fleet)) for each, own in zip(claims.named, limits, strict=True)]
    by_outcome: dict[Outcome, list[str]] = defaultdict(list)
    for names, outcome in _groups(claims, wanted, fleet):
        by_outcome[outcome] += names
    unseen = devices.unseen
    reasons: list[Reason] = []
    possible: dict[Outcome, NodeSet] = {}
    rest = fleet.index.everything
    for outcome, names in by_outcome.items():
        nodes = devices.named(names)
        if outcome.disrupts:
            reasons.append(Disrupting(nodes, doubt=outcome.doubt))
        if outcome.verdict != "fits":
            nodes = nodes & devices.with_gpus
        if shortfall := outcome.shortfall:
            nodes -= unseen
            named, words = claims.named[shortfall.claim], tuple(limit.words for limit in limits[shortfall.claim])
            request = named.claim.requests[shortfall.request]
            reasons.append(TooFewDevices(nodes, named.title, named.field, request, shortfall.matching, words))
        else:
            possible[outcome] = nodes
            if outcome.verdict == "unknown":
                reasons.append(NoDevices(nodes, doubt=outcome.doubt))
        rest -= nodes
    silent = "a node that may have GPUs publishes none that are known; its DRA driver may be down"
    existing = fleet.live | fleet.repaired
    reasons += [
        NoDevices(rest - unseen),
        NoDevices(rest & unseen & existing, doubt=next(_doubts(claims, fleet), silent)),
        NoDevices((rest & unseen) - existing, doubt="a node that is yet to come may have the devices"),
    ]
    if claims.absent:
        reasons.append(NoDevices(devices.with_gpus, doubt=f"{claims.absent[0].title} is not known"))
    return Allocated(possible, reasons)


def _groups(claims: PodClaims, wanted: list[Wanted], fleet: Fleet) -> list[Group]:
    """Returns the groups of nodes with their outcomes. If allocation is undecided, each outcome is an upper bound."""
    classes = fleet.devices.classes
    try:
        if doubt := next(_doubts(claims, fleet), ""):
            raise Undecided(doubt)
        return allocate(wanted, classes, claims.budget)
    except Undecided as error:
        gpu_claims = [one for one, named in zip(wanted, claims.named, strict=True) if named.gpu_alternatives]
        # Without the library, an old claim that is harmless could not be told from one that is not.
        return at_most(gpu_claims if can_evaluate() else [], classes.inventory, str(error))


def _doubts(claims: PodClaims, fleet: Fleet) -> Iterator[str]:
    """Yields each reason why the allocation of the claims cannot be worked out, in words."""
    classes = fleet.devices.classes
    if not can_evaluate():
        yield NO_LIBRARY
    if claims.unread:
        yield "not all of its claims are read"
    for name in dict.fromkeys(each.device_class for named in claims.named for each in named.claim.alternatives):
        if name not in classes.named:
            yield f"DeviceClass {quote(name)} is not known"
        elif not classes.drivers(name):  # such as the channels of a compute domain, which are made on demand
            yield f"no driver has published a device of class {quote(name)} yet"
