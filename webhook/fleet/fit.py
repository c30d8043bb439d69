"""The fit verdict. Only `never` refuses a pod, so every doubt ends in `unknown`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar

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
    verdict: Literal["fits", "never", "unknown"]
    nodes: NodeSet = NO_NODES  # those that could take the pod, now or when the doubt has passed
    doubt: str = ""  # why it is `unknown`
    reasons: Sequence[Reason] = ()  # why the others cannot
    not_launched: NotLaunched | None = None  # set where it needs a node that Karpenter would not launch for it

    def of(self, *kinds: type[R]) -> list[R]:
        return [reason for reason in self.reasons if isinstance(reason, kinds)]

    def stopped_by(self, *kinds: type[Reason]) -> NodeSet:
        return stopped(self.of(*kinds))


def stopped(reasons: Iterable[Reason]) -> NodeSet:
    return NodeSet.union([reason.nodes for reason in reasons])


def surely_stopped(reasons: Iterable[Reason]) -> NodeSet:
    return NodeSet.union([reason.nodes for reason in reasons if not reason.doubt])


def run_filters(fleet: Fleet, info: PodInfo) -> list[Reason]:
    reasons = [reason for run in FILTERS for reason in run(fleet, info) if reason.nodes]
    return (
        list(with_doubts(fleet, info, reasons))
        if fleet.unadvertised.starting or fleet.unadvertised.unlisted
        else reasons
    )


def judge_fit(fleet: Fleet, info: PodInfo) -> Fit:
    reasons = run_filters(fleet, info)
    if nodes := fleet.certain - stopped(reasons):
        return Fit("fits", nodes, "", reasons)
    possible = fleet.index.everything - surely_stopped(reasons)
    shapes = possible & fleet.launchable
    not_launched = [reason for reason in reasons if isinstance(reason, NotLaunched)] if shapes else []
    nodes, doubt = _doubt(fleet, info, reasons, possible - stopped(not_launched))
    # A node that Karpenter launches for another pod may take it. That says more than a node that is gone.
    if shapes and (not doubt or (nodes and nodes <= fleet.remembered and not fleet.unknown.node)):
        best = NodeSet.of([(shapes & fleet.certain or shapes).first])
        reason = next(reason for reason in not_launched if reason.nodes & best)
        doubt = f"it may still run on a node that {fleet.names(best)} has for another reason"
        return Fit("unknown", nodes | shapes, doubt, reasons, reason)
    return Fit("unknown" if doubt else "never", nodes, doubt, reasons)


def _doubt(fleet: Fleet, info: PodInfo, reasons: list[Reason], possible: NodeSet) -> tuple[NodeSet, str]:
    """Why a pod that nothing takes now may yet run, and on what."""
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
    for origin, members in fleet.by_origin.items():
        if (nodes := possible & members) and not (name and origin is REMEMBERED):
            return nodes, origin.doubt.format(fleet.describe(nodes))

    return NO_NODES, info.pod.dormant or fleet.unknown.node_for(info.constraints)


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
    unadvertised = fleet.unadvertised
    if isinstance(reason, Insufficient) and reason.resource not in CARD_LIMITS:
        name = reason.resource
        known = fleet.policy.resources.get(name)
        for pattern, doubt, nodes in unadvertised.unlisted:
            # A name that a scheme of ours knows is not another's in disguise, and nor is one that a node advertises.
            elsewhere = (known.name if known else name in fleet.index.resources) or len(name) > 320
            if not elsewhere and pattern.fullmatch(name):
                yield nodes, doubt.format(name)
        if unadvertised.starting and known and not known.mistyped and is_part_of_card(name, fleet.policy):
            yield unadvertised.starting - fleet.index.at_least(name, 1), _STARTING
    elif not unadvertised.starting:
        return
    elif isinstance(reason, RuledOut):
        # No affinity holds a pod with nodeName to a rule, so there the rule needs proof.
        yield NO_NODES if reason.rule and info.constraints.node_name else unadvertised.any_card, _STARTING
    elif isinstance(reason, NotSelectedByUs):
        yield _once_labelled(fleet, reason.clause), _STARTING
    elif isinstance(reason, NotSelected) and not isinstance(reason.by, str):
        yield _once_labelled(fleet, ((reason.by,),) if isinstance(reason.by, Requirement) else reason.by), _STARTING


def _once_labelled(fleet: Fleet, clause: Clause) -> NodeSet:
    """The starting nodes that may meet it when the labels that they still lack have come."""
    index, found = fleet.index, NO_NODES
    for term in filter(None, clause):
        nodes = fleet.unadvertised.starting
        for requirement in term:
            to_come = (
                nodes - index.values(requirement.key)[1] if requirement.key.startswith(DRIVER_LABELS) else NO_NODES
            )
            if not (nodes := nodes & index.meeting(requirement) | to_come):
                break
        found |= nodes
    return found
