"""Reads the pod's own selector for a model that is spelled as no node spells it: T4 for Tesla-T4."""

from collections.abc import Iterator

from webhook.engine.annotations import EXCLUDE, MODELS
from webhook.engine.findings import Finding
from webhook.engine.pod import Placed
from webhook.text import listed, quote


def check_label_values(placed: Placed) -> Iterator[Finding]:
    pod = placed.pod
    catalogue, fleet, own = pod.policy.catalogue, pod.fleet, pod.constraints
    on_models = [
        r for way in own.alternatives() for r in way if r.key in catalogue.labels and r.operator in ("In", "NotIn")
    ]
    if not on_models or not fleet.live:
        return
    reached = fleet.index.selected(own)
    for requirement in dict.fromkeys(on_models):
        key, wants = requirement.key, requirement.operator == "In"
        have, labelled = fleet.index.values(key)
        meanings = {catalogue.read(value): value for value in requirement.values if value not in have}
        for models, value in meanings.items():
            groups = [g for g in fleet.groups if g.nodes & fleet.present and any(r <= models for r in g.card.readings)]
            nodes = sum(group.nodes for group in groups)
            spelled_right = nodes & fleet.index.meeting(requirement._replace(operator="In"), certain=True)
            if wants and (not nodes or spelled_right or nodes & (reached | pod.plan.forbidden | pod.plan.unwanted)):
                continue
            if not wants and not nodes & reached & (labelled or nodes):
                continue
            spellings = [g.labels[key] for g in groups if key in g.labels]
            spellings = spellings or [f"{k}={v}" for g in groups for k, v in g.labels.items() if k in catalogue.labels]
            name = catalogue.describe(models)
            lines = (
                f"no node has {key}={quote(value)}; the {name} nodes have {listed(spellings, 4)}",
                f"Use that, or the annotation `{MODELS if wants else EXCLUDE}: {name}`, which knows every spelling.",
            )
            field = (
                (*pod.template.path, "nodeSelector", key)
                if requirement in own.selector
                else (*pod.template.path, "affinity")
            )
            yield Finding("unmatched-label-value", field, lines)
            break
