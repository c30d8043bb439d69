"""Holds what a check on a workload is given: its pod sets, each with its verdict, what it takes and where it runs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from webhook.engine.context import GpuPodContext
from webhook.engine.verdict import Verdict
from webhook.engine.workload.defaults import with_defaults
from webhook.fleet.filters.resources import may_serve_more
from webhook.fleet.filters.topology import USUAL_SCHEDULERS
from webhook.fleet.fit import surely_stopped
from webhook.fleet.fleet import Fleet
from webhook.fleet.node_set import NO_NODES, NodeSet
from webhook.kube.fields import FieldPath, Json, MalformedField, dig, text_at
from webhook.kube.limit_range import Defaults
from webhook.kube.pod import Constraints, Container, read_constraints, read_containers, read_resources
from webhook.kube.quantity import ONE
from webhook.kube.resource_list import Totals, is_extended, pod_totals, with_overhead
from webhook.workloads.limits import excess, rough_size
from webhook.workloads.workload import PodSet, Workload

_MOST_CONTAINERS = 100  # in all; a template that would pass it is left out
_LISTS = ("initContainers", "containers")


class CreatedPod(NamedTuple):
    """One pod of a set, as the API server will store it."""

    spec: Json  # with its defaults; empty for a lone resources map
    defaults: Defaults  # those that it got from LimitRanges
    containers: tuple[Container, ...]
    constraints: Constraints
    totals: Totals  # with its overhead


class JudgedPodSet:
    """The pods of one template. It is built once, and each part is worked out when a check first asks for it."""

    def __init__(self, pod_set: PodSet, verdict: Verdict, fleet: Fleet, in_gang: bool) -> None:
        self.template, self.at_once, self.least, self.queued = pod_set
        self.pod_set, self.verdict, self._fleet, self._in_gang = pod_set, verdict, fleet, in_gang
        self.context: GpuPodContext | None = verdict.context
        self.essential = bool(self.context or (in_gang and pod_set.least))  # it has GPUs, or its gang needs it
        self._fields_of_rules = verdict.mutation.fields if verdict.mutation else {}

    def without_rules(self) -> "JudgedPodSet":
        """Returns the pod set without the fields that rules will set in its pods, as a queue reads it."""
        if not self._fields_of_rules:
            return self
        written = JudgedPodSet(self.pod_set, self.verdict, self._fleet, self._in_gang)
        written._fields_of_rules = {}
        return written

    @cached_property
    def created(self) -> CreatedPod:
        """Returns one of its pods, with its defaults and the fields that rules set. Raises MalformedField."""
        template, path = self.template, self.template.path
        defaulted = with_defaults(replace(template, spec=template.spec | self._fields_of_rules), self._fleet)
        spec = defaulted.template.spec
        containers: tuple[Container, ...]
        if template.resources_only:
            spec, containers = {}, (read_resources({str(path[-1]): spec}, str(path[-1]), path[:-1]),)
        else:
            containers = read_containers(spec, path)
        totals = with_overhead(pod_totals(spec, path, containers), spec, path)
        constraints = self.context.pod.constraints if self.context else read_constraints(spec, path)
        return CreatedPod(spec, defaulted.defaults, containers, constraints, totals)

    @cached_property
    def candidates(self) -> NodeSet | None:
        """Returns all that its pods could run on. It is None where room may be endless, or is not ours to judge."""
        fleet, context, fit = self._fleet, self.context, self.verdict.fit
        if not (fleet.known and context and fit and fit.nodes and self.at_once) or context.pod.dormant:
            return None
        nodes = fleet.index.everything - surely_stopped(fit.reasons)
        # Only a few examples are kept of the nodes that left, so each may stand for many.
        if nodes & fleet.remembered or fleet.unknown.node_for((self.verdict.mutation or context.pod).constraints):
            return None
        return nodes - fleet.plugin_down

    @property
    def nodes(self) -> NodeSet:
        """Returns its candidates, or none if they are not known."""
        return self.candidates or NO_NODES

    @cached_property
    def need(self) -> dict[str, int]:
        """Returns what one of its pods takes of a node, without a sharing scheme's limits, which do not add up."""
        if not (self.context and self.verdict.fit):
            return {}
        asked, need = self.context.pod.requests, self.context.request.need
        usable = self._fleet.index.everything - surely_stopped(self.verdict.fit.reasons)
        uncounted = {resource for resource in need if usable & may_serve_more(self._fleet, resource)}
        return {r: min(need[r], asked[r]) for r in need if r in asked and r not in uncounted} | {"pods": ONE}

    @property
    def is_scheduled(self) -> bool:
        """Returns whether a scheduler of this cluster is to place its pods, and they are as the template says."""
        template = self.template
        is_read = self.context or not self.verdict.findings  # without a context, a finding says that it is not judged
        return bool(is_read and self.at_once and not (template.dormant or template.spec.get("nodeName")))

    @property
    def has_unusual_scheduler(self) -> bool:
        """Returns whether its scheduler may have rules of its own on the pods beside a pod."""
        name = self._fields_of_rules.get("schedulerName") or text_at(self.template.spec, "schedulerName")
        return name not in USUAL_SCHEDULERS

    @cached_property
    def labels(self) -> Mapping[str, str]:
        """Returns those labels of its pods that the object shows. A controller's value may be UNFORESEEN."""
        written = dig(self.template.metadata, "labels")
        own = {key: text_at(written, key) for key in written} if isinstance(written, dict) else {}
        return self.template.added_labels | own

    def surely_requests(self, resource: str) -> bool:
        """Returns False where a partial template states only a limit, beside which a lesser request may yet come."""
        stated = (resource in c.requests for c in self.created.containers if resource in c.amounts)
        return not self.template.partial or is_extended(resource) or all(stated)

    def field(self, resource: str) -> FieldPath:
        """Returns the field in which it asks for the most of a resource."""
        askers = [container for container in self.created.containers if resource in container.amounts]
        return max(askers, key=lambda c: c.amounts[resource]).field(resource) if askers else self.template.path


