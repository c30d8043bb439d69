"""Compares the models that a policy names with the fleet and its autoscaler."""

from collections.abc import Iterator

from webhook.autoscalers.karpenter.labels import KARPENTER
from webhook.engine.placement.affinity import CardAffinity
from webhook.engine.placement.allowed_cards import CardFilter, union
from webhook.gpus.catalogue import Models
from webhook.kube.fields import FieldPath
from webhook.kube.selectors import Clause, equalities
from webhook.lint.problem import Problem, Subject
from webhook.text import listed

_LISTS = ("allowedModels", "forbiddenModels", "defaultModels", "preferredModels")


def check_absent_models(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each model that the policy names and that no node or pool has."""
    policy, fleet = subject.policy, subject.fleet
    if not subject.knows_cards or fleet.any_card:
        return
    named: list[tuple[FieldPath, str, Models]] = [
        *((("models", name), name, policy.catalogue.read(name)) for name in policy.source.models),
        *(entry for rule in policy.rules for entry in subject.named_models(rule, *_LISTS)),
    ]
    present, has = union(fleet.card_names), f"The fleet has: {listed(fleet.card_titles(fleet.gpu_nodes), 12)}."
    undeclared = fleet.unknown.node or (fleet.autoscaler and not fleet.unknown.groups_are_listed)
    advice = f"{has} If {fleet.autoscaler} can add it, declare it under pools." if undeclared else has
    for field, name, models in named:
        if not models & present:
            yield Problem("absent-model", field, (f"no node or pool has {name}", advice))


def check_late_labels(subject: Subject) -> Iterator[Problem]:
    """Yields a problem where pods would require a label that a node gets only after boot.

    An autoscaler may start no node for such a pod.
    """
    policy, fleet, catalogue = subject.policy, subject.fleet, subject.policy.catalogue
    if not fleet.autoscaler:
        return
    # Authors can ask for any model of the fleet, so those count even where no rule names them.
    fields: dict[Models, FieldPath] = {}
    for rule in policy.rules:
        for field, _, models in subject.named_models(rule, "allowedModels", "defaultModels"):
            fields.setdefault(models, field)
    named = union(fields)
    for group in fleet.card_groups:
        if group.card.name and not group.card.readings[0] & named:
            fields[group.card.readings[0]] = ("modelLabels",)
    late: dict[tuple[FieldPath, str], list[str]] = {}
    for models, field in fields.items():
        if not _may_be_added(subject, models):
            continue
        if key := _late_key(subject, CardAffinity(catalogue, fleet, CardFilter(models)).towards([models])):
            late.setdefault((field, key), []).append(catalogue.describe(models))
    for rule in policy.rules:
        pins = {"nodeSelector": (equalities(rule.source.set.node_selector),), "nodeSelectorTerms": rule.node_terms}
        for name, clause in pins.items():
            if key := _late_key(subject, clause):
                late[subject.field(rule, "set", name), key] = ["the rule's nodes"]
    for (field, key), names in late.items():
        lines = (
            f"{fleet.autoscaler} cannot select {listed(sorted(names))} by {key}, which a node gets only after boot",
            "A pod that requires it may start no node. Put a model label on the node pool, and list it in modelLabels.",
        )
        yield Problem("late-label", field, lines)


def _may_be_added(subject: Subject, models: Models) -> bool:
    """Returns whether an autoscaler may add a node with one of these models. If not, no label could make it add one."""
    fleet = subject.fleet
    with_model = fleet.with_card(lambda card: any(reading & models for reading in card.readings))
    if fleet.unknown.node or not fleet.unknown.groups_are_listed:
        return True
    return bool(with_model & fleet.index.partial if with_model else fleet.any_card)


def _late_key(subject: Subject, clause: Clause) -> str:
    """Returns a label that appears only after boot, if every term needs one, and otherwise an empty string.

    A node group that states such a label makes it known before boot.
    """
    index = subject.fleet.index
    if index.meeting_any(clause, True) & (index.described | subject.fleet.launchable):
        return ""
    labels = [label for label in subject.policy.catalogue.labels.values() if label.late]
    late = {key for label in labels for key in (label.key, label.memory, label.count)}
    keys = [next((r.key for r in term if r.key in late and not r.holds(None)), "") for term in clause]
    return keys[0] if keys and all(keys) else ""


def check_karpenter_preferences(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each preferredModels under Karpenter, which first tries a preference as a requirement."""
    for rule in subject.policy.rules:
        if rule.preferred and KARPENTER in subject.fleet.unknown.autoscalers:
            best = subject.policy.catalogue.describe(rule.preferred[0])
            lines = (
                f"Karpenter tries a preference as a requirement first, so it buys {best} while other cards idle",
                "Remove preferredModels, or put the cheapest model first.",
            )
            yield Problem("karpenter-preference", subject.field(rule, "preferredModels"), lines)
