"""Reads one pod spec, finds the rules that match it, and gives the verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial

from webhook.engine.annotations import NO_WISHES, Wishes, Written, is_expression, our_annotations, read_wishes
from webhook.engine.checks import ON_ANY_POD
from webhook.engine.checks.claims import check_claims, find_claim
from webhook.engine.checks.invalid_field import check_invalid_field
from webhook.engine.checks.request_form import MALFORMED
from webhook.engine.findings import Finding, graded
from webhook.engine.modes import Placer
from webhook.engine.placement.additions import Draft
from webhook.engine.placement.patch import write_patch
from webhook.engine.pod import AnyPod, GpuPod, read_demand
from webhook.fleet.fit import Fit
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.request import GpuRequest
from webhook.kube.fields import Json, MalformedField, mapping, text_map
from webhook.kube.pod import Constraints, read_constraints, read_containers, read_resources
from webhook.kube.taints import Toleration
from webhook.policy.policy import Policy, Rule
from webhook.text import quote
from webhook.workloads.pod_labels import operator_may_add
from webhook.workloads.templates import Template

_ANYWHERE = Constraints(tolerations=(Toleration("", "Exists"),))


@dataclass(slots=True)
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    fit: Fit | None = None
    pod: GpuPod | None = None  # None for an ordinary or exempt pod
    draft: Draft | None = None  # what is added, if the pod is admitted
    lacks_namespace: bool = False  # a rule needs namespace labels that were not given

    @property
    def allowed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def patch(self) -> list[Json]:
        # A pod that will be refused is left as it is, so that validation words the refusal in its author's terms.
        return write_patch(self.draft) if self.draft and self.allowed else []


class Engine:
    """One policy and one state of the fleet. When either changes, a new engine replaces it, caches and all."""

    def __init__(self, policy: Policy, snapshot: Snapshot | None, cache_size: int = 512) -> None:
        self.policy = policy
        self.fleet = Fleet(snapshot, policy)
        self._exempt = frozenset(policy.exempt_namespaces(self.fleet.snapshot.own_namespace))
        self._placer = Placer(policy, self.fleet, cache_size)
        self._wishes: Callable[[Written, bool], Wishes] = lru_cache(cache_size)(
            partial(read_wishes, catalogue=policy.catalogue, fleet=self.fleet)
        )

    def is_exempt(self, template: Template) -> bool:
        return template.namespace in self._exempt

    def judge(self, template: Template, namespace_labels: Mapping[str, str] | None, final: bool = False) -> Verdict:
        """With `final`, the pod is about to be stored as it is, so what it lacks can no longer be added."""
        if template.owned or self.is_exempt(template):
            return Verdict()
        try:
            return self._judge(template, namespace_labels, final)
        except MalformedField as error:
            return Verdict(graded(check_invalid_field(template, error, self.policy), self.policy, self.policy.mode))

    def _judge(self, template: Template, namespace_labels: Mapping[str, str] | None, final: bool) -> Verdict:
        spec, path = template.spec, template.path
        if template.resources_only:
            containers = [read_resources({str(path[-1]): spec}, str(path[-1]), path[:-1])]
        else:
            containers = read_containers(spec, path)
        demand = read_demand(template, containers, self.policy.resources)
        any_pod = AnyPod(template, containers, self.policy, self.fleet)
        found = [finding for check in ON_ANY_POD for finding in check(any_pod)]
        verdict = Verdict(graded(found, self.policy, self.policy.mode))
        claim = find_claim(template, containers)
        if demand is None and not claim:
            return verdict

        metadata = mapping({"metadata": template.metadata}, "metadata", template.metadata_path[:-1])
        rules = () if template.resources_only else self._match(template, metadata, namespace_labels, verdict)
        if claim:
            verdict.findings += graded(check_claims(template, claim, rules), self.policy, self.policy.mode)
        if demand is not None:
            malformed = any(f.code in MALFORMED and f.action(self.policy) == "deny" for f in found)
            blocked = malformed or not all(container.well_formed for container in containers)
            pod = self._gpu_pod(any_pod, metadata, demand, rules, verdict)
            found, verdict.pod, draft, verdict.fit = self._placer.place(pod, blocked, final)
            verdict.findings += found
            verdict.draft = None if template.resources_only else draft
        return verdict

    def _match(
        self, template: Template, metadata: Json, namespace_labels: Mapping[str, str] | None, verdict: Verdict
    ) -> tuple[Rule, ...]:
        if not self.policy.rules:
            return ()
        labels, matched = text_map(metadata, "labels", template.metadata_path), []
        labels = template.added_labels | labels
        for rule in self.policy.rules:
            if not template.built_in and any(
                r.key not in labels and operator_may_add(r.key) for r in rule.pod_selector
            ):
                continue  # its pods are judged when they are made
            applies = rule.applies(template.namespace, namespace_labels, labels)
            if applies:
                matched.append(rule)
            elif applies is None:
                verdict.lacks_namespace = True
                why = f"the labels of namespace {template.namespace} are not known"
                lines = (f"rule {quote(rule.name)} is not applied: {why}",)
                finding = Finding("not-evaluated", template.path, lines, rule.name)
                verdict.findings += graded([finding], self.policy, rule.mode)
        return tuple(matched)

    def _gpu_pod(
        self, pod: AnyPod, metadata: Json, demand: GpuRequest, rules: tuple[Rule, ...], verdict: Verdict
    ) -> GpuPod:
        template, constraints, wishes = pod.template, _ANYWHERE, NO_WISHES
        if not template.resources_only:
            constraints = read_constraints(template.spec, template.path)
            if written := our_annotations(text_map(metadata, "annotations", template.metadata_path)):
                wishes = self._wishes(written, not template.built_in)
        if not template.built_in and _has_expressions(constraints):
            why = "its choice of nodes is filled in later; its pods are judged when they are made"
            verdict.findings += graded([Finding("not-evaluated", template.path, (why,))], self.policy, self.policy.mode)
            constraints = Constraints(tolerations=constraints.tolerations)
        plan = self._placer.plan(demand, wishes, tuple(rule for rule in rules if rule.mode == "enforce"))
        return GpuPod(template, pod.containers, pod.policy, pod.fleet, demand, constraints, wishes, rules, plan)


def _has_expressions(constraints: Constraints) -> bool:
    texts = (text for way in constraints.alternatives() for r in way for text in (r.key, *r.values))
    return is_expression(constraints.node_name) or any(map(is_expression, texts))
