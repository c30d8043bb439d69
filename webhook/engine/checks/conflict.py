"""Reads nodeSelector, node affinity, nodeName and the models annotation against the rules' `set`."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.engine.annotations import MODELS
from webhook.engine.checks.forbidden_model import check_forbidden_model
from webhook.engine.findings import Finding
from webhook.engine.mutations import is_in_conflict
from webhook.engine.placement.additions import contradicts
from webhook.engine.pod import GpuPod, Placed
from webhook.kube.selectors import describe_clause
from webhook.text import quote


def check_conflict(pod: GpuPod) -> Iterator[Finding]:
    own, index = pod.constraints, pod.fleet.index
    for step in pod.plan.pins:
        clash = [r for way in own.alternatives() for r in way if any(contradicts((r,), term) for term in step.clause)]
        node = index.named(own.node_name) & pod.fleet.live if own.node_name else 0
        field = pod.selector_field
        if node and not node & index.meeting_any(step.clause):
            what = f"names node {own.node_name}"
        elif not is_in_conflict(pod, step):
            continue
        elif clash:
            what = f"selects {clash[0]}"
            field = (
                (*pod.template.path, "nodeSelector", clash[0].key)
                if clash[0] in own.selector
                else (*pod.template.path, "affinity")
            )
        else:
            what, field = "asks for other models", pod.annotation(MODELS)
        headline = f"{what}, but rule {quote(step.rules[0])} requires {describe_clause(step.clause)}"
        yield Finding(
            "conflict", field, (headline, "Remove it from the pod, and the rule's choice is added."), step.rules[0]
        )


def check_additions_agree(placed: Placed) -> Iterator[Finding]:
    """What a rule sets may contradict what else is added. Validation would blame the author for that selector."""
    pod = placed.pod
    if not pod.plan.pins or placed.constraints == pod.constraints:
        return
    patched = replace(pod, constraints=placed.constraints)
    for finding in (*check_conflict(patched), *check_forbidden_model(patched)):
        if finding.action(pod.policy) == "deny":
            required = (f"rule {quote(rules[0])} requires {describe_clause(clause)}" for clause, rules in pod.plan.pins)
            fix = "Change its gpu-policy/ annotations, or ask" if pod.wishes.chooses else "Ask"
            lines = (
                f"{', and '.join(required)}, which leaves no node that the pod may use",
                f"{fix} the platform team to check the rules.",
            )
            yield Finding(finding.code, pod.template.path, lines, finding.rule)
            return
