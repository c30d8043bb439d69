"""Reads nodeSelector, node affinity, nodeName and the models annotation against the rules' `set`."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.engine.additions import is_in_conflict
from webhook.engine.checks.pod.forbidden_model import check_forbidden_model
from webhook.engine.context import GpuPodContext, Placed
from webhook.engine.findings import Finding
from webhook.engine.messages.wording import describe_pin, requirement_field
from webhook.kube.selectors import contradicts
from webhook.workloads.metadata import MODELS


def check_conflict(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding for each thing that a rule requires of the node and the pod's own choice contradicts."""
    own, index = context.pod.constraints, context.fleet.index
    for step in context.placement.pins:
        node = index.named(own.node_name) & context.fleet.live if own.node_name else None
        field = context.selector_field
        if node and not node & index.meeting_any(step.clause):
            what = f"names node {own.node_name}"
        elif not is_in_conflict(context, step):
            continue
        elif clash := next((r for r in own.requirements if any(contradicts((r,), term) for term in step.clause)), None):
            what, field = f"selects {clash}", requirement_field(context, clash)
        else:
            what, field = "asks for other models", context.annotation_field(MODELS)
        lines = (f"{what}, but {describe_pin(step)}", "Remove it from the pod, and the rule's choice is added.")
        yield Finding("conflict", field, lines, step.rules[0])


def check_additions_agree(placed: Placed) -> Iterator[Finding]:
    """Yields a finding if what a rule sets contradicts what else we add to the pod.

    Without it, validation would blame the author for a selector that we added.
    """
    context = placed.context
    if not context.placement.pins or placed.mutation.constraints == context.pod.constraints:
        return
    patched = replace(context, pod=context.pod._replace(constraints=placed.mutation.constraints))
    for finding in (*check_conflict(patched), *check_forbidden_model(patched)):
        if finding.action(context.policy) == "deny":
            required = ", and ".join(map(describe_pin, context.placement.pins))
            fix = "Change its gpu-policy/ annotations, or ask" if context.annotations.chooses else "Ask"
            lines = (
                f"{required}, which leaves no node that the pod may use",
                f"{fix} the platform team to check the rules.",
            )
            yield Finding(finding.code, context.pod.path, lines, finding.rule)
            return
