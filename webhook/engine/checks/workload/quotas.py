"""Reads a workload against its namespace's ResourceQuotas and LimitRanges, as the API server will read its pods."""

from collections.abc import Iterator
from itertools import islice

from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.pod_sets import Ceiling, JudgedPodSet, JudgedWorkload
from webhook.fleet.derived import in_namespace
from webhook.kube.limit_range import Violation, find_violations
from webhook.kube.quantity import format_exact
from webhook.kube.quota import Hard, ResourceQuota, Scopes, find_unstated, pod_scopes
from webhook.sources.quotas import LIMIT_RANGES, QUOTAS
from webhook.text import listed

_MOST_STEPS = 10_000  # of containers times values in the quotas; past it they are left to the API server
_MOST_FINDINGS = 10
_MOST_VIOLATIONS = 5  # of LimitRanges, by one template

Found = Iterator[tuple[Verdict, Finding]]


def check_resource_quotas(judged: JudgedWorkload) -> Found:
    """Yields a finding for each value in a quota that the workload is over or does not state. Errors come first."""
    found: list[tuple[Verdict, Finding]] = []
    for quota, pod_sets in _counting(judged):
        for hard in quota.hard:
            found += islice(_over(judged, quota, hard, pod_sets), 1)
        found += _unstated(quota, [pod_set for pod_set, _ in pod_sets])
    yield from sorted(found, key=lambda pair: pair[1].warn_only)[:_MOST_FINDINGS]


def ceilings(judged: JudgedWorkload) -> Iterator[Ceiling]:
    """Yields each value of the quotas that apply, with the pod sets that surely count towards it."""
    for quota, pod_sets in _counting(judged):
        for hard in quota.hard:
            amounts = [(pod_set, hard.usage(pod_set.created.totals)) for pod_set, sure in pod_sets if sure]
            yield Ceiling(f"ResourceQuota {quota.name}", hard.key, hard.amount, amounts)


def _counting(judged: JudgedWorkload) -> Iterator[tuple[ResourceQuota, list[tuple[JudgedPodSet, bool]]]]:
    """Yields each quota with the pod sets that are in its scopes, and for each set whether it surely is."""
    if judged.is_created_pod or not (quotas := in_namespace(judged.fleet, QUOTAS, judged.workload.namespace)):
        return
    containers = sum(len(each.created.containers) for each in judged.counted)
    if containers * sum(1 + len(quota.hard) for quota in quotas) > _MOST_STEPS:
        return
    scoped = {s: pod_scopes(s.created.spec, s.template.path, s.created.containers) for s in judged.counted}
    for quota in quotas:
        counted = [(each, _is_sure(each, quota, scopes)) for each, scopes in scoped.items() if quota.counts(scopes)]
        if counted:
            yield quota, counted


def _is_sure(pod_set: JudgedPodSet, quota: ResourceQuota, scopes: Scopes) -> bool:
    """Returns whether the pod set is surely in the quota's scopes.

    A base, a runtime or an operator's sidecar can change a pod's scopes. So can the choice between two defaults.
    """
    template, defaults = pod_set.template, pod_set.created.defaults.values()
    if quota.scopes and template.partial:
        return False
    best_effort = any(scope.key == "BestEffort" for scope in quota.scopes)
    if best_effort and (not template.built_in or any(default.disputed for default in defaults)):
        return False
    return quota.surely_counts(scopes)


def _over(judged: JudgedWorkload, quota: ResourceQuota, hard: Hard, pod_sets: list[tuple[JudgedPodSet, bool]]) -> Found:
    """Yields a finding if the pod sets that surely count are over this value, and then a warning if all of them are."""
    in_scope = (pod_set for pod_set, surely in pod_sets if surely)
    sure = [pod_set for pod_set in in_scope if hard.side == "limits" or pod_set.surely_requests(hard.resource)]
    for among, warn_only in ((sure, False), ([pod_set for pod_set, _ in pod_sets], True)):
        amounts = [(pod_set, hard.usage(pod_set.created.totals)) for pod_set in among]
        if not amounts:
            continue
        pod_set, total = judged.least_total(amounts)
        if total > hard.amount:
            lines = (
                f"{'may be' if warn_only else 'is'} over its quota, even in an empty namespace",
                f"ResourceQuota {quota.name} allows {hard.key}: {format_exact(hard.amount)}, "
                f"but {judged.who_needs} {format_exact(total)}",
                "Ask for less, or have the quota raised.",
            )
            warn_only = warn_only or bool(pod_set.template.dormant)
            yield pod_set.verdict, Finding("exceeds-quota", pod_set.field(hard.resource), lines, warn_only=warn_only)


def _unstated(quota: ResourceQuota, pod_sets: list[JudgedPodSet]) -> Found:
    """Yields a warning for each pod set with a container that lacks a request or limit which the quota demands."""
    for pod_set in pod_sets:
        whole = pod_set.essential and not pod_set.template.partial
        if whole and (unstated := list(find_unstated(quota, pod_set.created.spec, pod_set.created.containers))):
            container = unstated[0][1]
            keys = listed(f"{hard.side}.{hard.resource}" for hard, silent in unstated if silent is container)
            lines = (
                f"ResourceQuota {quota.name} demands {keys}, which container {container.name} does not state",
                "Set it in every container. Unless a webhook adds it, the API server will refuse the pods.",
            )
            yield pod_set.verdict, Finding("exceeds-quota", container.path, lines, warn_only=True)


def check_limit_ranges(judged: JudgedWorkload) -> Found:
    """Yields a finding for each thing in a template that its namespace's LimitRanges do not allow."""
    if not (ranges := in_namespace(judged.fleet, LIMIT_RANGES, judged.workload.namespace)):
        return
    for pod_set in judged.counted:
        if pod_set.essential:
            template, pod = pod_set.template, pod_set.created
            found = find_violations(ranges, pod.spec, template.path, pod.containers, pod.defaults)
            known = (violation for violation in found if not template.partial or _is_stated(pod_set, violation))
            for violation in islice(sorted(known, key=lambda violation: not violation.certain), _MOST_VIOLATIONS):
                yield pod_set.verdict, _finding(pod_set, violation)


def _is_stated(pod_set: JudgedPodSet, violation: Violation) -> bool:
    """Returns whether a violation follows from what a partial template states itself, whatever is added to it."""
    return violation.certain and (violation.by_limit or pod_set.surely_requests(violation.resource))


def _finding(pod_set: JudgedPodSet, violation: Violation) -> Finding:
    lines = (
        "the API server will refuse its pods" if violation.certain else "the API server may refuse its pods",
        f"LimitRange {violation.limit_range} {violation.problem}",
        f"Set a request and a limit for {violation.resource} that the LimitRange allows.",
    )
    warn_only = not violation.certain or bool(pod_set.template.dormant)
    return Finding("exceeds-quota", violation.field, lines, warn_only=warn_only)
