"""Additions to a pod. They only ever narrow, and what the pod already says by meaning is not said again."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from webhook.kube.fields import dig, text_at
from webhook.kube.pod import Constraints, read_preferences
from webhook.kube.selectors import NODE_NAME, Clause, Term, describe_clause
from webhook.kube.taints import Toleration
from webhook.workloads.templates import Template, gates


class Addition(NamedTuple):
    field: str
    value: Any
    rules: tuple[str, ...]

    def describe(self) -> str:
        shown = describe_clause(self.value) if self.field in ("nodeSelector", "affinity", "preference") else self.value
        return f"{self.field} {shown}"


def implies(term: Term, other: Term) -> bool:
    return all(any(have.implies(want) for have in term) for want in other)


def contradicts(term: Term, other: Term) -> bool:
    return any(have.contradicts(want) for have in term for want in other)


class Draft:
    def __init__(self, template: Template, original: Constraints) -> None:
        self.template, self.original = template, original
        self.selector, self.tolerations = original.selector, original.tolerations
        # Each term with the position of the pod's own that it grew from.
        self.terms: list[tuple[int | None, Term]] | None = (
            None if original.terms is None else [*enumerate(original.terms)]
        )
        self.preferences: list[tuple[int, Term]] = []
        self.fields: dict[str, str] = {}
        self.annotations: dict[str, str] = {}
        self.additions: list[Addition] = []

    @property
    def constraints(self) -> Constraints:
        terms = None if self.terms is None else tuple(term for _, term in self.terms)
        return Constraints(self.selector, terms, self.tolerations, self.original.node_name)

    def tolerate(self, tolerations: Iterable[Toleration], rules: tuple[str, ...] = ()) -> None:
        for wanted in tolerations:
            if not any(have.covers(wanted) for have in self.tolerations):
                self.tolerations += (wanted,)
                self.additions.append(Addition("toleration", wanted, rules))

    def require(self, clause: Clause, rules: tuple[str, ...] = ()) -> None:
        """Makes one of the clause's terms hold on every node that the pod can reach."""
        if self.original.node_name:
            return
        terms = [(None, ())] if self.terms is None else self.terms
        lacking = [
            bool(term or origin is None) and not any(implies(self.selector + term, option) for option in clause)
            for origin, term in terms
        ]
        if not any(lacking):
            return
        if self._fits_selector(clause):
            self.selector += clause[0]
            self.additions.append(Addition("nodeSelector", clause, rules))
            return
        self.terms = []
        for (origin, term), lacks in zip(terms, lacking, strict=True):
            known = self.selector + term
            # A term that contradicts every option stays, with one of them, and matches no node.
            options = [option for option in clause if not contradicts(known, option)] or clause[:1] if lacks else [()]
            for option in options:
                self.terms.append((origin, term + tuple(r for r in option if not implies(known, (r,)))))
        self.additions.append(Addition("affinity", clause, rules))

    def _fits_selector(self, clause: Clause) -> bool:
        if len(clause) != 1 or len(clause[0]) != 1:
            return False
        key, operator, values = clause[0][0]
        # Kueue must still add its own selector to a gated pod, and fails on a key that is taken.
        free = key != NODE_NAME and not gates(self.template.spec) and all(have.key != key for have in self.selector)
        return operator == "In" and len(values) == 1 and free

    def prefer(self, preferences: Iterable[tuple[int, Term]], rules: tuple[str, ...]) -> None:
        have = read_preferences(self.template.spec, self.template.path)
        for weight, term in preferences:
            if term not in have and not self.original.node_name:
                self.preferences.append((weight, term))
                self.additions.append(Addition("preference", (term,), rules))

    def set_field(self, name: str, value: str, rule: str, replaces: str = "") -> None:
        have = text_at(self.template.spec, name)
        if name not in self.fields and have in ("", replaces) and have != value:
            self.fields[name] = value
            self.additions.append(Addition(name, value, (rule,)))

    def annotate(self, key: str, value: str, rule: str) -> None:
        if key not in self.annotations and dig(self.template.metadata, "annotations", key) is None:
            self.annotations[key] = value
            self.additions.append(Addition("annotation", f"{key}={value}", (rule,)))
