"""Answers "which nodes?" with a set of nodes held as the bits of one integer.

Every node keeps its own bit, so an answer is exact even for a hostname or the last KiB of memory, and combining two
answers over 5,000 nodes takes about a tenth of a microsecond.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from webhook.gpus.supply import PER_CARD, UNLIMITED
from webhook.kube.node import Node
from webhook.kube.pod import Constraints
from webhook.kube.selectors import HOSTNAME, NODE_NAME, Clause, Requirement, Term
from webhook.kube.taints import Taint, Toleration

NodeSet = int
K = TypeVar("K")


def positions(nodes: NodeSet) -> Iterator[int]:
    return (position for position, bit in enumerate(reversed(bin(nodes))) if bit == "1")


def first(nodes: NodeSet) -> int:
    return (nodes & -nodes).bit_length() - 1


def sets_by_key(pairs: Iterable[tuple[int, K]]) -> dict[K, NodeSet]:
    found: dict[K, NodeSet] = defaultdict(int)
    for position, key in pairs:
        found[key] |= 1 << position
    return dict(found)


class NodeIndex:
    def __init__(
        self,
        nodes: Sequence[Node],
        amounts: Sequence[Mapping[str, int]],
        pools: NodeSet,
        must_state: Callable[[str, Sequence[str]], bool],
    ) -> None:
        """`pools` are declared, not seen: what one leaves out is no obstacle, unless it `must_state`."""
        self.nodes, self.amounts = nodes, amounts
        self.everything: NodeSet = (1 << len(nodes)) - 1
        self._pools, self._must_state = pools, must_state
        self.label_keys: set[str] = set().union(*(node.labels for node in nodes))
        self.resources: set[str] = set().union(*amounts)
        self.taints = sets_by_key((i, taint) for i, node in enumerate(nodes) for taint in node.taints)
        # Built on first use, and only for keys that some node has, so requests cannot make them grow.
        self._labels: dict[str, tuple[dict[str, NodeSet], NodeSet]] = {}
        self._ladders: dict[str, tuple[list[int], list[NodeSet]]] = {}

    def values(self, key: str) -> tuple[dict[str, NodeSet], NodeSet]:
        """The nodes by their value of a label, and all the nodes that have it."""
        if key not in self._labels:
            if key == NODE_NAME:
                pairs = [(i, node.name) for i, node in enumerate(self.nodes) if not self._pools >> i & 1]
            elif key in self.label_keys:
                pairs = [(i, node.labels[key]) for i, node in enumerate(self.nodes) if key in node.labels]
            else:
                return {}, 0
            by_value = sets_by_key(pairs)
            self._labels[key] = by_value, sum(by_value.values())
        return self._labels[key]

    def meeting(self, requirement: Requirement, certain: bool = False) -> NodeSet:
        key, operator, values = requirement
        by_value, labelled = self.values(key)
        if operator in ("In", "NotIn"):
            nodes = 0
            for value in by_value.keys() & values:
                nodes |= by_value[value]
            nodes = nodes if operator == "In" else self.everything ^ nodes
        elif operator in ("Exists", "DoesNotExist"):
            nodes = labelled if operator == "Exists" else self.everything ^ labelled
        else:
            nodes = sum(members for value, members in by_value.items() if requirement.holds(value))
        if self._pools and not certain and not self._must_state(key, values):
            names_known_nodes = key in (HOSTNAME, NODE_NAME) and operator == "In" and by_value.keys() >= set(values)
            nodes |= 0 if names_known_nodes else self._pools & ~labelled
        return nodes

    def meeting_all(self, term: Term, certain: bool = False) -> NodeSet:
        nodes = self.everything
        for requirement in term:
            nodes &= self.meeting(requirement, certain)
        return nodes

    def meeting_any(self, clause: Clause, certain: bool = False) -> NodeSet:
        nodes = 0
        for term in filter(None, clause):
            nodes |= self.meeting_all(term, certain)
        return nodes

    def selected(self, constraints: Constraints, certain: bool = False) -> NodeSet:
        nodes = self.meeting_all(constraints.selector, certain)
        if constraints.terms is not None:
            nodes &= self.meeting_any(constraints.terms, certain)
        return nodes & self.named(constraints.node_name) if constraints.node_name else nodes

    def named(self, name: str) -> NodeSet:
        return self.values(NODE_NAME)[0].get(name, 0)

    def blocking(self, tolerations: Sequence[Toleration], bound: bool = False) -> Iterator[tuple[Taint, NodeSet]]:
        """A `bound` pod skips the scheduler, so only NoExecute holds for it."""
        for taint, nodes in self.taints.items():
            if (not bound or taint.effect == "NoExecute") and not any(t.tolerates(taint) for t in tolerations):
                yield taint, nodes

    def tolerated(self, tolerations: Sequence[Toleration], bound: bool = False) -> NodeSet:
        blocked = 0
        for _, nodes in self.blocking(tolerations, bound):
            blocked |= nodes
        return self.everything ^ blocked

    def amount(self, position: int, resource: str) -> int:
        if resource in self.amounts[position]:
            return self.amounts[position][resource]
        return UNLIMITED if self._unbounded(resource) >> position & 1 else 0

    def _unbounded(self, resource: str) -> NodeSet:
        if resource in PER_CARD or resource == "pods":
            return self.everything
        return 0 if self._must_state(resource, ()) else self._pools

    def _ladder(self, resource: str) -> tuple[list[int], list[NodeSet]]:
        """The distinct amounts, rising, and for each the nodes that have at least so much."""
        if resource not in self._ladders:
            if resource not in self.resources:
                return [0, UNLIMITED], [self.everything, self._unbounded(resource), 0]
            by_amount = sets_by_key((i, self.amount(i, resource)) for i in range(len(self.nodes)))
            steps, sets = sorted(by_amount), [0]
            for step in reversed(steps):
                sets.append(sets[-1] | by_amount[step])
            self._ladders[resource] = steps, sets[::-1]
        return self._ladders[resource]

    def at_least(self, resource: str, amount: int) -> NodeSet:
        steps, sets = self._ladder(resource)
        return sets[bisect_left(steps, amount)]

    def holding(self, need: Mapping[str, int]) -> NodeSet:
        nodes = self.at_least("pods", 1)
        for resource, amount in need.items():
            nodes &= self.at_least(resource, amount)
        return nodes

    def largest(self, resource: str, among: NodeSet) -> NodeSet:
        """Those of a set that have the most of a resource."""
        _, sets = self._ladder(resource)
        return among and among & sets[bisect_left(sets, True, key=lambda nodes: not nodes & among) - 1]
