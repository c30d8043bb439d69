"""Makes the plan for one pod: checks it, works out what to add, judges where it then fits, and applies the mode."""

from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from webhook.engine import modes
from webhook.engine.additions import mutated
from webhook.engine.annotations import AnnotationReader
from webhook.engine.checks.pod import ON_ANY_POD, ON_GPU_POD, ON_PLACED_POD, run_checks
from webhook.engine.checks.pod.conflict import check_additions_agree
from webhook.engine.checks.pod.not_judged import too_complex, with_card_name_limit, without_expressions
from webhook.engine.checks.pod.placement_undone import check_placement_undone
from webhook.engine.checks.pod.request_form import is_malformed
from webhook.engine.checks.pod.reserved_node import check_reserved_node
from webhook.engine.claims.pod_claims import PodClaims, read_claims
from webhook.engine.context import GpuPodContext, Placed, PodContext
from webhook.engine.findings import Finding
from webhook.engine.guards import guard_ordinary_pod, guard_unknown_claim, off_gpu_nodes
from webhook.engine.messages.wording import with_ended_exceptions
from webhook.engine.placement.mutation import Mutation
from webhook.engine.placement.placement import Placements
from webhook.engine.placement.reservations import find_reserved_nodes
from webhook.engine.rules import Matched
from webhook.fleet.fit import Fit
from webhook.fleet.fleet import Fleet
from webhook.gpus.base import GpuRequest
from webhook.gpus.request import read_gpu_request
from webhook.policy.policy import Policy
from webhook.workloads.pod import Pod

if TYPE_CHECKING:  # imported only when a claim is met, so that commands start no slower without one
    from webhook.engine.claims.placement import ClaimPlacements


class Plan(NamedTuple):
    """What we say of a pod, what we add to it, and where it then fits. Pods that are alike share one."""

    findings: list[Finding]
    context: GpuPodContext | None = None  # None for a pod that asks for no GPU, or that cannot be read
    mutation: Mutation | None = None  # what is added, if the pod is admitted
    fit: Fit | None = None
    lacks_namespace: bool = False  # a rule needs namespace labels that were not given


class _Outcome(NamedTuple):
    """How a GPU pod fares under one set of rules, before any mode applies."""

    findings: list[Finding]
    context: GpuPodContext
    mutation: Mutation
    fit: Fit | None = None  # None where something else refuses it first: one cause gives one error


class Planner:
    """Makes plans under one policy for one fleet. It keeps the parts that many different pods have in common."""

    def __init__(self, policy: Policy, fleet: Fleet, cache_size: int) -> None:
        self._policy, self._fleet = policy, fleet
        self.annotations = AnnotationReader(policy.catalogue, fleet, cache_size)
        self.placements = Placements(policy, fleet, cache_size)
        self._reserved_nodes = lru_cache(cache_size)(partial(find_reserved_nodes, fleet=fleet))
        self._off_gpus = tuple(off_gpu_nodes(fleet)) if policy.source.guard_ordinary_pods else ()

    def request_of(self, pod: Pod, claims: PodClaims | None) -> GpuRequest | None:
        """Returns what the pod and its claims ask of a GPU node, or None if they ask for no GPU."""
        resources = self._fleet.unadvertised.resources
        request = read_gpu_request(pod.containers, pod.requests, pod.labels, pod.annotations, resources)
        return claims.added_to(request, pod) if claims else request

    def plan(self, pod: Pod, matched: Matched, final: bool) -> Plan:
        """Returns a new plan. With `final`, the pod is about to be stored, so what it lacks can no longer be added."""
        policy, fleet = self._policy, self._fleet
        pod = with_card_name_limit(pod, policy)
        claims = read_claims(pod, fleet)
        request = self.request_of(pod, claims)
        reserved = self._reserved_nodes(matched.owns) if policy.reservations and (request or claims) else None
        any_pod = PodContext(pod, policy, fleet, *matched, request, claims)
        findings = run_checks(ON_ANY_POD, any_pod)
        refusals, narrowed = guard_unknown_claim(any_pod, reserved, final)
        for refusal in refusals:
            if refusal.action(policy) != "ignore":  # it takes the place of the warning: one cause gives one finding
                findings = [*(finding for finding in findings if finding.field != refusal.field), refusal]
        lacks_namespace = bool(matched.undecided and (request or findings))
        if pod.unread:
            return Plan(modes.apply_mode(findings, policy), lacks_namespace=lacks_namespace)
        if request is None:
            found, guard = guard_ordinary_pod(any_pod, self._off_gpus)
            lacks_namespace = lacks_namespace or bool(matched.undecided and guard)
            return Plan(modes.apply_mode(findings + found, policy), None, guard or narrowed, None, lacks_namespace)

        pod, annotations = without_expressions(pod), self.annotations.read(pod)
        fleet = reserved.fleet if reserved else fleet
        placements: Placements | ClaimPlacements = self.placements
        if claims and claims.for_gpus:
            from webhook.engine.claims import placement as by_devices

            placements = by_devices.ClaimPlacements(self.placements, self.annotations, pod, claims, fleet)
        placement = placements.get(request, annotations, matched.enforced)
        context = GpuPodContext(
            pod, policy, fleet, *matched, request, claims, annotations, placement, placements, reserved
        )

        malformed = is_malformed(context, findings)
        found, context, mutation, fit = _place(context, malformed, final)
        findings += (*found, *modes.trials(context, found, lambda trial: _place(trial, malformed, False).findings))
        context, mutation, fit = modes.applied(context, mutation, fit)
        findings = modes.apply_mode(with_ended_exceptions(findings, context), policy)
        return Plan(findings, context, None if pod.resources_only else mutation, fit, lacks_namespace)


def _place(context: GpuPodContext, refused: bool, final: bool) -> _Outcome:
    """Checks a GPU pod, works out its additions, and judges the fit of the two unless the pod is `refused` by then."""
    found = run_checks(ON_GPU_POD, context)
    for finding in found:
        if finding.action(context.policy) == "deny":
            refused = True
        elif finding.code == "forbidden-model" and not finding.warn_only:
            # `checks` lets the pod have the card, so it must not be steered off it.
            context = context.under_rules(context.placement.rules, restrict=False)

    mutation = mutated(context)
    if excess := mutation.excess:
        if not refused:
            found.append(too_complex(context, f"with its placement it would have {excess}"))
        return _Outcome(found, context, Mutation(context.pod))
    if refused:
        return _Outcome(found, context, mutation)

    placed = Placed(context, mutation, Fit("never") if context.placement.impossible else context.fit(mutation), final)
    if context.reserved and not placed.fit.nodes and (reserved := check_reserved_node(placed)):
        if reserved.action(context.policy) == "deny":
            return _Outcome([*found, reserved], context, mutation, placed.fit._replace(verdict="never"))
        outcome = _place(context.without_reservations(), refused, final)  # `checks` lets the pod have the node
        return outcome._replace(findings=[reserved, *outcome.findings])
    if not placed.fit.nodes and (clashes := list(check_additions_agree(placed))):
        return _Outcome(found + clashes, context, mutation)
    found += run_checks(ON_PLACED_POD, placed)
    if final and placed.fit.verdict != "never":
        found += check_placement_undone(placed, modes.in_force(context), context.policy.places_pods)
    return _Outcome(found, context, mutation, placed.fit)
