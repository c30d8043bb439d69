"""Answers "which candidates have this label, or so much of that resource?" by look-up."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from webhook.autoscalers.karpenter.labels import stable
from webhook.autoscalers.karpenter.node_groups import LaunchTemplate
from webhook.fleet.candidates import Candidate
from webhook.fleet.late_labels import LateLabels
from webhook.fleet.launch_index import LaunchIndex
from webhook.fleet.node_set import NO_NODES, Ladder, NodeSet, label_ladder
from webhook.gpus.base import UNLIMITED
from webhook.gpus.sharing import CARD_LIMITS
from webhook.kube.label_values import only, values_of
from webhook.kube.pod import Constraints
from webhook.kube.selectors import HOSTNAME, NODE_NAME, Clause, Requirement, Term, equalities, integer
from webhook.kube.taints import untolerated
from webhook.policy.policy import Policy

# An expression costs far more on a pool than on a node, since a pool's labels may have many values.
MOST_EXPRESSIONS_FOR_POOLS = 256


class NodeIndex:
    """Finds candidates by their labels, taints and amounts.

    A partial candidate is a node template. What it leaves out is no obstacle to a pod, except for GPUs and the labels
    that are about them.
    """

    def __init__(self, candidates: Sequence[Candidate], policy: Policy) -> None:
        self._candidates, self._gpus, self._catalogue = candidates, policy.resources, policy.catalogue
        templates = {c.position: c.template for c in candidates if isinstance(c.template, LaunchTemplate)}
        self._late = LateLabels((c for c in candidates if c.template), policy.catalogue)
        self.launches = LaunchIndex(templates, self._late)
        self.everything = NodeSet.of(range(len(candidates)))
        self.partial = NodeSet.of(c.position for c in candidates if c.origin.partial)
        # The templates that are all that their autoscaler knows of a node. It may get a model label after it boots.
        self.described = NodeSet.of(c.position for c in candidates if c.group and c.group.foresees_label)
        self.label_keys: set[str] = set().union(*(c.node.labels for c in candidates))
        self.resources: set[str] = set().union(*(c.amounts for c in candidates))
        self.taints = NodeSet.by_key((c.position, taint) for c in candidates for taint in c.node.taints)
        # Built on first use, and only for keys that some node has, so requests cannot make them grow.
        self._labels: dict[str, tuple[dict[str, NodeSet], NodeSet]] = {}
        self._numbers: dict[str, Ladder] = {}
        self._amounts: dict[str, Ladder] = {}
        # One review asks about the same terms several times. Few are kept, since one may be a megabyte.
        self.meeting_any = lru_cache(maxsize=4)(self._meeting_any)

    def values(self, key: str) -> tuple[dict[str, NodeSet], NodeSet]:
        """Returns the candidates by their value of a label, and then all candidates that have the label."""
        if key not in self._labels:
            if key == NODE_NAME:
                pairs = [(c.position, c.node.name) for c in self._candidates if not c.origin.partial]
            elif key in self.label_keys:
                pairs = [(c.position, c.node.labels[key]) for c in self._candidates if key in c.node.labels]
            else:
                return {}, NO_NODES
            by_value = NodeSet.by_key(pairs)
            self._labels[key] = by_value, NodeSet.union(by_value.values())
        return self._labels[key]

    def meeting(self, requirement: Requirement, certain: bool = False) -> NodeSet:
        """Returns the candidates that meet the requirement. With `certain`, a template counts by what it states."""
        key, operator, values = requirement
        by_value, labelled = self.values(key)
        if operator in ("In", "NotIn"):
            nodes = NodeSet.union(map(by_value.__getitem__, by_value.keys() & values)) if labelled else NO_NODES
            nodes = nodes if operator == "In" else self.everything - nodes
        elif operator in ("Exists", "DoesNotExist"):
            nodes = labelled if operator == "Exists" else self.everything - labelled
        else:
            nodes = self._compared(requirement) if labelled else NO_NODES
        if not self.partial or certain:
            return nodes
        if key in (HOSTNAME, NODE_NAME) and operator == "In" and by_value.keys() >= set(values):
            return nodes  # it names nodes that are there already
        if not self._must_state(key, values):
            nodes |= self.partial - labelled
        if unlabelled := self.described and self.described - labelled:
            nodes = (nodes | unlabelled) - (unlabelled & self._late.contradicted(key, values_of((requirement,))))
        if launchable := self.launches.everything:
            nodes = (nodes - launchable) | self.launches.matching(stable(key), values_of((requirement,))).running
        return nodes

    def _must_state(self, key: str, values: Sequence[str]) -> bool:
        """Returns whether a requirement is about GPUs, so that a partial candidate is not assumed to meet it."""
        if key in self._catalogue.labels:
            return not values or any(map(self._catalogue.read, values))  # `accelerator: nvidia` names no model
        return self._gpus.get(key) is not None

    def _compared(self, requirement: Requirement) -> NodeSet:
        """Returns the candidates that meet a Gt or Lt requirement. None meets a malformed one."""
        key, operator, values = requirement
        if operator not in ("Gt", "Lt") or len(values) != 1 or (bound := integer(values[0])) is None:
            return NO_NODES
        if key not in self._numbers:
            self._numbers[key] = label_ladder(self.values(key)[0])
        between = self._numbers[key].between
        return between(bound + 1, None) if operator == "Gt" else between(None, bound - 1)

    def meeting_all(self, term: Term, certain: bool = False) -> NodeSet:
        """Returns the candidates that meet every requirement of the term."""
        nodes = self.everything
        for requirement in term:
            if not (nodes := nodes & self.meeting(requirement, certain)):
                break
        return nodes

    def labelled_at_launch(self, labels: Mapping[str, str]) -> NodeSet:
        """Returns the candidates with these labels, apart from the templates that could get one only after boot."""
        nodes = self.meeting_all(equalities(labels))
        for key, value in labels.items() if self.partial else ():
            nodes -= self.launches.everything - self.launches.matching(stable(key), only(value)).launched
            nodes -= self.described - self.values(key)[1]
        return nodes

    def _meeting_any(self, clause: Clause, certain: bool = False) -> NodeSet:
        """Returns the candidates that meet some term of the clause. An empty term matches none."""
        return NodeSet.union(self.meeting_all(term, certain) for term in clause if term)

    def selected(self, constraints: Constraints, certain: bool = False) -> NodeSet:
        """Returns the candidates that a pod's nodeSelector, required affinity and nodeName allow, taints aside."""
        if not certain and (unjudged := self.assumed_to_match(constraints)):
            return self.selected(constraints, certain=True) | (NO_NODES if constraints.node_name else unjudged)
        certain = certain and bool(self.partial)  # else it makes no difference, and one answer serves both
        nodes = self.meeting_all(constraints.selector, certain)
        if constraints.terms is not None:
            # The cache tells an argument that is left out from False, and other callers leave it out.
            nodes &= self.meeting_any(constraints.terms, True) if certain else self.meeting_any(constraints.terms)
        return nodes & self.named(constraints.node_name) if constraints.node_name else nodes

    def assumed_to_match(self, constraints: Constraints) -> NodeSet:
        """Returns the partial candidates if the constraints are too long to compare with them, and otherwise none."""
        if not self.partial:
            return NO_NODES
        expressions = len(constraints.selector) + sum(map(len, constraints.terms or ()))
        return self.partial if expressions > MOST_EXPRESSIONS_FOR_POOLS else NO_NODES

    def tainted_against(self, constraints: Constraints) -> NodeSet:
        """Returns the candidates with a taint that these constraints do not tolerate."""
        return NodeSet.union(self.taints[taint] for taint in untolerated(self.taints, constraints.tolerations))

    def named(self, name: str) -> NodeSet:
        """Returns the candidates that stand for the node with this name. A template is never among them."""
        return self.values(NODE_NAME)[0].get(name, NO_NODES)

    def amount(self, candidate: Candidate, resource: str) -> int:
        """Returns how much of a resource the candidate has, or UNLIMITED if it states none and may have any amount."""
        if resource in candidate.amounts:
            return candidate.amounts[resource]
        return UNLIMITED if candidate.position in self._unbounded(resource) else 0

    def _unbounded(self, resource: str) -> NodeSet:
        """Returns the candidates that may have any amount of the resource, if they do not state one."""
        if resource in CARD_LIMITS or resource == "pods":
            return self.everything
        if not self.partial or not (gpu := self._gpus.get(resource)):
            return self.partial
        if resource in self._gpus.site_names:
            return self.launches.everything  # a NodePool does not say what its device plugin calls the cards
        return NO_NODES if gpu.mistyped else self.launches.any_gpu

    def _ladder(self, resource: str) -> Ladder:
        """Returns the candidates, sorted by their amount of the resource. It is built on first use."""
        if resource not in self._amounts:
            by_amount = NodeSet.by_key((c.position, self.amount(c, resource)) for c in self._candidates)
            self._amounts[resource] = Ladder(by_amount)
        return self._amounts[resource]

    def at_least(self, resource: str, amount: int) -> NodeSet:
        """Returns the candidates that have, or may have, at least this amount of a resource."""
        if resource in self.resources:
            return self._ladder(resource).at_least(amount)
        return self._unbounded(resource) if amount > 0 else self.everything

    def largest(self, resource: str, among: NodeSet) -> NodeSet:
        """Returns those of the candidates `among` that have the most of a resource."""
        if resource in self.resources:
            return self._ladder(resource).largest(among)
        return (among & self._unbounded(resource)) or among
