"""Label selectors and node selector terms."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, as_text, mappings, sequence, text
from webhook.text import listed

HOSTNAME = "kubernetes.io/hostname"
# Stands for matchFields' metadata.name. No label can have this key.
NODE_NAME = "(node name)"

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
            return all(map(other.holds, self.values))
        if other.operator == "NotIn":
            return self.operator == "DoesNotExist" or (self.operator == "NotIn" and {*other.values} <= {*self.values})
        return self == other

    def contradicts(self, other: "Requirement") -> bool:
        if self.key != other.key:
            return False
        return any(a.operator == "In" and not any(map(b.holds, a.values)) for a, b in ((self, other), (other, self)))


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


def describe_clause(clause: Clause, most: int = 3) -> str:
    terms = [" and ".join(map(str, term)) or "an empty term" for term in clause[:most]]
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
        for index, item in enumerate(mappings(term, name, path)):
            at = (*path, name, index)
            values = [v if isinstance(v, str) else as_text(v, (*at, "values")) for v in sequence(item, "values", at)]
            key = NODE_NAME if name == "matchFields" else text(item, "key", at)
            found.append(Requirement(key, text(item, "operator", at), tuple(values)))
    return tuple(found)
