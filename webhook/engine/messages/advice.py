"""Finds what a refusal may offer in place of what the pod asks for. A pod that takes the offer must be admitted."""

from webhook.engine.additions import add_rule_settings, add_tolerations, mutated, resource_tolerations
from webhook.engine.context import GpuPodContext
from webhook.engine.placement.allowed_cards import own_filter, rule_filter
from webhook.fleet.node_set import NodeSet
from webhook.gpus.sharing.mig import slice_size
from webhook.kube.pod import Constraints
from webhook.kube.quantity import format_short
from webhook.kube.selectors import Term
from webhook.kube.taints import untolerated
from webhook.text import listed


def within_pins(context: GpuPodContext, nodes: NodeSet) -> NodeSet:
    """Returns those of the nodes that meet what the rules' `set` requires."""
    for clause, _ in context.placement.pins:
        nodes &= context.fleet.index.meeting_any(clause)
    return nodes


def open_nodes(context: GpuPodContext, by_name: bool = False) -> NodeSet:
    """Returns the sure GPU candidates that no rule, reservation or taint closes to the pod, whatever it asks for.

    With `by_name`, the pod also has the tolerations that it would get by naming a node's model.
    """
    fleet, policy = context.fleet, context.policy
    mutation = mutated(context, (add_tolerations, add_rule_settings))
    offered = {name: resource for name in fleet.offering if (resource := policy.resources.get(name))}
    taints = untolerated(fleet.index.taints, (*mutation.constraints.tolerations, *resource_tolerations(fleet, offered)))
    placement = context.placement
    nodes = within_pins(context, (fleet.certain & fleet.gpu_nodes) - placement.forbidden - placement.shared)
    for _, card, holders in fleet.card_groups:
        tolerations = policy.tolerations_for(card.readings[0]) if by_name and card.readings else ()
        nodes -= holders & NodeSet.union(fleet.index.taints[taint] for taint in untolerated(taints, tolerations))
    return nodes


def with_its_gpus(context: GpuPodContext, nodes: NodeSet) -> NodeSet:
    """Returns those of the nodes that offer each GPU resource that the pod needs, however little of it."""
    for name in context.request.need.keys() & context.request.gpus.keys():
        nodes &= context.fleet.index.at_least(name, 1)
    return nodes


def with_room(context: GpuPodContext, nodes: NodeSet) -> NodeSet:
    """Returns those of the nodes that are large enough for the pod."""
    for name, amount in context.request.need.items():
        nodes &= context.fleet.index.at_least(name, amount)
    return nodes


def other_cards(context: GpuPodContext) -> tuple[NodeSet, str]:
    """Returns the nodes whose cards the pod could have by naming them, and the words that must follow their list.

    The words are "" if the pod needs no other change. Otherwise they say how small it must be, or to drop its selector.
    """
    fleet, index = context.fleet, context.fleet.index
    nodes = with_its_gpus(context, open_nodes(context, by_name=True))
    selected = nodes & index.selected(without_models(context))
    if roomy := with_room(context, selected):
        return roomy, ""
    unselected = ", without its own choice of nodes"
    if roomy := with_room(context, nodes):
        return roomy, unselected
    if not nodes:
        return nodes, ""
    best = fleet.first(index.largest(next(iter(context.request.gpus)), selected or nodes))
    amounts = ((name, index.amount(best, name), needed) for name, needed in context.request.need.items())
    sizes = listed((f"{format_short(has)} {name}" for name, has, needed in amounts if has < needed), 3)
    return NodeSet.of([best.position]), f", with at most {sizes} on one{'' if selected else unselected}"


def without_models(context: GpuPodContext) -> Constraints:
    """Returns the pod's choice of nodes, without what it says of a card's model or size."""
    catalogue, own = context.policy.catalogue, context.pod.constraints

    def rest(term: Term) -> Term:
        return tuple(r for r in term if r.key not in catalogue.labels and r.key not in catalogue.size_keys)

    terms = tuple(rest(term) for term in own.terms or () if term)
    return Constraints(rest(own.selector), terms if terms and all(terms) else None, (), own.node_name)


def or_a_slice(context: GpuPodContext, fix: str) -> str:
    """Returns the fix, followed by an offer of the MIG slices that the pod could have, if there are any."""
    fleet, own = context.fleet, own_filter(context.annotations)
    sizes = {name: size for name in fleet.offering if name not in context.request.gpus and (size := slice_size(name))}
    if not sizes:
        return fix
    # A slice of a card that is too large for a rule may itself be small enough.
    filters = [rule_filter(rule) for rule, _ in context.placement.filters]
    usable = open_nodes(context.under_rules(context.placement.rules, restrict=False))
    found = []
    for name, size in sorted(sizes.items(), key=lambda item: -item[1]):
        nodes = fleet.offering[name] & usable
        slices = (group.card._replace(memory=(size, size)) for group in fleet.card_groups if group.nodes & nodes)
        if any(own.accepts(card, doubt=True) and all(f.accepts(card) for f in filters) for card in slices):
            found.append(name)
    return f"{fix} Or ask for a MIG slice: {listed(found, 4)}." if found else fix
