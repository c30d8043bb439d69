"""Words why no node takes a pod: the closest shape, what it lacks, and what would fit."""

from typing import NamedTuple

from webhook.engine.case import GpuPod, Placed
from webhook.engine.wishes import EXCLUDE, MIN_MEMORY, MODELS
from webhook.fleet.index import NodeSet, first
from webhook.fleet.supply import CARDS_TO_SHARE, SHARE_OF_ONE_CARD
from webhook.kube.fields import FieldPath
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE, format_short
from webhook.kube.selectors import NODE_NAME, Term, describe_clause
from webhook.policy.resources import ACK_COUNT, ACK_MEMORY
from webhook.text import counted, listed, quote


class Shortfall(NamedTuple):
    lines: tuple[str, ...]
    culprit: FieldPath = ()
    rule: str = ""


def explain_shortfall(placed: Placed) -> Shortfall:
    """Narrows the fleet step by step, GPUs first, and reports the step that leaves no node."""
    pod = placed.pod
    fleet, index, need = pod.fleet, pod.fleet.index, pod.demand.need
    if pod.plan.impossible:
        return _impossible(pod)
    gpus = [name for name in need if pod.policy.resources.get(name)]
    known = (fleet.present & ~fleet.ailing) | fleet.repaired
    for name in gpus:
        if not known & fleet.offering.get(name, 0):
            return _not_offered(pod, name, known)
    offering = known & index.holding(dict.fromkeys(gpus, 1))
    chosen = index.selected(placed.constraints) & ~(pod.plan.unwanted | pod.plan.forbidden)
    nodes = chosen & (offering or known)
    if not nodes:
        return _not_selected(placed, offering or known, gpus)
    for name in [*gpus, *(name for name in need if name not in gpus)]:
        enough = nodes & index.at_least(name, need[name])
        if not enough:
            return _too_small(placed, name, nodes, name in gpus)
        nodes = enough
    return _tainted(placed, nodes)


def _asked(pod: GpuPod) -> tuple[str, str]:
    """The annotations in words, and the key of the first."""
    wishes, describe = pod.wishes, pod.policy.catalogue.describe
    parts = {
        MODELS: " or ".join(map(describe, wishes.models)),
        MIN_MEMORY: f"at least {wishes.min_memory:g}GB on a card" if wishes.min_memory else "",
        EXCLUDE: f"no {listed(sorted(wishes.excluded))}" if wishes.excluded else "",
    }
    return " and ".join(filter(None, parts.values())), next((key for key, words in parts.items() if words), "")


def _impossible(pod: GpuPod) -> Shortfall:
    asked, key = _asked(pod)
    size = pod.demand.smallest_slice
    why = f"the slice that it requests has {size:g}GB" if size else "no known card is that"
    return Shortfall(
        (f"it asks for {asked}, and {why}", "Change or remove one of its gpu-policy/ annotations."), pod.annotation(key)
    )


def _not_offered(pod: GpuPod, name: str, known: NodeSet) -> Shortfall:
    others = [other for other, nodes in pod.fleet.offering.items() if nodes & known]
    fix = f"The nodes offer: {listed(others)}. Ask for one of those." if others else "This cluster has no GPU nodes."
    return Shortfall(
        (f"it needs {format_short(pod.demand.need[name])} {name}, and no node offers any", fix), pod.request_field(name)
    )


