"""Reads what the pod's claims can get on each candidate, which the engine has worked out under the pod's rules."""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.dra.claims import Alternative
from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import FieldPath
from webhook.text import counted, quote


@dataclass(slots=True)
class NoDevices(Reason):
    """The pod's claims cannot be allocated on these nodes. With a doubt, it is only unknown whether they can."""

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return self.doubt or "has no DRA device that it claims"


@dataclass(slots=True)
class TooFewDevices(NoDevices):
    """One request of a claim cannot get enough devices on these nodes."""

    claim: str  # its title
    field: FieldPath
    alternatives: tuple[Alternative, ...]
    matching: tuple[int, ...]  # for each alternative, how many devices match it on these nodes
    narrowed_by: tuple[str, ...]  # in words

    @property
    def is_short_alone(self) -> bool:
        """Returns whether too few devices match every alternative, whatever the other requests take."""
        return all(has < (each.amount or 1) for each, has in zip(self.alternatives, self.matching, strict=True))

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        request = f"request {quote(self.alternatives[0].request)}"
        if not self.is_short_alone:
            return f"{request} cannot be met together with the other requests and constraints"
        needs = " or ".join(counted(each.amount or 1, "device") for each in self.alternatives)
        return f"{request} needs {needs}, {' or '.join(map(str, self.matching))} match"


@dataclass(slots=True)
class Disrupting(NoDevices):
    """The scheduler may fail with an error on these nodes, and then it gives up on all nodes."""


def filter_devices(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields the engine's reasons. If the pod can reach a Disrupting node, the doubt covers all nodes with DRA GPUs."""
    for reason in info.devices:
        if not isinstance(reason, Disrupting):
            yield reason
        elif (reason.nodes & fleet.index.selected(info.constraints)) - fleet.index.tainted_against(info.constraints):
            yield NoDevices(fleet.devices.with_gpus | reason.nodes, doubt=reason.doubt)
