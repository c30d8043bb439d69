"""Defines what the engine says of one pod."""

from dataclasses import dataclass

from webhook.engine.context import GpuPodContext
from webhook.engine.findings import Finding
from webhook.engine.placement.mutation import Mutation, write_patch
from webhook.fleet.fit import Fit
from webhook.kube.fields import Json
from webhook.workloads.templates import Template


def as_written(findings: list[Finding], template: Template | None) -> list[Finding]:
    """Returns the findings with the field paths that the author wrote.

    A template of which no pod may ever be made refuses nothing, so its errors become warnings.
    """
    if not (template and (template.origins or template.tentative)):
        return [*findings]
    return [
        finding._replace(
            field=template.written_at(finding.field),
            culprit=template.written_at(finding.culprit),
            severity="warning" if template.tentative and finding.severity == "error" else finding.severity,
        )
        for finding in findings
    ]


@dataclass(slots=True)
class Verdict:
    findings: list[Finding]
    context: GpuPodContext | None = None  # None for an ordinary or exempt pod
    mutation: Mutation | None = None  # what is added, if the pod is admitted
    fit: Fit | None = None
    lacks_namespace: bool = False  # a rule needs namespace labels that were not given
    template: Template | None = None  # where the pod was read from

    @property
    def allowed(self) -> bool:
        return not self.findings or all(finding.severity != "error" for finding in self.findings)

    @property
    def checked(self) -> bool:
        """Returns whether it was judged as a GPU pod."""
        return self.context is not None

    @property
    def is_reported(self) -> bool:
        """Returns whether a report lists it. A lone resources map is no pod spec, unless it has to do with GPUs."""
        return bool(self.template and (self.context or self.findings or not self.template.resources_only))

    @property
    def patch(self) -> list[Json]:
        """Returns the JSON patch for the pod, which is empty if it is refused or nothing is added."""
        # A pod that will be refused is left as it is, so that validation words the refusal in its author's terms.
        return write_patch(self.mutation, self.template) if self.mutation and self.template and self.allowed else []
