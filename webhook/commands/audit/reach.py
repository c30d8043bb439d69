"""Works out where a pod can go, in a form in which two wordings of the same choice are equal."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.engine.engine import Engine
from webhook.engine.placement.mutation import Mutation
from webhook.engine.verdict import Verdict
from webhook.fleet.fit import run_filters, stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NodeSet
from webhook.kube.pod import Constraints
from webhook.kube.selectors import Requirement, Term, describe_clause
from webhook.text import counted, listed
from webhook.workloads.metadata import RECORDS
from webhook.workloads.pod import Pod


class Reach(NamedTuple):
    """The nodes that a pod can go to, and all that is written into the pod to steer it."""

    nodes: NodeSet  # live ones only, which have the same positions under every policy
    constraints: Constraints
    preferences: list[Term]
    settings: dict[str, str]


def reach_of(engine: Engine, pod: Pod, verdict: Verdict) -> Reach | None:
    """Returns where the pod can go once the verdict's patch is applied. An empty verdict gives the pod as it stands.

    Returns None if the pod could not be read, or if only its resources are known.
    """
    if pod.resources_only or pod.unread:
        return None
    info, mutation = engine.as_scheduled(pod, verdict), verdict.mutation or Mutation(pod)
    info.ruled_out = info.reserved = ()  # only what is written into the pod steers it
    settings = {"schedulerName": pod.scheduler_name or "default-scheduler", "runtimeClassName": pod.runtime_class_name}
    settings["activeDeadlineSeconds"] = str(pod.active_deadline_seconds or "")
    settings["pack"] = "true" if pod.pod_affinity.is_packed or mutation.pod_preferences else ""
    settings.update({name: str(value) for name, value in mutation.fields.items()})
    annotations = {**pod.annotations, **mutation.annotations}
    settings.update({f"annotation {key}": value for key, value in annotations.items() if key not in RECORDS})
    preferences = [*pod.preferences, *(term for _, term in mutation.preferences)]
    return Reach(engine.fleet.live - stopped(run_filters(engine.fleet, info)), info.constraints, preferences, settings)


def differences(fleet: Fleet, old: Reach, new: Reach) -> Iterator[str]:
    """Yields a phrase for each difference between the old reach and the new one."""
    if old.nodes or new.nodes:
        if lost := old.nodes - new.nodes:
            kept = old.nodes & new.nodes
            keeps = f"; keeps {_nodes(fleet, kept)}" if kept else ""
            yield f"loses {_nodes(fleet, lost)}{keeps}"
        if gained := new.nodes - old.nodes:
            yield f"gains {_nodes(fleet, gained)}"
        before, after = (_preferred(fleet, reach.preferences, new.nodes) for reach in (old, new))
        if before != after:
            was, now = (
                ", then ".join(listed(fleet.card_titles(s)) for s in sets) or "no card" for sets in (before, after)
            )
            yield f"prefers {now} (was {was})"
    else:  # no node of today takes it, so only the words can be compared
        was_said, now_said = _wording(old), _wording(new)
        yield from (f"no longer {words}" for key, words in was_said.items() if key not in now_said)
        yield from (f"now {words}" for key, words in now_said.items() if key not in was_said)
    for name in sorted(old.settings.keys() | new.settings.keys()):
        if (was := old.settings.get(name) or "unset") != (now := new.settings.get(name) or "unset"):
            yield f"{name} is {now} (was {was})"


def _nodes(fleet: Fleet, nodes: NodeSet) -> str:
    """Returns the names of one or two nodes, or the number of more, followed by their cards."""
    count = len(nodes)
    which = fleet.names(nodes) if count <= 2 else counted(count, "node")
    return f"{which} ({listed(fleet.card_titles(nodes), 4)})"


def _preferred(fleet: Fleet, terms: list[Term], among: NodeSet) -> list[NodeSet]:
    """Returns the nodes that each term prefers. A term that prefers none or all changes nothing, and is left out."""
    return [nodes for term in terms if (nodes := fleet.index.meeting_all(term) & among) and nodes != among]


def alternatives_of(constraints: Constraints) -> frozenset[frozenset[Requirement]]:
    """Returns the sets of requirements of which a node must meet one, by selector and affinity, in no order."""
    return frozenset(frozenset(constraints.selector + term) for term in constraints.matchable_terms)


def _wording(reach: Reach) -> dict[object, str]:
    """Returns a phrase for each toleration, requirement and preference, under a key by which two can be compared."""
    own = reach.constraints
    said: dict[object, str] = {toleration: f"tolerates {toleration}" for toleration in own.tolerations}
    if own.selector or own.terms is not None:
        said[alternatives_of(own)] = f"requires {describe_clause(own.matchable_terms, common=own.selector)}"
    return said | {term: f"prefers {describe_clause((term,))}" for term in reach.preferences}
