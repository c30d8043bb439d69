"""Reads nodeName and schedulerName, of a pod whose share of a card only one scheduler can place."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import Placed
from webhook.gpus.sharing import SCHEDULERS
from webhook.gpus.supply import scheduler_for
from webhook.text import quote

_DEFAULT = "default-scheduler"
_OTHERS = ("yunikorn",)


def check_needs_scheduler(placed: Placed) -> Iterator[Finding]:
    pod, spec = placed.pod, placed.pod.spec
    bound = spec.constraints.node_name
    name = str(placed.mutation.fields.get("schedulerName") or spec.scheduler_name)
    by_default = name == _DEFAULT and not bound
    # Only a file or an operator's template names no scheduler, and whatever makes a pod of it may add one.
    if placed.fit.verdict == "never" or not (name or bound):
        return
    # Only a scheme that any node may have can need more than the default scheduler.
    nodes = () if by_default else ((each.node, each.card) for each in pod.fleet.members(placed.fit.nodes))
    scheduler = scheduler_for(pod.request, nodes, pod.policy)
    if scheduler is None:
        return
    why = f"{scheduler.title} must pick the card for its share"
    if bound:
        fix = f"Remove nodeName. To keep to that node, use the nodeSelector kubernetes.io/hostname: {bound}."
        yield Finding("needs-scheduler", (*spec.path, "nodeName"), (f"nodeName skips the scheduler, but {why}", fix))
    elif not scheduler.may_be(name) and not (by_default and scheduler.serves_default):
        fix = "Remove schedulerName." if scheduler.serves_default else f"Set `schedulerName: {scheduler.name}`."
        # A webhook may yet replace the default, and a name that we do not know may be the right scheduler's.
        proven = not by_default and (name in _OTHERS or any(name == other.name for other in SCHEDULERS))
        lines = (f"goes to the scheduler {quote(name)}, but {why}", fix)
        yield Finding("needs-scheduler", (*spec.path, "schedulerName"), lines, mild=not proven)
