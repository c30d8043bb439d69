"""No node that the pod may use has enough of a resource."""

from webhook.engine.gpu_pod import GpuPod, Placed
from webhook.engine.messages.wording import Refusal
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.fleet.filters.devices import NoDevices
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.node_set import NodeSet
from webhook.gpus.sharing import CARD_LIMITS
from webhook.gpus.supply import device_noun
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE, format_short
from webhook.kube.selectors import Term
from webhook.kube.taints import untolerated
from webhook.text import counted, listed, quote
from webhook.workloads.annotations import MODELS


def not_offered(pod: GpuPod, name: str, known: NodeSet) -> Refusal:
    others = [other for other, nodes in pod.fleet.offering.items() if nodes & known]
    offer = "offer" if all(pod.fleet.offering[other] & pod.fleet.present for other in others) else "should offer"
    fix = f"Ask for what the nodes {offer}: {listed(others)}." if others else "Ask the platform team for GPU nodes."
    return Refusal(
        (f"it needs {format_short(pod.request.need[name])} {name}, and no node offers any", fix),
        pod.request_field(name),
    )


def too_small(placed: Placed, name: str, nodes: NodeSet) -> Refusal:
    pod = placed.pod
    fleet, index, need, placement = pod.fleet, pod.fleet.index, pod.request.need, pod.placement
    # A node that the pod may use is a more useful yardstick than a larger one that it may not.
    nodes = nodes - placed.fit.stopped_by(Untolerated) or nodes
    # A limit of single cards is the tighter one, so asking for the node's total would be refused again.
    for reason in placed.fit.of(Insufficient):
        if (tighter := CARD_LIMITS.get(reason.resource)) and tighter.resource == name and nodes <= reason.nodes:
            name = reason.resource
    best, resource = fleet.first(index.largest(name, nodes)), pod.policy.resources.get(name)
    closest = best.title
    have, wanted = format_short(index.amount(best, name)), format_short(need[name])
    own = pod.spec.constraints
    narrowed = bool(
        placement.unwanted or placement.forbidden or placement.pins or own.selector or own.terms or own.node_name
    )
    titles = fleet.titles(nodes) if narrowed else []
    kind = f"{' or '.join(titles)} node" if 0 < len(titles) <= 3 and "unlabelled" not in titles else "node"
    if per_card := CARD_LIMITS.get(name):
        field = pod.request_field(per_card.resource) if per_card.resource else pod.annotation_field(per_card.annotation)
        return Refusal(per_card.refusal(wanted, have, closest), field)
    if resource:
        lines = [f"it needs {wanted} {name} on one {kind}; the largest has {have}"]
    elif not index.amount(best, name):
        lines = [f"it needs {wanted} {name}, and no {kind} with enough GPUs has any"]
    else:
        lines = [f"it needs {wanted} {name} on one {kind}; of those with enough GPUs, {closest} has the most: {have}"]
    others = [r for r in placed.fit.of(Insufficient) if r.resource not in (name, "pods") and best.position in r.nodes]
    lines += [
        f"it also needs {format_short(other.amount)} {other.resource}, "
        f"and {closest} has {format_short(index.amount(best, other.resource))}"
        for other in others[:3]
    ]
    if resource and not resource.unit and need[name] > ONE:
        noun = device_noun(name, best.node, best.card)
        subject, limit = f"{wanted} {noun}s fit", counted(index.amount(best, name) // ONE, noun)
    else:
        subject, limit = "It fits", f"{have} {name}"
    fix, rule = _way_out(placed, subject, limit if index.amount(best, name) else "")
    return Refusal((*lines, fix), pod.request_field(name), rule)


def _way_out(placed: Placed, subject: str, limit: str) -> tuple[str, str]:
    pod = placed.pod
    fleet, index, placement = pod.fleet, pod.fleet.index, pod.placement
    less = f"for at most {limit}" if limit else "for none of it"
    large = fleet.present - placed.fit.stopped_by(Insufficient, NoDevices)
    if not large:
        spread = ", or spread the work over several pods" if subject != "It fits" else ""
        return f"Ask {less}{spread}." if limit else "Check the name, or remove the request.", ""
    permitted = large - placement.forbidden
    for clause, _ in placement.pins:
        permitted &= index.meeting_any(clause)
    if not permitted:
        rules = [rule.name for rule, f in placement.filters if not f.accepts(fleet.first(large).card)]
        rule = (rules or [step.rules[0] for step in placement.pins])[0]
        titles = listed(fleet.titles(large))
        return f"Rule {quote(rule)} keeps it off the nodes that are large enough ({titles}). Ask {less}.", rule
    if names := _other_models(placed, permitted):
        pinned = _without_models(pod).requirements != pod.spec.constraints.requirements
        where = f"{MODELS} in place of its selector" if pinned else MODELS
        return f"{subject} on: {listed(names)}. Ask for one of those in {where}, or {less}.", ""
    if outside := permitted - placed.fit.stopped_by(Untolerated):
        return (
            f"{subject} on {fleet.describe(outside)}, which it rules out. Widen its choice of nodes, or ask {less}.",
            "",
        )
    taint = next(reason.taint for reason in placed.fit.of(Untolerated) if reason.nodes & permitted)
    return f"The nodes that are large enough have the taint {taint}. Ask {less}.", ""


def _other_models(placed: Placed, permitted: NodeSet) -> list[str]:
    """Those that it would get by naming them, with the rest of its selector and annotations as they are."""
    pod = placed.pod
    index, still_asked = pod.fleet.index, CardFilter(None, pod.annotations.excluded, pod.annotations.min_memory)
    elsewhere, names = permitted & index.selected(_without_models(pod)), set()
    tainted = {reason.taint: reason.nodes for reason in placed.fit.of(Untolerated)}
    for _, card, nodes in pod.fleet.groups:
        if card.name and nodes & elsewhere and still_asked.accepts(card, doubt=True):
            still = untolerated(tainted, pod.policy.tolerations_for(card.readings[0]))
            if (nodes & elsewhere) - NodeSet.union(tainted[taint] for taint in still):
                names.add(card.name)
    return sorted(names)


def _without_models(pod: GpuPod) -> Constraints:
    catalogue, own = pod.policy.catalogue, pod.spec.constraints

    def rest(term: Term) -> Term:
        return tuple(r for r in term if r.key not in catalogue.labels and r.key not in catalogue.size_keys)

    terms = tuple(rest(term) for term in own.terms or () if term)
    return Constraints(rest(own.selector), terms if terms and all(terms) else None, (), own.node_name)
