"""Lists the checks on a pod, in the order in which they run.

`engine/plan.py` calls three more itself: check_reserved_node, check_additions_agree and check_placement_undone.
"""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from webhook.engine.checks.pod.annotations import check_annotations, check_misplaced_annotations
from webhook.engine.checks.pod.caps import check_per_gpu, check_runtime, check_too_many_gpus
from webhook.engine.checks.pod.claims import check_claimed_devices, check_claims
from webhook.engine.checks.pod.conflict import check_conflict
from webhook.engine.checks.pod.daemonset_overhead import check_daemonset_overhead
from webhook.engine.checks.pod.fit import check_fit
from webhook.engine.checks.pod.forbidden_model import check_forbidden_model
from webhook.engine.checks.pod.label_values import check_label_values
from webhook.engine.checks.pod.not_judged import check_expressions, check_namespace_labels, check_unread
from webhook.engine.checks.pod.pod_affinity import check_pod_affinity
from webhook.engine.checks.pod.queued_placement import check_queued_placement
from webhook.engine.checks.pod.request_form import check_request_form
from webhook.engine.checks.pod.sharing import check_needs_scheduler, check_shared_count
from webhook.engine.checks.pod.visible_devices import check_visible_devices
from webhook.engine.context import GpuPodContext, Placed, PodContext
from webhook.engine.findings import Finding

T = TypeVar("T")

_MOST_FINDINGS = 20  # of one check on one pod: wording thousands would be slow, and nobody would read them

ON_ANY_POD: tuple[Callable[[PodContext], Iterable[Finding]], ...] = (
    check_unread,
    check_request_form,
    check_visible_devices,
    check_namespace_labels,
    check_claims,
    check_expressions,
)
ON_GPU_POD: tuple[Callable[[GpuPodContext], Iterable[Finding]], ...] = (
    check_annotations,
    check_misplaced_annotations,
    check_forbidden_model,
    check_claimed_devices,
    check_too_many_gpus,
    check_per_gpu,
    check_runtime,
    check_conflict,
    check_pod_affinity,
)
# These run only if none of the above denies, so that one cause gives one error.
ON_PLACED_POD: tuple[Callable[[Placed], Iterable[Finding]], ...] = (
    check_fit,
    check_label_values,
    check_shared_count,
    check_needs_scheduler,
    check_queued_placement,
    check_daemonset_overhead,
)


def run_checks(checks: Iterable[Callable[[T], Iterable[Finding]]], subject: T) -> list[Finding]:
    """Returns what the checks find, with a limit on the findings of each."""
    found: list[Finding] = []
    for check in checks:
        found += islice(check(subject), _MOST_FINDINGS)
    return found
