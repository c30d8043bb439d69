"""GPU nodes and pools that the policy cannot steer pods to, or keep them from."""

from collections.abc import Iterator

from webhook.cli.taints import blocking_taints, node_names
from webhook.commands.lint.problem import Problem, Subject
from webhook.fleet.index import NodeSet, first
from webhook.kube.fields import FieldPath


def unlabelled_nodes(subject: Subject) -> NodeSet:
    return subject.gpu_nodes & sum(group.nodes for group in subject.fleet.groups if not group.card.readings)


def check_gpu_nodes(subject: Subject) -> Iterator[Problem]:
    if subject.fleet.given and not subject.fleet.gpu_nodes:
        lines = (
            "the fleet has no GPU nodes, so the rules are not compared with it",
            "Declare pools that are scaled to zero under pools, and other resource names under gpuResources.",
        )
        yield Problem("no-gpu-nodes", ("pools",), lines)


def check_labels(subject: Subject) -> Iterator[Problem]:
    if nodes := unlabelled_nodes(subject):
        lines = (
            f"GPU nodes have no model label: {node_names(subject.fleet, nodes)}",
            "No pod can ask for their cards by model. Label them, or list the label that they have in modelLabels.",
        )
        yield Problem("unlabelled-node", _field(subject, nodes, "modelLabels"), lines)


def check_taints(subject: Subject) -> Iterator[Problem]:
    fleet, policy, bare = subject.fleet, subject.policy, subject.gpu_nodes
    for tainted in fleet.index.taints.values():
        bare &= ~tainted
    if bare:
        lines = (
            f"GPU nodes have no taint: {node_names(fleet, bare)}",
            "Pods that need no GPU can fill them. Taint them with the vendor's key, as in nvidia.com/gpu:NoSchedule.",
        )
        yield Problem("untainted-node", _field(subject, bare, "tolerations"), lines)
    given = [t for rule in policy.rules if subject.overlaps.can_match(rule) for t in rule.tolerations]
    for taint, tainted in blocking_taints(policy, fleet, given).items():
        if nodes := tainted & subject.gpu_nodes:
            lines = (
                f"nothing tolerates {taint}, which is on {node_names(fleet, nodes)}",
                "Add it to tolerations for every GPU pod, or to a rule's set.tolerations for one team.",
            )
            yield Problem("untolerated-taint", _field(subject, nodes, "tolerations"), lines)


def _field(subject: Subject, nodes: NodeSet, otherwise: str) -> FieldPath:
    """A pool has a line of its own in the policy. For a node, the field that bears on it stands in."""
    position = first(nodes) - subject.fleet.live.bit_count()
    return ("pools", position) if position >= 0 else (otherwise,)
