"""Lists what nodes show of a cloud, and of autoscalers whose node groups we cannot read. A new sign is one line."""

from collections.abc import Collection

from webhook.kube.node import Node

CLUSTER_AUTOSCALER = "cluster-autoscaler"

# Each autoscaler, with the starts of the label keys that it puts on its nodes.
_AUTOSCALER_LABELS = {
    "CAST AI": ("provisioner.cast.ai/", "scheduling.cast.ai/"),
    "Spot Ocean": ("spotinst.io/",),
}
# A node with one of these labels is made up, and says nothing of the machines that run its pods.
_STAND_IN_LABELS = {"vcluster.loft.sh/fake-node": "the host of this vCluster schedules it"}
# The value of each of these labels names the pool that a node is in.
NODE_POOL_LABELS = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "alibabacloud.com/nodepool-id",
    "compute.coreweave.com/node-pool",
    "doks.digitalocean.com/node-pool",
    "ibm-cloud.kubernetes.io/worker-pool-name",
    "k8s.scaleway.com/pool-name",
    "kops.k8s.io/instancegroup",
    "lke.linode.com/pool-id",
    "nebius.com/node-group-id",
    "vke.vultr.com/node-pool",
)
_CLOUD_LABELS = (*NODE_POOL_LABELS, "eks.amazonaws.com/compute-type")
# These write a providerID on one's own machines. Any other provider counts as a cloud.
_OWN_MACHINES = (
    *("k3s", "rke2", "k0s", "microk8s", "talos"),
    *("kind", "docker", "minikube", "kwok"),
    *("metal3", "baremetalhost", "maas", "sidero", "tinkerbell"),
)


def autoscalers_on(nodes: Collection[Node]) -> set[str]:
    """Returns the names of the autoscalers that have left a label or a taint on one of these nodes."""
    keys: set[str] = set().union(*(node.labels for node in nodes))
    found = {name for name, starts in _AUTOSCALER_LABELS.items() if any(key.startswith(starts) for key in keys)}
    return found | {CLUSTER_AUTOSCALER} if any(node.is_scaling_down for node in nodes) else found


def why_nodes_are_hidden(nodes: Collection[Node]) -> str:
    """Returns a clause that says who really places a pod if some of these nodes are made up, and otherwise ""."""
    return next((why for key, why in _STAND_IN_LABELS.items() if any(key in node.labels for node in nodes)), "")


def is_on_a_cloud(node: Node) -> bool:
    """Returns whether the node's providerID or its label for a node pool shows a cloud."""
    return node.provider not in ("", *_OWN_MACHINES) or not node.labels.keys().isdisjoint(_CLOUD_LABELS)
