"""Reads the containers' resources, with their defaults, against the namespace's LimitRanges."""

from collections.abc import Iterator
from itertools import islice

from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.checks.workload.members import Member, read_members
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.fleet.derived import in_namespace
from webhook.kube.limit_range import Violation, find_violations
from webhook.sources.quotas import LIMIT_RANGES

_MOST_FINDINGS = 5  # for one template


def check_limit_ranges(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    if not (ranges := in_namespace(judged.fleet, LIMIT_RANGES, judged.workload.namespace)):
        return
    for member in read_members(judged):
        if member.essential:
            template = member.template
            found = find_violations(ranges, member.spec, template.path, member.containers, member.defaulted.defaults)
            # Of a partial template, only what it states itself is known.
            known = (v for v in found if not template.partial or (v.certain and member.surely_requests(v.resource)))
            for violation in islice(sorted(known, key=lambda violation: not violation.certain), _MOST_FINDINGS):
                yield member.verdict, _finding(member, violation)


def _finding(member: Member, violation: Violation) -> Finding:
    lines = (
        "the API server will refuse its pods" if violation.certain else "the API server may refuse its pods",
        f"LimitRange {violation.limit_range} {violation.problem}",
        f"Set a request and a limit for {violation.resource} that the LimitRange allows.",
    )
    return Finding("exceeds-quota", violation.field, lines, mild=not violation.certain or bool(member.template.dormant))
