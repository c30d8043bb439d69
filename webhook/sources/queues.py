"""The queues of Kueue, Volcano and KAI. Their status, which changes with every workload, is not kept."""

from webhook.queues import kai, volcano
from webhook.queues.cohorts import read_member
from webhook.queues.kueue import read_flavor, read_local_queue
from webhook.sources.source import Collection, Source

_KUEUE, _VERSIONS = "kueue.x-k8s.io", ("v1beta2", "v1beta1")

LOCAL_QUEUES = Collection(
    _KUEUE, _VERSIONS, "localqueues", "LocalQueue", ("spec.clusterQueue",), read_local_queue, namespaced=True
)
CLUSTER_QUEUES = Collection(
    _KUEUE,
    _VERSIONS,
    "clusterqueues",
    "ClusterQueue",
    ("spec.cohortName", "spec.cohort", "spec.resourceGroups"),
    read_member,
    namespaced=False,
)
COHORTS = Collection(
    _KUEUE,
    (*_VERSIONS, "v1alpha1"),
    "cohorts",
    "Cohort",
    ("spec.parentName", "spec.parent", "spec.resourceGroups"),
    read_member,
    namespaced=False,
)
FLAVORS = Collection(
    _KUEUE,
    _VERSIONS,
    "resourceflavors",
    "ResourceFlavor",
    ("spec.nodeLabels", "spec.nodeTaints", "spec.tolerations"),
    read_flavor,
    namespaced=False,
)
VOLCANO_QUEUES = Collection(
    "scheduling.volcano.sh",
    ("v1beta1",),
    "queues",
    "Queue",
    ("spec.capability",),
    volcano.read_capability,
    namespaced=False,
)
KAI_QUEUES = Collection(
    "scheduling.run.ai",
    ("v2",),
    "queues",
    "Queue",
    ("spec.parentQueue", "spec.resources.gpu.limit"),
    kai.read_queue,
    namespaced=False,
)
SOURCE = Source("queues", (LOCAL_QUEUES, CLUSTER_QUEUES, COHORTS, FLAVORS, VOLCANO_QUEUES, KAI_QUEUES))
