"""Keeps a pod off the nodes that are reserved for others."""

from copy import copy
from typing import NamedTuple

from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.complement import matching_none
from webhook.kube.pod import Constraints
from webhook.kube.selectors import Clause, Requirement
from webhook.policy.policy import Reservation
from webhook.workloads.limits import MOST_TERMS

_NO_NODE = (Requirement("kubernetes.io/os", "Exists"), Requirement("kubernetes.io/os", "DoesNotExist"))


class ReservedNodes(NamedTuple):
    """The nodes that are closed to one pod because others have reserved them."""

    clause: Clause  # holds on the nodes that the pod may use
    by_reservation: tuple[tuple[str, NodeSet], ...]  # the nodes that it may not use, by the name of their reservation
    foreign: tuple[Reservation, ...]  # the reservations that the pod does not own
    fleet: Fleet  # without those nodes, so that no message offers one, or the toleration that opens it
    whole: Fleet  # with them


def find_reserved_nodes(owns: tuple[Reservation, ...], fleet: Fleet) -> ReservedNodes | None:
    """Returns the nodes that are closed to the owner of these reservations, or None if it may use every node.

    A node of two reservations is open to the owners of both.
    """
    foreign = tuple(each for each in fleet.policy.reservations if each not in owns)
    shared = matching_none([each.nodes for each in foreign], MOST_TERMS + 1)
    if () in shared:
        return None
    own = [mine.nodes for mine in owns if any(_may_overlap(mine, other) for other in foreign)]
    clause = (*shared, *own) or (_NO_NODE,)
    closed = fleet.index.everything - fleet.index.meeting_any(clause)
    rest = copy(fleet)
    rest.certain, rest.repaired = fleet.certain - closed, fleet.repaired - closed
    rest.launchable = fleet.launchable - closed
    by_reservation = tuple((each.name, closed & fleet.index.meeting_all(each.nodes)) for each in foreign)
    return ReservedNodes(clause, by_reservation, foreign, rest, fleet)


def _may_overlap(one: Reservation, other: Reservation) -> bool:
    """Returns whether one node could belong to both reservations."""
    return not Constraints(terms=(one.nodes + other.nodes,)).is_contradictory()
