"""Lists the sources: the kinds of cluster object that we read beside Nodes and Namespaces. Each has one file.

The watches, the RBAC rules, the snapshot and what `--nodes` reads all follow from this list.
"""

from webhook.sources import (
    cluster_api,
    cluster_autoscaler,
    compute_classes,
    daemonsets,
    dra,
    karpenter,
    openshift,
    priority_classes,
    queues,
    quotas,
    runtime_classes,
    storage_classes,
    training_runtimes,
    volumes,
)

SOURCES = (
    karpenter.SOURCE,
    cluster_autoscaler.SOURCE,
    compute_classes.SOURCE,
    cluster_api.SOURCE,
    openshift.SOURCE,
    dra.SOURCE,
    quotas.SOURCE,
    runtime_classes.SOURCE,
    priority_classes.SOURCE,
    volumes.SOURCE,
    storage_classes.SOURCE,
    daemonsets.SOURCE,
    queues.SOURCE,
    training_runtimes.SOURCE,
)
