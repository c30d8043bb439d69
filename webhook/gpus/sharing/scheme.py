"""What a sharing scheme can say. Each overrides the parts in which it differs from whole cards."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from webhook.gpus.base import AskingPod, GpuNode, GpuRequest, GpuResource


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


class Scheme:
    resources: Sequence[GpuResource] = ()
    uncounted: Sequence[str] = ()  # resources that its scheduler reads, but that ask for no GPU
    limits: Sequence[CardLimit] = ()
    pod_labels: Sequence[str] = ()  # those that `read` reads
    pod_annotations: Sequence[str] = ()
    request_annotations: ClassVar[Mapping[str, str]] = {}  # those that make a GPU pod, with the values that do
    model_annotations: Sequence[str] = ()  # those by which a pod chooses its model
    mode_label = ""  # the node label that switches it on
    count_resource = ""  # a resource that only says how many cards the node has
    scheduler_prefix = ""  # of the name of a scheduler that shares any card, though no node shows it
    per_card = False  # a request is for different cards, or for a part of each, though the node advertises a sum

    def read(self, pod: AskingPod, request: GpuRequest) -> None:
        """Adds to the request what the pod asks of this scheme."""

    def mode(self, node: GpuNode) -> str:
        """The name of the way in which it shares this node's cards, if it does."""
        return ""

    def offered(self, node: GpuNode) -> dict[str, int]:
        """Its limits on this node, and corrections to what the node advertises."""
        return {}

    def expected(self, node: GpuNode) -> tuple[str, ...] | None:
        """The resources that the node's labels promise, if they show this scheme."""
        return None

    def recovered(self, node: GpuNode) -> dict[str, int]:
        """The amounts that the node's labels promise, where they do not follow from the number of cards."""
        return {}

    def largest(self, node: GpuNode, resource: str) -> int | None:
        """The most of one of its resources that one pod can have, if that is not all."""
        return None
