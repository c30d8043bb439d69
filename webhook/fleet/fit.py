"""Decides whether a pod fits the fleet. Only `never` refuses a pod, so every doubt ends in `unknown`.

A candidate is whatever a pod might run on. It is certain if it is a node, or a node group's template of a known type,
and remembered if it is a node that left in the last seven days. A doubt is a clause that says why a pod may yet run.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar

from webhook.autoscalers.karpenter.labels import KARPENTER
from webhook.fleet.candidates import REMEMBERED
from webhook.fleet.filters import FILTERS
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.filters.launch import NotLaunched
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.policy import RuledOut
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.sharing import CARD_LIMITS
from webhook.gpus.supply import DRIVER_LABELS, is_part_of_card
from webhook.kube.selectors import Clause, Requirement

R = TypeVar("R", bound=Reason)
_STARTING = "a GPU node is still starting, and does not yet show its model or how it shares its cards"


class Fit(NamedTuple):
    """The verdict on one pod, with the candidates and the reasons behind it."""

    verdict: Literal["fits", "never", "unknown"]
    nodes: NodeSet = NO_NODES  # those that could take the pod, now or when the doubt has passed
    doubt: str = ""  # why it is `unknown`
    reasons: Sequence[Reason] = ()  # why the others cannot
    not_launched: NotLaunched | None = None  # set where it needs a node that would not be launched for it
    launcher: str = ""  # then, who would not launch it: Karpenter, or another autoscaler's node group

    def of(self, *kinds: type[R]) -> list[R]:
        """Returns the reasons of these kinds."""
        return [reason for reason in self.reasons if isinstance(reason, kinds)]

    def stopped_by(self, *kinds: type[Reason]) -> NodeSet:
        """Returns the candidates that reasons of these kinds keep the pod off."""
        return stopped(self.of(*kinds))


def stopped(reasons: Iterable[Reason]) -> NodeSet:
    """Returns the candidates that any of the reasons keeps the pod off, with or without a doubt."""
    return NodeSet.union([reason.nodes for reason in reasons])


def surely_stopped(reasons: Iterable[Reason]) -> NodeSet:
    """Returns the candidates that a reason without a doubt keeps the pod off."""
    return NodeSet.union([reason.nodes for reason in reasons if not reason.doubt])


def run_filters(fleet: Fleet, info: PodInfo) -> list[Reason]:
    """Returns every reason that keeps the pod off some candidate."""
    reasons = [reason for run in FILTERS for reason in run(fleet, info) if reason.nodes]
    if fleet.unadvertised.starting or fleet.unadvertised.unlisted:
        return [part for reason in reasons for part in _split_by_doubt(fleet, info, reason)]
    return reasons


def judge_fit(fleet: Fleet, info: PodInfo) -> Fit:
    """Returns `fits` if a certain candidate takes the pod, `unknown` if some node might, and otherwise `never`."""
    reasons = run_filters(fleet, info)
    if nodes := fleet.certain - stopped(reasons):
        return Fit("fits", nodes, "", reasons)
    possible = fleet.index.everything - surely_stopped(reasons)
    not_launched = [reason for reason in reasons if isinstance(reason, NotLaunched)]
    unlaunched = possible & stopped(not_launched)
    nodes, doubt = _doubt(fleet, info, reasons, possible - unlaunched)
    # A node that is launched for another pod may take it. That doubt is preferred to one about a departed node, and to
    # the general one about the very autoscaler that would not launch it.
    is_departed = nodes and nodes <= fleet.remembered and not fleet.unknown.node
    is_general = unlaunched & fleet.index.described and doubt == fleet.unknown.node
    if unlaunched and (not doubt or is_departed or is_general):
        preferred = unlaunched & fleet.index.described or unlaunched & fleet.certain or unlaunched
        best = NodeSet.of([preferred.first])
        reason = next(reason for reason in not_launched if reason.nodes & best)
        doubt = f"it may still run on a node that {fleet.names(best)} has for another reason"
        launcher = KARPENTER if best <= fleet.launchable else fleet.names(best)
        return Fit("unknown", nodes | unlaunched, doubt, reasons, reason, launcher)
    return Fit("unknown" if doubt else "never", nodes, doubt, reasons)


def _doubt(fleet: Fleet, info: PodInfo, reasons: list[Reason], possible: NodeSet) -> tuple[NodeSet, str]:
    """Returns the candidates on which a pod that fits nowhere may yet run, and why.

    The set is empty if the doubt is about no particular candidate. The text is "" if the pod cannot run.
    """
    name = info.constraints.node_name
    if not fleet.given:
        return NO_NODES, "no fleet is known"
    if fleet.snapshot.stale:
        return NO_NODES, "the API server has been out of reach for five minutes, so the fleet may have changed"
    if not fleet.known:
        return NO_NODES, "the cluster has no nodes"
    if name and not fleet.index.named(name) & fleet.live:
        return NO_NODES, f"node {name} is not known"

    if nodes := possible & fleet.certain:
        return nodes, next(reason.doubt for reason in reasons if reason.nodes & nodes)
    for origin, of_origin in fleet.by_origin.items():
        if (nodes := possible & of_origin) and not (name and origin is REMEMBERED):
            return nodes, origin.doubt.format(fleet.describe(nodes))

    return NO_NODES, info.pod.dormant or fleet.unknown.node_for(info.stored_constraints)


def _split_by_doubt(fleet: Fleet, info: PodInfo, reason: Reason) -> Iterator[Reason]:
    """Yields the reason with a doubt for nodes that may have more than they advertise, and as it is for the rest."""
    nodes = reason.nodes
    if not reason.doubt:
        for unsure, doubt in _unsure(fleet, info, reason):
            if unsure := unsure & nodes:
                yield replace(reason, nodes=unsure, doubt=doubt)
                nodes -= unsure
    if nodes:
        yield reason if nodes == reason.nodes else replace(reason, nodes=nodes)


def _unsure(fleet: Fleet, info: PodInfo, reason: Reason) -> Iterator[tuple[NodeSet, str]]:
    """Yields each set of nodes on which the reason may not hold, with the doubt in words."""
    unadvertised = fleet.unadvertised
    if isinstance(reason, Insufficient) and reason.resource not in CARD_LIMITS:
        name = reason.resource
        known = fleet.policy.resources.get(name)
        for pattern, doubt, nodes in unadvertised.unlisted:
            # A scheme cannot be hiding a resource that we know by name, or that some node advertises.
            elsewhere = (known.name if known else name in fleet.index.resources) or len(name) > 320
            if not elsewhere and pattern.fullmatch(name):
                yield nodes, doubt.format(name)
        if unadvertised.starting and known and not known.mistyped and is_part_of_card(name, fleet.policy):
            yield unadvertised.starting - fleet.index.at_least(name, 1), _STARTING
    elif not unadvertised.starting:
        return
    elif isinstance(reason, RuledOut):
        # No affinity holds a pod with nodeName to a rule, so there the rule needs proof.
        if not (reason.rule and info.constraints.node_name):
            yield unadvertised.any_card, _STARTING
    elif isinstance(reason, NotSelectedByUs):
        yield _once_labelled(fleet, reason.clause), _STARTING
    elif isinstance(reason, NotSelected) and not isinstance(reason.by, str):
        yield _once_labelled(fleet, ((reason.by,),) if isinstance(reason.by, Requirement) else reason.by), _STARTING


def _once_labelled(fleet: Fleet, clause: Clause) -> NodeSet:
    """Returns the starting nodes that may meet the clause once their driver has added its labels."""
    index, found = fleet.index, NO_NODES
    for term in filter(None, clause):
        nodes = fleet.unadvertised.starting
        for requirement in term:
            possible = index.meeting(requirement)
            if requirement.key.startswith(DRIVER_LABELS):
                possible |= nodes - index.values(requirement.key)[1]
            nodes &= possible
            if not nodes:
                break
        found |= nodes
    return found
