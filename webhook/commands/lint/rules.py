"""Rules, and parts of rules, that do not do what they seem to."""

from collections.abc import Iterator

from webhook.commands.lint.nodes import unlabelled_nodes
from webhook.commands.lint.problem import Problem, Subject
from webhook.engine.placement.allowed_cards import union
from webhook.text import quote


def check_cancelled_rules(subject: Subject) -> Iterator[Problem]:
    """maxGpusPerPod: 0 is a ban on purpose, unless another rule tries to make an exception to it."""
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
    for rule in subject.policy.rules:
        if not subject.overlaps.can_match(rule):
            lines = (
                f"rule {quote(rule.name)} can match no pod",
                "Its namespaces are all excluded or exempt, or its selectors contradict each other.",
            )
            yield Problem("unused-rule", subject.field(rule, "match"), lines)


def check_ruled_out_choices(subject: Subject) -> Iterator[Problem]:
    for rule in subject.policy.rules:
        for field, name, models in subject.named_models(rule, "defaultModels", "preferredModels"):
            for other in subject.overlaps.always_with(rule):
                models = (models if other.allowed is None else models & union(other.allowed)) - other.forbidden
                if not models:
                    headline = f"{name} is never chosen, because rule {quote(other.name)} rules it out for these pods"
                    yield Problem("ruled-out-choice", field, (headline, "Name a model that they may use."))
                    break


def check_open_lists(subject: Subject) -> Iterator[Problem]:
    unlabelled = unlabelled_nodes(subject)
    for rule in subject.policy.rules:
        if rule.forbidden and not any(
            other.allowed is not None or other.source.max_gpu_memory for other in subject.overlaps.always_with(rule)
        ):
            such = f", such as {subject.fleet.names(unlabelled)}" if unlabelled else ""
            lines = (
                f"forbiddenModels lets pods onto nodes with no model label{such}",
                "allowedModels is the closed form: it lets them only onto the models that it names.",
            )
            yield Problem("open-list", subject.field(rule, "forbiddenModels"), lines, "warning" if such else "info")


def check_pod_selectors(subject: Subject) -> Iterator[Problem]:
    for rule in subject.policy.rules:
        if rule.pod_selector and rule.restricts and subject.overlaps.can_match(rule):
            lines = (
                f"rule {quote(rule.name)} restricts pods by their own labels, which an author can change or leave out",
                "That suits a guard against mistakes. For a limit that must hold, match by namespace.",
            )
            yield Problem("author-labels", subject.field(rule, "match", "podSelector"), lines, "info")
