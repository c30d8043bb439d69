"""What the cluster itself says of a pod or a workload, such as why it waits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.kube.fields import Json, dig, text_at

_TROUBLES = ("ReplicaFailure", "Suspended", "Failed")


class State(NamedTuple):
    """What holds for some pods, or with none for the workload."""

    reason: str
    message: str
    pods: Sequence[str] = ()


def troubles_of(workload: Json) -> Iterator[State]:
    for condition in dig(workload, "status", "conditions") or ():
        if condition["type"] in _TROUBLES and condition["status"] == "True":
            yield State(text_at(condition, "reason") or condition["type"], text_at(condition, "message"))


def states_of(pods: Sequence[Json]) -> list[State]:
    """Those that wait come first."""
    alike: dict[State, list[str]] = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: "nodeName" in pod["spec"]):
        alike[state_of(pod)._replace(pods=())].append(pod["metadata"]["name"])
    return [state._replace(pods=names) for state, names in alike.items()]


def state_of(pod: Json) -> State:
    names = [pod["metadata"]["name"]]
    if node := text_at(pod, "spec", "nodeName"):
        return State(text_at(pod, "status", "phase"), f"it is bound to node {node}", names)
    for condition in dig(pod, "status", "conditions") or ():
        if condition["type"] == "PodScheduled" and condition.get("message"):
            return State(text_at(condition, "reason"), condition["message"], names)
    return State("Pending", f"{text_at(pod, 'spec', 'schedulerName')} has said nothing of it; is it running?", names)
