"""Words the refusal of a pod when no node that it may use has enough of a resource."""

from webhook.engine.context import GpuPodContext, Placed
from webhook.engine.messages.advice import (
    open_nodes,
    within_pins,
    without_models,
)
from webhook.engine.messages.wording import Refusal, adding_up
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.fleet.filters.devices import NoDevices
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.node_set import NodeSet
from webhook.gpus.sharing import CARD_LIMITS
from webhook.kube.quantity import ONE, format_short
from webhook.kube.taints import untolerated
from webhook.text import counted, listed, quote
from webhook.workloads.metadata import MODELS


def not_offered(context: GpuPodContext, name: str, known: NodeSet) -> Refusal:
    """Returns the refusal of a pod that asks for a GPU resource which none of the known nodes offers."""
    fleet = context.fleet
    permitted = open_nodes(context) or within_pins(context, (known - fleet.certain) - context.placement.forbidden)
    others = [other for other, nodes in fleet.offering.items() if nodes & permitted]
    offer = "offer" if all(fleet.offering[other] & fleet.certain for other in others) else "should offer"
    why = f"it needs {format_short(context.request.need[name])} {name}, and no node offers any"
    if others:
        fix = f"Ask for what the nodes {offer}: {listed(others)}."
    elif known & fleet.gpu_nodes:
        fix = "Ask the platform team for a GPU node that the pod may use."
    else:
        fix = "Ask the platform team for GPU nodes. If a node has such a card, its driver or device plugin is missing."
    return Refusal((why, fix), context.request_field(name))


def too_small(placed: Placed, name: str, nodes: NodeSet) -> Refusal:
    """Returns the refusal of a pod that needs more of the resource `name` than any of these nodes has."""
    context = placed.context
    fleet, index, need, placement = context.fleet, context.fleet.index, context.request.need, context.placement
    # A node that the pod may use is a more useful yardstick than a larger one that it may not.
    nodes = nodes - placed.fit.stopped_by(Untolerated) or nodes
    # A limit of single cards is the tighter one, so asking for the node's total would be refused again.
    for reason in placed.fit.of(Insufficient):
        if (tighter := CARD_LIMITS.get(reason.resource)) and tighter.resource == name and nodes <= reason.nodes:
            name = reason.resource
    best, resource = fleet.first(index.largest(name, nodes)), context.policy.resources.get(name)
    closest, most = best.title, index.amount(best, name)
    have, wanted = format_short(most), format_short(need[name])
    if per_card := CARD_LIMITS.get(name):
        refusal = per_card.refusal(wanted, have, closest)
        if per_card.resource:
            return Refusal(refusal, context.request_field(per_card.resource))
        return Refusal(refusal, context.annotation_field(per_card.annotation))
    own = context.pod.constraints
    narrowed = placement.unwanted or placement.forbidden or placement.pins or own.selector or own.terms or own.node_name
    titles = fleet.card_titles(nodes) if narrowed else []
    is_labelled = not nodes & fleet.with_card(lambda card: not card.name and not (card.sliced and card.memory))
    kind = f"{' or '.join(titles)} node" if 0 < len(titles) <= 3 and is_labelled else "node"
    if resource:
        lines = [f"it needs {wanted} {name} on one {kind}; the largest has {have}"]
    elif not most:
        lines = [f"it needs {wanted} {name}, and no {kind} with enough GPUs has any"]
    else:
        lines = [f"it needs {wanted} {name} on one {kind}; of those with enough GPUs, {closest} has the most: {have}"]
    if groups := nodes & index.described:
        lines.append(f"{fleet.names(groups)} adds no larger node.")
    lines += adding_up(context, name)
    others = [r for r in placed.fit.of(Insufficient) if r.resource not in (name, "pods") and best.position in r.nodes]
    lines += [
        f"it also needs {format_short(other.amount)} {other.resource}, "
        f"and {closest} has {format_short(index.amount(best, other.resource))}"
        for other in others[:3]
    ]
    is_several = bool(resource and not resource.unit and need[name] > ONE)
    if is_several:
        noun = best.gpus.device_noun(name)
        subject, limit = f"{wanted} {noun}s fit", counted(most // ONE, noun)
    else:
        subject, limit = "It fits", f"{have} {name}"
    fix, rule = _fix_for_size(placed, subject, limit if most else "", is_several)
    return Refusal((*lines, fix), context.request_field(name), rule)


def _fix_for_size(placed: Placed, subject: str, limit: str, can_spread: bool) -> tuple[str, str]:
    """Returns the fix for a pod that is too large, and the name of the rule that keeps it off larger nodes, if any.

    `subject` starts a sentence, as in "8 cards fit". `limit` is the most that it could have where it is, in words, or
    "" if that is nothing.
    """
    context = placed.context
    fleet, placement = context.fleet, context.placement
    less = f"for at most {limit}" if limit else "for none of it"
    large = fleet.certain - placed.fit.stopped_by(Insufficient, NoDevices)
    if not large:
        spread = ", or spread the work over several pods" if can_spread else ""
        return (f"Ask {less}{spread}." if limit else "Check the name, or remove the request."), ""
    if placement.whole and large <= placement.shared:
        why = f"The nodes that are large enough share their cards, and {placement.whole.cause}."
        return f"{why} Ask {less}.", placement.whole.rule
    large -= placement.shared
    permitted = within_pins(context, large - placement.forbidden)
    if not permitted:
        rules = [rule.name for rule, f in placement.filters if not f.accepts(fleet.first(large).card)]
        rule = (rules or [step.rules[0] for step in placement.pins])[0]
        titles = listed(fleet.card_titles(large))
        return f"Rule {quote(rule)} keeps it off the nodes that are large enough ({titles}). Ask {less}.", rule
    if names := _other_models(placed, permitted):
        pinned = without_models(context).requirements != context.pod.constraints.requirements
        where = f"{MODELS} in place of its selector" if pinned else MODELS
        return f"{subject} on: {listed(names)}. Ask for one of those in {where}, or {less}.", ""
    if outside := permitted - placed.fit.stopped_by(Untolerated):
        where = fleet.describe(outside)
        return f"{subject} on {where}, which it rules out. Widen its choice of nodes, or ask {less}.", ""
    taint = next(reason.taint for reason in placed.fit.of(Untolerated) if reason.nodes & permitted)
    return f"The nodes that are large enough have the taint {taint}. Ask {less}.", ""


def _other_models(placed: Placed, permitted: NodeSet) -> list[str]:
    """Returns the models that the pod would get by naming them, if the rest of its choice stayed as it is."""
    context = placed.context
    still_asked = CardFilter(None, context.annotations.excluded, context.annotations.min_memory)
    elsewhere, names = permitted & context.fleet.index.selected(without_models(context)), set()
    tainted = {reason.taint: reason.nodes for reason in placed.fit.of(Untolerated)}
    for _, card, nodes in context.fleet.card_groups:
        if card.name and nodes & elsewhere and still_asked.accepts(card, doubt=True):
            still = untolerated(tainted, context.policy.tolerations_for(card.readings[0]))
            if (nodes & elsewhere) - NodeSet.union(tainted[taint] for taint in still):
                names.add(card.name)
    return sorted(names)
