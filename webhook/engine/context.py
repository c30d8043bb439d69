"""What checks and mutations are given."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from webhook.engine.annotations import Annotations
from webhook.engine.claims.pod_claims import PodClaims
from webhook.engine.placement.mutation import Mutation
from webhook.engine.placement.placement import Placement, Placements
from webhook.engine.placement.reservations import ReservedNodes
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.filters.runtime_class import with_tolerations_and_overhead
from webhook.fleet.fit import Fit, judge_fit
from webhook.fleet.fleet import Fleet
from webhook.gpus.request import GpuRequest
from webhook.kube.fields import FieldPath
from webhook.kube.selectors import HOSTNAME, NODE_NAME
from webhook.policy.policy import Policy, Reservation, Rule, RuleException
from webhook.workloads.pod import Pod

if TYPE_CHECKING:
    from webhook.engine.claims.placement import ClaimPlacements


@dataclass(slots=True)
class PodContext:
    pod: Pod
    policy: Policy
    fleet: Fleet
    rules: tuple[Rule, ...]  # all that match, in whatever mode
    undecided: tuple[Rule | Reservation, ...]  # these need namespace labels that are not known
    exceptions: tuple[RuleException, ...]
    owns: tuple[Reservation, ...]
    request: GpuRequest | None
    claims: PodClaims | None

    @property
    def first_enforced_rule(self) -> str:
        """Returns the name of an enforced rule that matches the pod or may match it, or "" if there is none."""
        rules = (each for each in (*self.rules, *self.undecided) if isinstance(each, Rule))
        return next((rule.name for rule in rules if rule.mode == "enforce"), "")


@dataclass(slots=True)
class GpuPodContext(PodContext):
    request: GpuRequest
    annotations: Annotations
    placement: Placement  # for the rules that are being applied
    placements: "Placements | ClaimPlacements"
    reserved: ReservedNodes | None = None

    def of(self, pod: Pod, request: GpuRequest) -> "GpuPodContext":
        """Returns the context of another pod that is judged alike. It is written out because `replace` is slow."""
        matched = self.rules, self.undecided, self.exceptions, self.owns
        placed = self.annotations, self.placement, self.placements, self.reserved
        return GpuPodContext(pod, self.policy, self.fleet, *matched, request, self.claims, *placed)

    def under(self, rules: tuple[Rule, ...], restrict: bool = True) -> "GpuPodContext":
        """The same pod, placed by these rules."""
        return replace(self, placement=self.placements.get(self.request, self.annotations, rules, restrict))

    def without_reservations(self) -> "GpuPodContext":
        """The same pod, as if nothing were reserved."""
        return replace(self, fleet=self.reserved.whole, reserved=None) if self.reserved else self

    def annotation_field(self, key: str) -> FieldPath:
        return (*self.pod.metadata_path, "annotations", key)

    def request_field(self, resource: str) -> FieldPath:
        """Where the pod asks for the most of a resource."""
        askers = [container for container in self.pod.containers if resource in container.amounts]
        if not askers and self.pod.claims:
            return (*self.pod.path, "resourceClaims")
        return max(askers, key=lambda c: c.amounts[resource]).field(resource) if askers else self.pod.path

    @property
    def selector_field(self) -> FieldPath:
        own = self.pod.constraints
        name = "nodeName" if own.node_name else "nodeSelector" if own.selector else "affinity"
        return (*self.pod.path, name)

    @property
    def pins_one_node(self) -> bool:
        own = self.pod.constraints
        return bool(own.node_name) or own.always(lambda r: r.key in (HOSTNAME, NODE_NAME) and r.operator == "In")

    def info(self, mutation: Mutation) -> PodInfo:
        closed = self.placement.ruled_out, self.reserved.by_reservation if self.reserved else ()
        info = PodInfo(self.pod, self.request.need, mutation.constraints, mutation.additions, *closed)
        info.devices = self.placement.devices
        return with_tolerations_and_overhead(self.fleet, info) if mutation.fields else info

    def fit(self, mutation: Mutation) -> Fit:
        return judge_fit(self.fleet, self.info(mutation))


@dataclass(slots=True)
class Placed:
    """A GPU pod with its additions, and the verdict on the two together."""

    context: GpuPodContext
    mutation: Mutation
    fit: Fit
    final: bool  # no webhook can change it any more
