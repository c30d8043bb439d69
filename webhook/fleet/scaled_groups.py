"""Decides which of cluster-autoscaler's groups count. Their objects have namespaces, so a tenant may write some."""

from webhook.autoscalers.cluster_autoscaler import Report
from webhook.autoscalers.machine_group import MachineGroup
from webhook.fleet.snapshot import Snapshot
from webhook.policy.policy import Policy
from webhook.sources.cluster_api import MACHINE_DEPLOYMENTS
from webhook.sources.cluster_autoscaler import STATUS, is_the_platforms
from webhook.sources.openshift import MACHINE_SETS

MACHINE_GROUPS = (MACHINE_DEPLOYMENTS, MACHINE_SETS)  # the kinds whose objects are read as a MachineGroup


def autoscaler_report(snapshot: Snapshot, policy: Policy) -> Report:
    """Returns what the statuses in the platform's namespaces say together. No other status is parsed."""
    exempt, statuses = policy.exempt_namespaces(snapshot.own_namespace), snapshot.objects(STATUS)
    reports = [statuses[key].report for key in sorted(statuses) if is_the_platforms(key, exempt)]
    groups = tuple(group for each in reports for group in each.groups)
    return Report(any(each.is_running for each in reports), groups)


def scaled_machine_groups(snapshot: Snapshot, policy: Policy) -> list[MachineGroup]:
    """Returns the groups of machines that add nodes to this cluster, sorted by kind and name.

    A status that lists groups says which they are, and so leaves out tenants' and other clusters'. Without such a
    list, those in the platform's namespaces count. Beside a running autoscaler, so do those in `default`, where
    Cluster API puts a cluster's own groups unless it is told otherwise.
    """
    by_kind = {each.kind: objects for each in MACHINE_GROUPS if (objects := snapshot.objects(each))}
    if not by_kind or policy.source.autoscaler == "absent":
        return []
    report = autoscaler_report(snapshot, policy)
    if report.groups:
        names = (name.partition("/") for name in {group.name for group in report.groups})
        found = [group for kind, _, key in names if (group := by_kind.get(kind, {}).get(key))]
    else:
        exempt = {*policy.exempt_namespaces(snapshot.own_namespace), *(["default"] if report.is_running else [])}
        namespaces = {key.partition("/")[0] for objects in by_kind.values() for key in objects}
        trusted = {namespace for namespace in namespaces if is_the_platforms(namespace, exempt)}
        groups = (group for objects in by_kind.values() for group in objects.values())
        found = [group for group in groups if group.node.name.partition("/")[0] in trusted and group.states_size]
    return sorted(found, key=lambda group: group.name_in_status)
