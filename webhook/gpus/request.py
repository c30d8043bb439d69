"""Reads what a pod asks of the fleet."""

import re
from collections.abc import Mapping, Sequence

from webhook.gpus.base import NVIDIA_GPU, GpuPod, GpuRequest, GpuResource
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import REQUEST_ANNOTATIONS, SCHEMES
from webhook.gpus.sharing.mig import slice_size
from webhook.kube.pod import Container, peak
from webhook.kube.quantity import ONE

_REQUEST_ANNOTATIONS = [(key, re.compile(pattern)) for key, pattern in REQUEST_ANNOTATIONS.items()]
_COUNT = re.compile(r"[^/]*/(?!.*(mem|core)).*(gpu|card)", re.IGNORECASE)


def _asked_gpus(container: Container, resources: GpuResources) -> dict[str, GpuResource]:
    """Returns the GPU resources that the container asks for, by name.

    A quantity that does not parse counts, because its author meant to ask for something.
    """
    return {
        name: resource
        for name in {**container.limits, **container.requests}
        if "/" in name or len(name) < 5  # without a domain, only a short name such as "gpu" is looked up
        if (resource := resources.get(name)) and not _is_zero(container, name)
    }


def _is_zero(container: Container, name: str) -> bool:
    """Returns whether the container asks for none of the resource, and sets no limit above zero."""
    if container.amounts.get(name) != 0:
        return False
    limit = container.limits.get(name)
    return limit is None or not any(digit in str(limit) for digit in "123456789")


def asks_by_annotation(annotations: Mapping[str, str]) -> bool:
    """Returns whether the annotations ask for a GPU, as they do under KAI Scheduler."""
    return any(key in annotations and pattern.fullmatch(annotations[key]) for key, pattern in _REQUEST_ANNOTATIONS)


def read_gpu_request(
    containers: Sequence[Container],
    requests: Mapping[str, int],
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    resources: GpuResources,
) -> GpuRequest | None:
    """Returns what the pod asks for, or None if it needs no GPU. `requests` is what kube-scheduler reserves for it."""
    asked = [(container, gpus) for container in containers if (gpus := _asked_gpus(container, resources))]
    if not asked and not asks_by_annotation(annotations):
        return None
    need = dict(requests)
    for name in resources.uncounted:
        need.pop(name, None)
    if len(asked) == 1 and len(gpus := asked[0][1]) == 1 and NVIDIA_GPU in gpus:  # the commonest pod
        request = GpuRequest(gpus, need, max(1, asked[0][0].amounts.get(NVIDIA_GPU, 0) // ONE))
        if request.cards == 1:
            return request
    else:
        request = _general_request(asked, need)
    pod = GpuPod(asked, labels, annotations)
    for scheme in SCHEMES:
        scheme.read(pod, request)
    return request


def _general_request(asked: list[tuple[Container, dict[str, GpuResource]]], need: dict[str, int]) -> GpuRequest:
    """Returns the request for any mix of containers and GPU resources, before the schemes add to it.

    It changes `need`, which becomes part of the request.
    """
    gpus = {name: resource for _, found in asked for name, resource in found.items()}
    for name, resource in gpus.items():
        if resource.virtual:
            need.pop(name, None)
    for container, found in asked:
        drawn = sorted({resource.draws for resource in found.values() if resource.draws})
        # The count may have been renamed, and then the container has its cards under that name.
        if drawn and not any(_COUNT.match(name) for name in container.amounts if name in need):
            need.update({name: need.get(name, ONE) for name in drawn})
    cards = peak((container, {"": _cards(container, found)}) for container, found in asked).get("", 0)
    pieces = [_piece(container, found) for container, found in asked]
    return GpuRequest(
        gpus,
        need,
        max(1, cards),
        largest_piece=max(filter(None, pieces)) if pieces and all(pieces) else None,
        share=min(max((_share(container, found) for container, found in asked), default=1), 1),
    )


def _cards(container: Container, gpus: dict[str, GpuResource]) -> int:
    """Returns how many cards, slices and replicas the container asks for.

    Units of memory or compute are not cards, but a scheme may add a card to each container that asks for them.
    """
    counted = sum(container.amounts.get(name, 0) for name, resource in gpus.items() if not resource.unit) // ONE
    least = 1 if any(resource.draws for resource in gpus.values()) else 0
    return max(counted, least)


def _share(container: Container, gpus: dict[str, GpuResource]) -> float:
    """Returns the fraction of a card's memory that the container asks for as a percentage, or 1 if it gives none."""
    percentages = (container.amounts.get(name, 0) for name, resource in gpus.items() if resource.percent)
    return max(next(percentages, 0), 0) / ONE / 100 or 1


def _piece(container: Container, gpus: dict[str, GpuResource]) -> float | None:
    """Returns the GB of the largest share or MIG slice that the container asks for, or None if it does not say."""
    shares = [container.amounts.get(name, 0) / ONE * resource.gb for name, resource in gpus.items() if resource.gb]
    if shares:
        return max(shares)
    return max(filter(None, map(slice_size, gpus))) if all(map(slice_size, gpus)) else None
