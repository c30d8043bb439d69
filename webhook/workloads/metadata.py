"""Names our annotations, and the labels that a pod has though its template does not."""

from webhook.kube.fields import Json, dig, text_at

PREFIX = "gpu-policy/"
MODELS = PREFIX + "models"
EXCLUDE = PREFIX + "exclude-models"
PREFER = PREFIX + "prefer-models"
MIN_MEMORY = PREFIX + "min-gpu-memory"
WHOLE_CARDS = PREFIX + "whole-cards"
KEYS = (MODELS, EXCLUDE, PREFER, MIN_MEMORY, WHOLE_CARDS)  # those that an author writes
APPLIED = PREFIX + "applied"
WARNINGS = PREFIX + "warnings"
RECORDS = (APPLIED, WARNINGS)  # those that we write. Anyone can write them too, so no verdict depends on them
PACK = PREFIX + "pack"  # a label, on the pods that are drawn to each other
UNFORESEEN = "?"  # no label has this value, so no selector names it
_JOB_NAME = ("job-name", "batch.kubernetes.io/job-name")
_JOB = (*_JOB_NAME, "controller-uid", "batch.kubernetes.io/controller-uid")
PER_POD_LABELS = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index")  # no two pods share a value
_BY_KIND = {
    "Deployment": ("pod-template-hash",),
    "StatefulSet": ("controller-revision-hash", *PER_POD_LABELS),
    "DaemonSet": ("controller-revision-hash", "pod-template-generation"),
    "Job": _JOB,
    "CronJob": _JOB,
}
_OPERATORS = (
    "kubeflow.org",
    "ray.io",
    "k8s.io",
    "kubernetes.io",
    "volcano.sh",
    "argoproj.io",
    "kserve.io",
    "knative.dev",
)


def labels_added_by_kubernetes(workload: Json) -> dict[str, str]:
    """Returns the labels that a built-in controller puts on each pod. A value may be UNFORESEEN."""
    kind = text_at(workload, "kind")
    if dig(workload, "spec", "manualSelector"):
        return {}
    added = dict.fromkeys(_BY_KIND.get(kind, ()), UNFORESEEN)
    if kind == "Job" and (name := text_at(workload, "metadata", "name")):
        added.update(dict.fromkeys(_JOB_NAME, name))
    return added


def operator_may_add(key: str) -> bool:
    """Returns whether an operator or a built-in controller may put a label with this key on a pod."""
    return key.rpartition("/")[0].endswith(_OPERATORS) or any(key in keys for keys in _BY_KIND.values())
