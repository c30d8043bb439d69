"""Turns a filter's reason into a doubt, on the nodes that may have more than they show."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.fleet.filters.cards import RuledOut
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.sharing import CARD_LIMITS
from webhook.gpus.supply import DRIVER_LABELS, is_part_of_card
from webhook.kube.selectors import Clause, Requirement

_STARTING = "a GPU node is still starting, and does not yet show its model or how it shares its cards"


def with_doubts(fleet: Fleet, info: PodInfo, reasons: list[Reason]) -> Iterator[Reason]:
    for reason in reasons:
        nodes = reason.nodes
        for unsure, doubt in () if reason.doubt else _unsure(fleet, info, reason):
            if unsure := unsure & nodes:
                yield replace(reason, nodes=unsure, doubt=doubt)
                nodes -= unsure
        if nodes:
            yield reason if nodes == reason.nodes else replace(reason, nodes=nodes)


def _unsure(fleet: Fleet, info: PodInfo, reason: Reason) -> Iterator[tuple[NodeSet, str]]:
    unshown = fleet.unshown
    if isinstance(reason, Insufficient) and reason.resource not in CARD_LIMITS:
        name = reason.resource
        known = fleet.policy.resources.get(name)
        for pattern, doubt, nodes in unshown.unlisted:
            # A name that a scheme of ours knows is not another's in disguise, and nor is one that a node advertises.
            elsewhere = (known.name if known else name in fleet.index.resources) or len(name) > 320
            if not elsewhere and pattern.fullmatch(name):
                yield nodes, doubt.format(name)
        if unshown.starting and known and not known.mistyped and is_part_of_card(name, fleet.policy):
            yield unshown.starting - fleet.index.at_least(name, 1), _STARTING
    elif not unshown.starting:
        return
    elif isinstance(reason, RuledOut):
        # No affinity holds a pod with nodeName to a rule, so there the rule needs proof.
        yield NO_NODES if reason.rule and info.constraints.node_name else unshown.any_card, _STARTING
    elif isinstance(reason, NotSelectedByUs):
        yield _once_labelled(fleet, reason.clause), _STARTING
    elif isinstance(reason, NotSelected) and not isinstance(reason.by, str):
        yield _once_labelled(fleet, ((reason.by,),) if isinstance(reason.by, Requirement) else reason.by), _STARTING


def _once_labelled(fleet: Fleet, clause: Clause) -> NodeSet:
    """The starting nodes that may meet it when the labels that they still lack have come."""
    index, found = fleet.index, NO_NODES
    for term in filter(None, clause):
        nodes = fleet.unshown.starting
        for requirement in term:
            to_come = (
                nodes - index.values(requirement.key)[1] if requirement.key.startswith(DRIVER_LABELS) else NO_NODES
            )
            if not (nodes := nodes & index.meeting(requirement) | to_come):
                break
        found |= nodes
    return found
