"""Lets pods that are alike share one plan: the replicas of a workload, and pods that differ only in their size.

The key of a plan is the whole `Pod`, less what is listed here as making no difference. So a new field of `Pod` is in
the key without any change to this file. A check that reads another label or annotation, or that compares CPU or memory
with another number, must add it here. tests/engine/test_cache.py compares the engine with and without its caches.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from webhook.cache import SizedCache
from webhook.engine.annotations import is_ours
from webhook.engine.checks.pod.daemonset_overhead import daemonset_shares
from webhook.engine.checks.pod.not_judged import without_expressions
from webhook.engine.guards import MIRROR
from webhook.engine.plan import Plan, Planner
from webhook.engine.rules import Matched
from webhook.fleet.derived import derived_from
from webhook.fleet.filters.volumes import reach_of
from webhook.fleet.fleet import Fleet
from webhook.gpus.sharing import POD_ANNOTATIONS, POD_LABELS
from webhook.kube.fields import FrozenMap
from webhook.policy.policy import Rule
from webhook.sources.daemonsets import DAEMONSETS
from webhook.sources.runtime_classes import RUNTIME_CLASSES
from webhook.workloads.limits import LARGE, SIZE_STEP
from webhook.workloads.metadata import PACK, WARNINGS
from webhook.workloads.pod import Pod

V = TypeVar("V")

_SIZES = ("cpu", "memory")
_LABELS = (*POD_LABELS, PACK)
_READ_IN_PART = ("labels", "annotations", "containers", "requests", "volume_claims")
_other_fields = attrgetter(*(name for name in Pod._fields if name not in _READ_IN_PART))


@derived_from(DAEMONSETS, RUNTIME_CLASSES)
def size_limits(fleet: Fleet) -> dict[str, list[int]]:
    """Returns, for CPU and for memory, each amount that is the most which fits some candidate, in rising order.

    A candidate has several: when it is empty, beside its DaemonSets, and with the overhead of a rule's RuntimeClass.
    """
    classes = fleet.snapshot.objects(RUNTIME_CLASSES)
    names = {rule.source.set.runtime_class_name for rule in fleet.policy.rules}
    overheads = [{}, *(each.overhead for name, each in classes.items() if name in names)]
    limits = {}
    for resource in _SIZES:
        amounts = [fleet.index.amount(candidate, resource) for candidate in fleet.candidates]
        found = {amount - overhead.get(resource, 0) for amount in {*amounts} for overhead in overheads}
        found.update(
            amounts[n] - share.taken.get(resource, 0) for share in daemonset_shares(fleet) for n in share.nodes
        )
        limits[resource] = sorted(found)
    return limits


def read_annotation_keys(rules: Iterable[Rule]) -> frozenset[str]:
    """Returns the keys of the annotations, apart from our own, that a verdict under these rules may depend on."""
    return frozenset((MIRROR, *POD_ANNOTATIONS, *(key for rule in rules for key in rule.source.set.annotations)))


def relevant_annotations(pod: Pod, keys: frozenset[str]) -> FrozenMap[str]:
    """Returns those of the pod's annotations that have one of these keys, are our own, or are not written as text.

    The warnings that we wrote are left out: they differ from pod to pod, and no check reads them.
    """
    found = pod.annotations.items()
    return FrozenMap({k: v for k, v in found if k in keys or (is_ours(k) and k != WARNINGS) or k in pod.unquoted})


@dataclass(slots=True)
class _Entry:
    """The last plan that was made under one key, and the pod that it was made for."""

    pod: Pod | None = None
    plan: Plan | None = None


class PlanCache:
    """Keeps the plans of recent pods, and asks the planner for the others.

    It has room for `size` of the smallest pods, and for fewer of the larger ones.
    """

    def __init__(self, planner: Planner, fleet: Fleet, size: int) -> None:
        self._planner, self._fleet = planner, fleet
        self._annotation_keys = read_annotation_keys(fleet.policy.rules)
        self._entries: SizedCache[_Entry] = SizedCache(size * SIZE_STEP)
        self._limits: dict[str, list[int]] = {}  # filled on first use, since some engines judge no pod

    def get(self, pod: Pod, matched: Matched, final: bool) -> Plan:
        """Returns the plan for a pod. Its findings and additions are shared with others, and must not be changed."""
        if pod.size >= LARGE or not all(container.well_formed for container in pod.containers):
            return self._planner.plan(pod, matched, final)  # a large pod is not kept
        obstacles = self._obstacles(pod, matched.rules)
        key = self._alike(pod), obstacles, matched, final
        entry = self._entries.get(key) or self._entries.keep(key, _Entry(), pod.size + SIZE_STEP)
        first, plan = entry.pod, entry.plan
        # A finding may quote the very amount, or name the very volume, that keeps the pod off a node.
        if first is None or plan is None or (plan.findings and any(obstacles) and _quoted(first) != _quoted(pod)):
            entry.pod, entry.plan = pod, self._planner.plan(pod, matched, final)
            return entry.plan
        if plan.context is None:
            return plan
        # The checks on a whole workload read the pod's own amounts.
        request = plan.context.request
        if pod.requests != first.requests:
            request = self._planner.request_of(pod, plan.context.claims) or request
        return Plan(plan.findings, plan.context.for_pod(without_expressions(pod), request), *plan[2:])

    def _alike(self, pod: Pod) -> tuple[object, ...]:
        """Returns the pod without its sizes, its volume claims, and the labels and annotations that no check reads.

        The rules' own selectors have read the labels by now.
        """
        containers = [(c.name, c.init, c.sidecar, _unsized(c.limits), _unsized(c.requests)) for c in pod.containers]
        labels = tuple(map(pod.labels.get, _LABELS))
        annotations = relevant_annotations(pod, self._annotation_keys)
        return _other_fields(pod), labels, annotations, _unsized(pod.requests), *containers

    def _obstacles(self, pod: Pod, rules: tuple[Rule, ...]) -> tuple[object, ...]:
        """Returns what the pod's sizes and volumes are up against. Each item is false if it is up against nothing."""
        self._limits = self._limits or size_limits(self._fleet)
        found: list[object] = []
        for resource in _SIZES:
            amount = pod.requests.get(resource)
            found.append(bisect_left(self._limits[resource], amount) if amount else amount)  # the limits that it passes
            for rule in rules:
                if (cap := getattr(rule.source.max_per_gpu, resource, None)) is not None:
                    asked = pod.own_request(resource)
                    found.append(max(asked - 1, 0) // cap if cap else asked)  # the most GPUs that are too few for it
        for name in pod.volume_claims:
            reach = reach_of(self._fleet, pod.namespace, name)
            found.append(reach.affinity if reach.is_bound else reach)
        return tuple(found)


def _unsized(amounts: Mapping[str, V]) -> tuple[tuple[str, V], ...]:
    """Returns the entries of a resource list, without CPU and memory."""
    return tuple([item for item in amounts.items() if item[0] not in _SIZES])


def _quoted(pod: Pod) -> object:
    """Returns what a finding may quote of a pod, and its key leaves out."""
    return pod.containers, pod.requests, pod.volume_claims
