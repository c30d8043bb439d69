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
    """With a doubt, it is only unknown whether the claims can be allocated."""

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        return self.doubt or "has no DRA device that it claims"


@dataclass(slots=True)
class TooFewDevices(NoDevices):
    claim: str  # its title
    field: FieldPath
    alternatives: tuple[Alternative, ...]
    matching: tuple[int, ...]  # for each alternative, on these nodes
    narrowed_by: tuple[str, ...]  # in words

    @property
    def is_short_alone(self) -> bool:
        return all(has < (way.amount or 1) for way, has in zip(self.alternatives, self.matching, strict=True))

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        request = f"request {quote(self.alternatives[0].request)}"
        if not self.is_short_alone:
            return f"{request} cannot be met together with the other requests and constraints"
        needs = " or ".join(counted(way.amount or 1, "device") for way in self.alternatives)
        return f"{request} needs {needs}, {' or '.join(map(str, self.matching))} match"


@dataclass(slots=True)
class Disrupting(NoDevices):
    """The scheduler may fail on these nodes, and then gives up on all."""


def filter_devices(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    for reason in info.devices:
        if not isinstance(reason, Disrupting):
            yield reason
            continue
        index = fleet.index
        if (reason.nodes & index.selected(info.constraints)) - index.tainted_against(info.constraints):
            yield NoDevices(fleet.devices.with_gpus | reason.nodes, doubt=reason.doubt)
