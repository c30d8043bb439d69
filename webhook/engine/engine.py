"""The engine, which the webhook and every command ask for a verdict on a pod, a workload or a claim."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from webhook.autoscalers.compute_class import COMPUTE_CLASS, DEFAULT_COMPUTE_CLASS
from webhook.dra.claims import Claim
from webhook.engine.checks.workload import ON_CREATED_POD, ON_WORKLOAD, Check, concerns_created_pod
from webhook.engine.checks.workload.kueue import cohorts_of
from webhook.engine.checks.workload.queue_caps import kai_children
from webhook.engine.findings import Finding
from webhook.engine.modes import apply_mode, drop_repeated_help
from webhook.engine.placement.mutation import Mutation
from webhook.engine.placement.whole_cards import sharing_by_resource
from webhook.engine.plan import Planner
from webhook.engine.plan_cache import PlanCache, size_limits
from webhook.engine.rules import match_rules
from webhook.engine.verdict import Verdict, as_written
from webhook.engine.workload.defaults import explained, with_default_queue, with_defaults, with_runtime
from webhook.engine.workload.flavors import may_send_elsewhere
from webhook.engine.workload.pod_sets import JudgedWorkload
from webhook.fleet.derived import in_namespace
from webhook.fleet.filters.filter import PodInfo
from webhook.fleet.filters.volumes import classes_of_volumes
from webhook.fleet.fleet import Fleet
from webhook.fleet.snapshot import Snapshot
from webhook.kube.fields import FrozenMap, Json
from webhook.policy.policy import Policy
from webhook.sources.quotas import LIMIT_RANGES, QUOTAS
from webhook.workloads.pod import Pod, read_pod
from webhook.workloads.templates import QUEUED_ELSEWHERE, Template, read_created_pod
from webhook.workloads.workload import Workload, read_workload, workload_of_pod

if TYPE_CHECKING:  # imported only when a claim is met, so that commands start no slower without one
    from webhook.engine.claims.review import ClaimVerdict

Labels = Mapping[str, str]


def never() -> bool:
    """Returns False. It stands for `out_of_time` where there is no limit on time."""
    return False


class Engine:
    """One policy and one state of the cluster. When either changes, a new engine replaces it, caches and all."""

    def __init__(self, policy: Policy, known: Snapshot | Fleet | None, cache_size: int = 128) -> None:
        self.policy = policy
        self.fleet = known if isinstance(known, Fleet) else Fleet(known, policy)
        self.exempt = frozenset(policy.exempt_namespaces(self.fleet.snapshot.own_namespace))
        self._planner = Planner(policy, self.fleet, cache_size)
        self._plans = PlanCache(self._planner, self.fleet, cache_size)

    def with_fleet(self, fleet: Fleet) -> "Engine":
        """Returns an engine for the same policy and this fleet."""
        if fleet is self.fleet:
            return self
        engine = Engine(self.policy, fleet)
        if fleet.index is self.fleet.index:  # these two read only the candidates, which are the same
            engine._planner.annotations = self._planner.annotations
            engine._planner.placements = self._planner.placements
        return engine

    def with_snapshot(self, snapshot: Snapshot) -> "Engine":
        """Returns an engine for the same policy and a later state of the cluster."""
        return self.with_fleet(self.fleet.with_snapshot(snapshot))

    def prepare(self) -> "Engine":
        """Builds the tables that a review would otherwise have to build while others wait, and returns the engine."""
        fleet = self.fleet
        size_limits(fleet)
        sharing_by_resource(fleet)
        cohorts_of(fleet)
        kai_children(fleet)
        classes_of_volumes(fleet)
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
        out_of_time: Callable[[], bool] = never,
    ) -> list[Verdict]:
        """Returns a verdict for each template, with the findings on the whole. A Pod is a workload of one."""
        if workload.namespace in self.exempt or (workload.owner_in_doubt and not self.policy.workload_caps):
            return [Verdict([], template=template) for template in workload.templates]
        if workload.owner_in_doubt:  # it is held only to maxGpusPerWorkload, the one rule that its pods are not held to
            unowned = self.judge_workload(workload.without_owner(), namespaces, out_of_time=out_of_time)
            return [_only_too_many_gpus(verdict) for verdict in unowned]
        workload = with_default_queue(with_runtime(workload, self.fleet.snapshot), self.fleet.snapshot)
        verdicts: list[Verdict] = []
        for template in workload.templates:
            if out_of_time():
                return [*verdicts, self._not_judged(workload, "it would take too long")]
            verdicts.append(self.judge(template, namespaces.get(template.namespace), final))
        if workload.too_large:
            return [*verdicts, self._not_judged(workload, workload.too_large)]
        judged = JudgedWorkload(workload, verdicts, self.fleet, namespaces.get(workload.namespace))
        self._check_whole(judged, ON_CREATED_POD if judged.is_created_pod else ON_WORKLOAD)
        if verdicts and verdicts[0].judge_again:  # it is a Pod, of which the checks on the whole may say more
            verdicts[0].judge_again = lambda pod: self._findings_on(read_workload(pod, workload.namespace), namespaces)
        return verdicts

    def judge_created_pod(self, pod: Json, namespace: str, namespaces: Mapping[str, Labels], final: bool) -> Verdict:
        """Returns the verdict on a Pod that has reached the API server. `namespace` is for one that names none.

        It is what `judge_workload` would give, but few pods need the checks on a whole workload, so it is quicker.
        """
        if (template := read_created_pod(pod, namespace)) is None:
            return Verdict([])
        labels = namespaces.get(template.namespace)
        verdict = self.judge_pod(self._parse(template), labels, final)
        verdict.template = template
        verdict.judge_again = lambda other: self.judge_created_pod(other, namespace, namespaces, final).findings
        if verdict.context and concerns_created_pod(template, self.policy):
            judged = JudgedWorkload(workload_of_pod(pod, template), [verdict], self.fleet, labels)
            self._check_whole(judged, ON_CREATED_POD)
        return verdict

    def judge(self, template: Template, namespace_labels: Labels | None, final: bool = False) -> Verdict:
        """Returns the verdict on one template, with the defaults that the API server will give its pods."""
        if template.owned:
            return Verdict([], template=template)
        defaulted = with_defaults(template, self.fleet)
        verdict = self.judge_pod(self._parse(defaulted.template), namespace_labels, final)
        verdict.findings, verdict.template = as_written(verdict.findings, template), template
        verdict = explained(verdict, defaulted)
        if template.is_pod:
            verdict.judge_again = lambda pod: self.judge(_with_pod(template, pod), namespace_labels, final).findings
        return verdict

    def judge_pod(self, pod: Pod, namespace_labels: Labels | None, final: bool = False) -> Verdict:
        """Returns the verdict on a parsed pod. With `final`, it is about to be stored, and can be given no more."""
        if pod.namespace in self.exempt:
            return Verdict([])
        if namespace_labels and (compute_class := namespace_labels.get(DEFAULT_COMPUTE_CLASS)):
            pod = pod._replace(default_selector=FrozenMap({COMPUTE_CLASS: compute_class}))
        plan = self._plans.get(pod, match_rules(self.policy, pod, namespace_labels), final)
        return Verdict(plan.findings.copy(), plan.context, plan.mutation, plan.fit, plan.lacks_namespace)

    def judge_claim(self, claim: Claim, namespace: str, namespace_labels: Labels | None) -> "ClaimVerdict":
        """Returns the findings on a ResourceClaim that is being created, and the selectors to add to it."""
        from webhook.engine.claims.review import ClaimVerdict, judge_claim

        if namespace in self.exempt:
            return ClaimVerdict([], [], [])
        verdict = judge_claim(claim, namespace, namespace_labels, self.fleet, self._planner.annotations)
        return verdict._replace(findings=apply_mode(verdict.findings, self.policy))

    def read(self, template: Template) -> Pod:
        """Returns the parsed pod that the API server would make of a template."""
        return self._parse(with_defaults(template, self.fleet).template)

    def as_scheduled(self, pod: Pod, verdict: Verdict) -> PodInfo:
        """Returns the pod with what is really added to it, for a command to run the filters on."""
        context = verdict.context
        if context is None:  # the pod is ordinary or exempt
            request, mutation = self._planner.request_of(pod, None), verdict.mutation or Mutation(pod)
            return PodInfo(pod, request.need if request else pod.requests, mutation.constraints, mutation.additions)
        info = context.pod_info(verdict.mutation or Mutation(context.pod))
        info.ruled_out = [(rule, nodes) for rule, nodes in info.ruled_out if rule or self.policy.places_pods]
        return info

    def _findings_on(self, workload: Workload, namespaces: Mapping[str, Labels]) -> list[Finding]:
        """Returns the findings on all of a workload's templates."""
        return [finding for verdict in self.judge_workload(workload, namespaces) for finding in verdict.findings]

    def _parse(self, template: Template) -> Pod:
        """Returns the template's pod, which needs no node here if its queue sends it to another cluster."""
        pod = read_pod(template)
        if template.queue and not pod.dormant and may_send_elsewhere(template, self.fleet.snapshot):
            return pod._replace(dormant=QUEUED_ELSEWHERE)
        return pod

    def _check_whole(self, judged: JudgedWorkload, checks: Iterable[Check]) -> None:
        """Adds the findings of these checks to the workload's verdicts."""
        for check in checks:
            for verdict, finding in list(check(judged)):
                verdict.findings += as_written(apply_mode([finding], self.policy), verdict.template)
        if self.policy.source.help:
            drop_repeated_help(verdict.findings for verdict in judged.verdicts)

    def _not_judged(self, workload: Workload, why: str) -> Verdict:
        """Returns the verdict that stands for all the templates which were not reached."""
        rest = workload.template_at(("spec",))
        lines = (f"is not judged in full: {why}", "Its pods are judged when they are made.")
        return Verdict(apply_mode([Finding("not-evaluated", rest.path, lines)], self.policy), template=rest)


def _with_pod(template: Template, pod: Json) -> Template:
    """Returns the template with the metadata and the spec of this Pod."""
    return replace(template, metadata=pod["metadata"], spec=pod["spec"])


def _only_too_many_gpus(verdict: Verdict) -> Verdict:
    """Returns the verdict with only its too-many-gpus findings, and with no additions or fit."""
    findings = [finding for finding in verdict.findings if finding.code == "too-many-gpus"]
    return Verdict(findings, lacks_namespace=verdict.lacks_namespace, template=verdict.template)
