"""Reads the queues of Kueue, Volcano and KAI. Their usage, which changes with every workload, is not kept."""

from webhook.queues import kai, volcano
from webhook.queues.cohorts import read_cohort_member
from webhook.queues.kueue import read_admission_check, read_flavor, read_local_queue, read_topology
from webhook.sources.source import Collection, Source

# Each of these is an API group and its versions.
_KUEUE = "kueue.x-k8s.io", ("v1beta2", "v1beta1")
_KUEUE_OR_ALPHA = "kueue.x-k8s.io", ("v1beta2", "v1beta1", "v1alpha1")
_VOLCANO = "scheduling.volcano.sh", ("v1beta1",)
_KAI = "scheduling.run.ai", ("v2",)

_QUEUE_FIELDS = (
    "spec.cohortName",
    "spec.cohort",
    "spec.resourceGroups",
    "spec.admissionChecks",
    "spec.admissionChecksStrategy",
    "spec.namespaceSelector",
    "spec.stopPolicy",
)
_COHORT_FIELDS = ("spec.parentName", "spec.parent", "spec.resourceGroups")
_FLAVOR_FIELDS = ("spec.nodeLabels", "spec.nodeTaints", "spec.tolerations", "spec.topologyName")
_KAI_FIELDS = (
    "spec.parentQueue",
    *(f"spec.resources.{r}.{cap}" for r in ("gpu", "cpu", "memory") for cap in ("limit", "quota")),
)

# Those at revision 2 have fields whose absence means something, and that an older snapshot left out.
LOCAL_QUEUES = Collection(
    *_KUEUE, "localqueues", "LocalQueue", ("spec.clusterQueue", "spec.stopPolicy"), read_local_queue, namespaced=True
)
CLUSTER_QUEUES = Collection(
    *_KUEUE, "clusterqueues", "ClusterQueue", _QUEUE_FIELDS, read_cohort_member, namespaced=False, revision=2
)
COHORTS = Collection(*_KUEUE_OR_ALPHA, "cohorts", "Cohort", _COHORT_FIELDS, read_cohort_member, namespaced=False)
FLAVORS = Collection(
    *_KUEUE, "resourceflavors", "ResourceFlavor", _FLAVOR_FIELDS, read_flavor, namespaced=False, revision=2
)
TOPOLOGIES = Collection(*_KUEUE_OR_ALPHA, "topologies", "Topology", ("spec.levels",), read_topology, namespaced=False)
ADMISSION_CHECKS = Collection(
    *_KUEUE, "admissionchecks", "AdmissionCheck", ("spec.controllerName",), read_admission_check, namespaced=False
)
VOLCANO_QUEUES = Collection(
    *_VOLCANO, "queues", "Queue", ("spec.capability", "status.state"), volcano.read_queue, namespaced=False
)
KAI_QUEUES = Collection(*_KAI, "queues", "Queue", _KAI_FIELDS, kai.read_queue, namespaced=False, revision=2)
SOURCE = Source(
    "queues", (LOCAL_QUEUES, CLUSTER_QUEUES, COHORTS, FLAVORS, TOPOLOGIES, ADMISSION_CHECKS, VOLCANO_QUEUES, KAI_QUEUES)
)
