"""Tells an author whose pod used to pass that an exception has ended."""

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import AnyPod
from webhook.text import quote


def with_ended_exceptions(findings: list[Finding], pod: AnyPod) -> list[Finding]:
    if not pod.exceptions:
        return findings
    ended = sorted((each.source for each in pod.exceptions if pod.policy.has_ended(each)), key=lambda each: each.until)
    last_days = {rule: each.until for each in ended for rule in each.rules}
    return [
        finding._replace(lines=(*finding.lines, f"Its exception from rule {quote(finding.rule)} ended on {day}."))
        if (day := last_days.get(finding.rule))
        else finding
        for finding in findings
    ]
