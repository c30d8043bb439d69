"""Holds what messages share, such as the form of a refusal and the offer of a MIG slice."""

from typing import NamedTuple

from webhook.engine.context import GpuPodContext, PodContext
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import own_filter, rule_filter
from webhook.engine.placement.placement import Step
from webhook.fleet.node_set import NodeSet
from webhook.gpus.sharing.mig import slice_size
from webhook.kube.fields import FieldPath
from webhook.kube.selectors import Requirement, describe_clause
from webhook.text import listed, quote


class Refusal(NamedTuple):
    """Why a pod can never be scheduled."""

    lines: tuple[str, ...]  # the facts, and then the fix
    culprit: FieldPath = ()  # the field to point at
    rule: str = ""  # the rule that is in the way, if one is


def describe_pin(pin: Step) -> str:
    """Returns a clause that says which rule requires what of the node."""
    return f"rule {quote(pin.rules[0])} requires {describe_clause(pin.clause)}"


def within_pins(context: GpuPodContext, nodes: NodeSet) -> NodeSet:
    """Returns those of the nodes that meet what the rules' `set` requires."""
    for clause, _ in context.placement.pins:
        nodes &= context.fleet.index.meeting_any(clause)
    return nodes


def requirement_field(context: GpuPodContext, requirement: Requirement) -> FieldPath:
    """Returns the field in which the pod states one of its requirements."""
    if requirement in context.pod.constraints.selector:
        return (*context.pod.path, "nodeSelector", requirement.key)
    return (*context.pod.path, "affinity")


def or_a_slice(context: GpuPodContext, fix: str) -> str:
    """Returns the fix, followed by an offer of the MIG slices that the pod could have, if there are any."""
    fleet, own = context.fleet, own_filter(context.annotations)
    filters = [rule_filter(rule) for rule, _ in context.placement.filters]
    usable = within_pins(context, fleet.certain)
    found = {}
    for name, nodes in fleet.offering.items():
        if name not in context.request.gpus and (size := slice_size(name)):
            slices = (g.card._replace(memory=(size, size)) for g in fleet.card_groups if g.nodes & nodes & usable)
            if any(own.accepts(card, doubt=True) and all(f.accepts(card) for f in filters) for card in slices):
                found[name] = size
    if not found:
        return fix
    return f"{fix} Or ask for a MIG slice: {listed(sorted(found, key=found.__getitem__, reverse=True), 4)}."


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
