"""Reads Kubeflow Trainer's runtimes, which say whether a TrainJob is a gang, and what it gets where it sets nothing."""

from dataclasses import dataclass

from webhook.kube.fields import Json, dig, text_at
from webhook.sources.source import Collection, Source

_NODE = "node"  # the name of the job that trains, and of its container
_POLICY_FIELDS = ("torch", "jax", "mpi", "numNodes")
_JOBS = "spec.template.spec.replicatedJobs"
_CONTAINERS = "template.spec.template.spec.containers"


@dataclass(frozen=True, slots=True)
class TrainingRuntime:
    """What a runtime gives to a TrainJob. The limits and requests are those of the container that trains."""

    gang: bool
    sizes_only_launcher: bool  # as under MPI: a TrainJob's resourcesPerNode goes to one pod, and not to its nodes
    num_nodes: int
    limits: tuple[tuple[str, str], ...]
    requests: tuple[tuple[str, str], ...]


def _item_named_node(parent: object, path: str) -> object:
    """Returns the item named "node" in the list at this dotted path, or None."""
    items = dig(parent, *path.split("."))
    return next((item for item in items if dig(item, "name") == _NODE), None) if isinstance(items, list) else None


def _amounts(container: object, side: str) -> tuple[tuple[str, str], ...]:
    """Returns the container's "limits" or "requests" as sorted pairs of a resource's name and its quantity."""
    amounts = dig(container, "resources", side)
    return tuple((name, text_at(amounts, name)) for name in sorted(amounts)) if isinstance(amounts, dict) else ()


def _read(obj: Json) -> TrainingRuntime:
    torch, jax, mpi, nodes = (dig(obj, "spec", "mlPolicy", key) for key in _POLICY_FIELDS)
    container = _item_named_node(_item_named_node(obj, _JOBS), _CONTAINERS)
    return TrainingRuntime(
        gang=jax is not None or (torch is not None and dig(torch, "elasticPolicy") is None),
        sizes_only_launcher=mpi is not None and dig(mpi, "runLauncherAsNode") is not True,
        num_nodes=nodes if isinstance(nodes, int) else 1,
        limits=_amounts(container, "limits"),
        requests=_amounts(container, "requests"),
    )


def _collection(kind: str, namespaced: bool) -> Collection[TrainingRuntime]:
    fields = (
        *(f"spec.mlPolicy.{key}" for key in _POLICY_FIELDS),
        f"{_JOBS}.name",
        f"{_JOBS}.{_CONTAINERS}.name",
        f"{_JOBS}.{_CONTAINERS}.resources",
    )
    resource = f"{kind.lower()}s"
    return Collection("trainer.kubeflow.org", ("v1alpha1",), resource, kind, fields, _read, namespaced=namespaced)


RUNTIMES = _collection("TrainingRuntime", namespaced=True)
CLUSTER_RUNTIMES = _collection("ClusterTrainingRuntime", namespaced=False)
SOURCE = Source("training-runtimes", (RUNTIMES, CLUSTER_RUNTIMES))
