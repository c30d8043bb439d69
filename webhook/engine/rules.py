"""Which rules match a pod, which of them an exception lifts, and which reservations it owns."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.policy.policy import Match, Policy, Reservation, Rule, RuleException
from webhook.workloads.pod import Pod
from webhook.workloads.pod_labels import operator_may_add


class Matched(NamedTuple):
    rules: tuple[Rule, ...] = ()
    undecided: tuple[Rule | Reservation, ...] = ()  # these need namespace labels that are not known
    exceptions: tuple[RuleException, ...] = ()  # those for a rule that matches, ended or not
    owns: tuple[Reservation, ...] = ()


def match_rules(policy: Policy, pod: Pod, namespace_labels: Mapping[str, str] | None) -> Matched:
    """Where it is too early to tell, the pod gets the benefit of the doubt. It is judged again when it is made."""
    if pod.resources_only:
        return Matched(owns=policy.reservations)

    def applies(match: Match, too_early: bool) -> bool | None:
        if not pod.built_in and any(
            r.key not in pod.labels and (pod.partial or operator_may_add(r.key)) for r in match.pod_selector
        ):
            return too_early
        return (too_early and not pod.namespace) or match.applies(pod.namespace, namespace_labels, pod.labels)

    found = {rule: applies(rule, False) for rule in policy.rules}
    exceptions = []
    for exception in policy.exceptions:
        named = [rule for rule, holds in found.items() if holds and rule.name in exception.source.rules]
        if named and (holds := applies(exception, True)) is not False:
            exceptions.append(exception)
            if not policy.has_ended(exception):
                found.update(dict.fromkeys(named, False if holds else None))
    owned = {reservation: applies(reservation, True) for reservation in policy.reservations}
    return Matched(
        tuple([rule for rule, holds in found.items() if holds]),
        (*[rule for rule in found if found[rule] is None], *[each for each in owned if owned[each] is None]),
        tuple(exceptions),
        tuple([reservation for reservation, holds in owned.items() if holds is not False]),
    )
