"""Writes a pod's warnings into gpu-policy/warnings, since neither a controller nor a client library shows a warning."""

from collections.abc import Sequence

from webhook.engine.findings import NOT_ENFORCED_YET, Finding
from webhook.text import printable, shorten
from webhook.workloads.metadata import WARNINGS
from webhook.workloads.pod import Pod

_MOST_WARNINGS, _LONGEST_LINE = 5, 300


def warnings_to_write(pod: Pod, findings: Sequence[Finding], help_line: str | None) -> dict[str, str]:
    """Returns the annotation to write on an admitted pod, or nothing if the pod already says what is true.

    A copy that came with the pod is never believed. It is replaced, or emptied if there is nothing to warn of.
    """
    text = _text([finding for finding in findings if finding.severity == "warning"], help_line)
    return {} if text == pod.annotations.get(WARNINGS, "") else {WARNINGS: text}


def _line(finding: Finding) -> str:
    """Returns the finding's code, field and headline, and the line after that, which has the cause or the fix."""
    line = f"[{finding.code}] {finding.headline('')}"
    for detail in finding.facts[1:2]:
        line += f"{'.' if detail[:1].isupper() else ';'} {printable(detail)}"
    return shorten(line, _LONGEST_LINE)


def _text(warnings: list[Finding], help_line: str | None) -> str:
    """Returns a line for each of the first warnings, and then which of them enforce mode will refuse."""
    lines = list(dict.fromkeys(map(_line, warnings)))
    if len(lines) > _MOST_WARNINGS:
        lines[_MOST_WARNINGS:] = [f"and {len(lines) - _MOST_WARNINGS} more"]
    if codes := list(dict.fromkeys(each.code for each in warnings if NOT_ENFORCED_YET in each.lines)):
        lines.append(shorten(f"The mode enforce will refuse this pod for {', '.join(codes)}.", _LONGEST_LINE))
        if help_line:
            lines.append(printable(help_line))
    return "\n".join(lines)
