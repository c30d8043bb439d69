"""The terms in which pods ask for GPUs and nodes give them, whatever the sharing scheme."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from webhook.gpus.identify import Card
from webhook.kube.node import Node
from webhook.kube.pod import Container
from webhook.kube.quantity import ONE

NVIDIA_GPU = "nvidia.com/gpu"
UNLIMITED = 2**100
MIB = 1 / 1024  # in GB
MEMORY_OF_ONE_CARD = "MiB on one card"


@dataclass(frozen=True, slots=True)
class GpuResource:
    name: str = ""
    pattern: str = ""  # it goes into the webhooks' CEL too, so it keeps to what RE2 and Python read alike
    taint: str = ""  # the vendor's, which every pod that asks for the resource gets to tolerate
    unit: str = ""  # "memory" or "compute", where it counts no cards, slices or replicas
    gb: float = 0  # in one unit, for shares of a card's memory
    percent: bool = False  # of a card's memory
    piece: str = ""  # "slice", "replica" or "share", where the name shows that one is less than a card
    virtual: bool = False  # only a scheduler extension counts it: no node advertises it
    draws: str = ""  # the resource that the extension adds when the pod asks for this one alone
    mistyped: bool = False


@dataclass(slots=True)
class GpuRequest:
    gpus: dict[str, GpuResource]  # the GPU resources of which it asks for more than zero
    need: dict[str, int]  # all that one node must have
    cards: int  # cards, slices and replicas
    smallest_slice: float | None = None  # in GB, where it asks for MIG slices by name
    largest_piece: float | None = None  # in GB, where every container says how much of a card it takes
    share: float = 1  # the largest fraction of a card's memory that a container takes

    @property
    def piece_need(self) -> dict[str, int]:
        """What a card must have to hold the largest piece."""
        return {MEMORY_OF_ONE_CARD: int(self.largest_piece * 1024) * ONE} if self.largest_piece else {}


class AskingPod(NamedTuple):
    """What a scheme may read of a pod."""

    containers: list[tuple[Container, dict[str, GpuResource]]]  # those that ask for GPUs, with what they ask for
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


class GpuNode(NamedTuple):
    """What a scheme may read of a node."""

    node: Node
    card: Card
    advertised: dict[str, int]  # the GPU resources of which it has any
    cards: int  # 0 where nothing says


def whole_number(written: str) -> int:
    """0 for anything else."""
    return int(written) if written.isascii() and written.isdigit() and len(written) < 10 else 0
