"""Reads the pod's requests and its deadline against the rules' maxGpusPerPod, maxPerGpu and maxRuntime."""

from collections.abc import Iterator

from webhook.engine.context import GpuPodContext
from webhook.engine.findings import Finding
from webhook.engine.messages.advice import (
    open_nodes,
    with_its_gpus,
)
from webhook.engine.messages.wording import adding_up
from webhook.engine.rules import longest_runtime, most_gpus, most_per_gpu
from webhook.gpus.base import UNLIMITED
from webhook.kube.quantity import ONE, format_short
from webhook.text import counted, quote


def check_too_many_gpus(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding if the pod asks for more GPUs than maxGpusPerPod."""
    cards, cap = context.request.cards, most_gpus(context.placement.rules)
    if cap is None or cards <= cap.most:
        return
    resource = next(iter(context.request.gpus))
    allowed, fix = "none", "Ask the platform team for access to GPUs."
    if cap.most:
        allowed = f"at most {cap.most} for one pod"
        most = min(cap.most, _largest_node(context, resource))
        fix = f"Ask for {most} or fewer, or spread the work over several pods."
    headline = f"asks for {counted(cards, 'GPU')}, but rule {quote(cap.rule)} allows {allowed}"
    lines = (headline, *adding_up(context, resource), fix)
    yield Finding("too-many-gpus", context.request_field(resource), lines, cap.rule, excess=cards - cap.most)


def _largest_node(context: GpuPodContext, resource: str) -> int:
    """Returns the most of a GPU resource on one node that the pod may use, or UNLIMITED if that is not known."""
    fleet, placement = context.fleet, context.placement
    nodes = with_its_gpus(context, open_nodes(context) - placement.unwanted)
    nodes &= fleet.index.selected(context.pod.constraints)
    if not nodes or fleet.unknown.node or context.claims or len(context.request.gpus) > 1:
        return UNLIMITED
    return fleet.index.amount(fleet.first(fleet.index.largest(resource, nodes)), resource) // ONE or UNLIMITED


def check_per_gpu(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding for CPU or memory above maxPerGpu, since a pod that takes them all strands the other cards."""
    rules, cards = [rule for rule in context.placement.rules if rule.source.max_per_gpu], context.request.cards
    if not rules or (context.claims and context.claims.count_is_open):
        return
    for resource in ("cpu", "memory"):
        cap = most_per_gpu(rules, resource)
        if cap and (asked := context.pod.own_request(resource)) > cap.most * cards:
            most = cap.most * cards
            lines = (
                f"asks for {format_short(asked)} {resource} with {counted(cards, 'GPU')}, "
                f"but rule {quote(cap.rule)} allows {format_short(cap.most)} for each",
                f"Ask for at most {format_short(most)} {resource}, so that the node's other cards stay usable.",
            )
            yield Finding("too-much-per-gpu", context.request_field(resource), lines, cap.rule, excess=asked - most)


def check_runtime(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding if the pod's activeDeadlineSeconds is longer than maxRuntime."""
    asked = context.pod.active_deadline_seconds
    if asked and (cap := longest_runtime(context.placement.rules)) and asked > cap.most:
        lines = (
            f"may run for {asked:,} s, but rule {quote(cap.rule)} allows {cap.most:,} s",
            f"Set it to at most {cap.most}, or leave it out and that is added.",
        )
        field = (*context.pod.path, "activeDeadlineSeconds")
        yield Finding("runtime-too-long", field, lines, cap.rule, excess=asked - cap.most)
