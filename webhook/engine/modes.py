"""Runs the checks and mutations on one GPU pod, under the modes of the policy and its rules."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from webhook.engine.annotations import NO_WISHES, Wishes
from webhook.engine.checks import ON_GPU_POD, ON_PLACED_POD
from webhook.engine.checks.conflict import check_additions_agree
from webhook.engine.checks.fit import check_fit
from webhook.engine.checks.placement_undone import check_placement_undone
from webhook.engine.findings import Finding, graded
from webhook.engine.mutations import MUTATIONS, add_tolerations
from webhook.engine.placement.additions import Draft
from webhook.engine.placement.plan import Plan, Request, make_plan
from webhook.engine.pod import GpuPod, Placed
from webhook.fleet.fit import Fit
from webhook.fleet.fleet import Fleet
from webhook.gpus.request import GpuRequest
from webhook.policy.codes import Mode
from webhook.policy.policy import Policy, Rule

Outcome = tuple[list[Finding], GpuPod, Draft, Fit | None]

_VENDORS = {
    "nvidia.com/gpu": "nvidia",
    "amd.com/gpu": "amd",
    "gpu.intel.com/i915": "intel",
    "gpu.intel.com/xe": "intel",
}
# Each mode that is only tried, with the modes whose rules take part in its trial.
_TRIALS: dict[Mode, tuple[Mode, ...]] = {"warn": ("enforce", "warn"), "audit": ("enforce", "warn", "audit")}


class Placer:
    def __init__(self, policy: Policy, fleet: Fleet, cache_size: int) -> None:
        self._policy = policy
        self._plan: Callable[[Request], Plan] = lru_cache(cache_size)(partial(make_plan, policy=policy, fleet=fleet))

    def plan(self, demand: GpuRequest, wishes: Wishes, rules: tuple[Rule, ...], restrict: bool = True) -> Plan:
        piece = demand.largest_piece
        within_caps = tuple(piece <= (rule.source.max_gpu_memory or piece) for rule in rules) if piece else ()
        vendors = frozenset(_VENDORS.get(resource.taint, "") for resource in demand.gpus.values()) - {""}
        only, resource = next(iter(demand.gpus.items()))
        named = only.partition("/")[2] if resource.pattern and len(demand.gpus) == 1 else ""
        named = named if named and self._policy.catalogue.resolve(named) else ""
        request = Request(rules, wishes, demand.smallest_slice, within_caps, vendors, restrict, demand.share, named)
        return self._plan(request)

    def place(self, pod: GpuPod, blocked: bool, final: bool) -> Outcome:
        """A `blocked` pod is malformed, and is not judged for fit."""
        policy = self._policy
        found, pod, draft, fit = self._evaluate(pod, blocked, final)
        findings = [g for f in found if (g := f.graded(policy, "enforce" if f.rule else policy.mode))]
        if len(pod.rules) > len(pod.plan.rules):
            findings += self._trials(pod, blocked, found)
        return findings, pod, self._audit_draft(pod) if policy.mode == "audit" else draft, fit

    def _evaluate(self, pod: GpuPod, blocked: bool, final: bool) -> Outcome:
        """The findings before any mode applies, and the pod as `pod.plan` places it."""
        found = [finding for check in ON_GPU_POD for finding in check(pod)]
        for finding in found:
            if finding.action(self._policy) == "deny":
                blocked = True
            elif finding.code == "forbidden-model" and not finding.mild:
                # `checks` lets the pod have the card, so it must not be steered off it.
                pod = replace(pod, plan=self.plan(pod.demand, pod.wishes, pod.plan.rules, restrict=False))
        draft = Draft(pod.template, pod.constraints)
        for mutate in MUTATIONS:
            mutate(pod, draft)
        if blocked:
            return found, pod, draft, None
        constraints = draft.constraints
        placed = Placed(pod, draft, constraints, Fit("never") if pod.plan.impossible else pod.fit(constraints))
        if not placed.fit.nodes and (clashes := list(check_additions_agree(placed))):
            return found + clashes, pod, draft, None
        found += [finding for check in ON_PLACED_POD for finding in check(placed)]
        if final and placed.fit.verdict != "never":
            undone, fit = self._as_stored(placed)
            return found + undone, pod, draft, fit
        return found, pod, draft, placed.fit

    def _as_stored(self, placed: Placed) -> tuple[list[Finding], Fit]:
        pod, mutates = placed.pod, self._policy.mode != "audit"
        found = list(check_placement_undone(pod, own_wishes=mutates))
        if not found and mutates and placed.constraints != pod.constraints:
            fit = pod.fit(pod.constraints)  # it may lack the toleration that we would have added
            if fit.verdict == "never":
                return list(check_fit(Placed(pod, Draft(pod.template, pod.constraints), pod.constraints, fit))), fit
        return found, placed.fit

    def _trials(self, pod: GpuPod, blocked: bool, found: list[Finding]) -> Iterator[Finding]:
        """Rules that are not enforced add nothing. Trying them shows what they would refuse."""
        said = {(finding.code, finding.field, finding.mild) for finding in found}
        for mode, taking_part in _TRIALS.items():
            if not any(rule.mode == mode for rule in pod.rules):
                continue
            rules = tuple(rule for rule in pod.rules if rule.mode in taking_part)
            trial = replace(pod, plan=self.plan(pod.demand, pod.wishes, rules))
            for finding in self._evaluate(trial, blocked, final=False)[0]:
                key = (finding.code, finding.field, finding.mild)
                if key not in said and (finding.action(self._policy) == "deny" or finding.code == "forbidden-model"):
                    said.add(key)
                    for shown in graded([finding], self._policy, mode):
                        yield shown._replace(severity="info") if mode == "audit" else shown

    def _audit_draft(self, pod: GpuPod) -> Draft:
        """Under audit, only the rules that are themselves in enforce mode add anything."""
        draft = Draft(pod.template, pod.constraints)
        if pod.plan.rules:
            bare = replace(pod, wishes=NO_WISHES, plan=self.plan(pod.demand, NO_WISHES, pod.plan.rules))
            if pod.wishes.models or pod.wishes.min_memory:
                bare.plan = replace(bare.plan, default=None)
            for mutate in MUTATIONS:
                if mutate is not add_tolerations:
                    mutate(bare, draft)
        return draft
