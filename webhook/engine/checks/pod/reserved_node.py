"""Finds out whether a reservation is what keeps a pod from every node."""

from webhook.engine.additions import mutated
from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.engine.messages.advice import (
    other_cards,
)
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.fit import surely_stopped
from webhook.kube.pod import Constraints
from webhook.text import listed, quote


def check_reserved_node(placed: Placed) -> Finding | None:
    """Returns a finding if the pod could only use nodes that are reserved for others.

    The message names the reservation, and shows no way round it.
    """
    context, reserved_nodes = placed.context, placed.context.reserved
    if not reserved_nodes or context.pod.dormant or context.placement.impossible:
        return None
    free = context.without_reservations()
    mutation, own = mutated(free), context.pod.constraints
    if placed.mutation.constraints.is_contradictory() and not mutation.constraints.is_contradictory():
        # Its own selector asks for reserved nodes, which holds for nodes that are still to come too.
        terms = tuple(filter(None, mutation.constraints.matchable_terms)) or None
        names = [
            reservation.name
            for reservation in reserved_nodes.foreign
            if not Constraints(own.selector + reservation.nodes, terms).is_contradictory()
        ]
    elif placed.fit.verdict == "never":
        reasons = (r for r in free.fit(mutation).reasons if not isinstance(r, Untolerated))
        could_use = free.fleet.index.everything - surely_stopped(reasons)
        names = [name for name, nodes in reserved_nodes.by_reservation if nodes & could_use]
    else:
        return None
    if not names:
        return None
    what = f"names node {own.node_name}, which is" if own.node_name else "could only use nodes that are"
    others, condition = other_cards(context)
    fix = "Ask the platform team for GPUs."
    if others:
        fix = f"Ask for what the other nodes have: {listed(context.fleet.card_titles(others), 12)}{condition}."
    field = context.selector_field if own.node_name or own.selector or own.terms else context.pod.path
    return Finding("reserved-node", field, (f"{what} reserved for {listed(map(quote, names))}", fix))
