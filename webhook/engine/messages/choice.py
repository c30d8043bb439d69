"""The selector, the annotations or the rules leave no node."""

from webhook.engine.context import GpuPodContext, Placed
from webhook.engine.messages.wording import Refusal, or_a_slice
from webhook.engine.placement.allowed_cards import describe_rule
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.node_set import NodeSet
from webhook.kube.fields import dotted
from webhook.kube.selectors import NODE_NAME, describe_clause
from webhook.text import listed, quote
from webhook.workloads.metadata import EXCLUDE, MIN_MEMORY, MODELS


def _asked(context: GpuPodContext) -> tuple[str, str]:
    """The annotations in words, and the key of the first."""
    annotations, describe = context.annotations, context.policy.catalogue.describe
    parts = {
        MODELS: " or ".join(map(describe, annotations.models)),
        MIN_MEMORY: f"with at least {annotations.min_memory:g}GB" if annotations.min_memory else "",
        EXCLUDE: f"other than {listed(sorted(annotations.excluded))}" if annotations.excluded else "",
    }
    words = " ".join(filter(None, parts.values()))
    return words if annotations.models else f"a card {words}", next((key for key, part in parts.items() if part), "")


def impossible(context: GpuPodContext) -> Refusal:
    asked, key = _asked(context)
    size = context.request.smallest_slice
    too_small = size and size < (context.annotations.min_memory or 0)
    why = f"the slice that it requests has {size:g}GB" if too_small else "no such card is known"
    lines = (
        f"it asks for {asked}, but {why}",
        or_a_slice(context, "Change or remove one of its gpu-policy/ annotations."),
    )
    return Refusal(lines, context.annotation_field(key))


def not_selected(placed: Placed, offering: NodeSet, gpus: list[str]) -> Refusal:
    context = placed.context
    fleet, index, placement = context.fleet, context.fleet.index, context.placement
    resource = " and ".join(gpus) or "GPUs"
    nodes = offering - placed.fit.stopped_by(NotSelected)
    if not nodes:
        return _own_selector(context, offering, resource)
    scope = "the nodes that it selects" if nodes != offering else f"the nodes with {resource}"
    if not nodes - placement.unwanted:
        asked, key = _asked(context)
        usable = offering - placement.forbidden
        if usable - nodes - placement.unwanted:
            fix = f"Change {key}, or remove {dotted(context.selector_field)}."
        elif choices := _cards(context, usable & fleet.with_card(lambda card: card.name)):
            fix = f"{'Lower' if key == MIN_MEMORY else 'Change'} {key}. You can use: {choices}."
        else:
            fix = f"Remove {key}, or have the nodes labelled with their model."
        why = f"it asks for {asked}, but {scope} have: {_cards(context, nodes)}"
        return Refusal((why, or_a_slice(context, fix)), context.annotation_field(key))
    nodes -= placement.unwanted
    fix = "Ask the platform team for a node that the rule permits."
    if not nodes - placement.forbidden:
        rule = next(rule for rule, permits in placement.filters if not permits.accepts(fleet.first(nodes).card))
        why = f"{describe_rule(context.policy, rule)}, and the nodes that it could use have: {_cards(context, nodes)}"
        return Refusal((why, or_a_slice(context, fix)), rule=rule.name)
    nodes -= placement.forbidden
    for clause, rules in placement.pins:
        nodes &= index.meeting_any(clause)
        if not nodes:
            required = f"rule {quote(rules[0])} requires {describe_clause(clause)}"
            why = f"{required}, and no such node has the GPUs that it asks for"
            return Refusal((why, fix), rule=rules[0])
    if (default := placement.default) and not default.nodes and nodes <= placed.fit.stopped_by(NotSelectedByUs):
        name = default.step.rules[0]
        why = f"rule {quote(name)} gives it a default model that no node has: {describe_clause(default.step.clause)}"
        return Refusal((why, f"Choose a model in {MODELS}. You can use: {_cards(context, nodes)}."), rule=name)
    asked = _asked(context)[0] if context.annotations.chooses else "a permitted card"
    return Refusal((f"the labels of {scope} do not show that they have {asked}", fix))


def _cards(context: GpuPodContext, nodes: NodeSet) -> str:
    """With their sizes, where those are what the pod asks about."""
    titles = {
        f"{card.title} ({card.memory[1]:g}GB)"
        if context.annotations.min_memory and card.memory and not card.sliced and not card.name.endswith("gb")
        else card.title
        for _, card, members in context.fleet.groups
        if members & nodes
    }
    return listed(sorted(titles), 12)


def _own_selector(context: GpuPodContext, offering: NodeSet, resource: str) -> Refusal:
    own, index, field = context.pod.constraints, context.fleet.index, context.selector_field
    ways = own.ways
    if not ways:
        return Refusal(
            (
                "its required node affinity has only empty terms, which match no node",
                "Remove it, or give it an expression.",
            ),
            field,
        )
    if own.node_name:
        node = index.named(own.node_name)
        why = "does not match its selector" if node & offering else f"has no {resource}"
        return Refusal(
            (f"it names node {own.node_name}, which {why}", "Remove nodeName, and let the scheduler choose."), field
        )
    nodes = offering
    for requirement in own.selector + ways[0]:
        if not nodes & index.meeting(requirement):
            break
        nodes &= index.meeting(requirement)
    key = requirement.key
    values = sorted(value for value, members in index.values(key)[0].items() if members & nodes)
    scope = "Those that match the rest" if nodes != offering else "The nodes with GPUs"
    have = (
        f"are named: {listed(values)}"
        if key == NODE_NAME
        else f"have {key}: {listed(values)}"
        if values
        else f"have no label {key}"
    )
    if requirement in own.selector:
        field = (*context.pod.path, "nodeSelector", key)
    why = f"no node with {resource} matches {describe_clause(ways, common=own.selector)}"
    return Refusal((why, f"Change or remove the selector. {scope} {have}."), field)
