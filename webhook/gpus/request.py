"""What a pod asks of the fleet."""

import re
from collections.abc import Mapping, Sequence

from webhook.gpus.base import NVIDIA_GPU, AskingPod, GpuRequest, GpuResource
from webhook.gpus.resources import GpuResources
from webhook.gpus.sharing import REQUEST_ANNOTATIONS, SCHEMES
from webhook.gpus.sharing.mig import slice_size
from webhook.kube.pod import Container, peak
from webhook.kube.quantity import ONE

__all__ = ["GpuRequest", "asked_gpus", "asks_by_annotation", "read_gpu_request"]

_REQUEST_ANNOTATIONS = [(key, re.compile(pattern)) for key, pattern in REQUEST_ANNOTATIONS.items()]
_COUNT = re.compile(r"[^/]*/(?!.*(mem|core)).*(gpu|card)", re.IGNORECASE)


def asked_gpus(container: Container, resources: GpuResources) -> dict[str, GpuResource]:
    """A quantity that does not parse counts, because its author meant to ask for something."""
    return {
        name: resource
        for name in {**container.limits, **container.requests}
        if "/" in name or len(name) < 5
        if (resource := resources.get(name)) and not _is_zero(container, name)
    }


def _is_zero(container: Container, name: str) -> bool:
    if container.amounts.get(name) != 0:
        return False
    limit = container.limits.get(name)
    return limit is None or not any(digit in str(limit) for digit in "123456789")


def asks_by_annotation(annotations: Mapping[str, str]) -> bool:
    return any(key in annotations and pattern.fullmatch(annotations[key]) for key, pattern in _REQUEST_ANNOTATIONS)


def read_gpu_request(
    containers: Sequence[Container],
    requests: Mapping[str, int],
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    resources: GpuResources,
) -> GpuRequest | None:
    """None for an ordinary pod. `requests` is what kube-scheduler reserves for it."""
    asked = [(container, gpus) for container in containers if (gpus := asked_gpus(container, resources))]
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
        request = _in_general_terms(asked, need)
    pod = AskingPod(asked, labels, annotations)
    for scheme in SCHEMES:
        scheme.read(pod, request)
    return request


def _in_general_terms(asked: list[tuple[Container, dict[str, GpuResource]]], need: dict[str, int]) -> GpuRequest:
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
    """Units of memory or compute are no cards, but a scheme may add a card to each container that asks for them."""
    counted = sum(container.amounts.get(name, 0) for name, resource in gpus.items() if not resource.unit) // ONE
    return max(counted, int(any(resource.draws for resource in gpus.values())))


def _share(container: Container, gpus: dict[str, GpuResource]) -> float:
    percentages = (container.amounts.get(name, 0) for name, resource in gpus.items() if resource.percent)
    return max(next(percentages, 0), 0) / ONE / 100 or 1


def _piece(container: Container, gpus: dict[str, GpuResource]) -> float | None:
    shares = [container.amounts.get(name, 0) / ONE * resource.gb for name, resource in gpus.items() if resource.gb]
    if shares:
        return max(shares)
    return max(filter(None, map(slice_size, gpus))) if all(map(slice_size, gpus)) else None
