"""Finds the nodes on which a pod that asks for cards would get less, and writes the affinity that keeps it off them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.dra.extended_resources import served_gpus
from webhook.engine.annotations import Annotations
from webhook.engine.placement.without_labels import by_node_name
from webhook.fleet.derived import derived_from
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.sharing import SIGNS_OF_SHARING
from webhook.gpus.supply import DRIVER_LABELS, counts_cards
from webhook.kube.selectors import Clause, Requirement
from webhook.policy.policy import Rule
from webhook.text import quote
from webhook.workloads.metadata import WHOLE_CARDS

# Where no label states that a node shares its cards, one whose key has such a word may still set it apart, and later
# nodes like it too. They are tried in this order. Any other label, such as a zone, would do so only by chance.
_TELLING_WORDS = ("shar", "replicas", "mig.", "device-plugin", "hami", "pool", "group", "gpu.product", "gpu", "type")


class Sharing(NamedTuple):
    """The candidates that offer some resources which count cards, by what one of those is there."""

    whole: NodeSet = NO_NODES
    shared: NodeSet = NO_NODES  # a replica, a share or a slice
    repeating: NodeSet = NO_NODES  # those of `shared` on which several may be parts of the same card


class WholeCards(NamedTuple):
    """What it takes to give a pod whole cards."""

    rule: str  # the rule that calls for them, or "" if only the pod's annotation does
    shared: NodeSet  # the nodes that it must keep off
    clauses: tuple[Clause, ...]  # these keep it off them

    @property
    def cause(self) -> str:
        """Returns a clause for a message that says who wants whole cards."""
        return describe_cause(self.rule)


def describe_cause(rule: str) -> str:
    """Returns a clause that says that this rule wants whole cards, or for "" that the annotation does."""
    return f"rule {quote(rule)} gives it whole cards" if rule else f"{WHOLE_CARDS} asks for whole cards"


def wanted_by(annotations: Annotations, rules: Sequence[Rule]) -> str | None:
    """Returns the first rule that calls for whole cards, "" if only the annotation does, or None if nothing does."""
    return next((rule.name for rule in rules if rule.source.whole_cards), "" if annotations.whole_cards else None)


@derived_from()
def sharing_by_resource(fleet: Fleet) -> dict[str, Sharing]:
    """Returns how the candidates give out each resource whose name promises cards."""
    by_dra, found = served_gpus(fleet.devices.classes), {}
    for name, offering in fleet.offering.items():
        if not counts_cards(name, fleet.policy.resources.get(name)):
            continue
        served = by_dra.get(name, {})
        sharers = [
            each
            for each in fleet.candidates_in(offering)
            if each.gpus.shares(name)
            or (name in each.served and not all(product.is_whole for product in served[each.node.name].products))
        ]
        shared = NodeSet.of(each.position for each in sharers)
        shared |= _templates_like(shared, offering, fleet)
        different = NodeSet.of(each.position for each in sharers if each.gpus.gives_different_cards())
        # A template that stands for a pool's shared cards may advertise any amount, and is proof of neither.
        open_ended = (each for each in fleet.candidates_in(offering) if each.template and each.template.shares_cards)
        whole = offering - shared - NodeSet.of(each.position for each in open_ended)
        found[name] = Sharing(whole, shared, shared - different)
    return found


def _templates_like(shared: NodeSet, offering: NodeSet, fleet: Fleet) -> NodeSet:
    """Returns the templates of the node groups of which every node that we have seen shares its cards.

    An autoscaler expects whole cards of them, and would add one node after another for a pod that can use none.
    """
    seen, groups = offering - fleet.index.partial, set()
    for group in fleet.node_groups:
        if group.node_label:
            key, value = group.node_label
            members = fleet.index.values(key)[0].get(value, NO_NODES) & seen
            if members and members <= shared:
                groups.add(group)
    return fleet.where(lambda candidate: candidate.group in groups) if groups else NO_NODES


def sharing_of(resources: Iterable[str], fleet: Fleet) -> Sharing:
    """Returns how the candidates give out these resources together. One that is shared makes the node shared."""
    table = sharing_by_resource(fleet)
    each = [table[name] for name in resources if name in table]
    if len(each) == 1:
        return each[0]
    whole, shared, repeating = (NodeSet.union(one[field] for one in each) for field in range(len(Sharing._fields)))
    return Sharing(whole - shared, shared, repeating)


def keep_whole(resources: Sequence[str], rule: str, fleet: Fleet) -> WholeCards:
    """Returns the nodes that share these resources, and the clauses that keep a pod off them and off no other.

    The clauses only rule labels out, so a node that comes later stays open unless it shows that it shares its cards.
    """
    whole, shared, _ = sharing_of(resources, fleet)
    index = fleet.index
    bans = [ban for ban in _standing_bans(resources, fleet) if whole <= index.meeting(ban, certain=True)]
    left = shared & index.meeting_all(tuple(bans), certain=True)
    for key in _telling_keys(fleet) if left else ():
        by_value = index.values(key)[0]
        if values := sorted(value for value, nodes in by_value.items() if nodes & left and not nodes & whole):
            bans.append(Requirement(key, "NotIn", tuple(values)))
            left -= NodeSet.union(by_value[value] for value in values)
            if not left:
                break
    clauses: list[Clause] = [(tuple(bans),)] if bans else []
    names = (candidate.node.name for candidate in fleet.candidates_in(left) if candidate.is_in_cluster)
    if unlabelled := NodeSet.union(map(index.named, names)) & fleet.live:
        clauses.append(by_node_name(unlabelled, "NotIn", fleet))
    return WholeCards(rule, shared, tuple(clauses))


def _standing_bans(resources: Sequence[str], fleet: Fleet) -> Iterator[Requirement]:
    """Yields a ban for each label by which a node of this cluster says, or may come to say, that it shares cards."""
    if not any(name.startswith("nvidia.com/") for name in resources):
        return
    # The driver's labels may come with any new node, except on a platform that shares cards under labels of its own.
    has_own_labels = any(label.domains for label in fleet.platform_labels)
    for prefix, ban in SIGNS_OF_SHARING:
        in_use = any(key.startswith(prefix) for key in fleet.index.label_keys)
        if in_use or not fleet.known or (prefix.startswith(DRIVER_LABELS) and not has_own_labels):
            yield ban


def may_be_our_ban(requirement: Requirement) -> bool:
    """Returns whether `keep_whole` could have written this requirement on a label."""
    is_telling = any(word in requirement.key.lower() for word in _TELLING_WORDS)
    return is_telling and requirement.operator in ("NotIn", "DoesNotExist")


def _telling_keys(fleet: Fleet) -> list[str]:
    """Returns the fleet's label keys that may set apart the nodes which share their cards, the likeliest first."""
    keys = sorted(fleet.index.label_keys)
    return list(dict.fromkeys(key for word in _TELLING_WORDS for key in keys if word in key.lower()))
