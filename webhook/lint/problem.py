"""Defines what lint's checks are given, and what they report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from webhook.engine.findings import Severity
from webhook.files.document import Document
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.catalogue import Models
from webhook.kube.fields import FieldPath, Json, dotted
from webhook.lint.overlap import Overlaps
from webhook.policy.policy import Policy, Rule
from webhook.text import printable

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Problem(NamedTuple):
    code: str
    field: FieldPath
    lines: tuple[str, ...]  # a headline, then the details and the fix
    severity: Severity = "warning"

    def to_json(self, document: Document) -> Json:
        return {
            "code": self.code,
            "severity": self.severity,
            "file": document.file,
            "line": document.line_of(self.field),
            "field": dotted(self.field),
            "message": "\n".join(map(printable, self.lines)),
        }


@dataclass(frozen=True, slots=True)
class Subject:
    """The policy that is checked, with its file, the fleet, and the overlaps of its rules."""

    document: Document
    policy: Policy
    fleet: Fleet
    overlaps: Overlaps

    @property
    def gpu_nodes(self) -> NodeSet:
        """Returns the nodes and declared pools that have cards."""
        return self.fleet.gpu_nodes & self.fleet.certain

    @property
    def knows_cards(self) -> bool:
        """Returns whether the fleet shows which cards there are, and so which are missing.

        Pools alone do not say what a fleet lacks, and labels do not say what a DRA driver publishes.
        """
        return self.fleet.known and bool(self.fleet.gpu_nodes) and not self.fleet.devices.with_gpus

    def field(self, rule: Rule, *steps: str) -> FieldPath:
        """Returns the path in the policy of a rule, or of a field below it."""
        return ("rules", self.policy.rules.index(rule), *steps)

    def named_models(self, rule: Rule, *lists: str) -> Iterator[tuple[FieldPath, str, Models]]:
        """Yields the path, the name as written and the models of each entry in lists such as allowedModels."""
        written = rule.source.model_dump(by_alias=True)
        for key in lists:
            for index, entry in enumerate(written[key] or ()):
                for name in filter(None, map(str.strip, re.split(r"[,;|]", entry))):
                    yield (*self.field(rule, key), index), name, self.policy.catalogue.read(name)
