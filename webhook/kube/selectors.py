"""Reads, matches, compares and describes label selectors and node selector terms."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, mappings, mappings_with_paths, text, texts
from webhook.text import listed

HOSTNAME = "kubernetes.io/hostname"
# This key stands for matchFields' metadata.name. No label can have it.
NODE_NAME = "(node name)"

_MOST_SHOWN = 20
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        start = f"{self.key} {self.operator}"
        return f"{start} [{listed(self.values, 4)}]" if self.values else start

    def to_json(self) -> Json:
        fields: Json = {"key": "metadata.name" if self.key == NODE_NAME else self.key, "operator": self.operator}
        return {**fields, "values": list(self.values)} if self.values else fields

    def holds(self, value: str | None) -> bool:
        """Returns whether a label with this value meets the requirement. None stands for a missing label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if len(self.values) == 1:
                have, bound = integer(value), integer(self.values[0])
                if have is not None and bound is not None:
                    return have > bound if self.operator == "Gt" else have < bound
        return False

    def _implies(self, other: "Requirement") -> bool:
        """Returns whether a label that meets this one is sure to meet the other, which is on the same key."""
        if self.operator == "In":
            return len(other.accepted(self.values)) == len({*self.values})
        if other.operator == "NotIn":
            wider = self.operator == "NotIn" and len(self.values) >= len(other.values)
            return self.operator == "DoesNotExist" or (wider and not {*other.values}.difference(self.values))
        return self == other

    def _contradicts(self, other: "Requirement") -> bool:
        """Returns whether, of two requirements on one key, one is an `In` with no value that the other allows."""
        return any(a.operator == "In" and not b.accepted(a.values) for a, b in ((self, other), (other, self)))

    def accepted(self, values: Iterable[str]) -> set[str]:
        """Returns those of the values that meet the requirement."""
        match self.operator:
            case "In":
                return {*values}.intersection(self.values)
            case "NotIn":
                return {*values}.difference(self.values)
        return set(filter(self.holds, values))


# All requirements of a term must hold. An empty term in node affinity matches no node.
Term = tuple[Requirement, ...]
# One of a clause's terms must hold.
Clause = tuple[Term, ...]


def integer(value: str | None) -> int | None:
    """Returns a label's value as a 64-bit integer, as `Gt` and `Lt` read it, or None if it is not one."""
    return int(value) if value and _INTEGER.fullmatch(value) and abs(int(value)) < 2**63 else None


def equalities(labels: Mapping[str, str]) -> Term:
    """Returns the term that requires each of these labels to have its value."""
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


def matches(requirements: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.holds(labels.get(requirement.key)) for requirement in requirements)


def implies(term: Term, other: Term) -> bool:
    """Returns whether each requirement of `other` follows from one of `term`."""
    return all(any(have._implies(want) for have in term if have.key == want.key) for want in other)


def contradicts(term: Term, other: Term) -> bool:
    """Returns whether a requirement of one term contradicts a requirement of the other."""
    return any(have._contradicts(want) for want in other for have in term if have.key == want.key)


def by_key(requirements: Iterable[Requirement]) -> dict[str, list[Requirement]]:
    """Returns the requirements, grouped by their label key."""
    found: dict[str, list[Requirement]] = {}
    for requirement in requirements:
        found.setdefault(requirement.key, []).append(requirement)
    return found


def describe_clause(clause: Clause, most: int = 3, common: Term = ()) -> str:
    """Returns the first `most` terms in words, each with the requirements of `common` in front."""
    terms = []
    for term in (common + own for own in clause[:most]):
        shown = " and ".join(map(str, term[:_MOST_SHOWN])) or "an empty term"
        terms.append(f"{shown} and more" if len(term) > _MOST_SHOWN else shown)
    return ", or ".join(terms) + (f", or {len(clause) - most} more" if len(clause) > most else "")


def term_to_json(term: Term) -> Json:
    fields: Json = {}
    for requirement in term:
        fields.setdefault(list_name(requirement), []).append(requirement.to_json())
    return fields


def list_name(requirement: Requirement) -> str:
    """Returns the name of the list in a node selector term that the requirement belongs in."""
    return "matchFields" if requirement.key == NODE_NAME else "matchExpressions"


def read_term(term: Json, path: FieldPath) -> Term:
    found = []
    for name in ("matchExpressions", "matchFields"):
        if name not in term:
            continue
        for index, item in enumerate(mappings(term, name, path)):
            at = (*path, name, index)
            values = texts(item, "values", at)
            key = NODE_NAME if name == "matchFields" else text(item, "key", at)
            found.append(Requirement(key, text(item, "operator", at), values))
    return tuple(found)


def read_node_selector(selector: Json, path: FieldPath) -> Clause:
    """Returns the `nodeSelectorTerms` of a NodeSelector, as required node affinity has them."""
    return tuple(read_term(term, at) for term, at in mappings_with_paths(selector, "nodeSelectorTerms", path))
