"""Reads a pod that gets a share of a card: how many it asks for, and whether it reaches the scheduler that it needs."""

from collections.abc import Iterator

from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.gpus.base import NVIDIA_GPU
from webhook.gpus.sharing import SCHEDULERS
from webhook.gpus.sharing.scheme import DEFAULT_SCHEDULER
from webhook.gpus.sharing.time_slicing import is_replica
from webhook.gpus.supply import skipped_scheduler
from webhook.kube.quantity import ONE
from webhook.text import quote, shorten

_OTHER_SCHEDULERS = ("yunikorn",)  # known to us, and not the scheduler of any sharing scheme


def check_shared_count(placed: Placed) -> Iterator[Finding]:
    """Yields a finding for each container that asks for more than one replica of a shared card."""
    context, nodes = placed.context, placed.fit.nodes
    only_shared = nodes and nodes <= context.fleet.time_shared
    shared = {name for name in context.request.gpus if is_replica(name) or (only_shared and name == NVIDIA_GPU)}
    if not shared:
        return
    for container in context.pod.containers:
        for name, amount in container.amounts.items():
            if name in shared and (count := amount // ONE) > 1:
                lines = (
                    f"{count} {name} are replicas of a shared card here, not {count} cards",
                    "They give no more compute than one, and some nodes reject the pod. Ask for 1, or for whole cards.",
                )
                yield Finding("shared-gpu-count", container.field(name), lines)


def check_needs_scheduler(placed: Placed) -> Iterator[Finding]:
    """Yields a finding if the pod's share of a card needs a scheduler that the pod does not go to."""
    context, pod = placed.context, placed.context.pod
    bound = pod.constraints.node_name
    name = str(placed.mutation.fields.get("schedulerName") or pod.scheduler_name)
    if not name and pod.built_in and not pod.partial:
        name = DEFAULT_SCHEDULER
    by_default = name == DEFAULT_SCHEDULER and not bound
    # Whatever makes a pod of an operator's template may name the scheduler.
    if placed.fit.verdict == "never" or not (name or bound):
        return
    # The default scheduler serves every scheme that only the node shows, so the commonest pod looks at no node.
    nodes = () if by_default else (each.gpus for each in context.fleet.candidates_in(placed.fit.nodes))
    scheduler = skipped_scheduler(context.request, "" if bound else name, nodes)
    if scheduler is None:
        return
    why = f"{scheduler.title} must pick the card for its share"
    if bound:
        fix = f"Remove nodeName. To keep to that node, use the nodeSelector kubernetes.io/hostname: {shorten(bound)}."
        yield Finding("needs-scheduler", (*pod.path, "nodeName"), (f"nodeName skips the scheduler, but {why}", fix))
    else:
        fix = "Remove schedulerName." if scheduler.serves_default else f"Set `schedulerName: {scheduler.name}`."
        # A webhook may yet replace the default, and a name that we do not know may be the right scheduler's.
        proven = not by_default and (name in _OTHER_SCHEDULERS or any(name == other.name for other in SCHEDULERS))
        proven = proven and (placed.final or not scheduler.may_take_over)
        lines = (f"goes to the scheduler {quote(name)}, but {why}", fix)
        yield Finding("needs-scheduler", (*pod.path, "schedulerName"), lines, warn_only=not proven)
