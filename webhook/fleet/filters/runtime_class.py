"""Reads a RuntimeClass that a rule sets. The API server applies it after us, when it sees that the pod has changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.kube.resource_list import added
from webhook.kube.runtime_class import RuntimeClass
from webhook.kube.selectors import Requirement, equalities
from webhook.sources.runtime_classes import RUNTIME_CLASSES


@dataclass(slots=True)
class NotSelectedByRuntimeClass(Reason):
    """The nodeSelector of a RuntimeClass that a rule sets leaves these nodes out."""

    name: str
    by: Requirement
    fix: str = field(default="Name a runtimeClassName of its own, or ask the platform team.", kw_only=True)

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return f"a rule gives it RuntimeClass {self.name}, which selects {self.by}"


def _set_by_a_rule(fleet: Fleet, info: PodInfo) -> RuntimeClass | None:
    """Returns the RuntimeClass that a rule gives the pod, or None if there is none or it is not known."""
    for addition in info.additions:
        if addition.field == "runtimeClassName":
            return fleet.snapshot.objects(RUNTIME_CLASSES).get(addition.value)
    return None


def with_runtime_class(fleet: Fleet, info: PodInfo) -> PodInfo:
    """Returns the pod with the tolerations, overhead and selector of the RuntimeClass that a rule gives it, if any."""
    if not (found := _set_by_a_rule(fleet, info)):
        return info
    constraints = info.constraints._replace(tolerations=info.constraints.tolerations + found.tolerations)
    requests, selector = added(info.requests, found.overhead), equalities(found.node_selector)
    return replace(info, requests=requests, constraints=constraints, runtime_selector=selector)


def filter_runtime_class(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields a reason for each entry in the nodeSelector of the RuntimeClass that a rule gives the pod."""
    if found := _set_by_a_rule(fleet, info):
        for entry in equalities(found.node_selector):
            yield NotSelectedByRuntimeClass(fleet.index.everything - fleet.index.meeting(entry), found.name, entry)
