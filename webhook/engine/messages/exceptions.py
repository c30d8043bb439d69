"""Tells an author whose pod used to pass that an exception has ended."""

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import AnyPod
from webhook.text import quote


def with_ended_exceptions(findings: list[Finding], pod: AnyPod) -> list[Finding]:
    if not pod.exceptions:
        return findings
    ended = sorted((each.source for each in pod.exceptions if pod.policy.has_ended(each)), key=lambda each: each.until)
    last_days = {rule: each.until for each in ended for rule in each.rules}

    def with_note(finding: Finding) -> Finding:
        # What rules take from a claim shows only as devices that are missing.
        rules = last_days if pod.claims and finding.code == "never-fits" else last_days.keys() & {finding.rule}
        notes = (f"Its exception from rule {quote(rule)} ended on {last_days[rule]}." for rule in rules)
        return finding._replace(lines=(*finding.lines, *notes))

    return list(map(with_note, findings))
