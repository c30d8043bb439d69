"""The life of a pod: parse it, match the rules, check, place, fit, and apply the mode."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from webhook.dra.claims import Claim
from webhook.engine import modes
from webhook.engine.annotations import AnnotationReader
from webhook.engine.checks.pod import ON_ANY_POD, run_checks
from webhook.engine.checks.pod.daemonset_overhead import daemonset_shares
from webhook.engine.checks.pod.expressions import without_expressions
from webhook.engine.checks.pod.request_form import is_malformed
from webhook.engine.checks.pod.unread import within_limits
from webhook.engine.checks.workload import ON_CREATED_POD, ON_WORKLOAD, JudgedWorkload
from webhook.engine.checks.workload.kueue import cohorts_of
from webhook.engine.claims.named import read_claims
from webhook.engine.defaults import explained, with_defaults
from webhook.engine.gpu_pod import AnyPod, GpuPod
from webhook.engine.messages.exceptions import with_ended_exceptions
from webhook.engine.ordinary_pods import guard_ordinary_pod, off_gpu_nodes
from webhook.engine.place import place
from webhook.engine.placement.mutation import Mutation
from webhook.engine.placement.placement import Placements
from webhook.engine.placement.reservations import Fence, make_fence
from webhook.engine.rules import Matched, match_rules
from webhook.engine.training_runtimes import with_runtime
from webhook.engine.verdict import Verdict, as_written
from webhook.fleet.derived import in_namespace
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot
from webhook.gpus.request import GpuRequest, read_gpu_request
from webhook.policy.policy import Policy
from webhook.sources.quotas import LIMIT_RANGES, QUOTAS
from webhook.workloads.pod import Pod, read_pod
from webhook.workloads.templates import Template
from webhook.workloads.workload import Workload

if TYPE_CHECKING:  # imported only when a claim is met, so that commands start no slower without one
    from webhook.engine.claims.placement import ClaimPlacements
    from webhook.engine.claims.review import ClaimVerdict

Labels = Mapping[str, str]


class Engine:
    """One policy and one state of the cluster. When either changes, a new engine replaces it, caches and all."""

    def __init__(self, policy: Policy, known: Snapshot | Fleet | None, cache_size: int = 256) -> None:
        self.policy = policy
        self.fleet = known if isinstance(known, Fleet) else Fleet(known, policy)
        self.exempt = frozenset(policy.exempt_namespaces(self.fleet.snapshot.own_namespace))
        self._annotations = AnnotationReader(policy.catalogue, self.fleet, cache_size)
        self._placements = Placements(policy, self.fleet, cache_size)
        self._fences = lru_cache(cache_size)(partial(make_fence, fleet=self.fleet))
        self._off_gpus = tuple(off_gpu_nodes(self.fleet)) if policy.source.guard_ordinary_pods else ()
        self._recent = lru_cache(cache_size)(self._decide)

    def with_snapshot(self, snapshot: Snapshot) -> "Engine":
        engine = Engine(self.policy, self.fleet.with_snapshot(snapshot))
        if engine.fleet.index is self.fleet.index:  # the same candidates, which is all that these two read
            engine._annotations, engine._placements = self._annotations, self._placements
        return engine

    def prepare(self) -> "Engine":
        """Builds the tables that a review would otherwise have to build while others wait, and returns the engine."""
        fleet = self.fleet
        daemonset_shares(fleet)
        cohorts_of(fleet)
        in_namespace(fleet, QUOTAS, "")
        in_namespace(fleet, LIMIT_RANGES, "")
        if fleet.devices.inventory.devices:  # this also starts the evaluator of selectors
            for name in fleet.devices.classes.named:
                fleet.devices.classes.drivers(name)
        return self

    def judge_workload(
        self,
        workload: Workload,
        namespaces: Mapping[str, Labels],
        final: bool = False,
        out_of_time: Callable[[], bool] = bool,
    ) -> list[Verdict]:
        """A verdict for each template, with the findings on the whole. A Pod is a workload of one."""
        if workload.namespace in self.exempt:
            return [Verdict([]).on(template) for template in workload.templates]
        if workload.owner_in_doubt:
            return self._hold_to_the_cap(workload, namespaces, out_of_time)
        workload = with_runtime(workload, self.fleet.snapshot)
        judged = JudgedWorkload(workload, [], self.policy, self.fleet)
        for template in workload.templates:
            if out_of_time():
                return judged.cut_short("it would take too long")
            judged.verdicts.append(self.judge(template, namespaces.get(template.namespace), final))
        if workload.too_large:
            return judged.cut_short(workload.too_large)
        for check in ON_CREATED_POD if judged.is_created_pod else ON_WORKLOAD:
            for verdict, finding in list(check(judged)):
                verdict.findings += as_written(modes.apply_mode([finding], self.policy), verdict.template)
        return judged.verdicts

    def _hold_to_the_cap(
        self, workload: Workload, namespaces: Mapping[str, Labels], out_of_time: Callable[[], bool]
    ) -> list[Verdict]:
        """Returns verdicts by maxGpusPerWorkload alone, the one rule that a workload's pods are not held to."""
        if all(rule.source.max_gpus_per_workload is None for rule in self.policy.rules):
            return [Verdict([]).on(template) for template in workload.templates]
        verdicts = self.judge_workload(workload.without_owner(), namespaces, out_of_time=out_of_time)
        return [
            Verdict(
                [f for f in verdict.findings if f.code == "too-many-gpus"],
                lacks_namespace=verdict.lacks_namespace,
                template=verdict.template,
            )
            for verdict in verdicts
        ]

    def judge(self, template: Template, namespace_labels: Labels | None, final: bool = False) -> Verdict:
        """With `final`, the pod is about to be stored as it is, so what it lacks can no longer be added."""
        if template.owned:
            return Verdict([]).on(template)
        defaulted = with_defaults(template, self.fleet)
        return explained(self.judge_pod(read_pod(defaulted.template), namespace_labels, final).on(template), defaulted)

    def read(self, template: Template) -> Pod:
        return read_pod(with_defaults(template, self.fleet).template)

    def judge_pod(self, spec: Pod, namespace_labels: Labels | None, final: bool = False) -> Verdict:
        """The verdict is shared with every equal pod, so it is not for changing."""
        if spec.namespace in self.exempt:
            return Verdict([])
        matched = match_rules(self.policy, spec, namespace_labels)
        return (self._decide if spec.size else self._recent)(spec, matched, final)  # a large pod is not kept

    def judge_claim(self, claim: Claim, namespace: str, namespace_labels: Labels | None) -> "ClaimVerdict":
        from webhook.engine.claims.review import ClaimVerdict, judge_claim

        if namespace in self.exempt:
            return ClaimVerdict([], [], [])
        return judge_claim(claim, namespace, namespace_labels, self.fleet, self._annotations)

    def as_scheduled(self, spec: Pod, verdict: Verdict) -> PodInfo:
        """The pod with what is really added to it, for a command to run the filters on."""
        pod = verdict.pod
        if pod is None:  # ordinary or exempt
            request, mutation = self._request(spec), verdict.mutation or Mutation(spec)
            return PodInfo(spec, request.need if request else spec.requests, mutation.constraints, mutation.additions)
        info = pod.info(verdict.mutation or Mutation(pod.spec))
        info.ruled_out = [(rule, nodes) for rule, nodes in info.ruled_out if rule or self.policy.places_pods]
        return info

    def _request(self, spec: Pod) -> GpuRequest | None:
        resources = self.fleet.unshown.resources
        return read_gpu_request(spec.containers, spec.requests, spec.labels, spec.annotations, resources)

    def _fence_for(self, matched: Matched) -> Fence | None:
        return self._fences(matched.owns) if self.policy.reservations else None

    def _decide(self, spec: Pod, matched: Matched, final: bool) -> Verdict:
        policy, fleet = self.policy, self.fleet
        spec, request = within_limits(spec, policy), self._request(spec)
        if claims := read_claims(spec, fleet):
            request = claims.added_to(request, spec)
        any_pod = AnyPod(spec, policy, fleet, *matched, request, claims)
        findings = run_checks(ON_ANY_POD, any_pod)
        narrowed = None
        if claims and claims.first_unknown:
            from webhook.engine.claims.unknown import guard_unknown_claim

            refusals, narrowed = guard_unknown_claim(any_pod, self._fence_for(matched), final)
            for refusal in refusals:
                if refusal.action(policy) != "ignore":  # it takes the place of the warning: one cause gives one finding
                    findings = [*(finding for finding in findings if finding.field != refusal.field), refusal]
        lacks_namespace = bool(matched.undecided and (request or findings))
        if spec.unread:
            return Verdict(modes.apply_mode(findings, policy), lacks_namespace=lacks_namespace)
        if request is None:
            found, guard = guard_ordinary_pod(spec, matched.owns, fleet, self._off_gpus)
            lacks_namespace = lacks_namespace or bool(matched.undecided and guard)
            return Verdict(modes.apply_mode(findings + found, policy), None, guard or narrowed, None, lacks_namespace)

        spec, annotations = without_expressions(spec), self._annotations.read(spec)
        fence = self._fence_for(matched)
        known = fence.fleet if fence else fleet
        placements: Placements | ClaimPlacements = self._placements
        if claims and claims.for_gpus:
            from webhook.engine.claims import placement as by_devices

            placements = by_devices.ClaimPlacements(self._placements, self._annotations, spec, claims, known)
        placement = placements.get(request, annotations, modes.enforced(matched.rules))
        pod = GpuPod(spec, policy, known, *matched, request, claims, annotations, placement, placements, fence)

        malformed = is_malformed(pod, findings)
        outcome = place(pod, malformed, final)
        findings += (*outcome.findings, *modes.trials(outcome.pod, malformed, outcome.findings))

        _, pod, mutation, fit = modes.applied(outcome)
        findings = modes.apply_mode(with_ended_exceptions(findings, pod), policy)
        return Verdict(findings, pod, None if spec.resources_only else mutation, fit, lacks_namespace)
