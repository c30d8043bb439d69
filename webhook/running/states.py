"""Reads what the cluster itself says of a pod or a workload, such as why it waits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.kube.fields import Json, text_at
from webhook.running.census import scheduler_of
from webhook.running.signals import condition_of, is_true
from webhook.running.usage import failure_of

_TROUBLES = ("ReplicaFailure", "Suspended", "Failed")
_BOUND = "it is bound to node"


class State(NamedTuple):
    """A reason and a message that hold for the named pods, or for the workload itself if none is named."""

    reason: str
    message: str
    pods: Sequence[str] = ()


def troubles_of(workload: Json) -> Iterator[State]:
    """Yields the workload's conditions which say that it has failed, is suspended or cannot make its pods."""
    for kind in _TROUBLES:
        if is_true(workload, kind):
            condition = condition_of(workload, kind)
            yield State(text_at(condition, "reason") or kind, text_at(condition, "message"))


def merged(states: Iterable[State]) -> list[State]:
    """Returns the pods' distinct states, each with the names of its pods. Those of waiting pods come first."""
    alike: dict[State, list[str]] = defaultdict(list)
    for state in sorted(states, key=lambda state: state.message.startswith(_BOUND)):
        alike[state._replace(pods=())] += state.pods
    return [state._replace(pods=names) for state, names in alike.items()]


def state_of(pod: Json) -> State:
    """Returns which node the pod is bound to, or else what its scheduler says of it."""
    names, condition = [text_at(pod, "metadata", "name")], condition_of(pod, "PodScheduled")
    if node := text_at(pod, "spec", "nodeName"):
        return State(failure_of(pod) or text_at(pod, "status", "phase"), f"{_BOUND} {node}", names)
    if message := text_at(condition, "message"):
        return State(text_at(condition, "reason"), message, names)
    return State("Pending", f"{scheduler_of(pod)} has said nothing of it; is it running?", names)
