"""Lists every way in which a cluster can get nodes, and says what may still come that no candidate stands for."""

from collections.abc import Callable, Sequence

from webhook.autoscalers.compute_class import compute_class_groups
from webhook.autoscalers.declared_pool import pool_group
from webhook.autoscalers.karpenter.node_groups import read_karpenter
from webhook.autoscalers.machine_group import machine_node_groups
from webhook.autoscalers.node_group import Autoscaler
from webhook.autoscalers.signs import CLUSTER_AUTOSCALER, autoscalers_on, is_on_a_cloud, why_nodes_are_hidden
from webhook.fleet.scaled_groups import scaled_machine_groups
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.supply import GpuSupply
from webhook.kube.node import Node, lasting
from webhook.kube.pod import Constraints
from webhook.policy.policy import Policy
from webhook.queues.kueue import PROVISIONING
from webhook.sources.cluster_autoscaler import STATUS, shows_autoscaler
from webhook.sources.compute_classes import COMPUTE_CLASSES
from webhook.sources.karpenter import NODE_OVERLAYS, NODE_POOLS
from webhook.sources.queues import ADMISSION_CHECKS
from webhook.text import listed


def _declared_pools(snapshot: Snapshot, policy: Policy, seen: Sequence[GpuSupply]) -> Autoscaler:
    """Returns the pools that the policy declares, as the groups of an autoscaler that has no name."""
    pools, live = policy.source.pools, snapshot.nodes.values()
    nodes = [Node(p.name, p.labels, lasting(tuple(t.compiled() for t in p.taints)), p.allocatable, {}) for p in pools]
    groups = [pool_group(node, pool.max_nodes, nodes, live) for node, pool in zip(nodes, pools, strict=True)]
    return Autoscaler("", groups)


def _karpenter(snapshot: Snapshot, policy: Policy, seen: Sequence[GpuSupply]) -> Autoscaler:
    """Returns what Karpenter can launch. Its NodePools are ignored if the policy says that no autoscaler runs."""
    pools = () if policy.source.autoscaler == "absent" else snapshot.objects(NODE_POOLS).values()
    overlays, live = snapshot.objects(NODE_OVERLAYS).values(), snapshot.nodes.values()
    return read_karpenter(pools, overlays, snapshot.knows(NODE_POOLS), live, seen, policy.resources)


def _compute_classes(snapshot: Snapshot, policy: Policy, seen: Sequence[GpuSupply]) -> Autoscaler:
    """Returns what GKE adds for its ComputeClasses. They are ignored if the policy says that no autoscaler runs."""
    classes = () if policy.source.autoscaler == "absent" else snapshot.objects(COMPUTE_CLASSES).values()
    return compute_class_groups(classes)


def _machine_groups(snapshot: Snapshot, policy: Policy, seen: Sequence[GpuSupply]) -> Autoscaler:
    """Returns what cluster-autoscaler can add to Cluster API's and OpenShift's groups of machines."""
    return machine_node_groups(scaled_machine_groups(snapshot, policy), policy.resources)


# Each is given the snapshot, the policy, and the nodes of today and of the last days.
AUTOSCALERS: list[Callable[[Snapshot, Policy, Sequence[GpuSupply]], Autoscaler]] = [
    _declared_pools,
    _karpenter,
    _compute_classes,
    _machine_groups,
]


def shown_autoscalers(snapshot: Snapshot, policy: Policy) -> set[str]:
    """Returns the autoscalers that the objects show. An exempt namespace is the platform's, so its status counts."""
    keys = (*snapshot.objects(STATUS), *snapshot.unread_namespaces.get(STATUS, ()))  # one may be too large to keep
    is_asked_by_kueue = PROVISIONING in snapshot.objects(ADMISSION_CHECKS).values()
    if is_asked_by_kueue or shows_autoscaler(keys, policy.exempt_namespaces(snapshot.own_namespace)):
        return snapshot.autoscalers | {CLUSTER_AUTOSCALER}
    return set(snapshot.autoscalers)


class Unknown:
    """Says what may still come that no candidate stands for.

    `node` is the reason why another node may come, and `card` why another card may. Each is "" if none may. Not to see
    an autoscaler proves that there is none only where we would expect to see it, or where the policy says so.
    """

    def __init__(
        self, snapshot: Snapshot, policy: Policy, autoscalers: Sequence[Autoscaler], any_card: bool, has_gpus: bool
    ) -> None:
        """Works out the reasons.

        `any_card` says that some node template may hold any card, and `has_gpus` that some candidate has a GPU.
        """
        setting, nodes, self._autoscalers = policy.source.autoscaler, snapshot.nodes.values(), autoscalers
        found = shown_autoscalers(snapshot, policy) | autoscalers_on(nodes)
        found |= {each.name for each in autoscalers if each.is_seen}
        self.autoscalers = [] if setting == "absent" else sorted(found)  # the names of those that run here
        if setting == "present" and not found:
            self.autoscalers = ["an autoscaler"]
        self.groups_are_listed = any(each.is_complete for each in autoscalers)
        all_are_listed = setting == "detect" and found <= {each.name for each in autoscalers if each.is_complete}
        self.problems = [problem for each in autoscalers for problem in each.problems]
        doubts = (f"{a.problems[0]}, so {a.name} may add a node that takes it" for a in autoscalers if a.problems)
        self._unreadable = next(doubts, "")
        self._unread_sources = snapshot.unread_suppliers

        # Why no node here says where a pod runs, as in a vCluster. Declared pools can say it in their place.
        self.hidden_nodes = "" if policy.source.pools_complete else why_nodes_are_hidden(nodes)
        # It is taken that no autoscaler runs, only because none is seen.
        self.assumes_no_autoscaler = setting == "detect" and not (found or policy.source.pools_complete)
        self.node = self.hidden_nodes
        if self.autoscalers and not (self.node or policy.source.pools_complete or all_are_listed):
            self.node = f"{' and '.join(self.autoscalers)} may add a node that takes it"
        elif self.assumes_no_autoscaler and not (self.node or has_gpus) and any(map(is_on_a_cloud, nodes)):
            self.node = "an autoscaler that is not seen may add this cloud cluster's first GPU node"
        self.card = self.node or self._unreadable or ("a node group may add any card" if any_card else "")

    def node_for(self, constraints: Constraints) -> str:
        """Returns why a node that is not among the candidates may take the pod, or "" if none can."""
        if self.hidden_nodes:
            return self.hidden_nodes
        is_confined = any(each.confines(constraints) for each in self._autoscalers if each.groups)
        if not (constraints.node_name or is_confined) and (reason := self._unreadable or self.node):
            return reason
        if self._unread_sources:
            return f"the source {listed(self._unread_sources)} cannot be read, and may have a node that takes it"
        doubts = (each.unlisted_node(constraints) for each in self._autoscalers if each.groups)
        return "" if constraints.node_name else next(filter(None, doubts), "")
