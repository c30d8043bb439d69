"""All that enforce, warn and audit change. Checks and mutations know nothing of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from webhook.engine.annotations import NO_ANNOTATIONS
from webhook.engine.findings import Finding, Severity
from webhook.engine.gpu_pod import GpuPod
from webhook.engine.mutations import MUTATIONS, add_tolerations, mutated
from webhook.engine.place import Outcome, place
from webhook.engine.placement.mutation import Mutation
from webhook.policy.codes import Mode
from webhook.policy.policy import Policy, Rule

_ERRORS_BECOME: dict[Mode, Severity] = {"enforce": "error", "warn": "warning", "audit": "info"}
# Each mode that is only tried, with the modes whose rules take part in its trial.
_TRIALS: dict[Mode, tuple[Mode, ...]] = {"warn": ("enforce", "warn"), "audit": ("enforce", "warn", "audit")}


def apply_mode(findings: Iterable[Finding], policy: Policy) -> list[Finding]:
    """The policy's `checks` apply first. Then a finding takes the mode of the rule that causes it, or the policy's."""
    shown = []
    for finding in findings:
        if (action := finding.action(policy)) != "ignore":
            mode = finding.trial or policy.modes.get(finding.rule, policy.mode)
            severity = _ERRORS_BECOME[mode] if action == "deny" or finding.trial == "audit" else "warning"
            if severity == "error" and policy.source.help:
                finding = finding._replace(lines=(*finding.lines, policy.source.help))
            shown.append(finding if severity == finding.severity else finding._replace(severity=severity))
    return shown


def enforced(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    return tuple([rule for rule in rules if rule.mode == "enforce"])


def trials(pod: GpuPod, refused: bool, found: list[Finding]) -> Iterator[Finding]:
    """Rules that are not enforced add nothing. Trying them shows what they would refuse."""
    if len(pod.rules) == len(pod.placement.rules):
        return
    said = {(finding.code, finding.field, finding.mild) for finding in found}
    for mode, taking_part in _TRIALS.items():
        if not any(rule.mode == mode for rule in pod.rules):
            continue
        trial = pod.under(tuple(rule for rule in pod.rules if rule.mode in taking_part))
        for finding in place(trial, refused, final=False).findings:
            key = (finding.code, finding.field, finding.mild)
            if key not in said and (finding.action(pod.policy) == "deny" or finding.code == "forbidden-model"):
                said.add(key)
                yield finding._replace(trial=mode)


def applied(outcome: Outcome) -> Outcome:
    """What is really added. Under audit, only the rules that are themselves in enforce mode add anything."""
    findings, pod, mutation, fit = outcome
    if pod.fence and not pod.policy.guards_nodes:
        pod = pod.unfenced()
        mutation = mutated(pod)
        fit = fit and (fit if pod.placement.impossible else pod.fit(mutation))
    if not pod.policy.places_pods:
        bare = replace(pod, annotations=NO_ANNOTATIONS).under(pod.placement.rules)
        if pod.annotations.models or pod.annotations.min_memory:
            bare.placement = replace(bare.placement, default=None)
        mutation = mutated(bare, [step for step in MUTATIONS if step is not add_tolerations and pod.placement.rules])
    elif pod is outcome.pod:
        return outcome
    return Outcome(findings, pod, Mutation(pod.spec) if mutation.excess else mutation, fit)
