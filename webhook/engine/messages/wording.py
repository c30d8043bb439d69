"""What the wordings share: the form of a refusal, the offer of a MIG slice, and the note on an ended exception."""

from typing import NamedTuple

from webhook.engine.context import GpuPodContext, PodContext
from webhook.engine.findings import Finding
from webhook.engine.placement.allowed_cards import own_filter, rule_filter
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.policy import RuledOut
from webhook.gpus.sharing.mig import slice_size
from webhook.kube.fields import FieldPath
from webhook.text import listed, quote

CHOICE = (RuledOut, NotSelected, NotSelectedByUs)  # the reasons that the author or the rules chose


class Refusal(NamedTuple):
    lines: tuple[str, ...]
    culprit: FieldPath = ()
    rule: str = ""


def or_a_slice(context: GpuPodContext, fix: str) -> str:
    fleet, asked = context.fleet, context.annotations
    filters = [rule_filter(rule) for rule, _ in context.placement.filters]
    own = own_filter(asked)
    usable = fleet.certain
    for clause, _ in context.placement.pins:
        usable &= fleet.index.meeting_any(clause)
    found = {}
    for name, nodes in fleet.offering.items():
        if name not in context.request.gpus and (size := slice_size(name)):
            slices = (
                card._replace(memory=(size, size)) for _, card, members in fleet.groups if members & nodes & usable
            )
            if any(own.accepts(card, doubt=True) and all(f.accepts(card) for f in filters) for card in slices):
                found[name] = size
    if not found:
        return fix
    return f"{fix} Or ask for a MIG slice: {listed(sorted(found, key=found.__getitem__, reverse=True), 4)}."


def with_ended_exceptions(findings: list[Finding], context: PodContext) -> list[Finding]:
    if not context.exceptions:
        return findings
    ended = sorted(
        (each.source for each in context.exceptions if context.policy.has_ended(each)), key=lambda each: each.until
    )
    last_days = {rule: each.until for each in ended for rule in each.rules}

    def with_note(finding: Finding) -> Finding:
        # What rules take from a claim shows only as devices that are missing.
        rules = last_days if context.claims and finding.code == "never-fits" else last_days.keys() & {finding.rule}
        notes = (f"Its exception from rule {quote(rule)} ended on {last_days[rule]}." for rule in rules)
        return finding._replace(lines=(*finding.lines, *notes))

    return list(map(with_note, findings))
