"""Reads resources.limits and resources.requests, and judges them as the API server would."""

from collections.abc import Iterator

from webhook.engine.annotations import is_expression
from webhook.engine.findings import Finding
from webhook.engine.pod import AnyPod
from webhook.gpus.request import asked_gpus
from webhook.gpus.resources import NVIDIA_GPU
from webhook.kube.pod import Container
from webhook.kube.quantity import ONE, QuantityError, parse_quantity
from webhook.text import listed, quote, shorten

# Kubernetes validates a Pod before it calls validating webhooks, so the mutating one must refuse these itself.
MALFORMED = ("invalid-quantity", "fractional-gpu", "request-without-limit", "request-limit-mismatch", "invalid-field")


def check_request_form(pod: AnyPod) -> Iterator[Finding]:
    resources = pod.policy.resources
    for container in pod.containers:
        for name in container.limits | container.requests:
            if resources.get(name):
                yield from _check_amounts(pod, container, name, device=True)
            elif not container.well_formed and any(asked_gpus(other, resources) for other in pod.containers):
                yield from _check_amounts(pod, container, name, device=False)


def _check_amounts(pod: AnyPod, container: Container, name: str, device: bool) -> Iterator[Finding]:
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
            if is_expression(value) and not pod.template.built_in:
                yield Finding(
                    "not-evaluated",
                    field,
                    (f"{quote(value)} is filled in later; its pods are judged when they are made",),
                )
                return
            fix = "Write a whole number, such as 1." if device else "Write a quantity, such as 2, 500m or 16Gi."
            if is_expression(value) or "$" in str(value):
                fix = "Fill in the variable before you apply the file."
            yield Finding(
                "invalid-quantity", field, (f"{_who(container)} asks for {quote(value)} of {name}, which {error}", fix)
            )
            return
        if device and amount % ONE:
            headline = f"{_who(container)} asks for {value} {name}, but GPUs come in whole numbers"
            yield Finding("fractional-gpu", field, (headline, _whole_or_shared(pod, amount)))
            return
    if device and "requests" in amounts and amounts["requests"] != amounts.get("limits"):
        yield _unequal(pod, container, name, amounts["requests"] // ONE, amounts.get("limits"))


def _who(container: Container) -> str:
    return f"container {shorten(container.name)}" if container.name else "it"


def _unequal(pod: AnyPod, container: Container, name: str, request: int, limit: int | None) -> Finding:
    if limit is None:
        code, problem = "request-without-limit", "has no limit for it"
        fix = f"Move `{name}: {request}` from requests to limits; a limit alone is enough."
    else:
        code, problem = "request-limit-mismatch", f"its limit is {limit // ONE}"
        fix = "GPUs cannot be overcommitted. Make the two equal, or give only the limit."
    partial = pod.template.partial
    lines = [f"{_who(container)} requests {request} {name} but {problem}", fix]
    if partial:
        lines.append("This template is partial, so the limit may be set elsewhere.")
    return Finding(code, (*container.path, "requests", name), tuple(lines), mild=partial)


def _whole_or_shared(pod: AnyPod, amount: int) -> str:
    fleet, whole = pod.fleet, f"Ask for {-(-amount // ONE)}"
    pieces = [
        name
        for name, nodes in fleet.offering.items()
        if nodes & fleet.present and any(mark in name for mark in ("/mig-", ".shared", "gpu-mem", "vgpu-memory"))
    ]
    sliced = sum(group.nodes for group in fleet.groups if group.card.sliced)
    if shared := (fleet.time_shared | sliced) & fleet.present & fleet.offering.get(NVIDIA_GPU, 0):
        pieces.append(f"1 {NVIDIA_GPU} on the shared cards of {listed(fleet.titles(shared), 3)}")
    if pieces:
        return f"{whole}, or for a part of a card: {listed(pieces)}."
    return (
        f"{whole}. This cluster offers no MIG slices or shared cards."
        if fleet.known
        else f"{whole}, or for a MIG slice or a shared card."
    )