def _not_selected(placed: Placed, offering: NodeSet, gpus: list[str]) -> Shortfall:
    pod = placed.pod
    fleet, index, own, plan = pod.fleet, pod.fleet.index, pod.constraints, pod.plan
    resource = " and ".join(gpus) or "GPUs"
    nodes = offering & index.selected(own)
    if not nodes:
        return _own_selector(pod, offering, resource)
    scope = "the nodes that it selects" if nodes != offering else f"the nodes with {resource}"
    if not nodes & ~plan.unwanted:
        asked, key = _asked(pod)
        usable = listed([title for title in fleet.titles(offering & ~plan.forbidden) if title != "unlabelled"], 12)
        fix = (
            f"Change {key}. You can use: {usable}."
            if usable
            else f"Remove {key}, or have the nodes labelled with their model."
        )
        return Shortfall(
            (f"it asks for {asked}, but {scope} have: {listed(fleet.titles(nodes), 12)}", fix), pod.annotation(key)
        )
    nodes &= ~plan.unwanted
    fix = "Ask the platform team for a node that the rule permits."
    if not nodes & ~plan.forbidden:
        rule = next(r.name for r, f in plan.filters if not f.accepts(fleet.cards[first(nodes)]))
        return Shortfall(
            (f"rule {quote(rule)} rules out the cards that it could use: {listed(fleet.titles(nodes))}", fix), rule=rule
        )
    nodes &= ~plan.forbidden
    for clause, rules in plan.pins:
        nodes &= index.meeting_any(clause)
        if not nodes:
            why = f"rule {quote(rules[0])} requires {describe_clause(clause)}, and no such node has the GPUs that it asks for"
            return Shortfall((why, fix), rule=rules[0])
    asked, key = _asked(pod)
    return Shortfall((f"the labels of {scope} do not show that they have {asked or 'a permitted card'}", fix))


def _own_selector(pod: GpuPod, offering: NodeSet, resource: str) -> Shortfall:
    own, index, field = pod.constraints, pod.fleet.index, pod.selector_field
    ways = own.alternatives()
    if not ways:
        return Shortfall(
            (
                "its required node affinity has only empty terms, which match no node",
                "Remove it, or give it an expression.",
            ),
            field,
        )
    if own.node_name:
        node = index.named(own.node_name)
        why = "does not match its selector" if node & offering else f"has no {resource}"
        return Shortfall(
            (f"it names node {own.node_name}, which {why}", "Remove nodeName, and let the scheduler choose."), field
        )
    nodes = offering
    for requirement in ways[0]:
        if not nodes & index.meeting(requirement):
            break
        nodes &= index.meeting(requirement)
    key = requirement.key
    values = sorted(value for value, members in index.values(key)[0].items() if members & nodes)
    scope = "Those that match the rest" if nodes != offering else "They"
    have = (
        f"are named: {listed(values)}"
        if key == NODE_NAME
        else f"have {key}: {listed(values)}"
        if values
        else f"have no label {key}"
    )
    if requirement in own.selector:
        field = (*pod.template.path, "nodeSelector", key)
    return Shortfall(
        (f"no node with {resource} matches {describe_clause(ways)}", f"{scope} {have}. Change or remove the selector."),
        field,
    )


