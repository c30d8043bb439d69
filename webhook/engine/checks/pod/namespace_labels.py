"""Reports a rule whose namespaceSelector cannot be evaluated."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import AnyPod
from webhook.policy.policy import Rule
from webhook.text import quote


def check_namespace_labels(pod: AnyPod) -> Iterator[Finding]:
    if pod.undecided and (pod.request or (pod.claims and pod.claims.absent)):
        why = f"the labels of namespace {pod.spec.namespace} are not known"
        for rule in pod.undecided:
            if not isinstance(rule, Rule):
                yield Finding(
                    "not-evaluated", pod.spec.path, (f"reservation {quote(rule.name)} is not applied: {why}",)
                )
                continue
            yield Finding(
                "not-evaluated", pod.spec.path, (f"rule {quote(rule.name)} is not applied: {why}",), rule.name
            )
