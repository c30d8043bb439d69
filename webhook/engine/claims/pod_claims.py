"""Finds the claims that a pod names, and what they ask for."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from webhook.dra.budget import Budget
from webhook.dra.claims import Alternative, Claim
from webhook.dra.products import GPU_DRIVERS
from webhook.dra.restriction import MARK
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot, collection_of
from webhook.gpus.base import GpuRequest, GpuResource
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.fields import FieldPath, Json
from webhook.kube.quantity import ONE
from webhook.sources.dra import CLAIM_TEMPLATES, RESOURCE_CLAIMS
from webhook.sources.source import Collection
from webhook.text import quote
from webhook.workloads.limits import MOST_RESOURCES
from webhook.workloads.pod import Pod

MOST_REQUESTS = 1000  # with their alternatives, in all the claims of a pod
# A selector that speaks of a part of a card: the type or the class "mig", or an attribute that only parts differ in.
_NAMES_A_PART = re.compile(r"""['"]mig['".]|profile|parentUUID""", re.IGNORECASE).search


class NamedClaim(NamedTuple):
    """A claim, with its title in messages and the field that names it."""

    title: str
    field: FieldPath
    claim: Claim
    stored: bool = False  # if False, it is yet to be created, and will get our selector
    shared: bool = False  # it is one ResourceClaim for all the pods that name it, and not a template for each
    gpu_alternatives: Mapping[Alternative, frozenset[str]] = {}  # those that are for GPUs, with their drivers

    @property
    def least_gpus(self) -> int:
        """Returns the fewest GPUs that the claim can get. Whether it gets more depends on the node."""
        gpus = {alternative: alternative.amount or 1 for alternative in self.gpu_alternatives}
        return sum(min(gpus.get(alternative, 0) for alternative in request) for request in self.claim.requests)


class Absent(NamedTuple):
    """A claim or template that a pod names, and that the snapshot lacks."""

    title: str
    field: FieldPath
    missing: bool  # it surely does not exist; if False, objects of its kind or the pod's namespace are not known
    maybe_unread: bool = False  # its namespace has an object of its kind that cannot be read

    @property
    def problem(self) -> str:
        """Returns a clause for a message that says it is missing."""
        return f"{self.title} does not exist" + (", or is too large to read" if self.maybe_unread else "")


class UnknownClaim(NamedTuple):
    problem: str  # a clause that says why we do not know what it asks for
    field: FieldPath


@dataclass(slots=True)
class PodClaims:
    """All the claims of one pod, and the budget for evaluating their selectors."""

    named: list[NamedClaim]
    absent: list[Absent]
    budget: Budget
    unread: FieldPath = ()  # the first entry that is past the limit

    @property
    def for_gpus(self) -> list[NamedClaim]:
        """Returns those of the claims that may get a GPU."""
        return [named for named in self.named if named.gpu_alternatives]

    @property
    def first_unknown(self) -> UnknownClaim | None:
        """Returns a claim that the pod's author has kept from us. One that a failing source hides does not count."""
        if self.unread:
            return UnknownClaim("not all of its claims are read", self.unread)
        return next((UnknownClaim(absent.problem, absent.field) for absent in self.absent if absent.missing), None)

    @property
    def least_gpus(self) -> int:
        """Returns the fewest GPUs that all the claims together can get."""
        return sum(named.least_gpus for named in self.named)

    @property
    def shared_gpus(self) -> int:
        """Returns the fewest GPUs of the ResourceClaims that it names directly, which all pods of a workload share."""
        return sum(named.least_gpus for named in self.named if named.shared)

    @property
    def count_is_open(self) -> bool:
        """Returns whether a node may give the pod more GPUs than the least."""
        counts = ({each.amount for each in request} for named in self.for_gpus for request in named.claim.requests)
        return any(None in amounts or len(amounts) > 1 for amounts in counts)

    def added_to(self, request: GpuRequest | None, pod: Pod) -> GpuRequest | None:
        """Returns the request with the claims' GPUs added. A DeviceClass stands in it under its own resource name."""
        gpus = {
            DRA_PREFIX + alternative.device_class: GpuResource(taint=GPU_DRIVERS[driver].resource, virtual=True)
            for named in self.named
            for alternative, drivers in named.gpu_alternatives.items()
            for driver in sorted(drivers)
        }
        if not gpus:
            return request
        if request is None:
            return GpuRequest(gpus, dict(pod.requests), max(self.least_gpus, 1))
        return replace(request, gpus=request.gpus | gpus, cards=request.cards + self.least_gpus)


def with_gpu_alternatives(named: NamedClaim, fleet: Fleet, budget: Budget) -> NamedClaim:
    """Returns the claim with those of its alternatives marked that are for GPUs."""
    drivers = {each: fleet.devices.classes.gpu_drivers(each, budget) for each in named.claim.alternatives}
    return named._replace(gpu_alternatives={alternative: found for alternative, found in drivers.items() if found})


