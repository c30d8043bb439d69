"""No node that the pod may use has enough of a resource."""

from webhook.engine.annotations import MODELS
from webhook.engine.messages.wording import Shortfall
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.engine.pod import GpuPod, Placed
from webhook.fleet.index import NodeSet, first
from webhook.gpus.resources import ACK_COUNT, ACK_MEMORY, NVIDIA_SHARED
from webhook.gpus.supply import CARDS_TO_SHARE, MEMORY_OF_ONE_CARD, SHARE_OF_ONE_CARD
from webhook.kube.pod import Constraints
from webhook.kube.quantity import ONE, format_short
from webhook.kube.selectors import Term
from webhook.text import counted, listed, quote


def not_offered(pod: GpuPod, name: str, known: NodeSet) -> Shortfall:
    others = [other for other, nodes in pod.fleet.offering.items() if nodes & known]
    offer = "offer" if all(pod.fleet.offering[other] & pod.fleet.present for other in others) else "should offer"
    fix = f"Ask for what the nodes {offer}: {listed(others)}." if others else "Ask the platform team for GPU nodes."
    return Shortfall(
        (f"it needs {format_short(pod.demand.need[name])} {name}, and no node offers any", fix), pod.request_field(name)
    )


def too_small(placed: Placed, name: str, nodes: NodeSet, is_gpu: bool) -> Shortfall:
    pod = placed.pod
    fleet, index, need, plan = pod.fleet, pod.fleet.index, pod.demand.need, pod.plan
    # A node that the pod may use is a more useful yardstick than a larger one that it may not.
    nodes = nodes & index.tolerated(placed.constraints.tolerations) or nodes
    best = index.largest(name, nodes)
    position, closest = first(best), fleet.describe(best)
    have, wanted = format_short(index.amount(position, name)), format_short(need[name])
    own = pod.constraints
    narrowed = bool(plan.unwanted or plan.forbidden or plan.pins or own.selector or own.terms or own.node_name)
    titles = fleet.titles(nodes) if narrowed else []
    kind = f"{' or '.join(titles)} node" if 0 < len(titles) <= 3 and "unlabelled" not in titles else "node"
    if name in (SHARE_OF_ONE_CARD, CARDS_TO_SHARE):
        lines = [f"it needs {wanted} {name}; the most is {have}, on {closest}"]
        return Shortfall(
            (*lines, f"Ask for less, or change the number of cards in the pod's label {ACK_COUNT}."),
            pod.request_field(ACK_MEMORY),
        )
    if name == MEMORY_OF_ONE_CARD:
        lines = [f"it needs {wanted} MiB of one card; the most is {have}, on {closest}", f"Ask for at most {have}."]
        return Shortfall(tuple(lines), pod.annotation("gpu-memory"))
    if is_gpu:
        lines = [f"it needs {wanted} {name} on one {kind}; the largest has {have}"]
    elif not index.amount(position, name):
        lines = [f"it needs {wanted} {name}, and no {kind} with enough GPUs has any"]
    else:
        lines = [f"it needs {wanted} {name} on one {kind}; of those with enough GPUs, {closest} has the most: {have}"]
    lines += [
        f"it also needs {format_short(amount)} {other}, and {closest} has {format_short(offered)}"
        for other, amount in need.items()
        if other != name and (offered := index.amount(position, other)) < amount
    ][:3]
    resource = pod.policy.resources.get(name)
    if resource and not resource.unit and need[name] > ONE:
        sliced = "/mig-" in name or fleet.cards[position].sliced
        noun = (
            "slice" if sliced else "replica" if name == NVIDIA_SHARED or fleet.time_shared >> position & 1 else "card"
        )
        subject, limit = f"{wanted} {noun}s fit", counted(index.amount(position, name) // ONE, noun)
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
        spread = ", or spread the work over several pods" if subject != "It fits" else ""
        return f"Ask {less}{spread}." if limit else "Check the name, or remove the request.", ""
    permitted = large & ~plan.forbidden
    for clause, _ in plan.pins:
        permitted &= index.meeting_any(clause)
    if not permitted:
        rules = [rule.name for rule, f in plan.filters if not f.accepts(fleet.cards[first(large)])]
        rule = (rules or [step.rules[0] for step in plan.pins])[0]
        titles = listed(fleet.titles(large))
        return f"Rule {quote(rule)} keeps it off the nodes that are large enough ({titles}). Ask {less}.", rule
    if names := _other_models(placed, permitted):
        pinned = _without_models(pod).alternatives() != pod.constraints.alternatives()
        where = f"{MODELS} in place of its selector" if pinned else MODELS
        return f"{subject} on: {listed(names)}. Ask for one of those in {where}, or {less}.", ""
    if outside := permitted & index.tolerated(placed.constraints.tolerations):
        return (
            f"{subject} on {fleet.describe(outside)}, which it rules out. Widen its choice of nodes, or ask {less}.",
            "",
        )
    taint = next(taint for taint, nodes in index.blocking(placed.constraints.tolerations) if nodes & permitted)
    return f"The nodes that are large enough have the taint {taint}. Ask {less}.", ""


def _other_models(placed: Placed, permitted: NodeSet) -> list[str]:
    """Those that it would get by naming them, with the rest of its selector and annotations as they are."""
    pod = placed.pod
    index, still_asked = pod.fleet.index, CardFilter(None, pod.wishes.excluded, pod.wishes.min_memory)
    elsewhere, names = permitted & index.selected(_without_models(pod)), set()
    for _, card, nodes in pod.fleet.groups:
        if card.name and nodes & elsewhere and still_asked.accepts(card, doubt=True):
            tolerations = placed.constraints.tolerations + pod.policy.tolerations_for(card.readings[0])
            if nodes & elsewhere & index.tolerated(tolerations):
                names.add(card.name)
    return sorted(names)


def _without_models(pod: GpuPod) -> Constraints:
    catalogue, own = pod.policy.catalogue, pod.constraints

    def rest(term: Term) -> Term:
        return tuple(r for r in term if r.key not in catalogue.labels and r.key not in catalogue.size_keys)

    terms = tuple(rest(term) for term in own.terms or () if term)
    return Constraints(rest(own.selector), terms if terms and all(terms) else None, (), own.node_name)
