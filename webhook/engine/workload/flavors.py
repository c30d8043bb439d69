"""Which cards a Kueue flavor leads to, and whether a pod may have any of them."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.engine.context import GpuPodContext
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.identify import identify, signature
from webhook.kube.selectors import equalities
from webhook.policy.policy import Rule
from webhook.queues.kueue import Flavor
from webhook.text import listed, quote


class Barred(NamedTuple):
    cards: str
    rules: tuple[Rule, ...]
    certain: bool  # else a node with the flavor's labels and another card may yet come


def is_complete(fleet: Fleet) -> bool:
    return fleet.known and not (fleet.unknown.card or fleet.snapshot.unread_suppliers)


def reserved_by(context: GpuPodContext, flavor: Flavor) -> str:
    """The reservations of others that hold all of a flavor's GPU nodes, if they do."""
    nodes = context.fleet.index.meeting_all(equalities(flavor.node_labels)) & context.fleet.gpu_nodes
    holding = {
        name: reserved
        for name, reserved in (context.reserved.by_reservation if context.reserved else ())
        if reserved & nodes
    }
    return listed(map(quote, holding)) if nodes <= NodeSet.union(holding.values()) else ""


def barred_by(fleet: Fleet, flavor: Flavor, filters: Sequence[tuple[Rule, CardFilter]]) -> Barred | None:
    if not filters or not flavor.node_labels:
        return None
    catalogue = fleet.policy.catalogue
    named = identify(signature(flavor.node_labels, catalogue), catalogue)
    nodes = fleet.index.meeting_all(equalities(flavor.node_labels)) & fleet.gpu_nodes
    for cards, certain in (
        ([named] if named.readings else [], True),
        ([group.card for group in fleet.groups if group.nodes & nodes], is_complete(fleet)),
    ):
        rules = [next((rule for rule, f in filters if not f.accepts(card, doubt=True)), None) for card in cards]
        if rules and all(rules):
            return Barred(
                listed(sorted(card.title for card in cards), 3), tuple(dict.fromkeys(filter(None, rules))), certain
            )
    return None
