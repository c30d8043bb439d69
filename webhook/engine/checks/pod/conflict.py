"""Reads nodeSelector, node affinity, nodeName and the models annotation against the rules' `set`."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.engine.checks.pod.forbidden_model import check_forbidden_model
from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import GpuPod, Placed
from webhook.engine.mutations import is_in_conflict
from webhook.kube.selectors import contradicts, describe_clause
from webhook.text import quote
from webhook.workloads.annotations import MODELS


def check_conflict(pod: GpuPod) -> Iterator[Finding]:
    own, index = pod.spec.constraints, pod.fleet.index
    for step in pod.placement.pins:
        node = index.named(own.node_name) & pod.fleet.live if own.node_name else None
        field = pod.selector_field
        if node and not node & index.meeting_any(step.clause):
            what = f"names node {own.node_name}"
        elif not is_in_conflict(pod, step):
            continue
        elif clash := next((r for r in own.requirements if any(contradicts((r,), term) for term in step.clause)), None):
            what = f"selects {clash}"
            field = (
                (*pod.spec.path, "nodeSelector", clash.key) if clash in own.selector else (*pod.spec.path, "affinity")
            )
        else:
            what, field = "asks for other models", pod.annotation_field(MODELS)
        headline = f"{what}, but rule {quote(step.rules[0])} requires {describe_clause(step.clause)}"
        yield Finding(
            "conflict", field, (headline, "Remove it from the pod, and the rule's choice is added."), step.rules[0]
        )


def check_additions_agree(placed: Placed) -> Iterator[Finding]:
    """What a rule sets may contradict what else is added. Validation would blame the author for that selector."""
    pod = placed.pod
    if not pod.placement.pins or placed.mutation.constraints == pod.spec.constraints:
        return
    patched = replace(pod, spec=pod.spec._replace(constraints=placed.mutation.constraints))
    for finding in (*check_conflict(patched), *check_forbidden_model(patched)):
        if finding.action(pod.policy) == "deny":
            required = (
                f"rule {quote(rules[0])} requires {describe_clause(clause)}" for clause, rules in pod.placement.pins
            )
            fix = "Change its gpu-policy/ annotations, or ask" if pod.annotations.chooses else "Ask"
            lines = (
                f"{', and '.join(required)}, which leaves no node that the pod may use",
                f"{fix} the platform team to check the rules.",
            )
            yield Finding(finding.code, pod.spec.path, lines, finding.rule)
            return
