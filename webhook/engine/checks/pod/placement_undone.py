"""Reads the final pod at validation: it must reach no known node that is ruled out, and lack nothing that it needs."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import GpuPod, Placed
from webhook.engine.mutations import is_in_conflict
from webhook.engine.placement.mutation import Mutation
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.fit import run_filters, surely_stopped
from webhook.fleet.node_set import NO_NODES
from webhook.text import listed, quote

_FIX = (
    "gpu-policy's placement was skipped, or another webhook undid it. Try again; if it recurs, tell the platform team."
)


def check_placement_undone(placed: Placed) -> Iterator[Finding]:
    pod, mutates = placed.pod, placed.pod.policy.places_pods
    additions = placed.mutation.additions
    lacking = [addition.describe() for addition in additions if addition.field == "toleration"]
    if finding := _reaches_too_far(pod if pod.policy.guards_nodes else pod.unfenced(), mutates):
        yield finding
    elif deadline := next((addition for addition in additions if addition.field == "activeDeadlineSeconds"), None):
        headline = f"lacks the activeDeadlineSeconds that rule {quote(deadline.rules[0])} sets"
        yield Finding("placement-undone", pod.spec.path, (headline, _FIX), deadline.rules[0])
    elif mutates and lacking and pod.fit(Mutation(pod.spec)).verdict == "never":
        headline = f"lacks the {listed(lacking, 3)}, so no node would take it"
        yield Finding("placement-undone", pod.spec.path, (headline, _FIX))


def _reaches_too_far(pod: GpuPod, own_annotations: bool) -> Finding | None:
    fleet, placement, own = pod.fence.whole if pod.fence else pod.fleet, pod.placement, pod.spec.constraints
    if own.node_name:
        return None
    barred = [(rule, nodes, "") for rule, nodes in placement.ruled_out if rule]
    for step in placement.pins:
        if not is_in_conflict(pod, step):
            barred.append((step.rules[0], fleet.index.everything - fleet.index.meeting_any(step.clause), ""))
    if own_annotations and placement.unwanted and not placement.impossible:
        barred.append(("", placement.unwanted, "its own annotations rule"))
    barred += (
        [("", nodes, f"reservation {quote(name)} rules") for name, nodes in pod.fence.reserved] if pod.fence else []
    )
    # A pool counts only by what it states. Few pods get past this, so the filters seldom run.
    selected = fleet.index.selected(own, certain=True) - fleet.index.taken_to_match(own) if barred else NO_NODES
    for rule, nodes, by in barred:
        if reach := selected & nodes:
            reasons = run_filters(fleet, PodInfo(pod.spec, pod.request.need, own))
            if reach := (reach & (fleet.present | fleet.repaired)) - surely_stopped(reasons):
                by = by or f"rule {quote(rule)} rules"
                headline = f"could reach {fleet.describe(reach)}, which {by} out"
                return Finding("placement-undone", pod.spec.path, (headline, _FIX), rule)
    return None
