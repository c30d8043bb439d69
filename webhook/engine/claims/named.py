"""The claims that a pod names, and what they ask for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from webhook.dra.budget import Budget
from webhook.dra.claims import Alternative, Claim
from webhook.dra.products import GPU_DRIVERS
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import GpuRequest, GpuResource
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.fields import FieldPath
from webhook.kube.quantity import ONE
from webhook.sources.dra import CLAIMS, TEMPLATES
from webhook.text import quote
from webhook.workloads.pod import Pod
from webhook.workloads.pod_limits import MOST_RESOURCES

MOST_REQUESTS = 1000  # with their alternatives, in all the claims of a pod


class NamedClaim(NamedTuple):
    title: str
    field: FieldPath
    claim: Claim
    stored: bool  # else it is yet to be created, and will get our selector
    gpu_ways: dict[Alternative, frozenset[str]]  # the alternatives that are for GPUs, with their drivers

    @property
    def least_gpus(self) -> int:
        """More than this depends on the node."""
        return sum(
            min((way.amount or 1) if way in self.gpu_ways else 0 for way in request) for request in self.claim.requests
        )


class Absent(NamedTuple):
    title: str
    field: FieldPath
    missing: bool  # else objects of its kind are not known
    maybe_unread: bool = False  # its namespace has an object of its kind that cannot be read

    @property
    def problem(self) -> str:
        return f"{self.title} does not exist" + (", or is too large to read" if self.maybe_unread else "")


class UnknownClaim(NamedTuple):
    problem: str  # a clause that says why we do not know what it asks for
    field: FieldPath


@dataclass(slots=True)
class PodClaims:
    named: list[NamedClaim]
    absent: list[Absent]
    budget: Budget
    unread: FieldPath = ()  # the first entry that is past the limit

    @property
    def for_gpus(self) -> list[NamedClaim]:
        return [named for named in self.named if named.gpu_ways]

    @property
    def first_unknown(self) -> UnknownClaim | None:
        """Returns a claim that the pod's author has kept from us. One that a failing source hides does not count."""
        if self.unread:
            return UnknownClaim("not all of its claims are read", self.unread)
        return next((UnknownClaim(absent.problem, absent.field) for absent in self.absent if absent.missing), None)

    @property
    def shared_gpus(self) -> int:
        """Those of the claims that it names itself, which all the pods of a workload have together."""
        return sum(named.least_gpus for named in self.named if named.title.startswith(f"{CLAIMS.kind} "))

    @property
    def count_is_open(self) -> bool:
        """Whether a node may give it more than the least."""
        amounts = ({way.amount for way in request} for named in self.for_gpus for request in named.claim.requests)
        return any(None in each or len(each) > 1 for each in amounts)

    def added_to(self, request: GpuRequest | None, spec: Pod) -> GpuRequest | None:
        """A class stands in the request under its own resource name."""
        gpus = {
            DRA_PREFIX + way.device_class: GpuResource(taint=GPU_DRIVERS[driver].resource, virtual=True)
            for named in self.named
            for way, drivers in named.gpu_ways.items()
            for driver in sorted(drivers)
        }
        if not gpus:
            return request
        cards = sum(named.least_gpus for named in self.named)
        if request is None:
            return GpuRequest(gpus, dict(spec.requests), max(cards, 1))
        return replace(request, gpus=request.gpus | gpus, cards=request.cards + cards)


def name_claim(title: str, field: FieldPath, claim: Claim, stored: bool, fleet: Fleet, budget: Budget) -> NamedClaim:
    classes = fleet.devices.classes
    ways = {way: drivers for way in claim.alternatives if (drivers := classes.gpu_drivers(way, budget))}
    return NamedClaim(title, field, claim, stored, ways)


def read_claims(spec: Pod, fleet: Fleet) -> PodClaims | None:
    """None for a pod that names none."""
    by_resource = [name for name in spec.requests if name.startswith(DRA_PREFIX) and spec.requests[name] > 0]
    if not (spec.claims or by_resource):
        return None
    found = PodClaims([], [], Budget())
    if len(spec.claims) > MOST_RESOURCES:  # so the pod is too large, and this is only the start of its list
        found.unread = (*spec.path, "resourceClaims", MOST_RESOURCES)
    left = MOST_REQUESTS
    for title, field, claim, stored in (*_by_name(spec, fleet, found.absent), *_by_resource(spec, by_resource)):
        left -= len(claim.alternatives) or 1
        if left < 0:
            found.unread = field
            break
        found.named.append(name_claim(title, field, claim, stored, fleet, found.budget))
    return found


def _by_name(spec: Pod, fleet: Fleet, absent: list[Absent]) -> Iterator[tuple[str, FieldPath, Claim, bool]]:
    snapshot, seen = fleet.snapshot, set()
    for index, (_, claim_name, template_name) in enumerate(spec.claims):
        # A claim that is named twice is still one claim, but a template gives one each time.
        if claim_name in seen:
            continue
        seen |= {claim_name} - {""}
        collection = CLAIMS if claim_name else TEMPLATES
        key, field = f"{spec.namespace}/{claim_name or template_name}", (*spec.path, "resourceClaims", index)
        title = f"{collection.kind} {quote(claim_name or template_name)}"
        if claim := snapshot.objects(collection).get(key):
            yield title, field, claim, collection is CLAIMS and (collection, key) not in snapshot.unstored
        else:
            missing = snapshot.knows(collection) and bool(spec.namespace)
            absent.append(Absent(title, field, missing, snapshot.has_unread(collection, spec.namespace)))


def _by_resource(spec: Pod, names: list[str]) -> Iterator[tuple[str, FieldPath, Claim, bool]]:
    """The scheduler makes a claim of a limit on a class's own resource name, if a feature gate is on."""
    askers = {name: container for container in spec.containers for name in container.amounts} if names else {}
    for name in names:
        way = Alternative(
            name.removeprefix(DRA_PREFIX), name.removeprefix(DRA_PREFIX), (), spec.requests[name] // ONE, ()
        )
        claim = Claim(((way,),), gated="a class's own resource name")
        yield f"the limit {quote(name)}", askers[name].field(name) if name in askers else spec.path, claim, False
