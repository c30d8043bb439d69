"""The pods of a GPU workload, as quotas and queues count them."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.defaults import Defaulted, with_defaults
from webhook.engine.verdict import Verdict
from webhook.kube.fields import FieldPath, Json, MalformedField
from webhook.kube.pod import Constraints, Container, read_constraints, read_containers, read_resources
from webhook.kube.resource_list import Totals, is_extended, pod_totals, with_overhead
from webhook.workloads.pod_limits import excess, rough_size
from webhook.workloads.templates import Template
from webhook.workloads.workload import PodSet, Workload

_MOST_CONTAINERS = 100  # in all; a template that would pass it is left out
_LISTS = ("initContainers", "containers")


class Member(NamedTuple):
    pod_set: PodSet
    verdict: Verdict
    defaulted: Defaulted
    spec: Json  # with its defaults and the fields that rules set; empty for a lone resources map
    containers: tuple[Container, ...]
    constraints: Constraints
    totals: Totals  # of one pod, with its overhead
    essential: bool  # it needs a GPU, or the pods that do cannot run without it

    @property
    def template(self) -> Template:
        return self.pod_set.template

    def surely_requests(self, resource: str) -> bool:
        """In a partial template a limit may stand beside a lesser request from elsewhere, though not for a device."""
        stated = (resource in c.requests for c in self.containers if resource in c.amounts)
        return not self.template.partial or is_extended(resource) or all(stated)

    def field(self, resource: str) -> FieldPath:
        askers = [container for container in self.containers if resource in container.amounts]
        return max(askers, key=lambda c: c.amounts[resource]).field(resource) if askers else self.template.path


class Cap(NamedTuple):
    """A bound on what a workload holds at one time."""

    title: str
    resource: str
    most: int
    amounts: list[tuple[Member, int]]  # what one pod of each member counts for


def read_members(judged: JudgedWorkload, with_rules: bool = True) -> list[Member]:
    """None of a workload that needs no GPU. What is left out counts for nothing, so a total stays a lower bound."""
    workload, members = judged.workload, []
    if any(verdict.pod for verdict in judged.verdicts):
        pairs = zip(workload.pod_sets, judged.verdicts, strict=True)
        room = _MOST_CONTAINERS
        for pod_set, verdict in (pair for pair in pairs if pair[1].pod or workload.gang or workload.queued_whole):
            spec = pod_set.template.spec
            containers = sum(len(each) for key in _LISTS if isinstance(each := spec.get(key), list)) or 1
            if containers <= room and (verdict.pod or not excess(spec, rough_size(spec))):
                room -= containers
                with suppress(MalformedField):
                    members.append(_read(judged, pod_set, verdict, with_rules))
    return members


def _read(judged: JudgedWorkload, pod_set: PodSet, verdict: Verdict, with_rules: bool) -> Member:
    template = pod_set.template
    if with_rules and verdict.mutation and verdict.mutation.fields:
        template = replace(template, spec=template.spec | verdict.mutation.fields)
    defaulted = with_defaults(template, judged.fleet)
    spec, path = defaulted.template.spec, pod_set.template.path
    containers: tuple[Container, ...]
    if pod_set.template.resources_only:
        spec, containers = {}, (read_resources({str(path[-1]): spec}, str(path[-1]), path[:-1]),)
    else:
        containers = read_containers(spec, path)
    totals = with_overhead(pod_totals(spec, path, containers), spec, path)
    essential = bool(verdict.pod or (judged.workload.gang and pod_set.least))
    constraints = verdict.pod.spec.constraints if verdict.pod else read_constraints(spec, path)
    return Member(pod_set, verdict, defaulted, spec, containers, constraints, totals, essential)


def least_total(judged: JudgedWorkload, amounts: list[tuple[Member, int]]) -> tuple[Member, int]:
    """The least that the workload must hold at one time, given what one pod takes, and the member that takes most."""
    if not judged.workload.gang:
        amounts = [(member, amount if member.essential else 0) for member, amount in amounts]
    by_pod_set = {id(member.pod_set): amount for member, amount in amounts}
    largest, _ = max(amounts, key=lambda pair: (pair[1] * min(pair[0].pod_set.least, 1), pair[1]))
    total = judged.workload.least_total(lambda pod_set: by_pod_set.get(id(pod_set), 0))
    # One that makes no pod now is judged by the pod that it would make, for a warning.
    return largest, total or (by_pod_set[id(largest.pod_set)] if largest.template.dormant else 0)


def who_needs(workload: Workload) -> str:
    return f"{workload.gang:,} pods must run together, and need" if workload.gang > 1 else "one pod needs"
