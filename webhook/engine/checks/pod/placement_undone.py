"""Reads the final pod at validation: it must reach no known node that is ruled out, and lack nothing that it needs."""

from collections.abc import Iterator

from webhook.engine.additions import is_in_conflict
from webhook.engine.context import GpuPodContext, Placed
from webhook.engine.findings import Finding
from webhook.engine.placement.mutation import Mutation
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.fit import run_filters, surely_stopped
from webhook.fleet.node_set import NO_NODES
from webhook.text import listed, quote

_FIX = (
    "gpu-policy's placement was skipped, or another webhook undid it. Try again; if it recurs, tell the platform team."
)


def check_placement_undone(placed: Placed, held_to: GpuPodContext, mutates: bool) -> Iterator[Finding]:
    """Yields a finding if the pod lacks something that mutation would have given it.

    `held_to` has the reservations that are in force. `mutates` says that pods get tolerations and what their own
    annotations ask for.
    """
    context, additions = placed.context, placed.mutation.additions
    lacking = [addition.describe() for addition in additions if addition.field == "toleration"]
    if finding := _reaches_too_far(held_to, mutates):
        yield finding
    elif deadline := next((addition for addition in additions if addition.field == "activeDeadlineSeconds"), None):
        headline = f"lacks the activeDeadlineSeconds that rule {quote(deadline.rules[0])} sets"
        yield Finding("placement-undone", context.pod.path, (headline, _FIX), deadline.rules[0])
    elif mutates and lacking and context.fit(Mutation(context.pod)).verdict == "never":
        headline = f"lacks the {listed(lacking, 3)}, so no node would take it"
        yield Finding("placement-undone", context.pod.path, (headline, _FIX))


def _reaches_too_far(context: GpuPodContext, own_annotations: bool) -> Finding | None:
    """Returns a finding if the pod as it stands could run on a node that is ruled out for it."""
    fleet, placement, own = context.without_reservations().fleet, context.placement, context.pod.constraints
    if own.node_name:
        return None
    # Each entry has the rule, the nodes that are ruled out, and the words for the cause where that is not a rule.
    barred = [(rule, nodes, "") for rule, nodes in placement.ruled_out if rule]
    for step in placement.pins:
        if not is_in_conflict(context, step):
            barred.append((step.rules[0], fleet.index.everything - fleet.index.meeting_any(step.clause), ""))
    if own_annotations and placement.unwanted and not placement.impossible:
        barred.append(("", placement.unwanted, "its own annotations rule"))
    if own_annotations and placement.whole and not placement.whole.rule:
        barred.append(("", placement.whole.shared, "its own annotations rule"))
    if context.reserved:
        barred += [("", nodes, f"reservation {quote(name)} rules") for name, nodes in context.reserved.by_reservation]
    # A pool counts only by what it states. Few pods get past this, so the filters seldom run.
    selected = fleet.index.selected(own, certain=True) - fleet.index.assumed_to_match(own) if barred else NO_NODES
    for rule, nodes, by in barred:
        if reach := selected & nodes:
            reasons = run_filters(fleet, PodInfo(context.pod, context.request.need, own))
            if reach := (reach & (fleet.certain | fleet.repaired)) - surely_stopped(reasons):
                by = by or f"rule {quote(rule)} rules"
                headline = f"could reach {fleet.describe(reach)}, which {by} out"
                return Finding("placement-undone", context.pod.path, (headline, _FIX), rule)
    return None
