"""What a sharing scheme can say. Each overrides the parts in which it differs from whole cards."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from webhook.gpus.base import AskingPod, Card, Device, GpuNode, GpuRequest, GpuResource

DEFAULT_SCHEDULER = "default-scheduler"


class CardLimit(NamedTuple):
    """A limit of single cards, compared like a resource. A node that does not show it is not held to it."""

    name: str
    fix: str = "Ask for at most {most}."
    resource: str = ""  # the field to point at: this resource,
    annotation: str = ""  # or else this annotation
    noun: str = ""  # what follows the amount, if not the name

    def refusal(self, wanted: str, most: str, node: str) -> tuple[str, str]:
        problem = f"it needs {wanted} {self.noun or self.name}; the most is {most}, on {node}"
        return problem, self.fix.format(most=most)


class Unlisted(NamedTuple):
    """Resources that a node does not advertise, and that a pod may ask of it all the same."""

    pattern: str
    doubt: str  # {} stands for the resource


class Scheduler(NamedTuple):
    """The one that picks the card for a share."""

    title: str
    name: str  # as it is installed by default
    words: tuple[str, ...]  # one of which is in the name, however it is installed
    serves_default: bool = False  # pods that name no scheduler reach it too
    may_take_over: bool = False  # some releases of its webhook replace any scheduler that a pod names

    def is_reached_by(self, name: str) -> bool:
        return self.serves_default if name == DEFAULT_SCHEDULER else any(map(name.__contains__, self.words))


class Scheme:
    scheduler: Scheduler | None = None
    resources: Sequence[GpuResource] = ()
    uncounted: Sequence[str] = ()  # resources that its scheduler reads, but that ask for no GPU
    limits: Sequence[CardLimit] = ()
    pod_labels: Sequence[str] = ()  # those that `read` reads
    pod_annotations: Sequence[str] = ()
    request_annotations: ClassVar[Mapping[str, str]] = {}  # those that make a GPU pod, with the values that do
    model_annotations: Sequence[str] = ()  # those by which a pod chooses its model
    part_labels: Sequence[str] = ()  # all that `card_labels` may give
    mode_label = ""  # the node label that switches it on
    count_resource = ""  # a resource that only says how many cards the node has
    scheduler_prefix = ""  # of the name of a scheduler that shares any card, though no node shows it
    listed_gb: float = 0  # in one unit of a listed device's memory, where that tells the card's size
    per_card = False  # a request is for different cards, or for a part of each, though the node advertises a sum

    def read(self, pod: AskingPod, request: GpuRequest) -> None:
        """Adds to the request what the pod asks of this scheme."""

    def devices(self, annotations: Mapping[str, str]) -> Sequence[Device]:
        """The cards that its plugin lists on a node."""
        return ()

    def card_labels(self, labels: Mapping[str, str]) -> dict[str, str]:
        """Those of a node's labels that `part` reads."""
        return {}

    def part(self, card: Card, labels: Mapping[str, str]) -> Card:
        """What one device is, where the scheme gives each a fixed part of the card."""
        return card

    def mode(self, node: GpuNode) -> str:
        """The name of the way in which it shares this node's cards, if it does."""
        return ""

    def gives_whole_cards(self, node: GpuNode) -> bool:
        """Returns whether each device that the node advertises is a whole card, though the node is in this scheme."""
        return False

    def counts_slices_as_cards(self, node: GpuNode) -> bool:
        """Returns whether the driver's label for the number of cards counts slices on this node."""
        return False

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Its limits on this node, and corrections to what the node advertises."""
        return {}

    def expected(self, node: GpuNode) -> tuple[str, ...] | None:
        """The resources that the node's labels promise, if they show this scheme."""
        return None

    def recovered(self, node: GpuNode) -> dict[str, int]:
        """The amounts that the node's labels promise, where they do not follow from the number of cards."""
        return {}

    def unlisted(self, node: GpuNode) -> Unlisted | None:
        return None

    def unit_sizes(self, node: GpuNode) -> dict[str, float]:
        """The GB in one unit of its resources, where the node shows another than the usual."""
        return {}

    def picks_card(self, request: GpuRequest, node: GpuNode | None) -> bool:
        """Whether the request runs on this node only if `scheduler` has picked the card. None: on every node."""
        return False

    def largest(self, node: GpuNode, resource: str) -> int | None:
        """The most of one of its resources that one pod can have, if that is not all."""
        return None
