"""Finds rules, and parts of rules, that do not do what they seem to."""

from collections.abc import Iterator

from webhook.engine.findings import Severity
from webhook.engine.placement.allowed_cards import union
from webhook.lint.nodes import unlabelled_nodes
from webhook.lint.problem import Problem, Subject
from webhook.policy.policy import Rule
from webhook.text import quote


def check_cancelled_rules(subject: Subject) -> Iterator[Problem]:
    """Yields an error for a rule that grants GPUs to pods to which another rule allows none.

    maxGpusPerPod: 0 is a ban on purpose, unless another rule tries to make an exception to it.
    """
    for rule in subject.policy.rules:
        cap = rule.source.max_gpus_per_pod
        if cap == 0 or not (cap or rule.allowed or rule.defaults):
            continue
        for ban in subject.overlaps.always_with(rule):
            if ban.source.max_gpus_per_pod == 0:
                field = subject.field(ban, "maxGpusPerPod")
                lines = (
                    f"rule {quote(ban.name)} allows no GPUs to any pod of rule {quote(rule.name)}",
                    f"The smallest maxGpusPerPod holds. Leave those pods out of the match of {quote(ban.name)}.",
                )
                yield Problem("no-card", field, lines, "error")


def check_unused_rules(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each rule that can match no pod."""
    for rule in subject.policy.rules:
        if not subject.overlaps.can_match(rule):
            lines = (
                f"rule {quote(rule.name)} can match no pod",
                "Its namespaces are all excluded or exempt, or its selectors contradict each other.",
            )
            yield Problem("unused-rule", subject.field(rule, "match"), lines)


def check_ruled_out_choices(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each default or preferred model that the rule's pods may never use."""
    for rule in subject.policy.rules:
        for field, name, models in subject.named_models(rule, "defaultModels", "preferredModels"):
            for other in subject.overlaps.always_with(rule):
                models = (models if other.allowed is None else models & union(other.allowed)) - other.forbidden
                if not models:
                    headline = f"{name} is never chosen, because rule {quote(other.name)} rules it out for these pods"
                    yield Problem("ruled-out-choice", field, (headline, "Name a model that they may use."))
                    break


def check_open_lists(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each forbiddenModels that still lets pods onto nodes with no model label."""
    unlabelled = unlabelled_nodes(subject)
    for rule in subject.policy.rules:
        if not rule.forbidden:
            continue
        if not any(r.allowed is not None or r.source.max_gpu_memory for r in subject.overlaps.always_with(rule)):
            such = f", such as {subject.fleet.names(unlabelled)}" if unlabelled else ""
            lines = (
                f"forbiddenModels lets pods onto nodes with no model label{such}",
                "allowedModels is the closed form: it lets them only onto the models that it names.",
            )
            yield Problem("open-list", subject.field(rule, "forbiddenModels"), lines, "warning" if such else "info")


def check_pod_selectors(subject: Subject) -> Iterator[Problem]:
    """Yields a remark for each rule that restricts pods by labels, which their authors control."""
    for rule in subject.policy.rules:
        if rule.pod_selector and rule.restricts and subject.overlaps.can_match(rule):
            lines = (
                f"rule {quote(rule.name)} restricts pods by their own labels, which an author can change or leave out",
                "That suits a guard against mistakes. For a limit that must hold, match by namespace.",
            )
            yield Problem("author-labels", subject.field(rule, "match", "podSelector"), lines, "info")


def check_shadowed_settings(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each `set` value that an earlier rule hides, for the pods that match both."""
    earlier: dict[tuple[str, ...], dict[object, list[Rule]]] = {}  # by field, and then by value
    overlaps = subject.overlaps
    for rule in subject.policy.rules:
        for field, value in _settings(rule):
            by_value = earlier.setdefault(field, {})
            setters = (other for written, rules in by_value.items() if written != value for other in rules)
            if first := next((other for other in setters if overlaps.can_meet(rule, other)), None):
                always_hidden = first in overlaps.always_with(rule)
                whom = "all of its pods" if always_hidden else overlaps.example(frozenset({first, rule}))
                lines = (
                    f"rule {quote(first.name)} sets {'.'.join(field)} first, "
                    f"so that of rule {quote(rule.name)} is dropped for {whom}",
                    "Only the first value counts. Keep the rules apart, or write what must hold for both in the first.",
                )
                # A narrow rule before a wide one is how a default is overridden.
                meant = rule in overlaps.always_with(first) and not always_hidden
                severity: Severity = "info" if meant and field != ("nodeSelectorTerms",) else "warning"
                yield Problem("shadowed-setting", subject.field(rule, "set", *field), lines, severity)
            by_value.setdefault(value, []).append(rule)


def _settings(rule: Rule) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yields the path below `set` and the value of each setting for which only the first rule counts."""
    settings = rule.source.set
    for name, values in (("nodeSelector", settings.node_selector), ("annotations", settings.annotations)):
        yield from (((name, key), value) for key, value in values.items())
    single = {
        "nodeSelectorTerms": rule.node_terms,
        "schedulerName": settings.scheduler_name,
        "runtimeClassName": settings.runtime_class_name,
    }
    yield from (((name,), value) for name, value in single.items() if value)
