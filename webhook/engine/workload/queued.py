"""Finds the LocalQueue that each of a workload's pod sets waits in, and reads the pod set as Kueue does."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.engine.annotations import is_expression
from webhook.engine.placement.allowed_cards import CardFilter, describe_rule
from webhook.engine.workload.flavors import barred_by, is_complete, reserved_by
from webhook.engine.workload.pod_sets import JudgedPodSet, JudgedWorkload
from webhook.fleet.derived import in_namespace
from webhook.kube.fields import FieldPath, dig, text_at
from webhook.kube.limit_range import find_defaults
from webhook.kube.pod import Constraints, Container
from webhook.kube.resource_list import pod_totals, with_overhead
from webhook.kube.taints import Toleration
from webhook.policy.policy import Rule
from webhook.queues.kueue import (
    ADMISSION_GATE,
    DEFAULT_QUEUE,
    Ask,
    Flavor,
    Reason,
    TopologyRequest,
    read_topology_request,
)
from webhook.sources.quotas import LIMIT_RANGES
from webhook.workloads.templates import QUEUE_LABEL, RUNS_ELSEWHERE, Template, gates

_MOST_QUEUES = 10  # that one workload's templates name


class Queued(NamedTuple):
    """How a pod set is queued: the LocalQueue that it names, and the label that names it."""

    name: str  # of the LocalQueue
    field: FieldPath
    whole: bool  # Kueue admits the workload as a whole; if False, its pods wait one by one
    doubt: str  # a sentence that says why Kueue may leave the workload alone, or "" if it will not


def by_queue(judged: JudgedWorkload) -> list[tuple[Queued, list[JudgedPodSet]]]:
    """Returns the workload's LocalQueues, each with its pod sets. One that no GPU pod depends on is left out."""
    together: dict[Queued, list[JudgedPodSet]] = {}
    for pod_set in judged.counted:
        if queued := _queue_of(judged, pod_set.template):
            together.setdefault(queued, []).append(pod_set)
    return [pair for pair in together.items() if any(pod_set.essential for pod_set in pair[1])][:_MOST_QUEUES]


def _queue_of(judged: JudgedWorkload, template: Template) -> Queued | None:
    """Returns the LocalQueue that a template's pods wait in, or None if they wait in none or it is filled in later."""
    workload = judged.workload
    if template.admitted and all(text_at(gate, "name") != ADMISSION_GATE for gate in gates(template.spec)):
        return None  # Kueue has let it through, or does not queue pods
    at = ("spec", "jobTemplate", "metadata") if workload.kind == "CronJob" else ("metadata",)
    if workload.queued_by_default:
        doubt = (
            f"It names no queue, so it goes to this one if Kueue manages its namespace and the kind {workload.kind}."
        )
        return Queued(DEFAULT_QUEUE, (*at, "labels", QUEUE_LABEL), workload.queued_whole, doubt)
    places = [(template.metadata, template.metadata_path, False)]
    if workload.queued_whole or workload.kind == "Deployment":
        places.insert(0, (dig(workload.object, *at), at, workload.queued_whole))
    for metadata, path, whole in places:
        if name := text_at(metadata, "labels", QUEUE_LABEL):
            is_optional = whole and workload.may_be_left_by_kueue
            doubt = f"This holds only if Kueue is set to manage the kind {workload.kind}." if is_optional else ""
            return None if is_expression(name) else Queued(name, (*path, "labels", QUEUE_LABEL), whole, doubt)
    return None


def ask_of(judged: JudgedWorkload, pod_set: JudgedPodSet, queued: Queued, all_rules: bool = False) -> Ask:
    """Returns the pod set as Kueue sees it, nodes aside. With `all_rules`, rules that are not enforced count too."""
    pod_set = pod_set.without_rules()
    template, context, mutation = pod_set.template, pod_set.context, pod_set.verdict.mutation
    # Kueue reads a template before we add anything, and a pod after. Until 0.17 it read a StatefulSet's pods.
    constraints = mutation.constraints if mutation and not queued.whole else pod_set.created.constraints
    gains_tolerations = not queued.whole or judged.workload.kind == "StatefulSet"
    if template.partial:
        constraints = Constraints(constraints.selector, constraints.terms, (Toleration("", "Exists"),))
    filters: Sequence[tuple[Rule, CardFilter]] = ()
    if context and not context.pod.dormant:
        filters = (context.under_rules(context.rules) if all_rules else context).placement.filters

    def barred(flavor: Flavor) -> Reason | None:
        if context and (reserved := reserved_by(context, flavor)):
            certain = is_complete(judged.fleet) and not context.pod.dormant
            return Reason(f"leads only to nodes that are reserved for {reserved}", "Use another queue.", certain)
        if not (found := barred_by(judged.fleet, flavor, filters)):
            return None
        rules = " and ".join(describe_rule(judged.fleet.policy, rule) for rule in found.rules)
        names = tuple(rule.name for rule in found.rules)
        return Reason(f"leads only to {found.cards}, and {rules}", "Use another queue.", found.certain, names)

    requests = {r: amount for r, amount in pod_set.created.totals.requests.items() if pod_set.surely_requests(r)}
    pods = pod_set.queued if queued.whole else min(pod_set.least or pod_set.at_once, 1)
    return Ask(pods, requests, constraints, gains_tolerations, _topology_request(pod_set), barred, lambda _: None)


def _topology_request(pod_set: JudgedPodSet) -> TopologyRequest | None:
    """Returns what the pod set asks of this cluster's topologies, or None where that cannot be told."""
    template = pod_set.template
    request = read_topology_request(template.metadata)
    dormant = pod_set.context.pod.dormant if pod_set.context else template.dormant
    may_be_added = template.partial and not request.is_made
    return None if may_be_added or dormant in RUNS_ELSEWHERE or is_expression(request.required_level) else request


def undercounted(judged: JudgedWorkload, pod_set: JudgedPodSet, ask: Ask) -> Ask:
    """Returns the ask as Kueue may count it.

    For a container that states only a limit, it counts a LimitRange's default request.
    """
    ranges = in_namespace(judged.fleet, LIMIT_RANGES, judged.workload.namespace)
    pod, path = pod_set.without_rules().created, pod_set.template.path
    defaults = find_defaults(ranges, [container._replace(limits={}) for container in pod.containers])

    def counted(container: Container) -> Container:
        given = {r: defaults.get((*container.path, "requests", r)) for r in container.amounts}
        lesser = {r: min(default.amount, container.amounts[r]) for r, default in given.items() if default}
        return container._replace(amounts={**container.amounts, **lesser})

    totals = with_overhead(pod_totals(pod.spec, path, [*map(counted, pod.containers)]), pod.spec, path)
    return ask._replace(requests={r: totals.requests[r] for r in ask.requests})
