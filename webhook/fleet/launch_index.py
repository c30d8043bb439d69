"""Answers "which NodePool templates can have this label?", whose value may be chosen at launch or come later."""

from collections.abc import Mapping
from typing import NamedTuple

from webhook.autoscalers.karpenter.labels import OTHER_GROUPS, UNKNOWN_PROVIDER, is_rewritten
from webhook.autoscalers.karpenter.node_groups import LaunchTemplate
from webhook.fleet.late_labels import LateLabels
from webhook.fleet.node_set import NO_NODES, Ladder, NodeSet, label_ladder
from webhook.kube.label_values import ABSENT, ANY, Values


class Match(NamedTuple):
    """The templates that can have a label, at each of two moments."""

    running: NodeSet  # a node of these templates may come to have such a label
    launched: NodeSet  # Karpenter would launch one with it


class _Label(NamedTuple):
    """What the templates say of one label key."""

    fixed: dict[str, NodeSet]  # the templates that have one value for good, by that value
    labelled: NodeSet  # all of those
    numbers: Ladder  # those whose value is a whole number
    others: dict[tuple[Values, Values], NodeSet]  # the other templates, by the values that they allow and offer


class LaunchIndex:
    """Finds Karpenter's templates by their labels. It is given them by their positions among the candidates."""

    def __init__(self, templates: Mapping[int, LaunchTemplate], late: LateLabels) -> None:
        self._late = late
        self._launches = launches = {position: template.launch for position, template in templates.items()}
        self.any_gpu = NodeSet.of(position for position, template in templates.items() if template.any_gpu)
        self.by_obstacle = NodeSet.by_key((p, each.obstacle) for p, each in templates.items() if each.obstacle)
        self.everything = NodeSet.of(launches)
        self.by_provider = NodeSet.by_key((position, launch.pool.provider) for position, launch in launches.items())
        self._keys = {key for each in launches.values() for key in (*each.labels, *each.chosen, *each.unset)}
        self._keys |= OTHER_GROUPS
        self._labels: dict[str, _Label] = {}  # built on first use, and only for those keys
        self._overlaid = NodeSet.by_key((p, name) for p, launch in launches.items() for name in launch.overlaid)

    def counting(self, resource: str) -> NodeSet:
        """Returns the templates on which Karpenter may count a resource that it does not know by itself."""
        return self._overlaid.get(resource, NO_NODES) | self.by_provider.get(UNKNOWN_PROVIDER, NO_NODES)

    def matching(self, key: str, wanted: Values) -> Match:
        """Returns the templates on which a label can have one of the wanted values. `key` must be the stable key."""
        running, launched = self._by_pool(key, wanted)
        if running != launched:
            running = launched | (running - self._late.contradicted(key, wanted))
        return Match(running, launched)

    def _by_pool(self, key: str, wanted: Values) -> Match:
        """Returns the match by what the pools say, as if a label that comes after boot could have any value."""
        if key not in self._keys:
            knowing = (nodes for provider, nodes in self.by_provider.items() if provider.knows(key))
            possible = self.everything if wanted.overlaps(ANY) else NO_NODES
            return Match(possible, possible if wanted.overlaps(ABSENT) else possible & NodeSet.union(knowing))
        fixed, labelled, numbers, others = self._labels.get(key) or self._label(key)
        if wanted.listed is not None:
            running = NodeSet.union([fixed[value] for value in fixed.keys() & wanted.listed])
        else:
            bounded = wanted.least is not None or wanted.most is not None
            running = numbers.between(wanted.least, wanted.most) if bounded else labelled
            running -= NodeSet.union([fixed[value] for value in fixed.keys() & wanted.excluded])
        launched = running
        for (allowed, offered), nodes in others.items():
            if wanted.overlaps(offered):
                running, launched = running | nodes, launched | nodes
            elif allowed is not offered and wanted.overlaps(allowed):
                running |= nodes
        return Match(running, launched)

    def _label(self, key: str) -> _Label:
        """Builds, keeps and returns the table for one label key."""
        launches = self._launches.items()
        settled = {} if is_rewritten(key) else {p: each.labels[key] for p, each in launches if key in each.labels}
        others = ((p, (each.allows(key), each.offers(key))) for p, each in launches if p not in settled)
        fixed = NodeSet.by_key(settled.items())
        self._labels[key] = _Label(fixed, NodeSet.of(settled), label_ladder(fixed), NodeSet.by_key(others))
        return self._labels[key]
