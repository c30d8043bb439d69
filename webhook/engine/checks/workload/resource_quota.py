"""Reads the least that a workload must hold at one time, against the `hard` of the namespace's ResourceQuotas."""

from collections.abc import Iterator
from itertools import islice

from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.checks.workload.members import Cap, Member, least_total, read_members, who_needs
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.fleet.derived import in_namespace
from webhook.kube.quantity import format_exact
from webhook.kube.quota import Hard, ResourceQuota, Scopes, find_unstated, pod_scopes
from webhook.sources.quotas import QUOTAS
from webhook.text import listed

_MOST_STEPS = 10_000  # of containers times values in the quotas; past it they are left to the API server
_MOST_FINDINGS = 10

Found = Iterator[tuple[Verdict, Finding]]


def check_resource_quotas(judged: JudgedWorkload) -> Found:
    found: list[tuple[Verdict, Finding]] = []
    for quota, members in _counting(judged):
        for hard in quota.hard:
            found += islice(_over(judged, quota, hard, members), 1)
        found += _unstated(quota, [member for member, _ in members])
    yield from sorted(found, key=lambda pair: pair[1].mild)[:_MOST_FINDINGS]


def caps(judged: JudgedWorkload) -> Iterator[Cap]:
    for quota, members in _counting(judged):
        for hard in quota.hard:
            amounts = [(member, hard.usage(member.totals)) for member, sure in members if sure]
            yield Cap(f"ResourceQuota {quota.name}", hard.key, hard.amount, amounts)


def _counting(judged: JudgedWorkload) -> Iterator[tuple[ResourceQuota, list[tuple[Member, bool]]]]:
    """Each quota with the members in its scopes, and whether they surely are."""
    if judged.is_created_pod or not (quotas := in_namespace(judged.fleet, QUOTAS, judged.workload.namespace)):
        return
    members = read_members(judged)
    if sum(len(member.containers) for member in members) * sum(1 + len(quota.hard) for quota in quotas) > _MOST_STEPS:
        return
    scoped = [(member, pod_scopes(member.spec, member.template.path, member.containers)) for member in members]
    for quota in quotas:
        if counted := [(member, _is_sure(member, quota, scopes)) for member, scopes in scoped if quota.counts(scopes)]:
            yield quota, counted


def _is_sure(member: Member, quota: ResourceQuota, scopes: Scopes) -> bool:
    """A base, a runtime or an operator's sidecar can change the scopes, as can the choice between two defaults."""
    template, defaults = member.template, member.defaulted.defaults.values()
    if quota.scopes and template.partial:
        return False
    best_effort = any(scope.key == "BestEffort" for scope in quota.scopes)
    if best_effort and (not template.built_in or any(default.disputed for default in defaults)):
        return False
    return quota.surely_counts(scopes)


def _over(judged: JudgedWorkload, quota: ResourceQuota, hard: Hard, members: list[tuple[Member, bool]]) -> Found:
    """First by what is certain, then by what is likely."""
    sure = [m for m, counts in members if counts and (hard.side == "limits" or m.surely_requests(hard.resource))]
    for among, mild in ((sure, False), ([member for member, _ in members], True)):
        amounts = [(member, hard.usage(member.totals)) for member in among]
        if not amounts:
            continue
        member, total = least_total(judged, amounts)
        if total > hard.amount:
            lines = (
                f"{'may be' if mild else 'is'} over its quota, even in an empty namespace",
                f"ResourceQuota {quota.name} allows {hard.key}: {format_exact(hard.amount)}, "
                f"but {who_needs(judged.workload)} {format_exact(total)}",
                "Ask for less, or have the quota raised.",
            )
            mild = mild or bool(member.template.dormant)
            yield member.verdict, Finding("exceeds-quota", member.field(hard.resource), lines, mild=mild)


def _unstated(quota: ResourceQuota, members: list[Member]) -> Found:
    for member in members:
        whole = member.essential and not member.template.partial
        if whole and (unstated := list(find_unstated(quota, member.spec, member.containers))):
            container = unstated[0][1]
            keys = listed(f"{hard.side}.{hard.resource}" for hard, silent in unstated if silent is container)
            lines = (
                f"ResourceQuota {quota.name} demands {keys}, which container {container.name} does not state",
                "Set it in every container. Unless a webhook adds it, the API server will refuse the pods.",
            )
            yield member.verdict, Finding("exceeds-quota", container.path, lines, mild=True)
