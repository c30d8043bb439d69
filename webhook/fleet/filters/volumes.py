"""Reads the claims that a pod mounts. One that is bound ties the pod to the nodes that can reach its volume."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.selectors import HOSTNAME, Clause, Term, describe_clause
from webhook.sources.volumes import VOLUME_CLAIMS, VOLUMES


@dataclass(slots=True)
class OutOfReach(Reason):
    """These nodes cannot reach the volume that one of the pod's claims is bound to."""

    claim: str
    affinity: Clause
    fix: str = field(default="Copy the data to a claim that a GPU node can reach, and mount that.", kw_only=True)

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        return f"claim {self.claim} is bound to a volume that needs {describe_clause(self.affinity)}"


def filter_volumes(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    if not info.pod.volume_claims:
        return
    claims, volumes = fleet.snapshot.objects(VOLUME_CLAIMS), fleet.snapshot.objects(VOLUMES)
    # Of claims whose volumes have the same affinity, the first is named. It comes last here, so it wins in the dict.
    bound = ((claims.get(f"{info.pod.namespace}/{name}", ""), name) for name in reversed(info.pod.volume_claims))
    for affinity, name in {volumes[volume]: name for volume, name in bound if volume in volumes}.items():
        reach = NodeSet.union(_reaching(fleet, term) for term in affinity)
        yield OutOfReach(fleet.index.everything - reach, name, affinity)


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
