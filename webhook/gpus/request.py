"""What a pod asks of the fleet."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from webhook.gpus.catalogue import slice_memory
from webhook.gpus.resources import (
    ACK_COUNT,
    ACK_MEMORY,
    KAI_AMOUNT,
    KAI_ANNOTATIONS,
    NVIDIA_GPU,
    GpuResource,
    GpuResources,
)
from webhook.gpus.supply import CARDS_TO_SHARE, MEMORY_OF_ONE_CARD, SHARE_OF_ONE_CARD
from webhook.kube.pod import Container, peak
from webhook.kube.quantity import ONE

_KAI_AMOUNT = re.compile(KAI_AMOUNT)


@dataclass(slots=True)
class GpuRequest:
    gpus: dict[str, GpuResource]  # the GPU resources of which it asks for more than zero
    need: dict[str, int]  # all that one node must have
    cards: int  # cards, slices and replicas
    smallest_slice: float | None  # in GB, where it asks for MIG slices by name
    largest_piece: float | None  # in GB, where every container says how much of a card it takes
    share: float = 1  # the largest fraction of a card's memory that a container takes


def asked_gpus(container: Container, resources: GpuResources) -> dict[str, GpuResource]:
    """A quantity that does not parse counts, because its author meant to ask for something."""
    return {
        name: resource
        for side in (container.limits, container.requests)
        for name in side
        if "/" in name or len(name) < 5
        if (resource := resources.get(name)) and not _is_zero(container, name)
    }


def _is_zero(container: Container, name: str) -> bool:
    if container.amounts.get(name) != 0:
        return False
    limit = container.limits.get(name)
    return limit is None or not any(digit in str(limit) for digit in "123456789")


def read_gpu_request(
    containers: Sequence[Container],
    requests: Mapping[str, int],
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    resources: GpuResources,
) -> GpuRequest | None:
    """None for an ordinary pod. `requests` is what kube-scheduler reserves for it."""
    asked = [(container, gpus) for container in containers if (gpus := asked_gpus(container, resources))]
    kai = _kai_amounts(annotations)
    if not asked and not kai:
        return None
    gpus = {name: resource for _, found in asked for name, resource in found.items()}
    need = dict(requests)
    for name in [name for name in need if name in resources.uncounted or (name in gpus and gpus[name].virtual)]:
        del need[name]
    for resource in list(gpus.values()):
        if resource.draws:
            need.setdefault(resource.draws, ONE)
    by_container = {id(container): found for container, found in asked}
    counts = ((c, {"": _cards(c, by_container[id(c)]) if id(c) in by_container else 0}) for c in containers)
    cards = max(1, peak(counts).get("", 0))
    share = max((_share(container, found) for container, found in asked), default=kai.get("gpu-fraction", 1))
    pieces = [_piece(container, found) for container, found in asked]

    if ACK_MEMORY in need:
        split = _whole_number(labels.get(ACK_COUNT, ""))
        largest = max(container.amounts.get(ACK_MEMORY, 0) for container in containers)
        need[SHARE_OF_ONE_CARD] = math.ceil(largest / split / ONE) * ONE
        need[CARDS_TO_SHARE] = split * ONE
        cards, pieces = max(cards, split), [piece and piece / split for piece in pieces]
    if kai and not asked:
        cards = _whole_number(annotations.get("gpu-fraction-num-devices", ""))
        gpus[NVIDIA_GPU], need[NVIDIA_GPU] = GpuResource(NVIDIA_GPU, taint=NVIDIA_GPU), cards * ONE
        if "gpu-memory" in kai:
            need[MEMORY_OF_ONE_CARD] = math.ceil(kai["gpu-memory"]) * ONE
            pieces = [kai["gpu-memory"] / 1024]
    slices = [slice_memory(name) if "/mig-" in name else None for name in gpus]
    return GpuRequest(
        gpus,
        need,
        cards,
        min(filter(None, slices)) if all(slices) else None,
        max(filter(None, pieces)) if pieces and all(pieces) else None,
        min(share, 1),
    )


def _kai_amounts(annotations: Mapping[str, str]) -> dict[str, float]:
    written = {key: annotations[key] for key in KAI_ANNOTATIONS if key in annotations}
    return {key: float(value) for key, value in written.items() if _KAI_AMOUNT.fullmatch(value)}


def _whole_number(written: str) -> int:
    return max(int(written), 1) if written.isascii() and written.isdigit() and len(written) < 10 else 1


def _cards(container: Container, gpus: dict[str, GpuResource]) -> int:
    """Units of memory or compute are no cards, but HAMi adds a card to each container that asks for them."""
    counted = sum(container.amounts.get(name, 0) for name, resource in gpus.items() if not resource.unit) // ONE
    return max(counted, int(any(resource.draws for resource in gpus.values())))


def _share(container: Container, gpus: dict[str, GpuResource]) -> float:
    percentages = (
        container.amounts.get(name, 0) for name, r in gpus.items() if r.unit == "memory" and "percent" in name
    )
    return max(next(percentages, 0), 0) / ONE / 100 or 1


def _piece(container: Container, gpus: dict[str, GpuResource]) -> float | None:
    shares = [container.amounts.get(name, 0) / ONE * resource.gb for name, resource in gpus.items() if resource.gb]
    if shares:
        return max(shares)
    slices = [slice_memory(name) if "/mig-" in name else None for name in gpus]
    return max(filter(None, slices)) if all(slices) else None
