"""Runs the checks and mutations on one pod spec, under the policy's modes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from webhook.engine.case import AnyPod, GpuPod, Placed
from webhook.engine.checks import ON_ANY_POD, ON_GPU_POD, ON_PLACED_POD
from webhook.engine.checks.claims import check_claims
from webhook.engine.checks.fit import check_fit
from webhook.engine.checks.placement_undone import check_placement_undone
from webhook.engine.checks.request_form import MALFORMED
from webhook.engine.demand import Demand, read_demand
from webhook.engine.draft import Draft
from webhook.engine.findings import Finding
from webhook.engine.mutations import MUTATIONS, add_tolerations
from webhook.engine.patch import write_patch
from webhook.engine.plan import Plan, Request, make_plan
from webhook.engine.wishes import Wishes, Written, is_expression, our_annotations, read_wishes
from webhook.fleet.fit import Fit
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot
from webhook.kube.fields import Json, MalformedField, dig, mapping, text_map
from webhook.kube.pod import Constraints, read_constraints, read_containers, read_resources
from webhook.kube.templates import Template
from webhook.policy.codes import Mode
from webhook.policy.policy import Policy, Rule
from webhook.text import quote

_NO_WISHES = Wishes()
_VENDORS = {
    "nvidia.com/gpu": "nvidia",
    "amd.com/gpu": "amd",
    "gpu.intel.com/i915": "intel",
    "gpu.intel.com/xe": "intel",
}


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
        cached = lru_cache(maxsize=cache_size)
        self._plan: Callable[[Request], Plan] = cached(partial(make_plan, policy=policy, fleet=self.fleet))
        self._wishes: Callable[[Written, bool], Wishes] = cached(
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
            return Verdict(self._graded(self._malformed(template, error), self.policy.mode))

    def _judge(self, template: Template, namespace_labels: Mapping[str, str] | None, final: bool) -> Verdict:
        spec, path = template.spec, template.path
        if template.resources_only:
            containers = [read_resources({str(path[-1]): spec}, str(path[-1]), path[:-1])]
        else:
            containers = read_containers(spec, path)
        demand = read_demand(template, containers, self.policy.resources)
        any_pod = AnyPod(template, containers, self.policy, self.fleet)
        found = [finding for check in ON_ANY_POD for finding in check(any_pod)]
        verdict = Verdict(self._graded(found, self.policy.mode))
        if demand is None and not spec.get("resourceClaims"):
            return verdict

        metadata = mapping({"metadata": template.metadata}, "metadata", template.metadata_path[:-1])
        rules = () if template.resources_only else self._match(template, metadata, namespace_labels, verdict)
        if spec.get("resourceClaims"):
            verdict.findings += self._graded(check_claims(template, rules), self.policy.mode)
        if demand is not None:
            malformed = any(f.code in MALFORMED and f.action(self.policy) == "deny" for f in found)
            blocked = malformed or not all(container.well_formed for container in containers)
            self._judge_gpu_pod(self._gpu_pod(any_pod, metadata, demand, rules, verdict), verdict, blocked, final)
        return verdict

    def _match(
        self, template: Template, metadata: Json, namespace_labels: Mapping[str, str] | None, verdict: Verdict
    ) -> tuple[Rule, ...]:
        if not self.policy.rules:
            return ()
        labels, matched = text_map(metadata, "labels", template.metadata_path), []
        for rule in self.policy.rules:
            applies = rule.applies(template.namespace, namespace_labels, labels)
            if applies:
                matched.append(rule)
            elif applies is None:
                verdict.lacks_namespace = True
                why = f"rule {quote(rule.name)} is not applied: the labels of namespace {template.namespace} are not known"
                verdict.findings += self._graded(
                    [Finding("not-evaluated", template.path, (why,), rule.name)], rule.mode
                )
        return tuple(matched)

    def _gpu_pod(
        self, pod: AnyPod, metadata: Json, demand: Demand, rules: tuple[Rule, ...], verdict: Verdict
    ) -> GpuPod:
        template, constraints, wishes = pod.template, Constraints(), _NO_WISHES
        if not template.resources_only:
            constraints = read_constraints(template.spec, template.path)
            if written := our_annotations(text_map(metadata, "annotations", template.metadata_path)):
                wishes = self._wishes(written, not template.built_in)
        if not template.built_in and _has_expressions(constraints):
            why = "its choice of nodes is filled in later; its pods are judged when they are made"
            verdict.findings += self._graded([Finding("not-evaluated", template.path, (why,))], self.policy.mode)
            constraints = Constraints(tolerations=constraints.tolerations)
        plan = self._plan_for(demand, wishes, tuple(rule for rule in rules if rule.mode == "enforce"))
        return GpuPod(template, pod.containers, pod.policy, pod.fleet, demand, constraints, wishes, rules, plan)

    def _plan_for(self, demand: Demand, wishes: Wishes, rules: tuple[Rule, ...], restrict: bool = True) -> Plan:
        piece = demand.largest_piece
        within_caps = tuple(piece <= (rule.source.max_gpu_memory or piece) for rule in rules) if piece else ()
        vendors = frozenset(_VENDORS.get(resource.taint, "") for resource in demand.gpus.values()) - {""}
        return self._plan(Request(rules, wishes, demand.smallest_slice, within_caps, vendors, restrict))

    def _judge_gpu_pod(self, pod: GpuPod, verdict: Verdict, blocked: bool, final: bool) -> None:
        mode = self.policy.mode
        found, pod, draft, verdict.fit = self._evaluate(pod, blocked, final)
        verdict.pod = pod
        for finding in found:
            verdict.findings += self._graded([finding], "enforce" if finding.rule else mode)

        # Rules that are not enforced add nothing. Trying them shows what they would refuse.
        said = {(finding.code, finding.field, finding.mild) for finding in found}
        tried: tuple[Mode, ...] = ("enforce",)
        trial_mode: Mode
        for trial_mode in ("warn", "audit"):
            tried += (trial_mode,)
            if any(rule.mode == trial_mode for rule in pod.rules):
                rules = tuple(rule for rule in pod.rules if rule.mode in tried)
                trial = replace(pod, plan=self._plan_for(pod.demand, pod.wishes, rules))
                for finding in self._evaluate(trial, blocked, final=False)[0]:
                    key = (finding.code, finding.field, finding.mild)
                    if key not in said and (finding.action(self.policy) == "deny" or finding.code == "forbidden-model"):
                        said.add(key)
                        graded = self._graded([finding], trial_mode)
                        verdict.findings += (
                            [f._replace(severity="info") for f in graded] if trial_mode == "audit" else graded
                        )

        if mode == "audit":
            draft = self._audit_draft(pod)
        verdict.draft = None if pod.template.resources_only else draft

    def _evaluate(self, pod: GpuPod, blocked: bool, final: bool) -> tuple[list[Finding], GpuPod, Draft, Fit | None]:
        """The findings before any mode applies, and the pod as `pod.plan` places it."""
        found = [finding for check in ON_GPU_POD for finding in check(pod)]
        for finding in found:
            if finding.action(self.policy) == "deny":
                blocked = True
            elif finding.code == "forbidden-model" and not finding.mild:
                # `checks` lets the pod have the card, so it must not be steered off it.
                pod = replace(pod, plan=self._plan_for(pod.demand, pod.wishes, pod.plan.rules, restrict=False))
        draft = Draft(pod.template, pod.constraints)
        for mutate in MUTATIONS:
            mutate(pod, draft)
        if blocked:
            return found, pod, draft, None
        constraints = draft.constraints
        placed = Placed(pod, draft, constraints, Fit("never") if pod.plan.impossible else pod.fit(constraints))
        found += [finding for check in ON_PLACED_POD for finding in check(placed)]
        if final and placed.fit.verdict != "never":
            found += self._as_stored(placed)
        return found, pod, draft, placed.fit

    def _as_stored(self, placed: Placed) -> list[Finding]:
        pod, mutates = placed.pod, self.policy.mode != "audit"
        found = list(check_placement_undone(pod, own_wishes=mutates))
        if not found and mutates and placed.constraints != pod.constraints:
            fit = pod.fit(pod.constraints)  # it may lack the toleration that we would have added
            if fit.verdict == "never":
                found += check_fit(Placed(pod, Draft(pod.template, pod.constraints), pod.constraints, fit))
        return found

    def _audit_draft(self, pod: GpuPod) -> Draft:
        """Under audit, only the rules that are themselves in enforce mode add anything."""
        draft = Draft(pod.template, pod.constraints)
        if pod.plan.rules:
            bare = replace(pod, wishes=_NO_WISHES, plan=self._plan_for(pod.demand, _NO_WISHES, pod.plan.rules))
            if pod.wishes.models or pod.wishes.min_memory:
                bare.plan = replace(bare.plan, default=None)
            for mutate in MUTATIONS:
                if mutate is not add_tolerations:
                    mutate(bare, draft)
        return draft

    def _graded(self, findings: Iterable[Finding], mode: Mode) -> list[Finding]:
        return [graded for finding in findings if (graded := finding.graded(self.policy, mode))]

    def _malformed(self, template: Template, error: MalformedField) -> list[Finding]:
        lists = (template.spec.get(key) for key in ("containers", "initContainers"))
        requests = [dig(item, "resources") for items in lists if isinstance(items, list) for item in items]
        written = str(template.spec if template.resources_only else requests).lower()
        if not any(mark in written for mark in ("gpu", "nvidia.com/", "habana.ai/", *self.policy.resources.site_names)):
            return []  # an ordinary pod is never ours to refuse
        if template.built_in:
            return [Finding("invalid-field", error.path, (error.problem,))]
        return [Finding("not-evaluated", error.path, (f"is not as in a pod, where it {error.problem}",))]


def _has_expressions(constraints: Constraints) -> bool:
    texts = (text for way in constraints.alternatives() for r in way for text in (r.key, *r.values))
    return is_expression(constraints.node_name) or any(map(is_expression, texts))
