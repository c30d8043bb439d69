"""Where a pod can go, in a form in which two wordings of the same choice are equal."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.engine.annotations import APPLIED
from webhook.engine.engine import Engine, Verdict
from webhook.engine.placement.additions import Draft
from webhook.engine.pod import read_demand
from webhook.fleet.fleet import Fleet
from webhook.fleet.index import NodeSet, positions
from webhook.kube.fields import mapping, text_at
from webhook.kube.pod import Constraints, read_constraints, read_containers, read_preferences
from webhook.kube.selectors import Requirement, Term, describe_clause
from webhook.text import counted, listed
from webhook.workloads.templates import Template

_DEFAULTS = {"schedulerName": "default-scheduler", "runtimeClassName": ""}


class Placement(NamedTuple):
    nodes: NodeSet  # live ones only, which have the same positions under every policy
    constraints: Constraints
    preferences: list[Term]
    settings: dict[str, str]


def placement_of(engine: Engine, template: Template, verdict: Verdict) -> Placement:
    """An empty verdict gives the pod as it stands. Raises MalformedField."""
    spec, path, index = template.spec, template.path, engine.fleet.index
    draft = verdict.draft or Draft(template, read_constraints(spec, path))
    demand = (
        verdict.pod.demand
        if verdict.pod
        else read_demand(template, read_containers(spec, path), engine.policy.resources)
    )
    constraints = draft.constraints
    nodes = index.selected(constraints) & index.tolerated(constraints.tolerations, bound=bool(constraints.node_name))
    annotations = mapping(template.metadata or {}, "annotations", template.metadata_path) | draft.annotations
    settings = {name: draft.fields.get(name) or text_at(spec, name) or usual for name, usual in _DEFAULTS.items()}
    settings.update({f"annotation {key}": text_at(annotations, key) for key in annotations if key != APPLIED})
    preferences = read_preferences(spec, path) + [term for _, term in draft.preferences]
    return Placement(
        nodes & index.holding(demand.need if demand else {}) & engine.fleet.live, constraints, preferences, settings
    )


def differences(fleet: Fleet, old: Placement, new: Placement) -> Iterator[str]:
    if old.nodes or new.nodes:
        if lost := old.nodes & ~new.nodes:
            yield f"loses {_nodes(fleet, lost)}" + (
                f"; keeps {_nodes(fleet, kept)}" if (kept := old.nodes & new.nodes) else ""
            )
        if gained := new.nodes & ~old.nodes:
            yield f"gains {_nodes(fleet, gained)}"
        before, after = (_preferred(fleet, placement.preferences, new.nodes) for placement in (old, new))
        if before != after:
            was, now = (", then ".join(listed(fleet.titles(s)) for s in sets) or "no card" for sets in (before, after))
            yield f"prefers {now} (was {was})"
    else:  # no node of today takes it, so only the words can be compared
        was_said, now_said = _wording(old), _wording(new)
        yield from (f"no longer {words}" for key, words in was_said.items() if key not in now_said)
        yield from (f"now {words}" for key, words in now_said.items() if key not in was_said)
    for name in sorted(old.settings.keys() | new.settings.keys()):
        if (was := old.settings.get(name) or "unset") != (now := new.settings.get(name) or "unset"):
            yield f"{name} is {now} (was {was})"


def _nodes(fleet: Fleet, nodes: NodeSet) -> str:
    count = nodes.bit_count()
    which = (
        listed(fleet.index.nodes[position].name for position in positions(nodes))
        if count <= 2
        else counted(count, "node")
    )
    return f"{which} ({listed(fleet.titles(nodes), 4)})"


def _preferred(fleet: Fleet, terms: list[Term], among: NodeSet) -> list[NodeSet]:
    """A preference for none of the nodes, or for all, changes nothing."""
    return [nodes for term in terms if (nodes := fleet.index.meeting_all(term) & among) not in (0, among)]


def ways_of(constraints: Constraints) -> frozenset[frozenset[Requirement]]:
    """Its selector and affinity, in no order."""
    return frozenset(map(frozenset, constraints.alternatives()))


def _wording(placement: Placement) -> dict[object, str]:
    own = placement.constraints
    said: dict[object, str] = {toleration: f"tolerates {toleration}" for toleration in own.tolerations}
    if own.selector or own.terms is not None:
        said[ways_of(own)] = f"requires {describe_clause(own.alternatives())}"
    return said | {term: f"prefers {describe_clause((term,))}" for term in placement.preferences}
