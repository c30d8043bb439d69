"""Defines what the engine says of one pod."""

from collections.abc import Callable
from dataclasses import dataclass, field

from webhook.engine.context import GpuPodContext
from webhook.engine.findings import Finding
from webhook.engine.placement.mutation import Mutation, write_patch
from webhook.engine.warnings_annotation import warnings_to_write
from webhook.fleet.fit import Fit
from webhook.kube.fields import Json
from webhook.workloads.limits import has_room_for_extras
from webhook.workloads.metadata import WARNINGS
from webhook.workloads.templates import Template

_CHANGE_NO_WARNING = ("toleration", "preference", "label", "podAffinity")  # the checks count these in already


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
    # For a Pod: returns the findings on another version of it, judged in the same way.
    judge_again: Callable[[Json], list[Finding]] | None = field(default=None, compare=False)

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
        return self.make_patch(lambda: True)

    def make_patch(self, may_write_warnings: Callable[[], bool]) -> list[Json]:
        """Returns the patch, with the annotation gpu-policy/warnings only if that is due and may be written."""
        # A pod that will be refused is left as it is, so that validation words the refusal in its author's terms.
        if not (self.mutation and self.template and self.allowed):
            return []
        warnings = self._warnings(self.mutation, self.template)
        return write_patch(self.mutation, self.template, warnings if warnings and may_write_warnings() else {})

    def _warnings(self, mutation: Mutation, template: Template) -> dict[str, str]:
        """Returns gpu-policy/warnings for a GPU Pod, if it needs writing. Under audit mode a pod is not changed."""
        context, findings = self.context, self.findings
        if not (context and template.is_pod):
            return {}
        has_trials = len(context.rules) > len(context.placement.rules)
        if not (findings or has_trials or WARNINGS in context.pod.annotations):
            return {}
        if not context.policy.places_pods and all(rule.mode == "audit" for rule in context.rules):
            return {}
        if not has_room_for_extras(context.pod.size):
            return {}
        # What we add can change a warning. Those of the patched pod are what kubectl shows, and what a second review
        # would write.
        if self.judge_again and any(addition.field not in _CHANGE_NO_WARNING for addition in mutation.additions):
            import jsonpatch  # few pods get here, so commands start no slower

            findings = self.judge_again(jsonpatch.apply_patch(template.as_pod(), write_patch(mutation, template)))
        return warnings_to_write(context.pod, findings, context.policy.source.help)
