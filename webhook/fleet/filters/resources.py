"""Reads the requests, against what a candidate has when it is empty."""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.quantity import ONE, format_short


@dataclass(slots=True)
class Insufficient(Reason):
    """These nodes have less of a resource than the `amount` that the pod needs."""

    resource: str
    amount: int

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        if self.lacks_gpus(fleet, candidate):
            if candidate.plugin_down:
                return f"advertises no {self.resource}; its driver or device plugin may be down"
            return f"has no {self.resource}"
        has = fleet.index.amount(candidate, self.resource)
        return f"needs {format_short(self.amount)} {self.resource}, has {format_short(has)}"

    def lacks_gpus(self, fleet: Fleet, candidate: Candidate) -> bool:
        """Returns whether the resource is a GPU resource of which the candidate has none at all."""
        return not fleet.index.amount(candidate, self.resource) and bool(fleet.policy.resources.get(self.resource))


def filter_resources(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields a reason for each resource of which some candidates have too little."""
    index = fleet.index
    for resource, amount in (("pods", ONE), *info.requests.items()):
        if short := index.everything - index.at_least(resource, amount):
            if unsure := short & may_serve_more(fleet, resource):
                doubt = f"a DRA DeviceClass serves {resource}, and not all its devices are known"
                yield Insufficient(unsure, resource, amount, doubt=doubt)
                short -= unsure
            yield Insufficient(short, resource, amount)


def may_serve_more(fleet: Fleet, resource: str) -> NodeSet:
    """Returns the candidates that may have more of a resource that DRA serves than we have counted on them."""
    if not (resource in fleet.snapshot.dra_resources or resource.startswith(DRA_PREFIX)):
        return NO_NODES
    devices = fleet.devices
    if resource not in devices.counted:
        return fleet.index.everything
    by_plugin = fleet.index.at_least(resource, 1) & fleet.live
    return (devices.unseen | devices.with_gpus) - devices.counted[resource] - by_plugin
