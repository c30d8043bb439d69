"""Reads the pod's own selector for a model that is spelled as no node spells it: T4 for Tesla-T4."""

from collections.abc import Iterator

from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.fleet.node_set import NodeSet
from webhook.text import listed, quote
from webhook.workloads.metadata import EXCLUDE, MODELS


def check_label_values(placed: Placed) -> Iterator[Finding]:
    context = placed.context
    catalogue, fleet, own = context.policy.catalogue, context.fleet, context.pod.constraints
    on_models = [r for r in own.requirements if r.key in catalogue.labels and r.operator in ("In", "NotIn")]
    ours = {r for step in context.placement.cards for term in step.clause for r in term} if on_models else ()
    unspelled = [
        (r, values)
        for r in on_models
        if r not in ours and (values := {*r.values}.difference(fleet.index.values(r.key)[0]))
    ]
    if not unspelled or not fleet.live:
        return
    # Of the values that no node has, only those matter that mean a card which some node has.
    readings = {value: catalogue.read(value) for value in set().union(*(values for _, values in unspelled))}
    present = [group for group in fleet.groups if group.nodes & fleet.certain]
    holders = {m: [g for g in present if any(r <= m for r in g.card.readings)] for m in {*readings.values()}}
    meant = {value for value, models in readings.items() if holders[models]}
    reached = fleet.index.selected(own)
    accounted_for = reached | context.placement.forbidden | context.placement.unwanted
    for requirement, values in unspelled:
        if not (values := values & meant):
            continue
        key, wants = requirement.key, requirement.operator == "In"
        labelled = fleet.index.values(key)[1]
        spelled_right = fleet.index.meeting(requirement._replace(operator="In"), certain=True)
        for models, value in {readings[value]: value for value in requirement.values if value in values}.items():
            groups = holders[models]
            nodes = NodeSet.union(group.nodes for group in groups)
            if nodes & (spelled_right | accounted_for) if wants else not nodes & reached & (labelled or nodes):
                continue
            spellings = [g.labels[key] for g in groups if key in g.labels]
            spellings = spellings or [f"{k}={v}" for g in groups for k, v in g.labels.items() if k in catalogue.labels]
            name = catalogue.describe(models)
            lines = (
                f"no node has {key}={quote(value)}; the {name} nodes have {listed(spellings, 4)}",
                f"Use that, or the annotation `{MODELS if wants else EXCLUDE}: {name}`, which knows every spelling.",
            )
            field = (
                (*context.pod.path, "nodeSelector", key)
                if requirement in own.selector
                else (*context.pod.path, "affinity")
            )
            yield Finding("unmatched-label-value", field, lines)
            break
