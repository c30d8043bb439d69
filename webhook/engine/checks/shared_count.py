"""Reads each container's count of a GPU that is time-sliced on every node that the pod fits."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.pod import Placed
from webhook.gpus.resources import NVIDIA_GPU
from webhook.kube.quantity import ONE


def check_shared_count(placed: Placed) -> Iterator[Finding]:
    pod, nodes = placed.pod, placed.fit.nodes
    only_shared = nodes and not nodes & ~pod.fleet.time_shared
    for name in (name for name in pod.demand.gpus if name.endswith(".shared") or (only_shared and name == NVIDIA_GPU)):
        for container in pod.containers:
            if (count := container.amounts.get(name, 0) // ONE) > 1:
                lines = (
                    f"{count} {name} are replicas of a shared card here, not {count} cards",
                    "They give no more compute than one, and some nodes reject the pod. Ask for 1, or for whole cards.",
                )
                yield Finding("shared-gpu-count", container.field(name), lines)
