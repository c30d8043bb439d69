"""Works out which rules can match one and the same pod.

A match tests the namespace's name, the namespace's labels and the pod's labels, each apart from the others. So rules
overlap exactly when each of these has a value that satisfies them all.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

from webhook.kube.selectors import Requirement, Term, by_key
from webhook.lint.names import example_names
from webhook.policy.policy import NAMESPACE_NAME_LABEL, Rule

_MOST_GROUPS = 20_000
_OTHER = "(any other value)"

Rules = frozenset[Rule]
_Mask = int  # a set of rules, with a bit for each, since hundreds of them are compared in pairs


class _Property(NamedTuple):
    """One thing that a match tests: the namespace's name, or one label of the namespace or of the pod."""

    owner: str  # "name", "namespace" or "pod"
    key: str
    values: dict[_Mask, str | None]  # a value for each set of rules that some value satisfies; None: no such label


class Overlaps:
    def __init__(self, rules: Sequence[Rule], exempt: Sequence[str]) -> None:
        self._rules, self._bits = rules, {rule: 1 << position for position, rule in enumerate(rules)}
        self._all = self._mask(rules)
        matches = [rule.source.match for rule in rules]
        patterns = [pattern for match in matches for pattern in (*(match.namespaces or ()), *match.exclude_namespaces)]
        selected = _values((rule.namespace_selector for rule in rules), NAMESPACE_NAME_LABEL)
        names, self._exact = example_names([*patterns, *selected, *exempt])
        by_name: dict[_Mask, str | None] = {}
        for name in names:
            if name not in exempt:
                by_name.setdefault(self._mask(rule for rule in rules if _covers(rule, name)), name)
        self._properties = [
            _Property("name", "", by_name),
            *self._labels("namespace", _beside_the_name),
            *self._labels("pod", lambda rule: rule.pod_selector),
        ]
        self._overlapping = cache(self._find_overlapping)

    def _mask(self, rules: Iterable[Rule]) -> _Mask:
        return sum(map(self._bits.__getitem__, rules))

    def _rules_in(self, mask: _Mask) -> list[Rule]:
        return list(compress(self._rules, map("1".__eq__, reversed(bin(mask)))))  # the lowest bit is the first rule's

    def _labels(self, owner: str, selector: Callable[[Rule], Term]) -> Iterator[_Property]:
        """Yields a property for each label key that the rules' selectors test."""
        asking: dict[str, dict[Rule, list[Requirement]]] = defaultdict(dict)
        for rule in self._rules:
            for key, requirements in by_key(selector(rule)).items():
                asking[key][rule] = requirements
        for key, asked in asking.items():
            naming: dict[str | None, list[Rule]] = defaultdict(list, {None: [*asked]})
            for rule, requirements in asked.items():
                for value in _values([requirements], key):
                    naming[value].append(rule)
            # A value is like any other, but for the rules that name it.
            usual, values = self._all & ~self._mask(_failing(asked, asked, _OTHER)), dict[_Mask, str | None]()
            for named, rules in (*naming.items(), (_OTHER, [])):
                values.setdefault((usual | self._mask(rules)) & ~self._mask(_failing(asked, rules, named)), named)
            yield _Property(owner, key, values)

    def _find_overlapping(self, rule: Rule) -> tuple[_Mask, _Mask]:
        """Returns the rules that match every pod of this one, and those that match some."""
        bit, always, sometimes = self._bits[rule], self._all, self._all
        for found in self._properties:
            some = 0
            for rules in found.values:
                if rules & bit:
                    always, some = always & rules, some | rules
            sometimes &= some
        return always, sometimes

    def can_match(self, rule: Rule) -> bool:
        """Returns whether some pod can match the rule. Where the search for names was cut short, it assumes so."""
        return not self._exact or bool(self._overlapping(rule)[1])

    def can_meet(self, rule: Rule, other: Rule) -> bool:
        """Returns whether one pod can match both rules."""
        return bool(self._overlapping(rule)[1] & self._bits[other])

    def always_with(self, rule: Rule) -> list[Rule]:
        """Returns the rule and those that match every pod that it matches, in the policy's order."""
        return self._rules_in(self._overlapping(rule)[0]) if self._exact and self.can_match(rule) else [rule]

    def groups(self, among: Rules) -> tuple[list[list[Rule]], bool]:
        """Returns groups of these rules that one pod can match, and whether all groups were found.

        Every overlap of the rules lies within one of the groups.
        """
        mask = self._mask(among)
        groups, complete = [mask], self._exact
        for found in self._properties:
            options = dict.fromkeys(rules & mask for rules in found.values)
            widest = [rules for rules in options if sum(rules & other == rules for other in options) == 1]
            if len(groups) * len(widest) > _MOST_GROUPS:
                groups, complete = groups[: _MOST_GROUPS // len(widest)], False
            groups = list(dict.fromkeys(group & rules for group in groups for rules in widest))
        return [self._rules_in(group) for group in groups if group], complete

    def example(self, rules: Rules) -> str:
        """Returns words for a pod that matches all of these rules, which must overlap."""
        mask, parts = self._mask(rules), {"name": list[str](), "namespace": [], "pod": []}
        for owner, key, values in self._properties:
            value = next((value for satisfied, value in values.items() if not mask & ~satisfied), None)
            if value == _OTHER:
                parts[owner].append(key)
            elif value is not None:
                parts[owner].append(value if owner == "name" else f"{key}={value}")
        name, namespace, pod = (", ".join(labels) for labels in parts.values())
        where = "a namespace" if namespace else "any namespace"
        if name and any(mask & ~satisfied for satisfied in self._properties[0].values):  # not every name would do
            where = f"namespace {name}"
        who = f"a pod labelled {pod}" if pod else "a pod"
        return f"{who} in {where} labelled {namespace}" if namespace else f"{who} in {where}"


def _beside_the_name(rule: Rule) -> Term:
    """Returns the rule's namespaceSelector without what it asks of the namespace's name, which `_covers` tests."""
    return tuple(r for r in rule.namespace_selector if r.key != NAMESPACE_NAME_LABEL)


def _failing(asked: dict[Rule, list[Requirement]], among: Iterable[Rule], value: str | None) -> Iterator[Rule]:
    """Yields the rules in `among` whose requirements on a label this value does not meet. None is no such label."""
    return (rule for rule in among if not all(requirement.holds(value) for requirement in asked[rule]))


def _covers(rule: Rule, name: str) -> bool:
    """Returns whether the rule matches a namespace of this name, by its patterns and by the name's label."""
    by_label = (r.holds(name) for r in rule.namespace_selector if r.key == NAMESPACE_NAME_LABEL)
    return rule.covers_namespace(name) and all(by_label)


def _values(terms: Iterable[Iterable[Requirement]], key: str) -> list[str]:
    """Returns the values that the terms name for one label key, each once."""
    return list(dict.fromkeys(value for term in terms for r in term if r.key == key for value in r.values))
