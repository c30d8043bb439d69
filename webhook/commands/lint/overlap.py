"""Which rules can match one and the same pod.

A match tests the namespace's name, the namespace's labels and the pod's labels, each apart from the others. So rules
overlap exactly when each of these has a value that satisfies them all.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.commands.lint.names import telling_names
from webhook.kube.selectors import Term
from webhook.policy.policy import NAMESPACE_NAME_LABEL, Rule

_MOST_GROUPS = 20_000
_OTHER = "(any other value)"

Rules = frozenset[Rule]


class _Property(NamedTuple):
    owner: str  # "name", "namespace" or "pod"
    key: str
    values: dict[Rules, str | None]  # a value for each set of rules that some value satisfies; None: no such label


class Overlaps:
    def __init__(self, rules: Sequence[Rule], exempt: Sequence[str]) -> None:
        self._rules = rules
        matches = [rule.source.match for rule in rules]
        patterns = [pattern for match in matches for pattern in (*(match.namespaces or ()), *match.exclude_namespaces)]
        selected = _values((rule.namespace_selector for rule in rules), NAMESPACE_NAME_LABEL)
        names, self._exact = telling_names([*patterns, *selected, *exempt])
        by_name: dict[Rules, str | None] = {}
        for name in names:
            if name not in exempt:
                by_name.setdefault(frozenset(rule for rule in rules if _covers(rule, name)), name)
        self._properties = [
            _Property("name", "", by_name),
            *self._labels(
                "namespace", lambda r: tuple(x for x in r.namespace_selector if x.key != NAMESPACE_NAME_LABEL)
            ),
            *self._labels("pod", lambda rule: rule.pod_selector),
        ]

    def _labels(self, owner: str, selector: Callable[[Rule], Term]) -> Iterator[_Property]:
        terms = {rule: selector(rule) for rule in self._rules}
        for key in dict.fromkeys(requirement.key for term in terms.values() for requirement in term):
            values: dict[Rules, str | None] = {}
            for value in (None, *_values(terms.values(), key), _OTHER):
                satisfied = (rule for rule, term in terms.items() if all(r.holds(value) for r in term if r.key == key))
                values.setdefault(frozenset(satisfied), value)
            yield _Property(owner, key, values)

    def can_match(self, rule: Rule) -> bool:
        return not self._exact or all(any(rule in rules for rules in p.values) for p in self._properties)

    def always_with(self, rule: Rule) -> list[Rule]:
        """The rule and those that match every pod that it matches, in the policy's order."""
        if not self._exact or not self.can_match(rule):
            return [rule]
        common = frozenset.intersection(*(rules for p in self._properties for rules in p.values if rule in rules))
        return [other for other in self._rules if other in common]

    def groups(self, among: Rules) -> tuple[list[list[Rule]], bool]:
        """Sets that one pod can match, which hold every overlap of these rules, and whether all were found."""
        groups, complete = [among], self._exact
        for found in self._properties:
            options = dict.fromkeys(rules & among for rules in found.values)
            widest = [rules for rules in options if not any(rules < other for other in options)]
            if len(groups) * len(widest) > _MOST_GROUPS:
                groups, complete = groups[: _MOST_GROUPS // len(widest)], False
            groups = list(dict.fromkeys(group & rules for group in groups for rules in widest))
        order = {rule: position for position, rule in enumerate(self._rules)}
        return [sorted(group, key=order.__getitem__) for group in groups if group], complete

    def example(self, rules: Rules) -> str:
        """Words for a pod that matches rules which overlap."""
        parts: dict[str, list[str]] = {"name": [], "namespace": [], "pod": []}
        for owner, key, values in self._properties:
            value = next((value for satisfied, value in values.items() if rules <= satisfied), None)
            if value is not None:
                parts[owner].append(value if owner == "name" else key if value == _OTHER else f"{key}={value}")
        name, namespace, pod = (", ".join(labels) for labels in parts.values())
        named = name and any(not rules <= satisfied for satisfied in self._properties[0].values)
        where = f"namespace {name}" if named else "a namespace" if namespace else "any namespace"
        return f"a pod{pod and f' labelled {pod}'} in {where}{namespace and f' labelled {namespace}'}"


def _covers(rule: Rule, name: str) -> bool:
    by_label = (r.holds(name) for r in rule.namespace_selector if r.key == NAMESPACE_NAME_LABEL)
    return rule.covers_namespace(name) and all(by_label)


def _values(terms: Iterable[Term], key: str) -> list[str]:
    return list(dict.fromkeys(value for term in terms for r in term if r.key == key for value in r.values))
