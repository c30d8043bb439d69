"""One pure check in each file. The lists below are all the checks there are, in the order in which they run."""

from collections.abc import Callable, Iterable

from webhook.engine.checks.annotations import check_annotations, check_misplaced_annotations
from webhook.engine.checks.conflict import check_conflict
from webhook.engine.checks.fit import check_fit
from webhook.engine.checks.forbidden_model import check_forbidden_model
from webhook.engine.checks.label_values import check_label_values
from webhook.engine.checks.queued_placement import check_queued_placement
from webhook.engine.checks.request_form import check_request_form
from webhook.engine.checks.shared_count import check_shared_count
from webhook.engine.checks.too_many_gpus import check_too_many_gpus
from webhook.engine.checks.visible_devices import check_visible_devices
from webhook.engine.findings import Finding
from webhook.engine.pod import AnyPod, GpuPod, Placed

ON_ANY_POD: tuple[Callable[[AnyPod], Iterable[Finding]], ...] = (
    check_request_form,
    check_visible_devices,
)
ON_GPU_POD: tuple[Callable[[GpuPod], Iterable[Finding]], ...] = (
    check_annotations,
    check_misplaced_annotations,
    check_forbidden_model,
    check_too_many_gpus,
    check_conflict,
)
# These run only if none of the above denies, so that one cause gives one error.
ON_PLACED_POD: tuple[Callable[[Placed], Iterable[Finding]], ...] = (
    check_fit,
    check_label_values,
    check_shared_count,
    check_queued_placement,
)
