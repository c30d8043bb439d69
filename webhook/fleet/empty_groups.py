"""Finds the groups in cluster-autoscaler's status that have no node, and whose shape nothing else tells."""

import re
from collections.abc import Iterable, Mapping

from webhook.autoscalers.cluster_autoscaler import ListedGroup
from webhook.autoscalers.signs import NODE_POOL_LABELS
from webhook.fleet.fleet import Fleet
from webhook.fleet.scaled_groups import autoscaler_report, scaled_machine_groups

_LONGEST_POOL_NAME = 63
# EKS, AKS and GKE name a group after its node pool. GKE puts the cluster's name in front of the pool's.
_EKS_OR_AKS = re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|aks-(.+)-[0-9]+-vmss")
_GKE = re.compile(r"gk[e3](-.+)-[0-9a-f]{8}-grp")


def pool_name(group: ListedGroup) -> str:
    """Returns the name by which a declared pool describes the group. On GKE a group's own name is a long URL."""
    return group.name.rpartition("/")[2][:_LONGEST_POOL_NAME]


def undescribed_groups(fleet: Fleet, pools: Iterable[tuple[str, Mapping[str, str]]]) -> list[ListedGroup]:
    """Returns the empty groups that can grow, and that neither a pool nor an object in the cluster describes.

    `pools` has the name and the labels of each declared pool.
    """
    snapshot, policy = fleet.snapshot, fleet.policy
    if policy.source.autoscaler == "absent":
        return []
    # The autoscaler may take a group's shape from an object that we do not read.
    names = {group.name_in_status for group in scaled_machine_groups(snapshot, policy) if group.states_size}
    for name, labels in pools:
        names.update((name, *(labels[key] for key in NODE_POOL_LABELS if key in labels)))
    empty = {group for group in autoscaler_report(snapshot, policy).groups if group.max_size and not group.size}
    return sorted(group for group in empty if names.isdisjoint(_names_of(group)))


def _names_of(group: ListedGroup) -> list[str]:
    """Returns the names that a pool may know the group by: its own, and those that its node pool may have."""
    names, last = [group.name, pool_name(group)], group.name.rpartition("/")[2]
    if match := _EKS_OR_AKS.fullmatch(last):
        names.append(match[1] or match[2])
    elif match := _GKE.fullmatch(last[:_LONGEST_POOL_NAME]):
        words = match[1].split("-")
        names += ("-".join(words[start:]) for start in range(2, len(words)))
    return names
