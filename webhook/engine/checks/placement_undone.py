"""Reads the final pod at validation: it must not be able to reach a known node that is ruled out."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.mutations import is_in_conflict
from webhook.engine.pod import GpuPod
from webhook.text import quote

_FIX = (
    "gpu-policy's placement was skipped, or another webhook undid it. Try again; if it recurs, tell the platform team."
)


def check_placement_undone(pod: GpuPod, own_wishes: bool) -> Iterator[Finding]:
    fleet, plan, index, own = pod.fleet, pod.plan, pod.fleet.index, pod.constraints
    if own.node_name or not (plan.forbidden or plan.unwanted or plan.pins):
        return
    reach = index.selected(own, certain=True) & index.holding(pod.demand.need) & (fleet.present | fleet.repaired)
    if not pod.gains_tolerations:
        reach &= index.tolerated(own.tolerations)
    barred = []
    if reach & plan.forbidden:
        barred += [(rule.name, sum(g.nodes for g in fleet.groups if not f.accepts(g.card))) for rule, f in plan.filters]
    barred += [(step.rules[0], ~index.meeting_any(step.clause)) for step in plan.pins if not is_in_conflict(pod, step)]
    if own_wishes and not plan.impossible:
        barred.append(("", plan.unwanted))
    for rule, nodes in barred:
        if reach & nodes:
            by = f"rule {quote(rule)} rules" if rule else "its own annotations rule"
            headline = f"could reach {fleet.describe(reach & nodes)}, which {by} out"
            yield Finding("placement-undone", pod.template.path, (headline, _FIX), rule)
            return
