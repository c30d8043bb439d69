"""Lists all the checks on a workload as a whole. They run once its templates are judged.

Each yields a finding together with the verdict of the template that it is reported on.
"""

from collections.abc import Callable, Iterable

from webhook.engine.checks.workload.counts import check_gang, check_gpus_per_workload, check_replicas
from webhook.engine.checks.workload.kueue import check_kueue
from webhook.engine.checks.workload.misplaced_field import check_misplaced_field
from webhook.engine.checks.workload.missing_objects import check_missing_objects, mounts_claims_by_itself
from webhook.engine.checks.workload.queue_caps import QUEUEING_SCHEDULERS, check_queue_caps
from webhook.engine.checks.workload.quotas import check_limit_ranges, check_resource_quotas
from webhook.engine.checks.workload.runtime_class import check_runtime_class
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.pod_sets import JudgedWorkload
from webhook.policy.policy import Policy
from webhook.workloads.templates import Template

Check = Callable[[JudgedWorkload], Iterable[tuple[Verdict, Finding]]]

# Only these can have anything to say of a Pod that the API server has made.
ON_CREATED_POD: tuple[Check, ...] = (check_kueue, check_queue_caps, check_gpus_per_workload, check_missing_objects)
ON_WORKLOAD: tuple[Check, ...] = (
    check_runtime_class,
    check_limit_ranges,
    check_resource_quotas,
    *ON_CREATED_POD,
    check_gang,
    check_replicas,
    check_misplaced_field,
)


def concerns_created_pod(pod: Template, policy: Policy) -> bool:
    """Returns False for a Pod of which the checks in ON_CREATED_POD have nothing to say, as is so for most."""
    is_queued = pod.queued or pod.spec.get("schedulerName") in QUEUEING_SCHEDULERS
    return bool(is_queued or policy.workload_caps or mounts_claims_by_itself(pod))
