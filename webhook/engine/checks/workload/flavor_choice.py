"""Reads the flavors that Kueue may give a pod set, for a workload that can run on at least one of them."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from webhook.engine.checks.pod.sharing import check_shared_count
from webhook.engine.checks.workload.counts import check_gang, check_replicas
from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.flavor_fit import FlavorFit
from webhook.engine.workload.pod_sets import JudgedPodSet, JudgedWorkload
from webhook.engine.workload.queued import Queued
from webhook.fleet.filters.node_affinity import NotSelectedByUs
from webhook.fleet.filters.policy import Reserved, RuledOut
from webhook.fleet.fit import stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.selectors import Term
from webhook.queues.kueue import Flavor, Reason
from webhook.queues.steering import advice, find_selector
from webhook.text import listed

_DOUBTS_OF_FIT = ("fit-unknown", "no-scale-up")
_SHARED_COUNT = "shared-gpu-count"

Found = Iterator[tuple[Verdict, Finding]]


class Choice(NamedTuple):
    """The flavors of one resource group that Kueue may give a pod set, in the order in which it tries them."""

    pod_set: JudgedPodSet
    fits: Mapping[str, FlavorFit | None]  # by the flavor's name; None where the fit is not judged

    @property
    def usable(self) -> dict[str, FlavorFit | None]:
        """Returns the flavors on which nothing is known to stop the pods."""
        return {name: each for name, each in self.fits.items() if not (each and each.reason)}

    @property
    def traps(self) -> dict[str, Reason]:
        """Returns the flavors that Kueue gives although the pods find no node there, each with the reason."""
        reasons = ((name, each.reason) for name, each in self.fits.items() if each)
        return {name: reason for name, reason in reasons if reason and reason.is_admitted}


def check_flavor_choice(
    judged: JudgedWorkload, queued: Queued, choices: Sequence[Choice], flavors: Mapping[str, Flavor]
) -> Found:
    """Yields a finding if Kueue may give a flavor that the pods cannot run on, or the others have too few nodes.

    It also takes back the warnings that the flavors settle, as by a toleration or by having only whole cards.
    """
    for choice in choices:
        _settle_fit(choice)
        _settle_shared_count(choice)
        if choice.usable and choice.traps:
            yield choice.pod_set.verdict, _misplaced(judged.fleet, queued, choice, flavors)
        elif queued.whole and (finding := _misassigned(judged.fleet, choice, flavors)):
            yield choice.pod_set.verdict, finding
    yield from _check_counts(judged, queued, choices)


def _settle_fit(choice: Choice) -> None:
    """Changes the verdict of a pod whose fit is unknown to `fits`, if it fits with one of the flavors."""
    verdict = choice.pod_set.verdict
    fitting = NodeSet.union(each.fit.nodes for each in choice.usable.values() if each and each.fit.verdict == "fits")
    if fitting and verdict.fit and verdict.fit.verdict == "unknown":
        verdict.fit = verdict.fit._replace(verdict="fits", nodes=fitting, doubt="", not_launched=None)
        verdict.findings = [finding for finding in verdict.findings if finding.code not in _DOUBTS_OF_FIT]


def _settle_shared_count(choice: Choice) -> None:
    """Takes back the warnings that several cards may be fewer, unless that is so on one of the usable flavors."""
    verdict, usable = choice.pod_set.verdict, choice.usable.values()
    if not (any(finding.code == _SHARED_COUNT for finding in verdict.findings) and usable and all(usable)):
        return
    on_flavors = (each.pod_set.verdict for each in usable if each)
    placed = (Placed(v.context, v.mutation, v.fit, False) for v in on_flavors if v.context and v.mutation and v.fit)
    if not any(next(check_shared_count(each), None) for each in placed):
        verdict.findings = [finding for finding in verdict.findings if finding.code != _SHARED_COUNT]


def _misplaced(fleet: Fleet, queued: Queued, choice: Choice, flavors: Mapping[str, Flavor]) -> Finding:
    """Returns the finding that names the flavors to avoid, and the selector that makes Kueue pass them over."""
    reasons = choice.traps
    wanted = {name: flavors[name].node_labels for name in choice.usable if name in flavors}
    unwanted = [flavors[name].node_labels for name in reasons]
    term = find_selector(wanted, unwanted, lambda name, term: _keeps(fleet, term, choice.fits[name]))
    can = "cannot" if all(reason.certain for reason in reasons.values()) else "may not"
    lines = (
        f"Kueue may give it flavor {listed(reasons, 3)}, where its pods {can} run",
        next(iter(reasons.values())).text,
        queued.doubt,
        advice(term) if term else "No selector tells the flavors apart. Ask the platform team, or use another queue.",
    )
    rule = fleet.policy.mildest(rule for reason in reasons.values() for rule in reason.rules)
    return Finding("queued-placement", choice.pod_set.template.path, tuple(filter(None, lines)), rule)


def _misassigned(fleet: Fleet, choice: Choice, flavors: Mapping[str, Flavor]) -> Finding | None:
    """Returns a finding if a flavor with a topology has nodes whose card the pods are kept off, beside others.

    Kueue then picks the very nodes, from the template, which lacks what we add to the pods.
    """
    fits = [each.fit for name, each in choice.usable.items() if each and flavors[name].topology]
    good, bad, rules = NodeSet.union(fit.nodes for fit in fits), NO_NODES, []
    for fit in fits:
        allowed = fleet.live - stopped(r for r in fit.reasons if not isinstance(r, RuledOut | NotSelectedByUs))
        for reason in fit.of(RuledOut):
            if not isinstance(reason, Reserved) and reason.nodes & allowed:
                bad |= reason.nodes & allowed
                rules.append(reason.rule)
    if not (good and bad):
        return None
    wanted = {str(index): each.labels for index, each in enumerate(fleet.card_groups) if each.nodes & good}
    unwanted = [each.labels for each in fleet.card_groups if each.nodes & bad]
    term = find_selector(wanted, unwanted, lambda _, term: bool(good & fleet.index.meeting_all(term)))
    lines = (
        f"Kueue picks its nodes by topology, and may pick {fleet.describe(bad)}, whose card its pods cannot have",
        advice(term) if term else "Select the nodes that they can use in the template's nodeSelector.",
    )
    return Finding("queued-placement", choice.pod_set.template.path, lines, fleet.policy.mildest(filter(None, rules)))


def _keeps(fleet: Fleet, term: Term, on_flavor: FlavorFit | None) -> bool:
    """Returns whether the pods still run on a flavor with the selector added. Several pods may need all its nodes."""
    if not (on_flavor and (nodes := on_flavor.fit.nodes)):
        return True
    left = nodes & fleet.index.meeting_all(term)
    return left == nodes or len(left & fleet.live) >= on_flavor.pod_set.at_once


def _check_counts(judged: JudgedWorkload, queued: Queued, choices: Sequence[Choice]) -> Found:
    """Yields what the checks on gangs and replicas find on the usable flavors' nodes, and not in the whole fleet."""
    narrowed, names = {each: each for each in judged.pod_sets}, list[str]()
    for choice in choices:
        candidates = [each and each.pod_set.candidates for each in choice.usable.values()]
        if candidates and None not in candidates:
            before, nodes = narrowed[choice.pod_set], NodeSet.union(filter(None, candidates))
            if before.candidates is None or not before.candidates <= nodes:
                narrowed[choice.pod_set] = on_flavors = copy(before)
                on_flavors.candidates = nodes if before.candidates is None else nodes & before.candidates
                names += choice.usable
    if not names:
        return
    within = replace(judged)
    within.pod_sets = [*narrowed.values()]
    # Kueue cuts a workload that it may admit in part down to its quota.
    is_cut = queued.whole and not judged.workload.gang and any(each.queued < each.at_once for each in narrowed)
    for check in (check_gang,) if is_cut else (check_gang, check_replicas):
        if found := next(check(within), None):
            verdict, finding = found
            if not next(check(judged), None):
                where = f"Queue {queued.name} keeps them to the nodes of flavor {listed(names, 3)}."
                lines = tuple(filter(None, (finding.lines[0], where, queued.doubt, *finding.lines[1:])))
                yield verdict, finding._replace(lines=lines, warn_only=finding.warn_only or bool(queued.doubt))
            return
