"""Defines what a sharing scheme can say. Each scheme overrides the parts in which it differs from whole cards."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from webhook.gpus.base import Card, Device, GpuNode, GpuPod, GpuRequest, GpuResource
from webhook.kube.pod import Container
from webhook.kube.selectors import Requirement

DEFAULT_SCHEDULER = "default-scheduler"


class CardLimit(NamedTuple):
    """A limit of single cards, compared like a resource. A node that does not show it is not held to it."""

    name: str
    fix: str = "Ask for at most {most}."
    resource: str = ""  # the field to point at: this resource,
    annotation: str = ""  # or else this annotation
    noun: str = ""  # what follows the amount, if not the name

    def refusal(self, wanted: str, most: str, node: str) -> tuple[str, str]:
        """Returns the problem and the fix for a pod that wants more than the most, which `node` has."""
        problem = f"it needs {wanted} {self.noun or self.name}; the most is {most}, on {node}"
        return problem, self.fix.format(most=most)


class Fault(NamedTuple):
    """What is wrong with a container's request for a share."""

    resource: str
    problem: str  # a clause that follows the container's name
    fix: str


class Unlisted(NamedTuple):
    """Resources that a node does not advertise, and that a pod may ask of it all the same."""

    pattern: str
    doubt: str  # {} stands for the resource


class Scheduler(NamedTuple):
    """A scheme's own scheduler, which picks the card for a share."""

    title: str
    name: str  # as it is installed by default
    words: tuple[str, ...]  # one of which is in the name, however it is installed
    serves_default: bool = False  # pods that name no scheduler reach it too
    may_take_over: bool = False  # some releases of its webhook replace any scheduler that a pod names

    def is_reached_by(self, name: str) -> bool:
        """Returns whether a pod with this schedulerName is handled by this scheduler."""
        return self.serves_default if name == DEFAULT_SCHEDULER else any(map(name.__contains__, self.words))


class Scheme:
    """One way of sharing cards. The defaults describe a node that gives out whole cards."""

    scheduler: Scheduler | None = None
    resources: Sequence[GpuResource] = ()
    uncounted: Sequence[str] = ()  # resources that its scheduler reads, but that ask for no GPU
    limits: Sequence[CardLimit] = ()
    pod_labels: Sequence[str] = ()  # the labels of a pod that `read` looks at
    pod_annotations: Sequence[str] = ()
    request_annotations: ClassVar[Mapping[str, str]] = {}  # those that make a GPU pod, with the values that do
    model_annotations: Sequence[str] = ()  # those by which a pod chooses its model
    part_labels: Sequence[str] = ()  # all that `card_labels` may give
    mode_label = ""  # the node label that switches it on
    # For each label that says that a node shares its cards: the prefix of its labeller's keys, and a ban on it.
    signs: Sequence[tuple[str, Requirement]] = ()
    count_resource = ""  # a resource that only says how many cards the node has
    scheduler_prefix = ""  # starts the name of a scheduler that shares any card, though no node shows it
    listed_gb: float = 0  # the GB in one unit of a listed device's memory, where that tells the card's size
    per_card = False  # a request is for different cards, or for a part of each, though the node advertises a sum

    def read(self, pod: GpuPod, request: GpuRequest) -> None:
        """Adds to the request what the pod asks of this scheme."""

    def fault(self, container: Container) -> Fault | None:
        """Returns why its plugin would reject what the container asks for, or None if it would not."""
        return None

    def devices(self, annotations: Mapping[str, str]) -> Sequence[Device]:
        """Returns the cards that its device plugin lists in a node's annotations."""
        return ()

    def card_labels(self, labels: Mapping[str, str]) -> dict[str, str]:
        """Returns those of a node's labels that `part` reads."""
        return {}

    def part(self, card: Card, labels: Mapping[str, str]) -> Card:
        """Returns what one device is: the card itself, unless the scheme gives each device a fixed part of it."""
        return card

    def mode(self, node: GpuNode) -> str:
        """Returns the name of the way in which it shares this node's cards, or "" if it does not share them."""
        return ""

    def gives_whole_cards(self, node: GpuNode) -> bool:
        """Returns whether each device that the node advertises is a whole card, though the node is in this scheme."""
        return False

    def shares(self, node: GpuNode, resource: str) -> bool:
        """Returns whether it gives out replicas or shares on this node, under a resource name that promises cards."""
        return False

    def gives_different_cards(self, node: GpuNode) -> bool:
        """Returns whether each share that one container gets on this node is sure to be of a different card."""
        return False

    def counts_slices_as_cards(self, node: GpuNode) -> bool:
        """Returns whether the driver's label for the number of cards counts slices on this node."""
        return False

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Returns its limits on this node, and corrections to the amounts that the node advertises."""
        return {}

    def expected(self, node: GpuNode) -> tuple[str, ...] | None:
        """Returns the resources that the node's labels promise, or None if the labels do not show this scheme."""
        return None

    def recovered(self, node: GpuNode) -> dict[str, int]:
        """Returns the amounts that the node's labels promise, where they do not follow from the number of cards."""
        return {}

    def unlisted(self, node: GpuNode) -> Unlisted | None:
        """Returns the resources that a pod may ask of the node though it does not advertise them, if there are any."""
        return None

    def unit_sizes(self, node: GpuNode) -> dict[str, float]:
        """Returns the GB in one unit of each of its resources, where the node shows a unit other than the usual."""
        return {}

    def picks_card(self, request: GpuRequest, node: GpuNode | None) -> bool:
        """Returns whether the request runs on this node only if `scheduler` has picked the card.

        With None for the node, it returns whether that holds on every node.
        """
        return False

    def largest(self, node: GpuNode, resource: str) -> int | None:
        """Returns the most of one of its resources that one pod can have, or None if it sets no such limit."""
        return None
