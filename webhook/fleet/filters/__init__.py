"""Finds why a candidate cannot take a pod. Each file is one filter, and the list below is all of them.

A filter yields a Reason for each set of candidates that it rules out. Fit, the refusal, `explain`, `audit` and `lint`
all go by those, and only word them.
"""

from collections.abc import Callable, Iterable

from webhook.fleet.filters import (
    devices,
    launch,
    node_affinity,
    node_groups,
    policy,
    resources,
    runtime_class,
    taints,
    topology,
    volumes,
)
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet

FILTERS: tuple[Callable[[Fleet, PodInfo], Iterable[Reason]], ...] = (
    resources.filter_resources,
    policy.filter_cards,
    policy.filter_reservations,
    devices.filter_devices,
    node_affinity.filter_node_affinity,
    taints.filter_taints,
    launch.filter_launch,
    node_groups.filter_node_groups,
    runtime_class.filter_runtime_class,
    volumes.filter_volumes,
    topology.filter_topology_keys,
)
