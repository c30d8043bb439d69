"""The kinds that we know, which are those that the webhook is called on. Any other is searched by shape alone."""

from webhook.workloads.kinds import argo, kserve, kubeflow, kubernetes, leader_worker_set, ray, spark, trainer, volcano
from webhook.workloads.kinds.kind import Kind

_ALL = (
    *kubernetes.BUILT_IN,
    *volcano.KINDS,
    *kubeflow.KINDS,
    *trainer.KINDS,
    *ray.KINDS,
    kubernetes.JOB_SET,
    *leader_worker_set.KINDS,
    *argo.KINDS,
    *kserve.KINDS,
    Kind("serving.knative.dev", "Service"),
    *spark.KINDS,
)
KINDS = {(kind.group, kind.name): kind for kind in _ALL}
# Resources by API group.
WORKLOADS = {group: tuple(kind.resource for kind in _ALL if kind.group == group) for group, _ in KINDS}
