"""Finds the reason that leaves no node, and words it."""

from webhook.engine.context import Placed
from webhook.engine.messages.choice import impossible, not_selected
from webhook.engine.messages.devices import lacking_devices, no_devices
from webhook.engine.messages.size import not_offered, too_small
from webhook.engine.messages.wording import Refusal
from webhook.fleet.filters.launch import NotLaunched
from webhook.fleet.filters.node_affinity import NotSelected, NotSelectedByUs
from webhook.fleet.filters.policy import RuledOut
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.fit import stopped
from webhook.fleet.node_set import NodeSet
from webhook.kube.taints import untolerated
from webhook.text import listed
from webhook.workloads.metadata import MODELS


def why_it_never_fits(placed: Placed) -> Refusal:
    """Returns the refusal for the reason that leaves the pod no node.

    It takes the filters' reasons in the order in which an author thinks: GPUs, choice of nodes, size, and the rest.
    """
    context, fit = placed.context, placed.fit
    if context.placement.impossible:
        return impossible(context)
    if context.placement.devices and (refusal := no_devices(placed)):
        return refusal
    fleet, resources = context.fleet, context.policy.resources
    short = [reason for reason in fit.of(Insufficient) if not reason.doubt and reason.resource != "pods"]
    served = {reason.resource for reason in fit.of(Insufficient) if reason.doubt}
    gpus = [name for name in context.request.need if resources.get(name) and name not in served]
    known = offering = (fleet.certain - fleet.plugin_down) | fleet.repaired | fleet.launchable
    for name in gpus:
        if not known & fleet.index.at_least(name, 1):
            return not_offered(context, name, known)
        offering &= fleet.index.at_least(name, 1)
    offering -= stopped(reason for reason in fit.of(Insufficient) if reason.resource == "pods")
    # A toleration is poor advice where it only leads to a type that may not exist.
    offering = offering - ((fleet.launchable - fleet.certain) & fit.stopped_by(Untolerated)) or offering
    if context.placement.devices:
        offering -= lacking_devices(fit)
    offering = offering or known

    if not (nodes := offering - fit.stopped_by(RuledOut, NotSelected, NotSelectedByUs)):
        return not_selected(placed, offering, gpus)
    for size in sorted(short, key=lambda reason: not resources.get(reason.resource)):
        if nodes <= size.nodes:
            return too_small(placed, size.resource, nodes)
        nodes -= size.nodes
    for reason in fit.reasons:
        if not isinstance(reason, Insufficient | Untolerated | NotLaunched):
            if nodes <= reason.nodes:
                return Refusal(reason.refusal(fleet, nodes))
            nodes -= reason.nodes
    return _tainted(placed, nodes)


def _tainted(placed: Placed, nodes: NodeSet) -> Refusal:
    """Returns the refusal for nodes that are otherwise right, but have a taint or allow no pods."""
    context, candidate = placed.context, placed.context.fleet.first(nodes)
    taints = [reason.taint for reason in placed.fit.of(Untolerated) if candidate.position in reason.nodes]
    if not taints:
        lacks = {reason.resource for reason in placed.fit.of(Insufficient) if candidate.position in reason.nodes}
        if lacks == {"pods"}:
            return Refusal((f"{candidate.title} has the GPUs, but allows no pods",))
        return Refusal((f"{candidate.title} comes closest, but is not known to have all that it needs",))
    card = candidate.card
    if card.readings and not untolerated(taints, context.policy.tolerations_for(card.readings[0])):
        fix = f"Ask for it by name, with the annotation `{MODELS}: {card.name}`."
    else:
        fix = f"If the pod may use it, add the toleration {{key: {taints[0].key}, operator: Exists}}."
    return Refusal((f"{candidate.title} would take it, but has the taint {listed(map(str, taints))}", fix))
