"""Holds all that the modes enforce, warn and audit change. The checks know nothing of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from webhook.engine.additions import MUTATIONS, add_tolerations, mutated
from webhook.engine.annotations import NO_ANNOTATIONS
from webhook.engine.context import GpuPodContext
from webhook.engine.findings import NOT_ENFORCED_YET, REFUSED_ANYWAY, Finding, Severity
from webhook.engine.placement.mutation import Mutation
from webhook.fleet.fit import Fit
from webhook.policy.codes import Mode
from webhook.policy.policy import Policy

_ERRORS_BECOME: dict[Mode, Severity] = {"enforce": "error", "warn": "warning", "audit": "info"}
# Each mode that is only tried, with the modes whose rules take part in its trial.
_TRIALS: dict[Mode, tuple[Mode, ...]] = {"warn": ("enforce", "warn"), "audit": ("enforce", "warn", "audit")}


def apply_mode(findings: Iterable[Finding], policy: Policy) -> list[Finding]:
    """Returns the findings that are not ignored, each with its severity.

    The policy's `checks` apply first. Then a finding takes the mode of the rule that causes it, or the policy's. An
    error ends with the policy's `help`. One that warn mode holds back says so, and the first of those has the `help`.
    """
    shown = []
    help_lines = (policy.source.help,) if policy.source.help else ()
    for finding in findings:
        if (action := finding.action(policy)) != "ignore":
            mode = finding.trial or policy.modes.get(finding.rule, policy.mode)
            severity = _ERRORS_BECOME[mode] if action == "deny" or finding.trial == "audit" else "warning"
            if severity == "error" and help_lines:
                finding = finding._replace(lines=(*finding.lines, *help_lines))
            elif severity == "warning" and action == "deny":
                note = (REFUSED_ANYWAY,) if finding.is_invalid else (NOT_ENFORCED_YET, *help_lines)
                finding = finding._replace(lines=(*finding.lines, *note))
            shown.append(finding if severity == finding.severity else finding._replace(severity=severity))
    if help_lines:
        drop_repeated_help([shown])
    return shown


def drop_repeated_help(lists: Iterable[list[Finding]]) -> None:
    """Takes the policy's `help` off each held-back warning but the first, in all the findings on one object."""
    is_said = False
    for findings in lists:
        for position, finding in enumerate(findings):
            if finding.lines[-2:-1] == (NOT_ENFORCED_YET,):
                if is_said:
                    findings[position] = finding._replace(lines=finding.lines[:-1])
                is_said = True


def trials(
    context: GpuPodContext, found: list[Finding], findings_of: Callable[[GpuPodContext], list[Finding]]
) -> Iterator[Finding]:
    """Yields what the rules that are not enforced would refuse, beyond what is `found` already."""
    if len(context.rules) == len(context.placement.rules):
        return
    said = {(finding.code, finding.field, finding.warn_only) for finding in found}
    for mode, taking_part in _TRIALS.items():
        if not any(rule.mode == mode for rule in context.rules):
            continue
        trial = context.under_rules(tuple(rule for rule in context.rules if rule.mode in taking_part))
        for finding in findings_of(trial):
            key = (finding.code, finding.field, finding.warn_only)
            if key not in said and (finding.action(context.policy) == "deny" or finding.code == "forbidden-model"):
                said.add(key)
                yield finding._replace(trial=mode)


def in_force(context: GpuPodContext) -> GpuPodContext:
    """Returns the context with only the reservations that keep pods off nodes. Otherwise they only report."""
    return context if context.policy.guards_nodes else context.without_reservations()


def applied(tried: GpuPodContext, mutation: Mutation, fit: Fit | None) -> tuple[GpuPodContext, Mutation, Fit | None]:
    """Returns what is really added, with its context and its fit. Under audit, only enforced rules add anything."""
    context = in_force(tried)
    if context is not tried:
        mutation = mutated(context)
        if fit and not context.placement.impossible:
            fit = context.fit(mutation)
    if not context.policy.places_pods:
        bare = replace(context, annotations=NO_ANNOTATIONS).under_rules(context.placement.rules)
        if context.annotations.replaces_default:
            bare.placement = replace(bare.placement, default=None)
        steps = [step for step in MUTATIONS if step is not add_tolerations] if context.placement.rules else []
        mutation = mutated(bare, steps)
    elif context is tried:
        return context, mutation, fit
    return context, Mutation(context.pod) if mutation.excess else mutation, fit
