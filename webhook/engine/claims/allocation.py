"""What a pod's claims can get on each candidate, as the reasons of a filter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.dra.allocator import Group, Outcome, Wanted, allocate, at_most
from webhook.dra.budget import Undecided
from webhook.dra.products import Product
from webhook.dra.selectors import NO_LIBRARY, can_evaluate
from webhook.engine.claims.card_limits import Limit
from webhook.engine.claims.pod_claims import PodClaims
from webhook.fleet.filters.devices import Disrupting, NoDevices, TooFewDevices
from webhook.fleet.filters.filter import Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.text import quote


class Allocated(NamedTuple):
    possible: dict[Outcome, NodeSet]  # the nodes with slices that are not ruled out
    reasons: list[Reason]


def allocate_claims(claims: PodClaims, limits: Sequence[Sequence[Limit]], fleet: Fleet) -> Allocated:
    """`limits` has those that each claim carries."""
    devices = fleet.devices
    wanted = [
        Wanted(named.claim, frozenset[Product]().union(*(limit.rejected(fleet) for limit in own)))
        for named, own in zip(claims.named, limits, strict=True)
    ]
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
            ways = named.claim.requests[shortfall.request]
            reasons.append(TooFewDevices(nodes, named.title, named.field, ways, shortfall.matching, words))
        else:
            possible[outcome] = nodes
            reasons += [NoDevices(nodes, doubt=outcome.doubt)] if outcome.verdict == "unknown" else []
        rest -= nodes
    silent = "a node that may have GPUs publishes none that are known; its DRA driver may be down"
    reasons += [
        NoDevices(rest - unseen),
        NoDevices(rest & unseen & (fleet.live | fleet.repaired), doubt=next(_obstacles(claims, fleet), silent)),
        NoDevices(
            (rest & unseen) - fleet.live - fleet.repaired, doubt="a node that is yet to come may have the devices"
        ),
    ]
    if claims.absent:
        reasons.append(NoDevices(devices.with_gpus, doubt=f"{claims.absent[0].title} is not known"))
    return Allocated(possible, reasons)


def _groups(claims: PodClaims, wanted: list[Wanted], fleet: Fleet) -> list[Group]:
    classes = fleet.devices.classes
    try:
        if doubt := next(_obstacles(claims, fleet), ""):
            raise Undecided(doubt)
        return allocate(wanted, classes, claims.budget)
    except Undecided as error:
        gpu_claims = [one for one, named in zip(wanted, claims.named, strict=True) if named.gpu_ways]
        # Without the library, an old claim that is harmless could not be told from one that is not.
        return at_most(gpu_claims if can_evaluate() else [], classes.inventory, str(error))


def _obstacles(claims: PodClaims, fleet: Fleet) -> Iterator[str]:
    classes = fleet.devices.classes
    if not can_evaluate():
        yield NO_LIBRARY
    if claims.unread:
        yield "not all of its claims are read"
    for name in dict.fromkeys(way.device_class for named in claims.named for way in named.claim.alternatives):
        if name not in classes.named:
            yield f"DeviceClass {quote(name)} is not known"
        elif not classes.drivers(name):  # such as the channels of a compute domain, which are made on demand
            yield f"no driver has published a device of class {quote(name)} yet"
