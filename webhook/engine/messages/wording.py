"""Holds what messages share, such as the form of a refusal."""

from typing import NamedTuple

from webhook.engine.context import GpuPodContext, PodContext
from webhook.engine.findings import Finding
from webhook.engine.placement.placement import Step
from webhook.kube.fields import FieldPath
from webhook.kube.quantity import format_short
from webhook.kube.selectors import Requirement, describe_clause
from webhook.text import listed, quote, shorten


class Refusal(NamedTuple):
    """Why a pod can never be scheduled."""

    lines: tuple[str, ...]  # the facts, and then the fix
    culprit: FieldPath = ()  # the field to point at
    rule: str = ""  # the rule that is in the way, if one is


def describe_pin(pin: Step) -> str:
    """Returns a clause that says which rule requires what of the node."""
    return f"rule {quote(pin.rules[0])} requires {describe_clause(pin.clause)}"


def adding_up(context: GpuPodContext, resource: str) -> tuple[str, ...]:
    """Returns a line that says how the pod's request adds up, or none if only one container asks for the resource."""
    askers = [c for c in context.pod.containers if c.amounts.get(resource) and (c.sidecar or not c.init)]
    if len(askers) < 2:
        return ()
    amounts = listed((f"{shorten(each.name, 63)} {format_short(each.amounts[resource])}" for each in askers), 4)
    return (f"The requests of its containers add up: {amounts}.",)


def requirement_field(context: GpuPodContext, requirement: Requirement) -> FieldPath:
    """Returns the field in which the pod states one of its requirements."""
    if requirement in context.pod.constraints.selector:
        return (*context.pod.path, "nodeSelector", requirement.key)
    return (*context.pod.path, "affinity")


def with_ended_exceptions(findings: list[Finding], context: PodContext) -> list[Finding]:
    """Returns the findings, each with a note if the pod had an exception from its rule that has ended."""
    if not context.exceptions:
        return findings
    ended = [each.source for each in context.exceptions if context.policy.has_ended(each)]
    last_days = {rule: each.until for each in sorted(ended, key=lambda each: each.until) for rule in each.rules}

    def with_note(finding: Finding) -> Finding:
        # What rules take from a claim shows only as devices that are missing.
        rules = last_days if context.claims and finding.code == "never-fits" else last_days.keys() & {finding.rule}
        notes = (f"Its exception from rule {quote(rule)} ended on {last_days[rule]}." for rule in rules)
        return finding._replace(lines=(*finding.lines, *notes))

    return list(map(with_note, findings))
