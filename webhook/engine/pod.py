"""What checks and mutations are given."""

from dataclasses import dataclass

from webhook.engine.annotations import Wishes
from webhook.engine.placement.additions import Draft
from webhook.engine.placement.plan import Plan
from webhook.fleet.fit import Fit, judge_fit
from webhook.fleet.fleet import Fleet
from webhook.fleet.index import NodeSet
from webhook.gpus.request import GpuRequest, read_gpu_request
from webhook.gpus.resources import GpuResources
from webhook.kube.fields import FieldPath, dig, text_at
from webhook.kube.pod import Constraints, Container, pod_requests
from webhook.kube.selectors import HOSTNAME, NODE_NAME
from webhook.policy.policy import Policy, Rule
from webhook.workloads.templates import Template, gates


def read_demand(template: Template, containers: list[Container], resources: GpuResources) -> GpuRequest | None:
    whole = not template.resources_only
    written = (dig(template.metadata, key) for key in ("labels", "annotations"))
    labels, annotations = ({k: text_at(m, k) for k in m} if whole and isinstance(m, dict) else {} for m in written)
    requests = pod_requests(template.spec if whole else {}, template.path, containers)
    return read_gpu_request(containers, requests, labels, annotations, resources)


@dataclass(slots=True)
class AnyPod:
    template: Template
    containers: list[Container]
    policy: Policy
    fleet: Fleet


@dataclass(slots=True)
class GpuPod(AnyPod):
    demand: GpuRequest
    constraints: Constraints  # as its author wrote them
    wishes: Wishes
    rules: tuple[Rule, ...]  # all that match, in whatever mode
    plan: Plan  # for the rules that are being applied

    def annotation(self, key: str) -> FieldPath:
        return (*self.template.metadata_path, "annotations", key)

    def request_field(self, resource: str) -> FieldPath:
        """Where the pod asks for the most of a resource."""
        askers = [container for container in self.containers if resource in container.amounts]
        return max(askers, key=lambda c: c.amounts[resource]).field(resource) if askers else self.template.path

    @property
    def selector_field(self) -> FieldPath:
        own = self.constraints
        name = "nodeName" if own.node_name else "nodeSelector" if own.selector else "affinity"
        return (*self.template.path, name)

    @property
    def pins_one_node(self) -> bool:
        alternatives = self.constraints.alternatives()
        return bool(self.constraints.node_name) or all(
            any(r.key in (HOSTNAME, NODE_NAME) and r.operator == "In" for r in term) for term in alternatives
        )

    @property
    def gains_tolerations(self) -> bool:
        """Kueue's own webhook gates a queued pod, so in a file it has no gate yet."""
        return not self.template.is_pod or self.template.queued or bool(gates(self.template.spec))

    def fit(self, constraints: Constraints) -> Fit:
        # A pod with nodeName gets no affinity, so what that would have said is applied here.
        ruled_out: NodeSet = self.plan.unwanted | self.plan.forbidden if constraints.node_name else 0
        return judge_fit(
            self.fleet,
            self.demand.need,
            constraints,
            ruled_out=ruled_out,
            gains_tolerations=self.gains_tolerations,
            dormant=self.template.dormant,
        )


@dataclass(slots=True)
class Placed:
    """A GPU pod with its additions, and the verdict on the two together."""

    pod: GpuPod
    draft: Draft
    constraints: Constraints
    fit: Fit
