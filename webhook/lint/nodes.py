"""Finds GPU nodes and pools that the policy cannot steer pods to, or keep them from."""

from collections.abc import Iterator

from webhook.engine.queries.blocked_nodes import blocking_reasons
from webhook.fleet.filters.node_groups import GroupNotSelected
from webhook.fleet.filters.taints import Untolerated
from webhook.fleet.node_set import NodeSet
from webhook.kube.fields import FieldPath
from webhook.lint.problem import Problem, Subject


def unlabelled_nodes(subject: Subject) -> NodeSet:
    """Returns the GPU nodes and pools whose model neither a label nor a DRA driver names."""
    fleet = subject.fleet
    return (subject.gpu_nodes & fleet.with_card(lambda card: not card.readings)) - fleet.devices.with_gpus


def check_gpu_nodes(subject: Subject) -> Iterator[Problem]:
    """Yields a problem if a fleet was given and it has no GPU nodes."""
    if subject.fleet.given and not subject.fleet.gpu_nodes:
        lines = (
            "the fleet has no GPU nodes, so the rules are not compared with it",
            "Declare pools that are scaled to zero under pools, and other resource names under gpuResources.",
        )
        yield Problem("no-gpu-nodes", ("pools",), lines)


def check_labels(subject: Subject) -> Iterator[Problem]:
    """Yields a problem if some GPU nodes have no model label."""
    if nodes := unlabelled_nodes(subject):
        lines = (
            f"GPU nodes have no model label: {subject.fleet.names(nodes)}",
            "No pod can ask for their cards by model. Label them, or list the label that they have in modelLabels.",
        )
        yield Problem("unlabelled-node", _field(subject, nodes, "modelLabels"), lines)


def check_taints(subject: Subject) -> Iterator[Problem]:
    """Yields a problem if some GPU nodes have no taint."""
    fleet = subject.fleet
    # A platform may taint the nodes of a group that it describes, as GKE does, without saying so.
    if bare := subject.gpu_nodes - fleet.index.described - NodeSet.union(fleet.index.taints.values()):
        lines = (
            f"GPU nodes have no taint: {fleet.names(bare)}",
            "Pods that need no GPU can fill them. Taint them with the vendor's key, as in nvidia.com/gpu:NoSchedule.",
        )
        yield Problem("untainted-node", _field(subject, bare, "tolerations"), lines)


def check_unusable_nodes(subject: Subject) -> Iterator[Problem]:
    """Yields a problem for each taint or other reason that keeps every GPU pod off some GPU nodes."""
    fleet = subject.fleet
    given = [t for rule in subject.policy.rules if subject.overlaps.can_match(rule) for t in rule.tolerations]
    given += (toleration for reservation in subject.policy.reservations for toleration in reservation.tolerations)
    for reason in blocking_reasons(fleet, given):
        if isinstance(reason, GroupNotSelected) or not (nodes := reason.nodes & subject.gpu_nodes):
            continue
        if isinstance(reason, Untolerated):
            lines = (
                f"nothing tolerates {reason.taint}, which is on {fleet.names(nodes)}",
                "Add it to tolerations for every GPU pod, or to a rule's set.tolerations for one team.",
            )
            yield Problem("untolerated-taint", _field(subject, nodes, "tolerations"), lines)
        else:
            headline = f"no GPU pod can use {fleet.names(nodes)}: {reason.describe(fleet, fleet.first(nodes))}"
            yield Problem("unusable-node", _field(subject, nodes, "kind"), (headline,))


def _field(subject: Subject, nodes: NodeSet, otherwise: str) -> FieldPath:
    """Returns the field at which to report a problem with these nodes.

    A pool has a line of its own in the policy. For a node, the field `otherwise` stands in.
    """
    name, declared = subject.fleet.first(nodes).node.name, [pool.name for pool in subject.policy.source.pools]
    return (
        ("pools", declared.index(name))
        if nodes.first in subject.fleet.stated_templates and name in declared
        else (otherwise,)
    )