class Ceiling(NamedTuple):
    """The most of one resource that a quota or a queue lets a workload hold at one time."""

    title: str
    resource: str
    most: int
    amounts: list[tuple[JudgedPodSet, int]]  # what one pod of each set counts for


@dataclass
class JudgedWorkload:
    """A workload with the verdicts on its templates."""

    workload: Workload
    verdicts: list[Verdict]  # one for each of its pod sets
    fleet: Fleet
    namespace_labels: Mapping[str, str] | None = None  # None where they are not known

    @cached_property
    def pod_sets(self) -> list[JudgedPodSet]:
        pairs = zip(self.workload.pod_sets, self.verdicts, strict=True)
        return [JudgedPodSet(pod_set, verdict, self.fleet, bool(self.workload.gang)) for pod_set, verdict in pairs]

    @cached_property
    def counted(self) -> list[JudgedPodSet]:
        """Returns the pod sets that quotas and queues count, which are none if the workload needs no GPU.

        One that is too large or malformed is left out and counts for nothing, so a total stays a lower bound.
        """
        if not any(verdict.context for verdict in self.verdicts):
            return []
        found, room, together = [], _MOST_CONTAINERS, self.workload.gang or self.workload.queued_whole
        for each in (each for each in self.pod_sets if each.context or together):
            spec = each.template.spec
            containers = sum(len(items) for key in _LISTS if isinstance(items := spec.get(key), list)) or 1
            if containers <= room and (each.context or not excess(spec, rough_size(spec))):
                room -= containers
                with suppress(MalformedField):
                    if each.created:
                        found.append(each)
        return found

    @property
    def is_created_pod(self) -> bool:
        """Returns whether it is a Pod that has reached the API server, which holds it to its namespace's quotas."""
        return bool(self.workload.pod_sets) and self.workload.pod_sets[0].template.admitted

    @property
    def who_needs(self) -> str:
        """Returns the start of a clause that says what the workload needs at the least."""
        gang = self.workload.gang
        return f"{gang:,} pods must run together, and need" if gang > 1 else "one pod needs"

    def least_total(self, amounts: list[tuple[JudgedPodSet, int]]) -> tuple[JudgedPodSet, int]:
        """Returns the set that takes most, and the least that the workload must hold, given what one pod takes."""
        if not self.workload.gang:
            amounts = [(each, amount if each.essential else 0) for each, amount in amounts]
        by_pod_set = {id(each.pod_set): amount for each, amount in amounts}
        largest, _ = max(amounts, key=lambda pair: (pair[1] * min(pair[0].least, 1), pair[1]))
        total = self.workload.least_total(lambda pod_set: by_pod_set.get(id(pod_set), 0))
        # One that makes no pod now is judged by the pod that it would make, for a warning.
        return largest, total or (by_pod_set[id(largest.pod_set)] if largest.template.dormant else 0)
