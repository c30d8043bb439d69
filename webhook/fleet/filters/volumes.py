"""Reads the claims that a pod mounts. Each ties it to the nodes that can reach its volume, or could get one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.fleet.candidates import Candidate
from webhook.fleet.derived import derived_from
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.selectors import HOSTNAME, Clause, Term, describe_clause
from webhook.sources.storage_classes import STORAGE_CLASSES
from webhook.sources.volumes import VOLUME_CLAIMS, VOLUMES


@dataclass(slots=True)
class OutOfReach(Reason):
    """These nodes cannot reach the volume that one of the pod's claims is bound to."""

    claim: str
    affinity: Clause
    fix: str = field(default="Copy the data to a claim that a GPU node can reach, and mount that.", kw_only=True)

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        return f"claim {self.claim} is bound to a volume that needs {describe_clause(self.affinity)}"


@dataclass(slots=True)
class NotProvisioned(Reason):
    """A claim's StorageClass makes no volume for these nodes. It is always a doubt, as one can be made by hand."""

    claim: str
    topologies: Clause
    fix: str = field(default="Use a StorageClass whose allowedTopologies have GPU nodes.", kw_only=True)

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        return f"the StorageClass of claim {self.claim} makes volumes only for {describe_clause(self.topologies)}"


class Reach(NamedTuple):
    """The nodes from which a claim can be used."""

    is_bound: bool
    affinity: Clause | None = None  # of its volume, or else of the one that will be made for it; None for any node


@derived_from(VOLUMES)
def classes_of_volumes(fleet: Fleet) -> dict[str, bool]:
    """Returns each storageClassName that a volume has, and whether such a volume is free."""
    volumes = fleet.snapshot.objects(VOLUMES).values()
    return {each.storage_class: False for each in volumes} | {v.storage_class: True for v in volumes if v.is_free}


def reach_of(fleet: Fleet, namespace: str, name: str) -> Reach:
    """Returns the nodes from which the claim with this name can be used, as far as that is known."""
    snapshot = fleet.snapshot
    if not (claim := snapshot.objects(VOLUME_CLAIMS).get(f"{namespace}/{name}")):
        return Reach(False)
    if claim.volume:
        volume = snapshot.objects(VOLUMES).get(claim.volume)
        return Reach(True, volume.affinity if volume else None)
    found = snapshot.objects(STORAGE_CLASSES).get(claim.storage_class)
    # A free volume of the class is bound whatever the class allows.
    return Reach(False, found.topologies if found and not classes_of_volumes(fleet).get(claim.storage_class) else None)


def filter_volumes(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields the nodes from which each of the pod's claims cannot be used."""
    if not info.pod.volume_claims:
        return
    # Of claims with the same reach, the first is named. It comes last here, so it wins in the dict.
    named = {reach_of(fleet, info.pod.namespace, name): name for name in reversed(info.pod.volume_claims)}
    for (is_bound, affinity), name in named.items():
        if not affinity:
            continue
        others = fleet.index.everything - NodeSet.union(_reaching(fleet, term) for term in affinity)
        if is_bound:
            yield OutOfReach(others, name, affinity)
        else:
            where = f"its StorageClass makes them only for {describe_clause(affinity)}"
            doubt = f"claim {name} may be bound to a volume that is made by hand: {where}"
            yield NotProvisioned(others, name, affinity, doubt=doubt)


def _reaching(fleet: Fleet, term: Term) -> NodeSet:
    """Returns the candidates that may meet one term of a volume's node affinity.

    A CSI driver labels a node once it is up, so no pool is held to a label that it does not state.
    """
    index = fleet.index
    nodes = index.everything
    for requirement in term:
        meeting = index.meeting(requirement)
        if requirement.key != HOSTNAME:
            meeting |= fleet.stated_templates - index.values(requirement.key)[1]
        nodes &= meeting
    return nodes
