"""Reads what the cluster itself says of a pod or a workload, such as why it waits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.kube.fields import Json, dig, text_at

_TROUBLES = ("ReplicaFailure", "Suspended", "Failed")


class State(NamedTuple):
    """A reason and a message that hold for the named pods, or for the workload itself if none is named."""

    reason: str
    message: str
    pods: Sequence[str] = ()


def troubles_of(workload: Json) -> Iterator[State]:
    """Yields the workload's conditions which say that it has failed, is suspended or cannot make its pods."""
    for condition in dig(workload, "status", "conditions") or ():
        if condition["type"] in _TROUBLES and condition["status"] == "True":
            yield State(text_at(condition, "reason") or condition["type"], text_at(condition, "message"))


def states_of(pods: Sequence[Json]) -> list[State]:
    """Returns the pods' distinct states, each with the names of its pods. Those of waiting pods come first."""
    alike: dict[State, list[str]] = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: "nodeName" in pod["spec"]):
        alike[state_of(pod)._replace(pods=())].append(pod["metadata"]["name"])
    return [state._replace(pods=names) for state, names in alike.items()]


def state_of(pod: Json) -> State:
    """Returns which node the pod is bound to, or else what its scheduler says of it."""
    names = [pod["metadata"]["name"]]
    if node := text_at(pod, "spec", "nodeName"):
        return State(text_at(pod, "status", "phase"), f"it is bound to node {node}", names)
    for condition in dig(pod, "status", "conditions") or ():
        if condition["type"] == "PodScheduled" and condition.get("message"):
            return State(text_at(condition, "reason"), condition["message"], names)
    return State("Pending", f"{text_at(pod, 'spec', 'schedulerName')} has said nothing of it; is it running?", names)
