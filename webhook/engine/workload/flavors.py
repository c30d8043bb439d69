"""Finds where a Kueue queue leads: to another cluster, or to flavors whose cards a pod may or may not have."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.engine.context import GpuPodContext
from webhook.engine.placement.allowed_cards import CardFilter
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.identify import identify, signature
from webhook.kube.selectors import equalities
from webhook.policy.policy import Rule
from webhook.queues.cohorts import CohortMember
from webhook.queues.kueue import MULTIKUEUE, Flavor
from webhook.sources.queues import ADMISSION_CHECKS, CLUSTER_QUEUES, FLAVORS, LOCAL_QUEUES, TOPOLOGIES
from webhook.sources.queues import SOURCE as QUEUES
from webhook.text import listed, quote
from webhook.workloads.templates import Template


class Barred(NamedTuple):
    """The cards of a flavor, and the rules that forbid them all."""

    cards: str  # their titles, for a message
    rules: tuple[Rule, ...]
    certain: bool  # if False, a node with the flavor's labels and another card may yet come


def may_send_elsewhere(template: Template, snapshot: Snapshot) -> bool:
    """Returns whether the template's queue hands its workloads to MultiKueue, or may do so without our seeing it."""
    if QUEUES.name in snapshot.failing:
        return True
    local = snapshot.objects(LOCAL_QUEUES).get(f"{template.namespace}/{template.queue}")
    if not (local and (queue := snapshot.objects(CLUSTER_QUEUES).get(local.cluster_queue))):
        return False
    if_unseen = "" if snapshot.knows(ADMISSION_CHECKS) else MULTIKUEUE
    return any(
        snapshot.objects(ADMISSION_CHECKS).get(check, if_unseen) == MULTIKUEUE for check in queue.admission_checks
    )


def flavors_of(queue: CohortMember, snapshot: Snapshot) -> dict[str, Flavor]:
    """Returns those of a ClusterQueue's flavors that exist, each with what is known of its topology."""
    found = {}
    for name in (name for group in queue.groups for name in group.flavors):
        if flavor := snapshot.objects(FLAVORS).get(name):
            if flavor.topology:
                flavor = flavor._replace(levels=snapshot.objects(TOPOLOGIES).get(flavor.topology))
            elif not snapshot.has_all_fields(FLAVORS, name):
                flavor = flavor._replace(topology=None)
            found[name] = flavor
    return found


def is_complete(fleet: Fleet) -> bool:
    """Returns whether the fleet shows every card that the cluster has or may get."""
    return fleet.known and not (fleet.unknown.card or fleet.snapshot.unread_suppliers)


def reserved_by(context: GpuPodContext, flavor: Flavor) -> str:
    """Returns the quoted names of others' reservations if they hold all of a flavor's GPU nodes, or else ""."""
    if not context.reserved:
        return ""
    nodes = context.fleet.index.meeting_all(equalities(flavor.node_labels)) & context.fleet.gpu_nodes
    holding = {name: reserved for name, reserved in context.reserved.by_reservation if reserved & nodes}
    return listed(map(quote, holding)) if nodes <= NodeSet.union(holding.values()) else ""


def barred_by(fleet: Fleet, flavor: Flavor, filters: Sequence[tuple[Rule, CardFilter]]) -> Barred | None:
    """Returns the flavor's cards and the rules that forbid them all, or None if the pod may have one."""
    if not filters or not flavor.node_labels:
        return None
    catalogue = fleet.policy.catalogue
    named = identify(signature(flavor.node_labels, catalogue), catalogue)
    nodes = fleet.index.meeting_all(equalities(flavor.node_labels)) & fleet.gpu_nodes
    by_labels = [named] if named.readings else []
    by_nodes = [group.card for group in fleet.card_groups if group.nodes & nodes]
    # No node is launched for a label that its group does not foresee, though one might get it later.
    launched = nodes & fleet.index.labelled_at_launch(flavor.node_labels)
    at_launch = [group.card for group in fleet.card_groups if group.nodes & launched]
    for cards, certain in ((by_labels, True), (by_nodes, is_complete(fleet)), (at_launch, False)):
        rules = [next((rule for rule, f in filters if not f.accepts(card, doubt=True)), None) for card in cards]
        if rules and all(rules):
            titles = listed(sorted(card.title for card in cards), 3)
            return Barred(titles, tuple(dict.fromkeys(filter(None, rules))), certain)
    return None