def asks_for_cards(named: NamedClaim, fleet: Fleet) -> bool:
    """Returns whether the claim asks for cards: none of its classes or selectors speaks of a part of one."""
    classes = fleet.devices.classes.named
    for alternative in named.gpu_alternatives:
        of_class = classes[alternative.device_class].selectors if alternative.device_class in classes else ()
        own = [text for text in alternative.selectors if not text.startswith(MARK)]
        if alternative.device_class.startswith("mig.") or any(map(_NAMES_A_PART, (*of_class, *own))):
            return False
    return True


def read_claims(pod: Pod, fleet: Fleet) -> PodClaims | None:
    """Returns the pod's claims, or None if it has none."""
    by_resource = [name for name in pod.requests if name.startswith(DRA_PREFIX) and pod.requests[name] > 0]
    if not (pod.claims or by_resource):
        return None
    found = PodClaims([], [], Budget())
    if len(pod.claims) > MOST_RESOURCES:  # so the pod is too large, and this is only the start of its list
        found.unread = (*pod.path, "resourceClaims", MOST_RESOURCES)
    left = MOST_REQUESTS
    for named in (*_by_name(pod, fleet, found.absent), *_by_resource(pod, by_resource)):
        left -= len(named.claim.alternatives) or 1
        if left < 0:
            found.unread = named.field
            break
        found.named.append(with_gpu_alternatives(named, fleet, found.budget))
    return found


def _by_name(pod: Pod, fleet: Fleet, absent: list[Absent]) -> Iterator[NamedClaim]:
    """Yields the claims of the pod's resourceClaims, and adds to `absent` those that are not found."""
    snapshot, seen = fleet.snapshot, set()
    for index, (_, claim_name, template_name) in enumerate(pod.claims):
        # A claim that is named twice is still one claim, but a template gives one each time.
        if claim_name in seen:
            continue
        if claim_name:
            seen.add(claim_name)
        collection = RESOURCE_CLAIMS if claim_name else CLAIM_TEMPLATES
        key, field = f"{pod.namespace}/{claim_name or template_name}", (*pod.path, "resourceClaims", index)
        title = f"{collection.kind} {quote(claim_name or template_name)}"
        if claim := snapshot.objects(collection).get(key):
            shared = collection is RESOURCE_CLAIMS
            yield NamedClaim(title, field, claim, shared and (collection, key) not in snapshot.unstored, shared)
        else:
            missing = snapshot.knows(collection) and bool(pod.namespace)
            absent.append(Absent(title, field, missing, snapshot.has_unread(collection, pod.namespace)))


def _by_resource(pod: Pod, names: list[str]) -> Iterator[NamedClaim]:
    """Yields a claim for each of these resources, which are the resource names of DeviceClasses.

    The scheduler makes such a claim of the limit, if a feature gate is on. It has picked the devices by then, so the
    claim counts as stored: no selector of ours comes in time.
    """
    askers = {name: container for container in pod.containers for name in container.amounts} if names else {}
    for name in names:
        device_class = name.removeprefix(DRA_PREFIX)
        alternative = Alternative(device_class, device_class, (), pod.requests[name] // ONE, ())
        claim = Claim(((alternative,),), unmodelled_field="a class's own resource name")
        field = askers[name].field(name) if name in askers else pod.path
        yield NamedClaim(f"the limit {quote(name)}", field, claim, stored=True)


def is_claim(obj: Json) -> bool:
    """Returns whether the object is a ResourceClaim or a ResourceClaimTemplate."""
    return collection_of(obj) in (RESOURCE_CLAIMS, CLAIM_TEMPLATES)


def with_applied_claims(fleet: Fleet, objects: Iterable[Json], namespace: str) -> Fleet:
    """Returns the fleet as if the claims and templates among these objects were applied. Raises MalformedField."""
    more = Snapshot(ignored=fleet.snapshot.ignored)
    for obj in filter(is_claim, objects):
        more.apply(obj, namespace)
    new = {(kind, key) for kind, key in more.unstored if key not in fleet.snapshot.objects(kind)}
    return _overlaid(fleet, more.values, new)


def with_current_claims(fleet: Fleet, current: Mapping[tuple[Collection[Claim], str], Claim | None]) -> Fleet:
    """Returns the fleet with these values under their kinds and keys. None is for one that does not exist."""
    changed: dict[Collection[Any], dict[str, Claim | None]] = {}
    for (kind, key), claim in current.items():
        if claim != fleet.snapshot.objects(kind).get(key):
            changed.setdefault(kind, {})[key] = claim
    return _overlaid(fleet, changed, set())


def _overlaid(fleet: Fleet, more: Mapping[Collection[Any], Any], unstored: set[tuple[Collection[Any], str]]) -> Fleet:
    """Returns the fleet with more objects. Nothing is copied or indexed again, so it is quick in any cluster."""
    if not more:
        return fleet
    known, overlaid = fleet.snapshot, copy(fleet)
    values = {kind: ChainMap(added, known.values.get(kind, {})) for kind, added in more.items()}
    overlaid.snapshot = replace(known, values=known.values | values, unstored=known.unstored | unstored)
    return overlaid
