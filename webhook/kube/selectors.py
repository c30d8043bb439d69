"""Label selectors and node selector terms."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, all_text, as_text, mappings, sequence, text
from webhook.text import listed

HOSTNAME = "kubernetes.io/hostname"
# Stands for matchFields' metadata.name. No label can have this key.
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
        return (
            f"{self.key} {self.operator} [{listed(self.values, 4)}]" if self.values else f"{self.key} {self.operator}"
        )

    def to_json(self) -> Json:
        fields: Json = {"key": "metadata.name" if self.key == NODE_NAME else self.key, "operator": self.operator}
        return {**fields, "values": list(self.values)} if self.values else fields

    def holds(self, value: str | None) -> bool:
        """Whether a label with this value (None: no such label) meets the requirement."""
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

    def implies(self, other: "Requirement") -> bool:
        if self.key != other.key:
            return False
        if self.operator == "In":
            return len(other.among(self.values)) == len({*self.values})
        if other.operator == "NotIn":
            wider = self.operator == "NotIn" and len(self.values) >= len(other.values)
            return self.operator == "DoesNotExist" or (wider and not {*other.values}.difference(self.values))
        return self == other

    def contradicts(self, other: "Requirement") -> bool:
        if self.key != other.key:
            return False
        return any(a.operator == "In" and not b.among(a.values) for a, b in ((self, other), (other, self)))

    def among(self, values: Iterable[str]) -> set[str]:
        """Those of the values that meet the requirement."""
        match self.operator:
            case "In":
                return {*values}.intersection(self.values)
            case "NotIn":
                return {*values}.difference(self.values)
        return set(filter(self.holds, values))


# All requirements of a term must hold. An empty term in node affinity matches no node.
Term = tuple[Requirement, ...]
# One of the terms must hold.
Clause = tuple[Term, ...]


def integer(value: str | None) -> int | None:
    return int(value) if value and _INTEGER.fullmatch(value) and abs(int(value)) < 2**63 else None


def equalities(labels: Mapping[str, str]) -> Term:
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


def matches(requirements: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(requirement.holds(labels.get(requirement.key)) for requirement in requirements)


def implies(term: Term, other: Term) -> bool:
    return all(any(have.implies(want) for have in term if have.key == want.key) for want in other)


def contradicts(term: Term, other: Term) -> bool:
    return any(have.contradicts(want) for want in other for have in term if have.key == want.key)


def by_key(requirements: Iterable[Requirement]) -> dict[str, list[Requirement]]:
    found: dict[str, list[Requirement]] = {}
    for requirement in requirements:
        found.setdefault(requirement.key, []).append(requirement)
    return found


def describe_clause(clause: Clause, most: int = 3, common: Term = ()) -> str:
    """`common` holds together with each term."""
    terms = [
        " and ".join(map(str, term[:_MOST_SHOWN])) + " and more" * (len(term) > _MOST_SHOWN) or "an empty term"
        for term in (common + own for own in clause[:most])
    ]
    return ", or ".join(terms) + (f", or {len(clause) - most} more" if len(clause) > most else "")


def term_to_json(term: Term) -> Json:
    fields: Json = {}
    for requirement in term:
        fields.setdefault(list_name(requirement), []).append(requirement.to_json())
    return fields


def list_name(requirement: Requirement) -> str:
    return "matchFields" if requirement.key == NODE_NAME else "matchExpressions"


def read_term(term: Json, path: FieldPath) -> Term:
    found = []
    for name in ("matchExpressions", "matchFields"):
        for index, item in enumerate(mappings(term, name, path) if name in term else ()):
            at = (*path, name, index)
            values = sequence(item, "values", at)
            if not all_text(values):
                values = [as_text(value, (*at, "values")) for value in values]
            key = NODE_NAME if name == "matchFields" else text(item, "key", at)
            found.append(Requirement(key, text(item, "operator", at), tuple(values)))
    return tuple(found)
