"""Checks on a workload as a whole, once its templates are judged. The list below is all of them.

Each yields a finding together with the verdict of the template that it is reported on.
"""

from collections.abc import Callable, Iterable

from webhook.engine.checks.workload.gang import check_gang
from webhook.engine.checks.workload.gpus_per_workload import check_gpus_per_workload
from webhook.engine.checks.workload.judged import JudgedWorkload as JudgedWorkload
from webhook.engine.checks.workload.kueue import check_kueue
from webhook.engine.checks.workload.limit_range import check_limit_ranges
from webhook.engine.checks.workload.misplaced_field import check_misplaced_field
from webhook.engine.checks.workload.queue_caps import check_queue_caps
from webhook.engine.checks.workload.replicas import check_replicas
from webhook.engine.checks.workload.resource_quota import check_resource_quotas
from webhook.engine.checks.workload.runtime_class import check_runtime_class
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict

Check = Callable[[JudgedWorkload], Iterable[tuple[Verdict, Finding]]]

# Only these can have anything to say of a Pod that the API server has made.
ON_CREATED_POD: tuple[Check, ...] = (check_kueue, check_queue_caps, check_gpus_per_workload)
ON_WORKLOAD: tuple[Check, ...] = (
    check_runtime_class,
    check_limit_ranges,
    check_resource_quotas,
    *ON_CREATED_POD,
    check_gang,
    check_replicas,
    check_misplaced_field,
)
