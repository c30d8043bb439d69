"""Reads required pod affinity. A term that can match no pod is never met, whatever nodes may come."""

from collections.abc import Iterator

from webhook.engine.context import GpuPodContext
from webhook.engine.findings import Finding
from webhook.fleet.filters.topology import USUAL_SCHEDULERS


def check_pod_affinity(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding if a required term of the pod's affinity has no labelSelector."""
    pod = context.pod
    if pod.topology_keys and any(each.matches_no_pod for each in pod.topology_keys) and not pod.constraints.node_name:
        schedulers = (pod.scheduler_name, *(rule.source.set.scheduler_name or "" for rule in context.rules))
        unsure = bool(pod.dormant) or any(name not in USUAL_SCHEDULERS for name in schedulers)
        lines = (
            f"{'may' if unsure else 'can'} never be scheduled",
            "a required term of its pod affinity has no labelSelector, so it matches no pod",
            "Give the term a labelSelector for the pods that it must run beside.",
        )
        yield Finding("never-fits", (*pod.path, "affinity", "podAffinity"), lines, warn_only=unsure)
