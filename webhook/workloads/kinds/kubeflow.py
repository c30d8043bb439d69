"""Describes Kubeflow's training operators and notebooks."""

from collections.abc import Sequence

from webhook.kube.fields import Json, dig
from webhook.workloads.kinds.kind import Count, Kind, Pods, all_pods, number, one, replicas, together

_TORCH_ROLES = Pods("spec.pytorchReplicaSpecs.*", replicas(count=together))


def _torch_world(obj: Json, counts: Sequence[Count]) -> int:
    """Returns the least pods that a PyTorchJob needs at once: all, or an elastic job's minimum. 0 means unknown."""
    if not counts or len(counts) != len(obj["spec"]["pytorchReplicaSpecs"]):
        return 0  # a role that was not read could make up the number
    everyone = all_pods(obj, counts)
    elastic = dig(obj, "spec", "elasticPolicy")
    if elastic is None:
        # Without a Master the workers get no address and no rank, and may run in turn.
        return everyone if any(role.lower() == "master" for role in obj["spec"]["pytorchReplicaSpecs"]) else 0
    workers = number(obj, "spec.pytorchReplicaSpecs.Worker.replicas", 1)
    return min(everyone, number(elastic, "minReplicas", number(elastic, "maxReplicas", workers)))


def _job(name: str, specs: str, kueue_opt_in: bool = True) -> Kind:
    return Kind("kubeflow.org", name, (Pods(f"spec.{specs}.*"),), queued_whole=True, kueue_opt_in=kueue_opt_in)


KINDS = (
    Kind("kubeflow.org", "PyTorchJob", (_TORCH_ROLES,), _torch_world, queued_whole=True, kueue_opt_in=True),
    _job("TFJob", "tfReplicaSpecs"),
    _job("MPIJob", "mpiReplicaSpecs", kueue_opt_in=False),
    _job("XGBoostJob", "xgbReplicaSpecs"),
    _job("PaddleJob", "paddleReplicaSpecs"),
    _job("JAXJob", "jaxReplicaSpecs"),
    Kind("kubeflow.org", "Notebook", (Pods("spec", one),)),
)
