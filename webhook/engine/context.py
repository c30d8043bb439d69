"""Holds what the checks and the additions are given about one pod."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from webhook.engine.annotations import Annotations
from webhook.engine.claims.pod_claims import PodClaims
from webhook.engine.placement.mutation import Mutation
from webhook.engine.placement.placement import Placement, Placements
from webhook.engine.placement.reservations import ReservedNodes
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.filters.runtime_class import with_runtime_class
from webhook.fleet.fit import Fit, judge_fit
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import GpuRequest
from webhook.kube.fields import FieldPath
from webhook.kube.selectors import HOSTNAME, NODE_NAME
from webhook.policy.policy import Policy, Reservation, Rule, RuleException
from webhook.workloads.pod import Pod

if TYPE_CHECKING:
    from webhook.engine.claims.placement import ClaimPlacements


@dataclass(slots=True)
class PodContext:
    """Any pod, with what matches it in the policy. `request` is None if it asks for no GPU."""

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

    @property
    def selector_field(self) -> FieldPath:
        """Returns the field by which the pod chooses nodes: nodeName, else nodeSelector, else affinity."""
        if self.pod.constraints.node_name:
            return (*self.pod.path, "nodeName")
        return (*self.pod.path, "nodeSelector" if self.pod.constraints.selector else "affinity")


@dataclass(slots=True)
class GpuPodContext(PodContext):
    """A pod that asks for GPUs, with the placement that its rules and annotations call for."""

    request: GpuRequest
    annotations: Annotations
    placement: Placement  # for the rules that are being applied
    placements: "Placements | ClaimPlacements"
    reserved: ReservedNodes | None = None

    def for_pod(self, pod: Pod, request: GpuRequest) -> "GpuPodContext":
        """Returns the context of another pod that is judged alike. It is written out because `replace` is slow."""
        matched = self.rules, self.undecided, self.exceptions, self.owns
        placed = self.annotations, self.placement, self.placements, self.reserved
        return GpuPodContext(pod, self.policy, self.fleet, *matched, request, self.claims, *placed)

    def under_rules(self, rules: tuple[Rule, ...], restrict: bool = True) -> "GpuPodContext":
        """Returns the same pod, placed by these rules. Without `restrict`, they forbid no card."""
        return replace(self, placement=self.placements.get(self.request, self.annotations, rules, restrict))

    def without_reservations(self) -> "GpuPodContext":
        """Returns the same pod, as if nothing were reserved."""
        return replace(self, fleet=self.reserved.whole, reserved=None) if self.reserved else self

    def annotation_field(self, key: str) -> FieldPath:
        return (*self.pod.metadata_path, "annotations", key)

    def request_field(self, resource: str) -> FieldPath:
        """Returns the field in which the pod asks for the most of a resource, or else its claims or its spec."""
        askers = [container for container in self.pod.containers if resource in container.amounts]
        if not askers and self.pod.claims:
            return (*self.pod.path, "resourceClaims")
        return max(askers, key=lambda c: c.amounts[resource]).field(resource) if askers else self.pod.path

    @property
    def pins_one_node(self) -> bool:
        """Returns whether the pod names its nodes, by nodeName or by a requirement on the node's name or hostname."""
        own = self.pod.constraints
        return bool(own.node_name) or own.always(lambda r: r.key in (HOSTNAME, NODE_NAME) and r.operator == "In")

    def pod_info(self, mutation: Mutation) -> PodInfo:
        """Returns the pod with these additions, as the filters take it."""
        info = PodInfo(self.pod, self.request.need, mutation.constraints, mutation.additions, self.placement.ruled_out)
        info.reserved = self.reserved.by_reservation if self.reserved else ()
        info.devices = self.placement.devices
        return with_runtime_class(self.fleet, info) if mutation.fields else info

    def fit(self, mutation: Mutation) -> Fit:
        """Returns where the pod fits with these additions."""
        return judge_fit(self.fleet, self.pod_info(mutation))


@dataclass(slots=True)
class Placed:
    """A GPU pod with its additions, and the verdict on the two together."""

    context: GpuPodContext
    mutation: Mutation
    fit: Fit
    final: bool  # no webhook can change it any more
