"""Finds the step at which no node is left."""

from webhook.engine.annotations import MODELS
from webhook.engine.messages.choice import impossible, not_selected
from webhook.engine.messages.size import not_offered, too_small
from webhook.engine.messages.wording import Shortfall
from webhook.engine.pod import Placed
from webhook.fleet.index import NodeSet, first
from webhook.text import listed


def explain_shortfall(placed: Placed) -> Shortfall:
    """Narrows the fleet step by step, GPUs first, and reports the step that leaves no node."""
    pod = placed.pod
    fleet, index = pod.fleet, pod.fleet.index
    need = {name: amount for name, amount in pod.demand.need.items() if name not in fleet.snapshot.dra_resources}
    if pod.plan.impossible:
        return impossible(pod)
    gpus = [name for name in need if pod.policy.resources.get(name)]
    known = (fleet.present & ~fleet.ailing) | fleet.repaired
    for name in gpus:
        if not known & fleet.offering.get(name, 0):
            return not_offered(pod, name, known)
    offering = known & index.holding(dict.fromkeys(gpus, 1))
    chosen = index.selected(placed.constraints) & ~(pod.plan.unwanted | pod.plan.forbidden)
    nodes = chosen & (offering or known)
    if not nodes:
        return not_selected(placed, offering or known, gpus)
    for name in [*gpus, *(name for name in need if name not in gpus)]:
        enough = nodes & index.at_least(name, need[name])
        if not enough:
            return too_small(placed, name, nodes, name in gpus)
        nodes = enough
    return _tainted(placed, nodes)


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
