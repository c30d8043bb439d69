"""A finding: what is wrong with which field, and what to change."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from webhook.kube.fields import FieldPath, Json, dotted
from webhook.policy.codes import CODES, Action, Mode
from webhook.policy.policy import Policy
from webhook.text import printable

Severity = Literal["error", "warning", "info"]
_ERRORS_BECOME: dict[Mode, Severity] = {"enforce": "error", "warn": "warning", "audit": "info"}


class Finding(NamedTuple):
    code: str
    field: FieldPath
    lines: tuple[str, ...]  # a headline, then the details and the fix
    rule: str = ""
    mild: bool = False  # only a warning here, though its code is usually an error
    culprit: FieldPath = ()  # the line to point at, where that is narrower than the field
    severity: Severity = "error"  # set by `graded`

    @property
    def message(self) -> str:
        return "\n".join(map(printable, self.lines))

    def action(self, policy: Policy) -> Action:
        return policy.checks.get(self.code) or ("warn" if self.mild else CODES[self.code])

    def graded(self, policy: Policy, mode: Mode) -> "Finding | None":
        """The policy's `checks` apply first, and then the mode."""
        action = self.action(policy)
        if action == "ignore":
            return None
        severity = _ERRORS_BECOME[mode] if action == "deny" else "warning"
        return self if severity == self.severity else self._replace(severity=severity)

    def render(self, subject: str) -> list[str]:
        headline, *details = map(printable, self.lines)
        where = ", ".join(filter(None, (printable(subject), dotted(self.field))))
        return [f"{where}: {headline} [{self.code}]", *details]

    def to_json(self) -> Json:
        return {
            "code": self.code,
            "severity": self.severity,
            "field": dotted(self.field),
            "message": self.message,
            "rule": self.rule or None,
        }


def graded(findings: Iterable[Finding], policy: Policy, mode: Mode) -> list[Finding]:
    return [shown for finding in findings if (shown := finding.graded(policy, mode))]
