"""Reads each container's count of a GPU that is time-sliced on every node that the pod fits."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import Placed
from webhook.gpus.resources import NVIDIA_GPU
from webhook.gpus.supply import is_replica
from webhook.kube.quantity import ONE


def check_shared_count(placed: Placed) -> Iterator[Finding]:
    pod, nodes = placed.pod, placed.fit.nodes
    only_shared = nodes and nodes <= pod.fleet.time_shared
    shared = {name for name in pod.request.gpus if is_replica(name) or (only_shared and name == NVIDIA_GPU)}
    for container in pod.spec.containers if shared else ():
        for name, amount in container.amounts.items():
            if name in shared and (count := amount // ONE) > 1:
                lines = (
                    f"{count} {name} are replicas of a shared card here, not {count} cards",
                    "They give no more compute than one, and some nodes reject the pod. Ask for 1, or for whole cards.",
                )
                yield Finding("shared-gpu-count", container.field(name), lines)
