"""Defines the terms in which pods ask for GPUs and nodes give them, whatever the sharing scheme."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from webhook.gpus.catalogue import Models
from webhook.kube.node import Node
from webhook.kube.pod import Container
from webhook.kube.quantity import ONE

NVIDIA_GPU = "nvidia.com/gpu"
UNLIMITED = 2**100
MIB = 1 / 1024  # in GB
MEMORY_OF_ONE_CARD = "MiB on one card"


class Card(NamedTuple):
    """What a node's labels say of the card, or the part of a card, that one of its devices is."""

    name: str = ""  # empty: nothing names the model
    # A reading is the set of models that one label may mean. There are several readings where labels disagree.
    readings: tuple[Models, ...] = ()
    memory: tuple[float, float] | None = None  # the least and the most GB that one card or part may have
    sliced: bool = False  # one device is a part of a card
    mig: bool = False  # and that part is a MIG slice
    mixed: bool = False  # the node has cards of several models, and a pod may be given any

    @property
    def title(self) -> str:
        """Returns what a message calls the card, such as "t4" or "a100-40gb (5GB slices)"."""
        name = self.name or "unlabelled"
        return f"{name} ({self.memory[0]:g}GB slices)" if self.sliced and self.memory else name


class Device(NamedTuple):
    """A card, as a device plugin lists it in an annotation of its node."""

    product: str
    memory: int  # in the scheme's own units, which the plugin may scale
    mode: str = ""


@dataclass(frozen=True, slots=True)
class GpuResource:
    """Says what a GPU resource counts. It stands for one `name`, or for every name that matches `pattern`."""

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
    """What one pod needs of a node and its cards."""

    gpus: dict[str, GpuResource]  # the GPU resources of which it asks for more than zero
    need: dict[str, int]  # all that one node must have
    cards: int  # cards, slices and replicas
    smallest_slice: float | None = None  # in GB, where it asks for MIG slices by name
    largest_piece: float | None = None  # in GB, where every container says how much of a card it takes
    share: float = 1  # the largest fraction of a card's memory that a container takes

    @property
    def piece_need(self) -> dict[str, int]:
        """Returns the memory that a card must have to hold the largest piece, or nothing if no size is given."""
        return {MEMORY_OF_ONE_CARD: int(self.largest_piece * 1024) * ONE} if self.largest_piece else {}


class GpuPod(NamedTuple):
    """What a scheme may read of a pod."""

    containers: list[tuple[Container, dict[str, GpuResource]]]  # those that ask for GPUs, with what they ask for
    labels: Mapping[str, str]
    annotations: Mapping[str, str]

    def most(self, resource: str) -> int:
        """Returns the most of a resource that any one container asks for."""
        return max((container.amounts.get(resource, 0) for container, _ in self.containers), default=0)


@dataclass(slots=True, eq=False)
class GpuNode:
    """What a scheme may read of a node."""

    node: Node
    card: Card
    advertised: dict[str, int]  # the GPU resources of which it has any
    cards: int  # 0 where nothing says
    profiles: Sequence[str] = ()  # the MIG profiles that its cards may have


def whole_number(written: str) -> int:
    """Returns the number that a text of up to nine digits states, and 0 for any other text."""
    return int(written) if written.isascii() and written.isdigit() and len(written) < 10 else 0


def keys_starting(labels: Mapping[str, str], prefixes: tuple[str, ...]) -> list[str]:
    """Returns the label keys that start with one of the prefixes.

    Few nodes have any, and one search of all their keys is much quicker than a test of each.
    """
    every = " ".join(labels)
    return [key for key in labels if key.startswith(prefixes)] if any(map(every.__contains__, prefixes)) else []
