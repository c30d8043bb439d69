"""Reads the pod's own selector for a model that is spelled as no node spells it: T4 for Tesla-T4."""

from collections.abc import Iterator

from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.engine.messages.wording import requirement_field
from webhook.engine.placement.allowed_cards import union
from webhook.fleet.node_set import NodeSet
from webhook.text import listed, quote
from webhook.workloads.metadata import EXCLUDE, MODELS


def check_label_values(placed: Placed) -> Iterator[Finding]:
    """Yields a finding for each requirement that misses a card in the fleet because of how it spells the model."""
    context = placed.context
    catalogue, fleet, own = context.policy.catalogue, context.fleet, context.pod.constraints
    on_models = [r for r in own.requirements if r.key in catalogue.labels and r.operator in ("In", "NotIn")]
    if not on_models or not fleet.live:
        return
    ours = {r for step in context.placement.cards for term in step.clause for r in term}
    unmatched = {r: {*r.values}.difference(fleet.index.values(r.key)[0]) for r in on_models if r not in ours}
    if not any(unmatched.values()):
        return
    # Of the values that no node has, only those matter that mean a card which some node has.
    readings = {value: catalogue.read(value) for value in set().union(*unmatched.values())}
    present = [group for group in fleet.card_groups if group.nodes & fleet.certain]
    in_fleet = union(reading for group in present for reading in group.card.readings)
    # A pod may list hundreds of names that mean no card here, and comparing each with every group would be slow.
    likely = {models for models in readings.values() if not in_fleet.isdisjoint(models)}
    holders = {m: [g for g in present if any(r <= m for r in g.card.readings)] for m in likely}
    meant = {value for value, models in readings.items() if holders.get(models)}
    reached = fleet.index.selected(own)
    accounted_for = reached | context.placement.forbidden | context.placement.unwanted
    for requirement, values in unmatched.items():
        if not (values := values & meant):
            continue
        key, wants = requirement.key, requirement.operator == "In"
        labelled = fleet.index.values(key)[1]
        spelled_right = fleet.index.meeting(requirement._replace(operator="In"), certain=True)
        for models, value in {readings[value]: value for value in requirement.values if value in values}.items():
            groups = holders[models]
            nodes = NodeSet.union(group.nodes for group in groups)
            if wants and nodes & (spelled_right | accounted_for):
                continue  # it reaches the card by another value, or is kept off it anyway
            if not wants and not nodes & reached & (labelled or nodes):
                continue  # it stays off the card all the same
            spellings = [g.labels[key] for g in groups if key in g.labels]
            spellings = spellings or [f"{k}={v}" for g in groups for k, v in g.labels.items() if k in catalogue.labels]
            name = catalogue.describe(models)
            lines = (
                f"no node has {key}={quote(value)}; the {name} nodes have {listed(spellings, 4)}",
                f"Use that, or the annotation `{MODELS if wants else EXCLUDE}: {name}`, which knows every spelling.",
            )
            yield Finding("unmatched-label-value", requirement_field(context, requirement), lines)
            break
