"""Words the refusal of a pod whose selector, annotations or rules leave it no node."""

from webhook.engine.context import GpuPodContext, Placed
from webhook.engine.messages.advice import (
    open_nodes,
    or_a_slice,
    other_cards,
    with_room,
)
from webhook.engine.messages.whole_cards import only_shared
from webhook.engine.messages.wording import Refusal, describe_pin
from webhook.engine.placement.allowed_cards import describe_rule
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.node_set import NodeSet
from webhook.kube.fields import dotted
from webhook.kube.selectors import NODE_NAME, describe_clause
from webhook.text import listed, quote
from webhook.workloads.metadata import EXCLUDE, MIN_MEMORY, MODELS


def _asked(context: GpuPodContext) -> tuple[str, str]:
    """Returns what the pod's annotations ask for, in words, and the key of the first of them."""
    annotations, describe = context.annotations, context.policy.catalogue.describe
    parts = {
        MODELS: " or ".join(map(describe, annotations.models)),
        MIN_MEMORY: f"with at least {annotations.min_memory:g}GB" if annotations.min_memory else "",
        EXCLUDE: f"other than {listed(sorted(annotations.excluded))}" if annotations.excluded else "",
    }
    words, first_key = " ".join(filter(None, parts.values())), next((key for key in parts if parts[key]), "")
    return (words if annotations.models else f"a card {words}"), first_key


def impossible(context: GpuPodContext) -> Refusal:
    """Returns the refusal of a pod whose annotations ask for what no card is."""
    asked, key = _asked(context)
    size = context.request.smallest_slice
    too_small = size and size < (context.annotations.min_memory or 0)
    why = f"the slice that it requests has {size:g}GB" if too_small else "no such card is known"
    fix = or_a_slice(context, "Change or remove one of its gpu-policy/ annotations.")
    return Refusal((f"it asks for {asked}, but {why}", fix), context.annotation_field(key))


def not_selected(placed: Placed, offering: NodeSet, gpus: list[str]) -> Refusal:
    """Returns the refusal of a pod for which none of the nodes in `offering`, which have its `gpus`, is chosen.

    It blames the first of these that leaves no node: the pod's selector, its annotations, the rules' limits on cards,
    the need for whole cards, the rules' `set`, and a rule's default model.
    """
    context = placed.context
    fleet, index, placement = context.fleet, context.fleet.index, context.placement
    resource = " and ".join(gpus) or "GPUs"
    nodes = offering - placed.fit.stopped_by(NotSelected)
    if not nodes:
        return _own_selector(context, offering, resource)
    scope = "the nodes that it selects" if nodes != offering else f"the nodes with {resource}"
    if not nodes - placement.unwanted:
        asked, key = _asked(context)
        others, condition = other_cards(context)
        if offering - placement.forbidden - nodes - placement.unwanted:
            fix = f"Change {key}, or remove {dotted(context.selector_field)}."
        elif choices := _cards(context, others & fleet.with_card(lambda card: card.name)):
            fix = f"{'Lower' if key == MIN_MEMORY else 'Change'} {key}. You can use: {choices}{condition}."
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
    if placement.whole and nodes <= placement.shared:
        return only_shared(context, placement.whole, nodes, with_room(context, open_nodes(context)))
    nodes -= placement.shared
    for pin in placement.pins:
        nodes &= index.meeting_any(pin.clause)
        if not nodes:
            why = f"{describe_pin(pin)}, and no such node has the GPUs that it asks for"
            return Refusal((why, fix), rule=pin.rules[0])
    if (default := placement.default) and not default.nodes and nodes <= placed.fit.stopped_by(NotSelectedByUs):
        name = default.step.rules[0]
        why = f"rule {quote(name)} gives it a default model that no node has: {describe_clause(default.step.clause)}"
        return Refusal((why, f"Choose a model in {MODELS}. You can use: {_cards(context, nodes)}."), rule=name)
    asked = _asked(context)[0] if context.annotations.chooses else "a permitted card"
    return Refusal((f"the labels of {scope} do not show that they have {asked}", fix))


def _cards(context: GpuPodContext, nodes: NodeSet) -> str:
    """Returns a list of these nodes' cards, with their sizes if the pod asks for a size."""
    titles = set()
    for card in (group.card for group in context.fleet.card_groups if group.nodes & nodes):
        if context.annotations.min_memory and card.memory and not card.sliced and not card.name.endswith("gb"):
            titles.add(f"{card.title} ({card.memory[1]:g}GB)")
        else:
            titles.add(card.title)
    return listed(sorted(titles), 12)


def _own_selector(context: GpuPodContext, offering: NodeSet, resource: str) -> Refusal:
    """Returns the refusal of a pod whose own nodeName, selector or affinity matches none of `offering`."""
    own, index, field = context.pod.constraints, context.fleet.index, context.selector_field
    if not (terms := own.matchable_terms):
        why = "its required node affinity has only empty terms, which match no node"
        return Refusal((why, "Remove it, or give it an expression."), field)
    if own.node_name:
        fault = "does not match its selector" if index.named(own.node_name) & offering else f"has no {resource}"
        why = f"it names node {own.node_name}, which {fault}"
        return Refusal((why, "Remove nodeName, and let the scheduler choose."), field)
    # The message is about the first requirement that leaves no node.
    nodes = offering
    for requirement in own.selector + terms[0]:
        if not nodes & index.meeting(requirement):
            break
        nodes &= index.meeting(requirement)
    key, (by_value, labelled) = requirement.key, index.values(requirement.key)
    usable = nodes & open_nodes(context)
    usable = with_room(context, usable) or usable
    values = sorted(value for value, holders in by_value.items() if holders & usable)
    scope = "Those that match the rest" if nodes != offering else "The nodes with GPUs"
    if labelled & nodes and (usable != nodes & context.fleet.certain or not values):
        scope = "The nodes that it may use"
    if not values:
        have = f"have no label {key}" if usable or not labelled & nodes else "do not match the rest either"
    elif key == NODE_NAME:
        have = f"are named: {listed(values)}"
    else:
        have = f"have {key}: {listed(values)}"
    if requirement in own.selector:
        field = (*context.pod.path, "nodeSelector", key)
    why = f"no node with {resource} matches {describe_clause(terms, common=own.selector)}"
    return Refusal((why, f"Change or remove the selector. {scope} {have}."), field)
