"""Reads a custom resource's choice of nodes for {{...}} and the like, which its operator fills in later."""

from collections.abc import Iterator

from webhook.engine.annotations import is_expression
from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import AnyPod
from webhook.kube.pod import Constraints
from webhook.workloads.pod import Pod


def check_expressions(pod: AnyPod) -> Iterator[Finding]:
    if pod.request and _has_expressions(pod.spec):
        why = "its choice of nodes is filled in later; its pods are judged when they are made"
        yield Finding("not-evaluated", pod.spec.path, (why,))


def without_expressions(spec: Pod) -> Pod:
    return (
        spec._replace(constraints=Constraints(tolerations=spec.constraints.tolerations))
        if _has_expressions(spec)
        else spec
    )


def _has_expressions(spec: Pod) -> bool:
    if spec.built_in:
        return False
    own = spec.constraints
    return is_expression(" ".join([own.node_name, *(" ".join((r.key, *r.values)) for r in own.requirements)]))
