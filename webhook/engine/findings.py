"""Defines a finding, which says what is wrong with which field, and what to change."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from webhook.kube.fields import FieldPath, Json, dotted
from webhook.policy.codes import CODES, Action, Mode
from webhook.policy.policy import Policy
from webhook.sources.source import Collection
from webhook.text import printable

Severity = Literal["error", "warning", "info"]
NOT_ENFORCED_YET = "For now this only warns: the mode enforce will refuse it."
REFUSED_ANYWAY = "Kubernetes itself refuses such a pod, whatever the mode."


class Finding(NamedTuple):
    code: str
    field: FieldPath
    lines: tuple[str, ...]  # a headline, then the details and the fix
    rule: str = ""
    warn_only: bool = False  # only a warning here, though its code is usually an error
    culprit: FieldPath = ()  # the line to point at, where that is narrower than the field
    trial: Mode | None = None  # it is what rules in this mode would cause if they were enforced
    severity: Severity = "error"  # set by `apply_mode`
    excess: int = 0  # by how much a rule's cap is passed, in the cap's own unit. An update may not make it grow
    missing: tuple[Collection[Any], str] | None = None  # the kind and key of an object that the snapshot lacks
    is_invalid: bool = False  # the API server refuses such a pod too

    @property
    def message(self) -> str:
        return "\n".join(map(printable, self.lines))

    @property
    def facts(self) -> tuple[str, ...]:
        """Returns its lines without what warn mode adds, for a report on what is so under any mode."""
        return tuple(takewhile(lambda line: line not in (NOT_ENFORCED_YET, REFUSED_ANYWAY), self.lines))

    def action(self, policy: Policy) -> Action:
        """Returns whether the finding denies, warns or is ignored, by the policy's `checks` or else by its code."""
        return policy.checks.get(self.code) or ("warn" if self.warn_only else CODES[self.code])

    def headline(self, subject: str) -> str:
        """Returns its first line, after the name of the object and the field."""
        where = ", ".join(filter(None, (printable(subject), dotted(self.field))))
        return f"{where}: {printable(self.lines[0])}"

    def render(self, subject: str) -> list[str]:
        """Returns its lines for a terminal. The first ends with the code."""
        return [f"{self.headline(subject)} [{self.code}]", *map(printable, self.lines[1:])]

    def to_json(self) -> Json:
        return {
            "code": self.code,
            "severity": self.severity,
            "field": dotted(self.field),
            "message": self.message,
            "rule": self.rule or None,
        }


def with_grown_excess(findings: Iterable[Finding], earlier: Iterable[Finding]) -> list[Finding]:
    """Returns the findings that pass a cap by more than any of the earlier ones passed the same cap."""
    most: dict[tuple[str, str, FieldPath], int] = defaultdict(int)
    for finding in earlier:
        most[_cap_of(finding)] = max(most[_cap_of(finding)], finding.excess)
    return [finding for finding in findings if finding.excess > most[_cap_of(finding)]]


def _cap_of(finding: Finding) -> tuple[str, str, FieldPath]:
    """Returns what tells a rule's caps apart. A field ends in the capped resource, wherever its template has moved."""
    return finding.code, finding.rule, finding.field[-1:]
