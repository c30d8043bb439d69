"""Reads topology spread. No domain may get more than maxSkew pods ahead of the emptiest, which may have no GPU."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.engine.workload.domains import DomainLimit, divide
from webhook.engine.workload.limits.affinity import domain_noun
from webhook.engine.workload.limits.matching import groups, selects
from webhook.engine.workload.pod_sets import JudgedPodSet
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.runtime_class import NotSelectedByRuntimeClass
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.filters.topology import LacksTopologyKey
from webhook.fleet.fit import stopped, surely_stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.inter_pod import MOST_RULES, SPREAD, SpreadConstraint, read_spread
from webhook.kube.selectors import HOSTNAME, Requirement, matches
from webhook.text import counted, listed, shorten

_NAME = "room under topology spread"
_GPU_WORDS = ("gpu.present", "gpu", "accelerator", "pool", "group")  # in the keys that read best in a selector
_MOST_KEYS_TRIED = 20


class _Eligible(NamedTuple):
    """The candidates that make up a constraint's domains, whether or not the pod fits them."""

    surely: NodeSet
    possibly: NodeSet


def spread_limits(fleet: Fleet, pod_sets: Sequence[JudgedPodSet]) -> Iterator[DomainLimit]:
    """Yields a limit for each constraint that counts the pods which have it."""
    sharing: dict[tuple[SpreadConstraint, _Eligible], list[JudgedPodSet]] = {}
    for each in pod_sets:
        for constraint in dict.fromkeys(read_spread(each.template.spec)):
            if each.candidates is not None:
                sharing.setdefault((constraint, _eligible(fleet, each, constraint)), []).append(each)
    for (constraint, eligible), alike in [*sharing.items()][:MOST_RULES]:
        for group in _counted_together(fleet, constraint, alike):
            if limit := _too_few_domains(fleet, constraint, group, eligible.possibly):
                yield limit
                continue
            # Kueue's flavor, a patch's base or a runtime may add a selector. Another role may fill the emptiest domain.
            may_select = any(each.template.queued or each.template.partial for each in group)
            others = (each.labels for each in pod_sets if each not in group)
            if not (may_select or any(matches(constraint.selector.labels or (), labels) for labels in others)):
                yield from _behind_smallest_domain(fleet, constraint, group, eligible.surely)


def _counted_together(
    fleet: Fleet, constraint: SpreadConstraint, pod_sets: Sequence[JudgedPodSet]
) -> Iterator[list[JudgedPodSet]]:
    """Yields groups of the sets in which the constraint of each pod counts itself and all the others."""
    selector = constraint.selector
    own = [each for each in pod_sets if selects(fleet, selector, each, each)]
    return groups(own, lambda one, other: selects(fleet, selector, one, other))


def _eligible(fleet: Fleet, pod_set: JudgedPodSet, constraint: SpreadConstraint) -> _Eligible:
    """Returns the candidates that the scheduler counts for the constraint, once the pod has our additions."""
    reasons = pod_set.verdict.fit.reasons if pod_set.verdict.fit else ()
    by_choice = (NotSelected, NotSelectedByUs, NotSelectedByRuntimeClass) if constraint.honors_affinity else ()
    kinds = (*by_choice, Untolerated) if constraint.honors_taints else by_choice
    excluding = [
        reason
        for reason in reasons
        if isinstance(reason, kinds) or (isinstance(reason, LacksTopologyKey) and reason.by.rule == SPREAD)
    ]
    surely = fleet.live - stopped(excluding)
    if constraint.honors_taints:  # such a node has a taint that we do not keep
        surely -= fleet.where(lambda candidate: candidate.node.unavailable)
    return _Eligible(surely, fleet.index.everything - surely_stopped(excluding))