def _too_small(placed: Placed, name: str, nodes: NodeSet, is_gpu: bool) -> Shortfall:
    pod = placed.pod
    fleet, index, need, plan = pod.fleet, pod.fleet.index, pod.demand.need, pod.plan
    # A node that the pod may use is a more useful yardstick than a larger one that it may not.
    nodes = nodes & index.tolerated(placed.constraints.tolerations) or nodes
    best = index.largest(name, nodes)
    position = first(best)
    have, wanted = format_short(index.amount(position, name)), format_short(need[name])
    own = pod.constraints
    narrowed = bool(plan.unwanted or plan.forbidden or plan.pins or own.selector or own.terms or own.node_name)
    titles = fleet.titles(nodes) if narrowed else []
    kind = f"{' or '.join(titles)} node" if 0 < len(titles) <= 3 and "unlabelled" not in titles else "node"
    if name in (SHARE_OF_ONE_CARD, CARDS_TO_SHARE):
        lines = [f"it needs {wanted} {name}; the most is {have}, on {fleet.describe(best)}"]
        return Shortfall(
            (*lines, f"Ask for less, or change the number of cards in the pod's label {ACK_COUNT}."),
            pod.request_field(ACK_MEMORY),
        )
    if is_gpu:
        lines = [f"it needs {wanted} {name} on one {kind}; the largest has {have}"]
    else:
        lines = [
            f"it needs {wanted} {name} on one {kind}; of those with enough GPUs, {fleet.describe(best)} has the most: {have}"
        ]
    lines += [
        f"it also needs {format_short(amount)} {other}, and {fleet.describe(best)} has {format_short(index.amount(position, other))}"
        for other, amount in need.items()
        if other != name and index.amount(position, other) < amount
    ][:3]
    resource = pod.policy.resources.get(name)
    if resource and not resource.unit and need[name] > ONE:
        subject, limit = f"{wanted} cards fit", counted(index.amount(position, name) // ONE, "card")
    else:
        subject, limit = "It fits", f"{have} {name}"
    fix, rule = _way_out(placed, subject, limit if index.amount(position, name) else "")
    return Shortfall((*lines, fix), pod.request_field(name), rule)


def _way_out(placed: Placed, subject: str, limit: str) -> tuple[str, str]:
    pod = placed.pod
    fleet, index, plan = pod.fleet, pod.fleet.index, pod.plan
    less = f"for at most {limit}" if limit else "for none of it"
    large = fleet.present & index.holding(pod.demand.need)
    if not large:
        return f"Ask {less}{', or spread the work over several pods' if subject != 'It fits' else ''}.", ""
    permitted = large & ~plan.forbidden
    for clause, _ in plan.pins:
        permitted &= index.meeting_any(clause)
    if not permitted:
        rules = [rule.name for rule, f in plan.filters if not f.accepts(fleet.cards[first(large)])]
        rule = (rules or [step.rules[0] for step in plan.pins])[0]
        return (
            f"Rule {quote(rule)} keeps it off the nodes that are large enough ({listed(fleet.titles(large))}). Ask {less}.",
            rule,
        )
    elsewhere = permitted & index.selected(_without_models(pod))
    names = sorted(
        {
            group.card.name
            for group in fleet.groups
            if group.card.name and group.nodes & elsewhere
            if group.nodes
            & elsewhere
            & index.tolerated(placed.constraints.tolerations + pod.policy.tolerations_for(group.card.readings[0]))
        }
    )
    if names:
        return f"{subject} on: {listed(names)}. Ask for one of those in {MODELS}, or {less}.", ""
    if outside := permitted & index.tolerated(placed.constraints.tolerations):
        return (
            f"{subject} on {fleet.describe(outside)}, which it does not select. Widen its selector, or ask {less}.",
            "",
        )
    taint = next(taint for taint, nodes in index.blocking(placed.constraints.tolerations) if nodes & permitted)
    return f"The nodes that are large enough have the taint {taint}. Ask {less}.", ""


def _without_models(pod: GpuPod) -> Constraints:
    catalogue, own = pod.policy.catalogue, pod.constraints

    def rest(term: Term) -> Term:
        return tuple(r for r in term if r.key not in catalogue.labels and r.key not in catalogue.size_keys)

    terms = tuple(rest(term) for term in own.terms or () if term)
    return Constraints(rest(own.selector), terms if terms and all(terms) else None, (), own.node_name)


def _tainted(placed: Placed, nodes: NodeSet) -> Shortfall:
    pod = placed.pod
    fleet, constraints = pod.fleet, placed.constraints
    blocking = fleet.index.blocking(constraints.tolerations, bound=bool(constraints.node_name))
    one = nodes & -nodes
    taints = [taint for taint, tainted in blocking if tainted & one]
    if not taints:
        return Shortfall((f"{fleet.describe(nodes)} has the GPUs, but allows no pods",))
    card = fleet.cards[first(nodes)]
    by_name = pod.policy.tolerations_for(card.readings[0]) if card.readings else ()
    if all(any(toleration.tolerates(taint) for toleration in by_name) for taint in taints):
        fix = f"Ask for it by name, with the annotation `{MODELS}: {card.name}`."
    else:
        fix = f"If the pod may use it, add the toleration {{key: {taints[0].key}, operator: Exists}}."
    return Shortfall((f"{fleet.describe(nodes)} would take it, but has the taint {listed(map(str, taints))}", fix))
