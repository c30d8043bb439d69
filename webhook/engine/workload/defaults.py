"""Completes a workload as the cluster will: from its TrainingRuntime, default queue, LimitRanges and RuntimeClass."""

from dataclasses import replace
from typing import NamedTuple

from webhook.engine.verdict import Verdict
from webhook.fleet.derived import in_namespace
from webhook.fleet.filters.node_affinity import NotSelected
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot
from webhook.kube.created import as_created
from webhook.kube.fields import MalformedField, dig, text_at
from webhook.kube.limit_range import Defaults
from webhook.kube.quantity import format_exact
from webhook.kube.runtime_class import RuntimeClass
from webhook.kube.selectors import equalities
from webhook.queues.kueue import DEFAULT_QUEUE
from webhook.sources.queues import LOCAL_QUEUES
from webhook.sources.quotas import LIMIT_RANGES
from webhook.sources.runtime_classes import RUNTIME_CLASSES
from webhook.sources.training_runtimes import CLUSTER_RUNTIMES, RUNTIMES, TrainingRuntime
from webhook.text import listed
from webhook.workloads.identity import controller_of, group_of
from webhook.workloads.templates import Template
from webhook.workloads.workload import PodSet, Workload, read_workload

_OF_FIT = ("never-fits", "fit-unknown", "too-much-per-gpu")


class Defaulted(NamedTuple):
    """A template with its defaults, and the LimitRanges and RuntimeClass that gave them."""

    template: Template
    defaults: Defaults
    runtime_class: RuntimeClass | None = None


def with_defaults(template: Template, fleet: Fleet) -> Defaulted:
    """Returns the template with what its LimitRanges and its RuntimeClass will add to its pods."""
    if template.admitted or template.resources_only:
        return Defaulted(template, {})
    # What a partial template leaves out may be set elsewhere, and then gets no default.
    ranges = () if template.partial else in_namespace(fleet, LIMIT_RANGES, template.namespace)
    runtime_class = fleet.snapshot.objects(RUNTIME_CLASSES).get(text_at(template.spec, "runtimeClassName"))
    try:
        spec, defaults = as_created(template.spec, template.path, ranges, runtime_class)
    except MalformedField:
        return Defaulted(template, {})  # reading the pod reports it
    return Defaulted(template if spec is template.spec else replace(template, spec=spec), defaults, runtime_class)


def explained(verdict: Verdict, defaulted: Defaulted) -> Verdict:
    """Adds notes to the verdict's findings on the defaults that bear on them, and returns the verdict.

    An author cannot mend what they never wrote, unless they are told where it comes from.
    """
    context, fit, runtime_class = verdict.context, verdict.fit, defaulted.runtime_class
    if not (context and verdict.findings and (defaulted.defaults or runtime_class)):
        return verdict
    short = {reason.resource for reason in fit.of(Insufficient)} if fit else set()
    short |= {str(finding.field[-1]) for finding in verdict.findings if finding.code == "too-much-per-gpu"}
    cards, sizes = {}, {}
    for (*_, side, resource), (limit_range, amount, _) in defaulted.defaults.items():
        note = f"LimitRange {limit_range} gives {format_exact(amount)} {resource} to each container that names none."
        if side == "requests" and amount and resource in context.request.gpus:
            cards[resource] = f"{note} Give one that needs no GPU the limit `{resource}: 0`."
        elif side == "requests" and resource in short:
            sizes[resource] = note
    notes = [*sizes.values()]
    if runtime_class and fit:
        unmet = {reason.by for reason in fit.of(NotSelected)}
        adds = [f"the selector {r}" for r in equalities(runtime_class.node_selector) if r in unmet]
        adds += [f"{format_exact(amount)} {r}" for r, amount in runtime_class.overhead.items() if r in short]
        if adds:
            notes.append(f"RuntimeClass {runtime_class.name} adds {listed(adds)} to the pod.")
    verdict.findings = [
        finding._replace(lines=(*finding.lines, *cards.values(), *(notes if finding.code in _OF_FIT else ())))
        for finding in verdict.findings
    ]
    return verdict


def with_runtime(workload: Workload, snapshot: Snapshot) -> Workload:
    """Returns a TrainJob with its runtime's node count, resources and gang filled in.

    Other workloads stay as they are.
    """
    if workload.kind != "TrainJob" or workload.fragment or not (runtime := _runtime(workload, snapshot)):
        return workload
    spec = workload.object["spec"]
    trainer = spec.get("trainer") or {}
    if not isinstance(trainer, dict):
        return workload
    resources = {"limits": dict(runtime.limits), "requests": dict(runtime.requests)}
    defaults = {"numNodes": runtime.num_nodes, "resourcesPerNode": resources}
    if runtime.sizes_only_launcher and trainer.get("resourcesPerNode"):
        trainer = trainer | {"numNodes": 1}
    trainer = defaults | {key: value for key, value in trainer.items() if value is not None}
    whole = read_workload({**workload.object, "spec": {**spec, "trainer": trainer}}, workload.namespace)
    if not (runtime.gang and whole.pod_sets and whole.templates[0].count):
        return whole
    nodes, *others = whole.pod_sets
    pod_sets = nodes._replace(least=nodes.at_once), *(PodSet(other.template, 0, 0, 0) for other in others)
    return replace(whole, pod_sets=pod_sets, gang=nodes.at_once)


def with_default_queue(workload: Workload, snapshot: Snapshot) -> Workload:
    """Returns the workload in its namespace's default LocalQueue, if it names no queue and Kueue is yet to see it.

    What has a uid has passed Kueue's webhook, which would have labelled it. A CronJob's Jobs pass it later.
    """
    if f"{workload.namespace}/{DEFAULT_QUEUE}" not in snapshot.objects(LOCAL_QUEUES):
        return workload
    metadata = workload.object.get("metadata")
    is_managed = workload.queued_whole or workload.kind in ("Deployment", "Pod")
    has_passed = bool(text_at(metadata, "uid")) and workload.kind != "CronJob"
    # A patch's base may name a queue.
    may_name_one = workload.fragment or any(t.queued or (t.partial and t.built_in) for t in workload.templates)
    if not is_managed or has_passed or may_name_one or controller_of(metadata):
        return workload
    pod_sets = tuple(
        each._replace(template=replace(each.template, queued=True, queue=DEFAULT_QUEUE)) for each in workload.pod_sets
    )
    return replace(workload, pod_sets=pod_sets, queued_by_default=True)


def _runtime(workload: Workload, snapshot: Snapshot) -> TrainingRuntime | None:
    """Returns the runtime that a TrainJob refers to, or None if it is not known."""
    ref = dig(workload.object, "spec", "runtimeRef")
    name, kind = text_at(ref, "name"), text_at(ref, "kind") or CLUSTER_RUNTIMES.kind
    if group_of(workload.object) != RUNTIMES.group or text_at(ref, "apiGroup") not in ("", RUNTIMES.group):
        return None
    if kind == RUNTIMES.kind:
        return snapshot.objects(RUNTIMES).get(f"{workload.namespace}/{name}")
    return snapshot.objects(CLUSTER_RUNTIMES).get(name) if kind == CLUSTER_RUNTIMES.kind else None
