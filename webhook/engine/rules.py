"""Which rules match a pod."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.policy.policy import Policy, Rule
from webhook.workloads.pod import Pod
from webhook.workloads.pod_labels import operator_may_add


class Matched(NamedTuple):
    rules: tuple[Rule, ...] = ()
    undecided: tuple[Rule, ...] = ()  # these need namespace labels that are not known


def match_rules(policy: Policy, pod: Pod, namespace_labels: Mapping[str, str] | None) -> Matched:
    matching, undecided = [], []
    for rule in () if pod.resources_only else policy.rules:
        if not pod.built_in and any(r.key not in pod.labels and operator_may_add(r.key) for r in rule.pod_selector):
            continue  # its pods are judged when they are made
        if applies := rule.applies(pod.namespace, namespace_labels, pod.labels):
            matching.append(rule)
        elif applies is None:
            undecided.append(rule)
    return Matched(tuple(matching), tuple(undecided))
