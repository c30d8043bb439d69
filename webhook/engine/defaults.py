"""Gives a template what the API server will give its pods, and says so where that explains a finding."""

from dataclasses import replace
from typing import NamedTuple

from webhook.engine.verdict import Verdict
from webhook.fleet.derived import in_namespace
from webhook.fleet.filters.node_affinity import NotSelected
from webhook.fleet.filters.resources import Insufficient
from webhook.fleet.fleet import Fleet
from webhook.kube.created import as_created
from webhook.kube.fields import MalformedField, text_at
from webhook.kube.limit_range import Defaults
from webhook.kube.quantity import format_exact
from webhook.kube.runtime_class import RuntimeClass
from webhook.kube.selectors import equalities
from webhook.sources.quotas import LIMIT_RANGES
from webhook.sources.runtime_classes import RUNTIME_CLASSES
from webhook.text import listed
from webhook.workloads.templates import Template

_OF_FIT = ("never-fits", "fit-unknown", "too-much-per-gpu")


class Defaulted(NamedTuple):
    template: Template
    defaults: Defaults
    runtime_class: RuntimeClass | None = None


def with_defaults(template: Template, fleet: Fleet) -> Defaulted:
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
    """An author cannot mend what they never wrote, unless they are told where it comes from."""
    pod, fit, runtime_class = verdict.pod, verdict.fit, defaulted.runtime_class
    if not (pod and verdict.findings and (defaulted.defaults or runtime_class)):
        return verdict
    short = {reason.resource for reason in fit.of(Insufficient)} if fit else set()
    short |= {str(finding.field[-1]) for finding in verdict.findings if finding.code == "too-much-per-gpu"}
    cards, sizes = {}, {}
    for (*_, side, resource), (limit_range, amount, _) in defaulted.defaults.items():
        note = f"LimitRange {limit_range} gives {format_exact(amount)} {resource} to each container that names none."
        if side == "requests" and amount and resource in pod.request.gpus:
            cards[resource] = f"{note} Give one that needs no GPU the limit `{resource}: 0`."
        elif side == "requests" and resource in short:
            sizes[resource] = note
    notes = [*sizes.values()]
    if runtime_class and fit:
        unmet = {reason.by for reason in fit.of(NotSelected)}
        adds = [f"the selector {r}" for r in equalities(runtime_class.node_selector) if r in unmet]
        adds += [f"{format_exact(amount)} {r}" for r, amount in runtime_class.overhead.items() if r in short]
        notes += [f"RuntimeClass {runtime_class.name} adds {listed(adds)} to the pod."] if adds else []
    verdict.findings = [
        finding._replace(lines=(*finding.lines, *cards.values(), *(notes if finding.code in _OF_FIT else ())))
        for finding in verdict.findings
    ]
    return verdict
