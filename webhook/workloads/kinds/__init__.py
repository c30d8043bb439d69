"""Lists the kinds that we know and that the webhook is called on. Any other is searched by its structure alone."""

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
# The kinds' plural resource names, by API group.
WORKLOADS = {group: tuple(f"{kind.name.lower()}s" for kind in _ALL if kind.group == group) for group, _ in KINDS}
