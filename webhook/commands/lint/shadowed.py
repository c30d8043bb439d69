"""A rule's `set` value that an earlier rule hides, for the pods that match both."""

from collections.abc import Iterator

from webhook.commands.lint.problem import Problem, Subject
from webhook.engine.findings import Severity
from webhook.policy.policy import Rule
from webhook.text import quote


def check_shadowed_settings(subject: Subject) -> Iterator[Problem]:
    earlier: dict[tuple[str, ...], dict[object, list[Rule]]] = {}  # by field, and then by value
    overlaps = subject.overlaps
    for rule in subject.policy.rules:
        for field, value in _settings(rule):
            by_value = earlier.setdefault(field, {})
            setters = (other for written, rules in by_value.items() if written != value for other in rules)
            if first := next((other for other in setters if overlaps.can_meet(rule, other)), None):
                whom = (
                    "all of its pods"
                    if first in overlaps.always_with(rule)
                    else overlaps.example(frozenset({first, rule}))
                )
                lines = (
                    f"rule {quote(first.name)} sets {'.'.join(field)} first, "
                    f"so that of rule {quote(rule.name)} is dropped for {whom}",
                    "Only the first value counts. Keep the rules apart, or write what must hold for both in the first.",
                )
                # A narrow rule before a wide one is how a default is overridden.
                meant = rule in overlaps.always_with(first) and first not in overlaps.always_with(rule)
                severity: Severity = "info" if meant and field != ("nodeSelectorTerms",) else "warning"
                yield Problem("shadowed-setting", subject.field(rule, "set", *field), lines, severity)
            by_value.setdefault(value, []).append(rule)


def _settings(rule: Rule) -> Iterator[tuple[tuple[str, ...], object]]:
    settings = rule.source.set
    for name, values in (("nodeSelector", settings.node_selector), ("annotations", settings.annotations)):
        yield from (((name, key), value) for key, value in values.items())
    single = {
        "nodeSelectorTerms": rule.node_terms,
        "schedulerName": settings.scheduler_name,
        "runtimeClassName": settings.runtime_class_name,
    }
    yield from (((name,), value) for name, value in single.items() if value)
