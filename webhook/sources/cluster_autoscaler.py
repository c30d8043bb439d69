"""cluster-autoscaler, which shows itself by its status ConfigMap, in whichever namespace it runs."""

from webhook.sources.source import Collection, Source

CLUSTER_AUTOSCALER = "cluster-autoscaler"

STATUS = Collection(
    "", ("v1",), "configmaps", "ConfigMap", (), lambda _: True, namespaced=True, name="cluster-autoscaler-status"
)
SOURCE = Source(CLUSTER_AUTOSCALER, (STATUS,), supplies_nodes=True)
