"""Selects the nodes whose card no model label names: by instance type, by a key that ends in the model, or by name."""

from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.gpus.catalogue import Models
from webhook.gpus.identify import LISTED, identify
from webhook.gpus.instance_types import INSTANCE_TYPE, instance_type, instance_types
from webhook.kube.selectors import HOSTNAME, NODE_NAME, Clause, Requirement, Term, matches

Labels = dict[str, str]


def instance_types_of(models: Models, fleet: Fleet) -> list[Labels]:
    """Returns a label for each instance type with one of these models, on the clouds whose GPU types the fleet has."""
    clouds = {machine.cloud for name in fleet.index.values(INSTANCE_TYPE)[0] if (machine := instance_type(name))}
    read = fleet.policy.catalogue.read
    machines = [m for m in instance_types().values() if m.cloud in clouds]
    wanted = {name for name in {m.model for m in machines} if frozenset() < read(name) <= models}
    return [{INSTANCE_TYPE: m.name} for m in machines if m.model in wanted]


def bans_without_labels(
    banned: Models, by_label: Term, spared: list[Labels], rejected: list[Labels], fleet: Fleet
) -> list[Requirement]:
    """Returns requirements that keep a pod off the banned cards that `by_label` misses.

    `rejected` has the labels of the nodes to avoid, and `spared` those of the nodes that must stay open.
    """
    catalogue = fleet.policy.catalogue
    missed = [labels for labels in rejected if not by_label or matches(by_label, labels)]

    def needs_type(labels: Labels) -> bool:
        by_rest = identify({key: value for key, value in labels.items() if key != INSTANCE_TYPE}, catalogue)
        return INSTANCE_TYPE in labels and by_rest.readings[:1] != identify(labels, catalogue).readings[:1]

    found = []
    # Where one node shows its model by its type alone, so will those that come later.
    if any(needs_type(group.labels) for group in fleet.card_groups):
        types = {labels.get(INSTANCE_TYPE) for labels in (*instance_types_of(banned, fleet), *missed)}
        if types := types - {None, *(labels.get(INSTANCE_TYPE) for labels in spared)}:
            found.append(Requirement(INSTANCE_TYPE, "NotIn", tuple(sorted(map(str, types)))))
    keys = {key for labels in missed for key in labels if key.startswith(catalogue.keyed)}.difference(*spared)
    named = (key for key in sorted(keys) if any(r <= banned for r in identify({key: ""}, catalogue).readings))
    found += (Requirement(key, "NotIn", ("",)) for key in named)
    missed = [labels for labels in missed if not found or matches(tuple(found), labels)]
    if lists := {labels[LISTED] for labels in missed if LISTED in labels} - {labels.get(LISTED) for labels in spared}:
        found.append(Requirement(LISTED, "NotIn", tuple(sorted(lists))))
    return found


def by_node_name(nodes: NodeSet, operator: str, fleet: Fleet) -> Clause:
    """Returns a clause that selects these live nodes with "In", or avoids them with "NotIn".

    It uses the hostname label where that will do, because matchFields takes one name at a time.
    """
    named = [candidate.node for candidate in fleet.candidates_in(nodes)]
    by_label = Requirement(HOSTNAME, "In", tuple(node.labels.get(HOSTNAME, "") for node in named))
    if fleet.index.meeting(by_label) & fleet.live == nodes:
        return ((by_label._replace(operator=operator),),)
    each = tuple(Requirement(NODE_NAME, operator, (node.name,)) for node in named)
    return (each,) if operator == "NotIn" else tuple((requirement,) for requirement in each)


def selectable(clause: Clause, fleet: Fleet) -> Clause:
    """Returns the clause with real node labels in place of the stand-ins that a node's signature has.

    A key that ends in the model is tested for presence, and cards that a device plugin lists become host names.
    """

    def on_labels(requirement: Requirement) -> Requirement:
        key, operator, values = requirement
        present = operator in ("In", "Exists")
        if key.startswith(fleet.policy.catalogue.keyed):
            return Requirement(key, "Exists" if present else "DoesNotExist")
        if key != LISTED:
            return requirement
        groups = (g for g in fleet.card_groups if LISTED in g.labels and (not values or g.labels[LISTED] in values))
        hosts = {c.node.labels.get(HOSTNAME, c.node.name) for group in groups for c in fleet.candidates_in(group.nodes)}
        return Requirement(HOSTNAME, "In" if present else "NotIn", tuple(sorted(hosts)))

    return tuple(tuple(map(on_labels, term)) for term in clause)
