"""Reads resources.limits and resources.requests, and judges them as the API server would."""

from collections.abc import Iterator

from webhook.engine.annotations import is_expression
from webhook.engine.context import PodContext
from webhook.engine.findings import Finding
from webhook.fleet.node_set import NO_NODES
from webhook.gpus.base import NVIDIA_GPU
from webhook.gpus.sharing import SCHEMES
from webhook.gpus.supply import is_part_of_card
from webhook.kube.pod import Container
from webhook.kube.quantity import ONE, QuantityError, parse_quantity
from webhook.text import listed, quote, shorten

# Kubernetes validates a Pod before it calls validating webhooks, so the mutating one must refuse these itself.
MALFORMED = ("invalid-quantity", "fractional-gpu", "request-without-limit", "request-limit-mismatch", "invalid-field")
_NO_CARD_HAS = 2**14  # no card has this many GB, even with its memory overcommitted


def is_malformed(context: PodContext, findings: list[Finding]) -> bool:
    """Returns whether the pod's form is refused, or one of its quantities is invalid. It is then not judged for fit."""
    refused = findings and any(f.code in MALFORMED and f.action(context.policy) == "deny" for f in findings)
    return bool(refused) or not all(container.well_formed for container in context.pod.containers)


def check_request_form(context: PodContext) -> Iterator[Finding]:
    """Yields a finding for each invalid GPU amount, and in a GPU pod for any other invalid quantity."""
    resources = context.policy.resources
    for container in context.pod.containers:
        for name in {**container.limits, **container.requests}:
            if resource := resources.get(name):
                if not _is_plain(container, name):
                    yield from _check_amounts(context, container, name, device=True)
                elif resource.virtual and container.amounts[name] * resource.gb >= _NO_CARD_HAS * ONE:
                    yield _in_bytes(container, name)
            elif context.request and not container.well_formed:
                yield from _check_amounts(context, container, name, device=False)
        if context.request and NVIDIA_GPU not in container.amounts:
            for fault in filter(None, (scheme.fault(container) for scheme in SCHEMES)):
                lines = (f"{_who(container)} {fault.problem}", fault.fix)
                yield Finding("invalid-quantity", container.field(fault.resource), lines, warn_only=context.pod.partial)


def _is_plain(container: Container, name: str) -> bool:
    """Returns whether the container has a whole number as its limit, and no request that is written otherwise."""
    limit = container.limits.get(name, "")
    return container.well_formed and container.requests.get(name, limit) == limit and not container.amounts[name] % ONE


def _check_amounts(context: PodContext, container: Container, name: str, device: bool) -> Iterator[Finding]:
    """Yields the first fault in a container's limit and request for one resource.

    A `device` must also be asked for in whole numbers, and its request must equal its limit.
    """
    amounts = {}
    for side, values in (("limits", container.limits), ("requests", container.requests)):
        if name not in values:
            continue
        value, field = values[name], (*container.path, side, name)
        try:
            amounts[side] = amount = parse_quantity(value)
            if amount < 0:
                raise QuantityError("is negative")
        except QuantityError as error:
            if is_expression(value) and not context.pod.built_in:
                headline = f"{quote(value)} is filled in later; its pods are judged when they are made"
                yield Finding("not-evaluated", field, (headline,))
                return
            fix = "Write a whole number, such as 1." if device else "Write a quantity, such as 2, 500m or 16Gi."
            if is_expression(value) or "$" in str(value):
                fix = "Fill in the variable before you apply the file."
            headline = f"{_who(container)} asks for {quote(value)} of {name}, which {error}"
            yield Finding("invalid-quantity", field, (headline, fix), is_invalid=True)
            return
        if device and amount % ONE:
            headline = f"{_who(container)} asks for {value} {name}, but GPUs come in whole numbers"
            yield Finding("fractional-gpu", field, (headline, _whole_or_shared(context, amount)), is_invalid=True)
            return
    if device and "requests" in amounts and amounts["requests"] != amounts.get("limits"):
        yield _unequal(context, container, name, amounts["requests"] // ONE, amounts.get("limits"))


def _in_bytes(container: Container, name: str) -> Finding:
    """Returns the finding for GPU memory that is written in bytes, though the resource counts MiB.

    No node advertises such a resource, so no filter would notice.
    """
    mebibytes = max(container.amounts[name] // ONE // 2**20, 1)
    lines = (
        f"{_who(container)} asks for {container.limits[name]} {name}, which is more than any card has",
        f"It counts MiB and takes no unit: write `{name}: {mebibytes}`.",
    )
    return Finding("invalid-quantity", container.field(name), lines)


def _who(container: Container) -> str:
    """Returns what a message calls the container."""
    return f"container {shorten(container.name)}" if container.name else "it"


def _unequal(context: PodContext, container: Container, name: str, request: int, limit: int | None) -> Finding:
    """Returns the finding for a GPU request that has no limit, or a different one."""
    if limit is None:
        code, problem = "request-without-limit", "has no limit for it"
        fix = f"Move `{name}: {request}` from requests to limits; a limit alone is enough."
    else:
        code, problem = "request-limit-mismatch", f"its limit is {limit // ONE}"
        fix = "GPUs cannot be overcommitted. Make the two equal, or give only the limit."
    partial = context.pod.partial
    lines = [f"{_who(container)} requests {request} {name} but {problem}", fix]
    if partial:
        lines.append("This template is partial, so the limit may be set elsewhere.")
    return Finding(code, (*container.path, "requests", name), tuple(lines), warn_only=partial, is_invalid=not partial)


def _whole_or_shared(context: PodContext, amount: int) -> str:
    """Returns the fix for a fraction of a GPU: round it up, or ask for a part of a card that the fleet offers."""
    fleet, whole = context.fleet, f"Ask for {-(-amount // ONE)}"
    offered = (name for name, nodes in fleet.offering.items() if nodes & fleet.certain)
    pieces = [name for name in offered if is_part_of_card(name, context.policy)]
    sliced = fleet.with_card(lambda card: card.sliced)
    if shared := (fleet.time_shared | sliced) & fleet.certain & fleet.offering.get(NVIDIA_GPU, NO_NODES):
        pieces.append(f"1 {NVIDIA_GPU} on the shared cards of {listed(fleet.card_titles(shared), 3)}")
    if pieces:
        return f"{whole}, or for a part of a card: {listed(pieces)}."
    if fleet.known:
        return f"{whole}. This cluster offers no MIG slices or shared cards."
    return f"{whole}, or for a MIG slice or a shared card."
