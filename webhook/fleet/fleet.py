"""Presents a snapshot as one policy sees it: live nodes, node groups, and nodes that may come back."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

from webhook.fleet.candidates import LIVE, ORIGINS, REMEMBERED, REPAIRED, Candidate, KeepsTemplate, read_candidates
from webhook.fleet.devices import Devices, read_classes
from webhook.fleet.index import NodeIndex
from webhook.fleet.node_groups import Unknown, shown_autoscalers
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.fleet.scaled_groups import scaled_machine_groups
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.base import Card
from webhook.gpus.sharing.time_slicing import is_time_shared
from webhook.kube.node import Node
from webhook.policy.policy import Policy
from webhook.sources import SOURCES
from webhook.text import listed


class CardGroup(NamedTuple):
    """The candidates whose labels say the same about their cards."""

    labels: dict[str, str]
    card: Card
    nodes: NodeSet


class Unadvertised:
    """Finds what nodes have but do not show: the labels of a starting node, and resources that a scheme hides."""

    def __init__(self, candidates: Sequence[Candidate], policy: Policy) -> None:
        seen = [c for c in candidates if not c.origin.partial]
        names = {c.node.name for c in seen if c.origin is LIVE and c.gpus.is_starting()}
        starting = [c for c in seen if c.is_in_cluster and c.node.name in names]
        self.starting = NodeSet.of(c.position for c in starting)
        self.any_card = NodeSet.of(c.position for c in starting if not c.card.readings)  # no label names their card

        by_scheme = NodeSet.by_key((c.position, unlisted) for c in seen if (unlisted := c.gpus.unlisted()))
        self.unlisted = [(re.compile(each.pattern), each.doubt, nodes) for each, nodes in by_scheme.items()]
        # A unit is set for the whole cluster. Where nodes differ, the smallest refuses the fewest pods.
        sizes = sorted((pair for c in seen for pair in c.gpus.unit_sizes().items()), reverse=True)
        self.resources = policy.resources.with_unit_sizes(dict(sizes))


def has_gpus(node: Node, policy: Policy) -> bool:
    """Returns whether the node lists a GPU resource, even at zero, or has a label that can name a card."""
    lists_gpus = any(map(policy.resources.get, node.allocatable))
    return lists_gpus or not node.labels.keys().isdisjoint(policy.catalogue.labels)


def _inputs(snapshot: Snapshot, policy: Policy) -> object:
    """Returns all that the candidates are made of. Of the kinds that a tenant may write, it has only what counts."""
    kinds = [each for source in SOURCES if source.supplies_nodes for each in source.collections]
    supplied = [(snapshot.objects(each), snapshot.knows(each)) for each in kinds if not each.namespaced]
    summaries = shown_autoscalers(snapshot, policy), snapshot.startup_taints, snapshot.unread_suppliers, snapshot.stale
    return snapshot.nodes, snapshot.remembered, supplied, scaled_machine_groups(snapshot, policy), summaries


class Fleet:
    """The candidates of one snapshot under one policy, with their index and the sets that are often asked for."""

    def __init__(self, snapshot: Snapshot | None, policy: Policy, keeps: KeepsTemplate | None = None) -> None:
        self.given = snapshot is not None
        self.snapshot = snapshot = (snapshot or Snapshot()).without(policy.source.ignore_sources)
        self.policy = policy
        self.tables: dict[object, tuple[list[Any], Any]] = {}  # the cache of derived.py
        classes = read_classes(snapshot)
        candidates, autoscalers = read_candidates(snapshot, policy, classes, keeps)
        self.candidates, self.node_groups = candidates, [group for each in autoscalers for group in each.groups]
        self.index = NodeIndex(candidates, policy)
        self.unadvertised = Unadvertised(candidates, policy)
        self.devices = Devices(snapshot, policy, classes, candidates)

        self.by_origin = dict.fromkeys(ORIGINS, NO_NODES) | NodeSet.by_key((c.position, c.origin) for c in candidates)
        self.live = self.by_origin[LIVE]
        self.repaired, self.remembered = self.by_origin[REPAIRED], self.by_origin[REMEMBERED]
        # A pod that one of these takes is sure to fit.
        self.certain = NodeSet.union(nodes for origin, nodes in self.by_origin.items() if not origin.doubt)
        self.launchable = self.index.launches.everything  # the templates of Karpenter's NodePools
        self.stated_templates = self.index.partial - self.launchable  # those of all other node groups
        described = [(c.position, c.group) for c in self.candidates_in(self.index.described) if c.group]
        # The described templates, by what their autoscaler foresees, and by the label that a pod must select them by.
        self.by_foreseen_labels = NodeSet.by_key((p, g.foresees_label) for p, g in described if g.foresees_label)
        self.selected_by = NodeSet.by_key(
            (p, g.node_label[0]) for p, g in described if g.must_be_selected and g.node_label
        )
        self.plugin_down = self.where(lambda candidate: candidate.plugin_down)
        self.time_shared = self.where(lambda candidate: is_time_shared(candidate.node))

        by_labels = NodeSet.by_key((c.position, c.card_labels) for c in candidates)
        self.card_groups = [
            CardGroup(dict(labels), self.first(nodes).card, nodes) for labels, nodes in by_labels.items()
        ]
        self._by_title = dict(sorted(NodeSet.by_key((c.position, c.card.title) for c in candidates).items()))
        self.card_names = {reading for group in self.card_groups for reading in group.card.readings}
        names = sorted(name for name in self.index.resources if policy.resources.get(name))
        self.offering = {name: nodes for name in names if (nodes := self.index.at_least(name, 1))}  # by GPU resource
        with_model = self.with_card(lambda card: card.readings)
        self.gpu_nodes = NodeSet.union((self.plugin_down, self.devices.with_gpus, with_model, *self.offering.values()))

        labels, read_model = policy.catalogue.labels.values(), policy.catalogue.read
        self.labels_in_use = [label for label in labels if any(map(read_model, self.index.values(label.key)[0]))]
        keys = self.index.label_keys | {key for each in autoscalers for key in each.label_keys}
        # These are the model labels of the platforms that show on any node, even one without GPUs.
        self.platform_labels = [label for label in labels if any(key.startswith(tuple(label.platform)) for key in keys)]
        # These templates stand for types that we do not know, or name no model, so they may hold any card.
        unsure = (self.index.partial - self.certain) | self.index.described
        self.any_card = unsure & self.with_card(lambda card: not card.readings)
        self.unknown = Unknown(snapshot, policy, autoscalers, bool(self.any_card), bool(self.gpu_nodes))
        self.autoscaler = " and ".join(self.unknown.autoscalers)  # for messages; empty if none runs here
        self.known = bool(self.live) and not snapshot.stale  # the cluster has nodes, and our view of them is current
        for resource in ("cpu", "memory", "pods"):
            self.index.at_least(resource, 1)  # so that the first review does not pay for these

    def with_snapshot(self, snapshot: Snapshot) -> "Fleet":
        """Returns the fleet for a newer snapshot.

        It shares this one's index if nothing has changed that candidates are made of, as when only a quota has.
        """
        snapshot = snapshot.without(self.policy.source.ignore_sources)
        if not self.given or _inputs(snapshot, self.policy) != _inputs(self.snapshot, self.policy):
            return Fleet(snapshot, self.policy)
        fleet = copy(self)
        fleet.snapshot, fleet.tables = snapshot, self.tables.copy()
        return fleet

    @property
    def may_have_other_cards(self) -> bool:
        """Returns whether a pod might get a card that no candidate shows, now or later."""
        return bool(self.unknown.card or self.unadvertised.any_card or not self.known)

    def candidates_in(self, nodes: NodeSet) -> Iterator[Candidate]:
        """Returns the candidates in the set, in the order of their positions."""
        return map(self.candidates.__getitem__, nodes)

    def first(self, nodes: NodeSet) -> Candidate:
        """Returns the candidate with the lowest position in a set, which must not be empty."""
        return self.candidates[nodes.first]

    def where(self, test: Callable[[Candidate], object]) -> NodeSet:
        """Returns the candidates that pass the test."""
        return NodeSet.of(candidate.position for candidate in self.candidates if test(candidate))

    def with_card(self, test: Callable[[Card], object]) -> NodeSet:
        """Returns the candidates whose card passes the test."""
        return NodeSet.union(group.nodes for group in self.card_groups if test(group.card))

    def without_card(self, test: Callable[[Card], object]) -> NodeSet:
        """Returns the candidates whose card fails the test, apart from the templates that may hold any card."""
        return self.index.everything - self.with_card(test) - self.any_card

    def card_titles(self, nodes: NodeSet) -> list[str]:
        """Returns the titles of these candidates' cards, sorted and each once."""
        return [title for title, holders in self._by_title.items() if holders & nodes]

    def names(self, nodes: NodeSet) -> str:
        """Returns the names of these candidates for a message. A long list is cut short."""
        return listed(dict.fromkeys(candidate.name for candidate in self.candidates_in(nodes)), 3)

    def describe(self, nodes: NodeSet) -> str:
        """Returns what a message calls the first of these candidates."""
        return self.first(nodes).title