def _too_few_domains(
    fleet: Fleet, constraint: SpreadConstraint, group: list[JudgedPodSet], eligible: NodeSet
) -> DomainLimit | None:
    """Returns the limit that holds while there are fewer domains than minDomains, or None if there may be enough."""
    key, skew = constraint.topology_key, constraint.max_skew
    by_value, labelled = fleet.index.values(key)
    if constraint.min_domains == 1 or eligible & fleet.index.partial or eligible - labelled:
        return None
    if (domains := sum(bool(nodes & eligible) for nodes in by_value.values())) >= constraint.min_domains:
        return None
    cause = (
        f"Their topology spread has minDomains: {constraint.min_domains}, but finds {counted(domains, 'domain')} of "
        f"{shorten(key)}. So each takes only {counted(skew, 'pod')} (maxSkew)."
    )
    # An autoscaler may add a domain with a node that has no GPU, for which no candidate stands.
    is_proof, spans = not fleet.autoscaler, not constraint.selector.same_keys
    fix = f"Lower minDomains to {domains}, or leave it out."
    return DomainLimit(key, group, skew, cause, _NAME, fix, is_proof=is_proof, spans_updates=spans)


def _behind_smallest_domain(
    fleet: Fleet, constraint: SpreadConstraint, group: list[JudgedPodSet], eligible: NodeSet
) -> Iterator[DomainLimit]:
    """Yields the limit that the domain with the least room puts on the others.

    It is no proof: matching pods of another workload may fill that domain, or its nodes may leave.
    """
    key, skew, usable = constraint.topology_key, constraint.max_skew, NodeSet.union(each.nodes for each in group)
    if usable & fleet.index.partial:
        return  # a node that is yet to come may enlarge any domain
    domains = {value: nodes for value, nodes in fleet.index.values(key)[0].items() if nodes & eligible}
    rule = f"Their topology spread over {shorten(key)} (maxSkew: {skew})"
    if empty := [value for value, nodes in domains.items() if not nodes & usable]:
        least, fix = 0, _fix(fleet, constraint, usable, eligible & NodeSet.union(domains[value] for value in empty))
        cause = f"{rule} also counts {listed(empty, 3)}, where no node can take them."
    elif domains:
        rooms = divide(fleet, group, key).domains
        least, smallest = min((rooms[value].room, value) for value in domains)
        cause = f"{rule} counts {shorten(smallest)}, which holds only {counted(least, 'pod')}."
        fix = "Raise maxSkew, or set whenUnsatisfiable to ScheduleAnyway."
    else:
        return
    cause += f" So no {domain_noun(key)} gets more than {least + skew:,}."
    spans = not constraint.selector.same_keys
    yield DomainLimit(key, group, least + skew, cause, _NAME, fix, is_proof=False, spans_updates=spans)


def _fix(fleet: Fleet, constraint: SpreadConstraint, usable: NodeSet, useless: NodeSet) -> str:
    """Returns the advice to select the `usable` nodes, in a way that leaves all the `useless` ones out."""
    index, labels = fleet.index, fleet.first(usable).node.labels
    also = "" if constraint.honors_affinity else " Remove nodeAffinityPolicy: Ignore too."
    differing = [key for key in labels if key != HOSTNAME and fleet.first(useless).node.labels.get(key) != labels[key]]
    keys = sorted(differing, key=lambda key: [word not in key for word in _GPU_WORDS])[:_MOST_KEYS_TRIED]

    def separates(nodes: NodeSet) -> bool:
        return usable <= nodes and not nodes & useless

    if key := next((key for key in keys if separates(index.values(key)[0][labels[key]])), None):
        return f'Add the nodeSelector {{{key}: "{labels[key]}"}}, so that only their own nodes count.{also}'
    if key := next((key for key in keys if separates(index.values(key)[1])), None):
        requirement = Requirement(key, "Exists")
    else:
        by_value = index.values(constraint.topology_key)[0]
        requirement = Requirement(constraint.topology_key, "In", tuple(v for v in by_value if by_value[v] & usable))
    return f"Add the required node affinity `{requirement}`, so that only their own nodes count.{also}"
