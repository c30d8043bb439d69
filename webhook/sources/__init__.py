"""The kinds of cluster object that we read beside Nodes and Namespaces: one file for each source, in one list.

The watches, the RBAC rules, the snapshot and what `--nodes` reads all follow from that list.
"""

from webhook.sources import (
    cluster_autoscaler,
    daemonsets,
    dra,
    karpenter,
    queues,
    quotas,
    runtime_classes,
    training_runtimes,
    volumes,
)

SOURCES = (
    karpenter.SOURCE,
    cluster_autoscaler.SOURCE,
    dra.SOURCE,
    quotas.SOURCE,
    runtime_classes.SOURCE,
    volumes.SOURCE,
    daemonsets.SOURCE,
    queues.SOURCE,
    training_runtimes.SOURCE,
)
