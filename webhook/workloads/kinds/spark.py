"""The Spark operator's kinds."""

from webhook.workloads.kinds.kind import Kind, Pods, one, replicas

KINDS = (
    Kind(
        "sparkoperator.k8s.io",
        "SparkApplication",
        (Pods("spec.driver", one), Pods("spec.executor", replicas("instances"))),
    ),
)
