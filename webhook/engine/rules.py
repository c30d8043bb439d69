"""Finds the rules that match a pod, the exceptions that lift them, its reservations, and the caps that follow."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from webhook.policy.policy import Match, Policy, Reservation, Rule, RuleException
from webhook.workloads.metadata import operator_may_add
from webhook.workloads.pod import Pod


class Matched(NamedTuple):
    """The parts of a policy that apply to one pod."""

    rules: tuple[Rule, ...] = ()
    undecided: tuple[Rule | Reservation, ...] = ()  # these need namespace labels that are not known
    exceptions: tuple[RuleException, ...] = ()  # those for a rule that matches, ended or not
    owns: tuple[Reservation, ...] = ()

    @property
    def enforced(self) -> tuple[Rule, ...]:
        """Returns the rules that match and are in enforce mode. Only these add to a pod."""
        return tuple([rule for rule in self.rules if rule.mode == "enforce"])


class Cap(NamedTuple):
    """The smallest value that some rules give one of their limits, and the name of the rule that gives it."""

    most: int
    rule: str


def match_rules(policy: Policy, pod: Pod, namespace_labels: Mapping[str, str] | None) -> Matched:
    """Returns the rules, exceptions and reservations that apply to a pod.

    `namespace_labels` is None if not known. Where it is too early to tell, the pod gets the benefit of the doubt. It is
    judged again when it is made.
    """
    if pod.resources_only:
        return Matched(owns=policy.reservations)

    def applies(match: Match, too_early: bool) -> bool | None:
        """Returns whether it matches the pod, or None if that depends on namespace labels that are not known.

        It returns `too_early` where the pod may yet get a label that the match reads.
        """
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


def most_gpus(rules: Iterable[Rule]) -> Cap | None:
    """Returns the smallest maxGpusPerPod, or None if no rule has one."""
    caps = [Cap(most, rule.name) for rule in rules if (most := rule.source.max_gpus_per_pod) is not None]
    return min(caps, key=lambda cap: cap.most, default=None)


def most_per_gpu(rules: Iterable[Rule], resource: str) -> Cap | None:
    """Returns the smallest maxPerGpu for "cpu" or "memory", or None if no rule has one."""
    amounts = [(getattr(rule.source.max_per_gpu, resource, None), rule.name) for rule in rules]
    return min((Cap(most, name) for most, name in amounts if most is not None), default=None)


def longest_runtime(rules: Iterable[Rule]) -> Cap | None:
    """Returns the shortest maxRuntime in seconds, or None if no rule has one."""
    return min((Cap(rule.source.max_runtime, rule.name) for rule in rules if rule.source.max_runtime), default=None)


def for_claims(rules: Sequence[Rule], namespace: str, policy: Policy) -> tuple[Rule, ...]:
    """Returns those of the rules that a claim's own selector can carry.

    A claim does not show its pod's labels. A rule that depends on them is left to the pod's affinity.
    """
    liftable = {
        name
        for exception in policy.exceptions
        if exception.pod_selector and exception.covers_namespace(namespace) and not policy.has_ended(exception)
        for name in exception.source.rules
    }
    return tuple(rule for rule in rules if not rule.pod_selector and rule.name not in liftable)
