"""Reads nodeSelector, required node affinity and the requests as Karpenter does, before it launches a node.

It knows less than the scheduler: a node that it launched for another pod may still take this one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.autoscalers.karpenter.ignored import why_ignored
from webhook.autoscalers.karpenter.labels import by_key, stable
from webhook.fleet.candidates import Candidate
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet
from webhook.fleet.launch_index import Match
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.gpus.instance_types import VENDOR_RESOURCES
from webhook.gpus.sharing import CARD_LIMITS
from webhook.kube.label_values import Values
from webhook.kube.selectors import HOSTNAME, NODE_NAME, equalities
from webhook.text import shorten
from webhook.workloads.metadata import MODELS

_COUNTED = frozenset({"cpu", "memory", "ephemeral-storage", "pods", *VENDOR_RESOURCES.values()})
_COUNTED_PREFIXES = ("vpc.amazonaws.com/", "aws.amazon.com/neuron")


@dataclass(slots=True)
class NotLaunched(Reason):
    """Its autoscaler would not launch the node for this pod. It is always a doubt, which says what is lacking."""

    by_host_name: bool = False  # because the pod selects nodes by their names

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return f"would not be launched: {self.doubt}"


class NoValueLeft(Reason):
    """The pod's requirements on one label can each be met by the pool, but not all by one value."""

    def describe(self, fleet: Fleet, candidate: Candidate) -> str:
        """Returns the reason in a few words, for the candidate's row in `explain`."""
        return "no value that the pool allows meets all that it requires of one label"


def filter_launch(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields the reasons why Karpenter would not launch a template's node for the pod."""
    if not fleet.launchable or info.constraints.node_name:
        return
    if not fleet.index.assumed_to_match(info.constraints):
        yield from _by_labels(fleet, info)
    for name in info.requests:
        if name not in _COUNTED and name not in CARD_LIMITS and not name.startswith(_COUNTED_PREFIXES):
            doubt, fix = f"it knows of no type with {shorten(name)}", "A NodeOverlay can tell it which types have that."
            yield NotLaunched(fleet.launchable - fleet.index.launches.counting(name), fix=fix, doubt=doubt)
    for obstacle, nodes in fleet.index.launches.by_obstacle.items():
        yield NotLaunched(nodes, doubt=obstacle)


def _by_labels(fleet: Fleet, info: PodInfo) -> Iterator[Reason]:
    """Yields those reasons that come from the pod's nodeSelector and required node affinity."""
    constraints = info.stored_constraints
    launches, selected = fleet.index.launches, by_key(constraints.selector)
    unknown: dict[str, NodeSet] = {}  # for each key, the templates that have it only after boot

    def narrowed(match: Match, wanted: dict[str, Values]) -> Match:
        """Returns the part of `match` that can have the wanted labels, and notes late labels in `unknown`."""
        running, launched = match
        for key, values in wanted.items():
            found = launches.matching(key, values)
            running, launched = running & found.running, launched & found.launched
            if not running:
                break
            if found.launched != found.running:
                unknown[key] = unknown.get(key, NO_NODES) | (running - found.launched)
        return Match(running, launched)

    common = narrowed(Match(launches.everything, launches.everything), selected)
    running = launched = NO_NODES
    for term in constraints.matchable_terms:
        # A selector's entry is one value, so it can stand beside the term's expressions on the same key.
        shared = {key: selected[key].single for r in term if (key := stable(r.key)) in selected} if selected else {}
        found = narrowed(common, by_key((*term, *equalities({k: v or "" for k, v in shared.items()}))))
        running, launched = running | found.running, launched | found.launched

    yield NoValueLeft((launches.everything - running) & fleet.index.selected(constraints))
    if any(r.key in (HOSTNAME, NODE_NAME) for r in constraints.requirements):
        doubt, fix = "it ignores a pod that selects nodes by name", f"Remove {HOSTNAME} and matchFields from the pod."
        yield NotLaunched(launches.everything, by_host_name=True, fix=fix, doubt=doubt)
    for provider, nodes in launches.by_provider.items():
        if ignored := why_ignored(constraints.requirements, provider):
            yield NotLaunched(nodes, fix=ignored.fix, doubt=ignored.why)
    left = running - launched
    for key, nodes in unknown.items():
        if nodes & left:
            doubt = f"it does not know that a node will have the label {shorten(key)}"
            fix = f"Select on a label that the NodePool states, or ask for a card with the annotation {MODELS}."
            yield NotLaunched(nodes & left, fix=fix, doubt=doubt)
            left -= nodes
