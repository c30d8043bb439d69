"""Reads a pod that gets a share of a card: how many it asks for, and whether it reaches the scheduler that it needs."""

from collections.abc import Iterator

from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.engine.placement.whole_cards import Sharing, sharing_of
from webhook.gpus.base import NVIDIA_GPU
from webhook.gpus.sharing import SCHEDULERS
from webhook.gpus.sharing.scheme import DEFAULT_SCHEDULER
from webhook.gpus.sharing.time_slicing import is_replica
from webhook.gpus.supply import card_resources, skipped_scheduler
from webhook.kube.quantity import ONE
from webhook.text import quote, shorten
from webhook.workloads.metadata import WHOLE_CARDS

_NO_MORE_COMPUTE = "They give no more compute than one, and some nodes reject the pod."
_OTHER_SCHEDULERS = ("yunikorn",)  # known to us, and not the scheduler of any sharing scheme


def check_shared_count(placed: Placed) -> Iterator[Finding]:
    """Yields a finding for each container or claim that asks for several cards, and may get parts of fewer."""
    context, nodes = placed.context, placed.fit.nodes
    if context.request.cards < 2:
        return
    cards = card_resources(context.request)
    for name in context.request.gpus:
        sharing = sharing_of([name], context.fleet) if name in cards else Sharing()
        if is_replica(name) or nodes & sharing.repeating:
            for container in context.pod.containers:
                if (count := container.amounts.get(name, 0) // ONE) > 1:
                    lines = _fewer_cards(placed, name, count, sharing)
                    yield Finding("shared-gpu-count", container.field(name), lines)
    if context.claims and (with_parts := nodes & context.placement.parts):
        for named in context.claims.for_gpus:
            if (count := named.least_gpus) > 1:
                where = context.fleet.describe(with_parts)
                headline = f"the {count} devices of {named.title} may be slices of one card on {where}"
                fix = f'For {count} cards, give the claim the annotation {WHOLE_CARDS}: "true".'
                yield Finding("shared-gpu-count", named.field, (headline, fix))


def _fewer_cards(placed: Placed, name: str, count: int, sharing: Sharing) -> tuple[str, ...]:
    """Returns the lines of the warning that `count` of a resource may be fewer cards."""
    fleet, nodes = placed.context.fleet, placed.fit.nodes
    annotation = f'the annotation {WHOLE_CARDS}: "true"'
    if is_replica(name):
        headline = f"{count} {name} are replicas of a shared card, not {count} cards"
        return headline, f"{_NO_MORE_COMPUTE} Ask for 1, or for {NVIDIA_GPU} with {annotation}."
    example = fleet.first(nodes & sharing.repeating)
    is_sliced = example.card.sliced and example.position not in fleet.time_shared
    parts = "slices of a card" if is_sliced else "replicas of a shared card"
    if nodes & sharing.whole:
        headline = f"{count} {name} may be {parts}, not {count} cards, since it can run on {example.title}"
        return headline, f"To keep to nodes with whole cards, add {annotation}."
    fix = f"Ask for 1. With {annotation} it would run only on whole cards."
    return f"{count} {name} are {parts} here, not {count} cards", fix if is_sliced else f"{_NO_MORE_COMPUTE} {fix}"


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
