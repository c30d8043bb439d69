"""Finds rules that, alone or together, leave some pods with no card."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from webhook.engine.findings import Severity
from webhook.engine.queries.blocked_nodes import blocking_taints
from webhook.fleet.node_set import NodeSet
from webhook.kube.selectors import matches
from webhook.lint.limits import Limit, are_contradictory, in_effect, open_nodes, read_limits
from webhook.lint.problem import Problem, Subject
from webhook.policy.policy import NAMESPACE_NAME_LABEL, Rule
from webhook.text import listed, quote

_Test = Callable[[Sequence[Limit]], bool]


def check_no_card(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each set of limits that one pod can come under and that leaves it no card."""
    limits, overlaps = read_limits(subject), subject.overlaps
    groups, complete = overlaps.groups(frozenset(rule for rule in limits if limits[rule]))
    # In the widest groups an earlier rule's `set` may hide a later one's, so each rule is also tried in its narrowest.
    narrowest = [overlaps.always_with(rule) for rule in limits if limits[rule] and overlaps.can_match(rule)]
    found: dict[frozenset[Limit], Problem] = {}
    for group in (*narrowest, *groups):
        active = in_effect(limit for rule in group for limit in limits[rule])
        for leaves_none, severity, advice in _tests(subject):
            while culprits := _culprits(active, leaves_none):
                # Pods that are given no GPUs on purpose need no card.
                if frozenset(culprits) not in found and not any(_bars_gpus(subject, c.rule) for c in culprits):
                    found[frozenset(culprits)] = _problem(subject, culprits, severity, advice)
                active.remove(culprits[-1])
    yield from found.values()
    if not complete:
        headline = "the rules overlap in too many ways to try them all"
        yield Problem("not-evaluated", ("rules",), (headline, "Each rule was checked alone, and some overlaps."))


def _tests(subject: Subject) -> Iterator[tuple[_Test, Severity, str]]:
    """Yields each test of whether limits leave no card, with the severity and the advice for when they do."""
    fleet = subject.fleet
    yield are_contradictory, "error", ""
    if subject.knows_cards:
        severity: Severity = "error"
        advice = f"The fleet has: {listed(fleet.card_titles(fleet.gpu_nodes), 12)}."
        if fleet.unknown.node:
            severity, advice = "warning", f"{advice} Its pods wait for {fleet.autoscaler} to add another kind of node."
        yield lambda limits: not open_nodes(limits, fleet.gpu_nodes), severity, advice
    else:
        advice = "No such card or MIG slice is that small. Only a pod that asks for a share of a card's memory can run."
        yield lambda limits: not frozenset.intersection(*(limit.whole_models for limit in limits)), "warning", advice


def _culprits(limits: list[Limit], leaves_none: _Test) -> list[Limit]:
    """Returns some limits that together leave no card, none of which can be spared. It is empty if a card is left."""
    if not limits or not leaves_none(limits):
        return []
    culprits = next(limits[:end] for end in range(1, len(limits) + 1) if leaves_none(limits[:end]))
    for limit in culprits[:-1]:
        if leaves_none(rest := [other for other in culprits if other is not limit]):
            culprits = rest
    return culprits


def _bars_gpus(subject: Subject, rule: Rule) -> bool:
    """Returns whether every pod of the rule comes under a maxGpusPerPod of 0."""
    return any(other.source.max_gpus_per_pod == 0 for other in subject.overlaps.always_with(rule))


def _problem(subject: Subject, culprits: list[Limit], severity: Severity, advice: str) -> Problem:
    rules = list(dict.fromkeys(limit.rule for limit in culprits))
    names = " and ".join(quote(rule.name) for rule in rules)
    if len(rules) == 1:
        headline = f"rule {names} leaves its pods with no card"
        fix = "" if advice else "Widen the rule. To give them no GPUs, write maxGpusPerPod: 0."
    else:
        headline = f"rules {names} together leave no card for {subject.overlaps.example(frozenset(rules))}"
        fix = "All rules that match a pod apply. Widen one, or keep them apart with excludeNamespaces or a selector."
        if _no_namespace_is_so_labelled(subject, rules):
            severity, advice = "warning", f"{advice} No namespace matches them all today.".strip()
    details = (f"line {subject.document.line_of(c.field)}: {quote(c.rule.name)} {c.says}" for c in culprits)
    return Problem("no-card", culprits[-1].field, (headline, *details, *filter(None, (advice, fix))), severity)


def _no_namespace_is_so_labelled(subject: Subject, rules: list[Rule]) -> bool:
    """Returns whether a namespaceSelector is in use, and each rule has namespaces in the cluster, but they share none.

    Their overlap is then only a possibility.
    """
    namespaces = subject.fleet.snapshot.namespaces.items()
    matched = [
        {
            name
            for name, labels in namespaces
            if rule.covers_namespace(name) and matches(rule.namespace_selector, {**labels, NAMESPACE_NAME_LABEL: name})
        }
        for rule in rules
    ]
    return any(rule.namespace_selector for rule in rules) and all(matched) and not set.intersection(*matched)


def check_tainted_cards(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each rule that leaves open only nodes with taints that its pods are not given.

    It is only a warning, because a pod may bring its own toleration.
    """
    fleet = subject.fleet
    if not subject.knows_cards:
        return
    limits, taints_with = read_limits(subject), cache(partial(blocking_taints, fleet))
    for_owners = [t for reservation in subject.policy.reservations for t in reservation.tolerations]
    for rule in limits:
        if not limits[rule] or not subject.overlaps.can_match(rule) or _bars_gpus(subject, rule):
            continue
        group = subject.overlaps.always_with(rule)
        nodes = open_nodes(in_effect(limit for other in group for limit in limits[other]), fleet.gpu_nodes)
        taints = taints_with((*(t for other in group for t in other.tolerations), *for_owners))
        if nodes and nodes <= NodeSet.union(taints.values()):
            lines = (
                f"every node that rule {quote(rule.name)} leaves open has a taint that its pods are not given",
                f"The taints: {listed((str(taint) for taint, tainted in taints.items() if tainted & nodes), 4)}.",
                "Add a toleration under the rule's set.tolerations, or widen the rule.",
            )
            yield Problem("tainted-cards", limits[rule][0].field, lines)
