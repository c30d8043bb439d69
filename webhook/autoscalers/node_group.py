"""Defines the terms that describe every way of getting nodes: autoscalers, node groups and node templates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from webhook.kube.node import Node
from webhook.kube.pod import Constraints
from webhook.kube.taints import Taint

# Says whether an autoscaler adds a node for a pod that requires a label which the template lacks. It is given the
# label's key, and whether the pod tolerates a taint with that key.
ForeseesLabel = Callable[[str, bool], bool]


@dataclass(frozen=True, eq=False)
class NodeTemplate:
    """One kind of node that a group can add. A label or an amount that its node leaves out is no obstacle to a pod."""

    node: Node
    instance_type: str = ""
    is_exact: bool = True  # such a node is known to exist, with these amounts
    shares_cards: bool = False  # so it may advertise other numbers of GPUs than `node` has


@dataclass(frozen=True, eq=False)
class NodeGroup:
    """Anything that can add nodes, such as a pool that the policy declares or one of Karpenter's NodePools."""

    kind: str  # what messages call it
    name: str
    templates: Sequence[NodeTemplate]
    # The most that all its nodes may have of each resource. The key "nodes" is for its largest size.
    limits: Mapping[str, int] = field(default_factory=dict)
    node_label: tuple[str, str] | None = None  # the key and the value by which its nodes show that they belong to it
    taints: Sequence[Taint] = ()
    idle: str = ""  # why it adds no node for a pod, if that is so
    may_add_others: bool = False  # it is known to allow nodes that none of its templates stands for
    has_firm_limits: bool = False  # the policy states them, so they can refuse a workload. Others only warn
    must_be_selected: bool = False  # it adds nodes only for the pods that require its `node_label`
    # Set where the templates are all that the autoscaler knows of a node, which may get more labels after it boots.
    foresees_label: ForeseesLabel | None = None


@dataclass(frozen=True, eq=False)
class Autoscaler:
    """What is known of one way of getting nodes. The policy's declared pools count as one that has no name."""

    name: str
    groups: Sequence[NodeGroup] = ()
    is_seen: bool = False  # the cluster shows that it runs
    is_complete: bool = False  # it can add nothing but its groups' templates
    problems: Sequence[str] = ()  # a clause for each of its objects that cannot be read
    label_keys: frozenset[str] = frozenset()  # keys that its nodes will have, though no template may show them
    # Given a pod's constraints, it says why a node that no template describes may meet them, or returns "".
    unlisted_node: Callable[[Constraints], str] = lambda _: ""
    # Given a pod's constraints, it says whether they leave the pod no new node but these groups' templates.
    confines: Callable[[Constraints], bool] = lambda _: False
