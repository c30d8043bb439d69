"""Finds what stops a pod or a workload that the cluster has stored already, whatever the policy's mode.

A stored pod gets nothing more from us, and the scheduler knows nothing of our rules. So its fit is judged as it
stands, and a finding counts only if Kubernetes or a queue would act on its cause.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

from webhook.engine.annotations import is_ours
from webhook.engine.checks.workload import quotas
from webhook.engine.context import GpuPodContext
from webhook.engine.engine import Engine
from webhook.engine.findings import Finding
from webhook.engine.placement.mutation import Mutation
from webhook.engine.verdict import Verdict
from webhook.engine.workload.defaults import with_runtime
from webhook.engine.workload.flavors import may_send_elsewhere
from webhook.engine.workload.pod_sets import Ceiling, JudgedWorkload
from webhook.fleet.fit import Fit
from webhook.kube.fields import FrozenMap, Json
from webhook.policy.policy import Policy
from webhook.text import listed
from webhook.workloads.identity import controller_of
from webhook.workloads.pod import read_pod
from webhook.workloads.templates import QUEUED_ELSEWHERE, Template
from webhook.workloads.workload import Workload

# The findings whose cause stops pods with or without our webhook. The one that is best to act on comes first.
OBSTACLES = (
    "placement-undone",
    "unknown-gpu-resource",
    "never-fits",
    "exceeds-quota",
    "queue-never-admits",
    "missing-object",
    "gang-never-fits",
    "replicas-never-fit",
    "rollout-stalls",
)
OF_SPARE_PODS = ("replicas-never-fit", "rollout-stalls")  # the other pods run all the same
_OF_NO_NODE = ("placement-undone", "unknown-gpu-resource", "never-fits", "reserved-node")
_OF_DOUBT = ("fit-unknown", "no-scale-up")


class StoredPod(NamedTuple):
    """What the engine finds in a stored pod. `context` and `fit` are None if it asks for no GPU."""

    obstacles: list[Finding]
    context: GpuPodContext | None = None
    fit: Fit | None = None
    doubt: Finding | None = None  # why no node of today takes it, where that is no proof


class StoredWorkload(NamedTuple):
    """What the engine finds in a stored workload, and in the next pods that it would make."""

    obstacles: list[Finding]
    suspicions: list[Finding]  # obstacles of which there is no proof
    refusals: list[Finding]  # for which the webhook refuses its pods, under the mode that is in force
    quotas: list[Ceiling]
    has_gpus: bool


class StoredJudge:
    """Judges stored objects in every namespace, the exempt ones too."""

    def __init__(self, engine: Engine) -> None:
        policy = engine.policy
        self._namespaces = engine.fleet.snapshot.namespaces
        checks = {code: action for code, action in policy.checks.items() if code not in (*OBSTACLES, *_OF_DOUBT)}
        self._ruled = _with_policy(engine, checks=checks, mode=policy.mode if policy.places_pods else "warn")
        self._bare = _with_policy(engine, checks={}, mode="warn", rules=(), modes={}, reservations=(), exceptions=())
        self._bare.exempt = frozenset()

    def judge_pod(self, template: Template) -> StoredPod:
        """Returns where the scheduler could put the pod as it stands, and what keeps it from every node."""
        pod = read_pod(template)
        if pod.gated and template.queue and may_send_elsewhere(template, self._bare.fleet.snapshot):
            pod = pod._replace(dormant=QUEUED_ELSEWHERE)  # it may never need a node of this cluster
        labels = self._namespaces.get(pod.namespace)
        annotations = FrozenMap({key: value for key, value in pod.annotations.items() if not is_ours(key)})
        bare = self._bare.judge_pod(pod._replace(annotations=annotations), labels, final=True)
        found = obstacles_in(bare.findings)
        if bare.context is None:
            return StoredPod(found)
        fit = bare.context.fit(Mutation(bare.context.pod))
        if fit.verdict == "never":
            # The policy knows which toleration the pod should have got, and which nodes it must not be told of.
            ruled = self._ruled.judge_pod(pod, labels, final=True).findings
            found = [finding for finding in ruled if finding.code in _OF_NO_NODE and not finding.trial] + found
        doubt = next((finding for finding in bare.findings if finding.code in _OF_DOUBT), None)
        if not fit.nodes and bare.fit and bare.fit.nodes and bare.mutation:
            lacking = listed(addition.describe() for addition in bare.mutation.additions)
            lines = (f"no node fits now, but {fit.doubt}", f"it lacks the {lacking}", "Create it again, or add that.")
            doubt = Finding("fit-unknown", pod.path, lines)
        return StoredPod(found, bare.context, fit, doubt)

    def judge_queued_pod(self, pod: Json, namespace: str) -> list[Finding]:
        """Returns the obstacles that the pod's own queue puts in its way."""
        findings = self._bare.judge_created_pod(pod, namespace, self._namespaces, final=False).findings
        return [finding for finding in obstacles_in(findings) if finding.code not in _OF_NO_NODE]

    def judge_workload(self, workload: Workload) -> StoredWorkload:
        """Returns what stops the workload, whether a person or a controller made it."""
        engine = self._bare if workload.namespace in self._ruled.exempt else self._ruled
        workload = with_runtime(unowned(workload), engine.fleet.snapshot)
        verdicts = engine.judge_workload(workload, self._namespaces)
        findings = [finding for verdict in verdicts for finding in verdict.findings if _is_in_force(finding, engine)]
        judged = JudgedWorkload(workload, verdicts, engine.fleet)
        return StoredWorkload(
            obstacles_in(findings),
            [finding for finding in findings if finding.code in OBSTACLES and finding.warn_only],
            [finding for finding in findings if finding.severity == "error"],
            [] if workload.too_large else list(quotas.ceilings(judged)),
            any(map(_has_gpus, verdicts)),
        )


def unowned(workload: Workload) -> Workload:
    """Returns the workload without any controller, since the engine leaves one that has a controller to its owner."""
    return workload.without_owner() if controller_of(workload.object.get("metadata")) else workload


def obstacles_in(findings: Iterable[Finding]) -> list[Finding]:
    """Returns those of the findings that surely stop a pod, in the order of OBSTACLES."""
    certain = (finding for finding in findings if finding.code in OBSTACLES and not finding.trial)
    return sorted((finding for finding in certain if not finding.warn_only), key=lambda f: OBSTACLES.index(f.code))


def _has_gpus(verdict: Verdict) -> bool:
    """Returns whether the pod asks for a GPU, or may do so through a claim that does not exist."""
    return verdict.checked or any(finding.code == "missing-object" for finding in verdict.findings)


def _is_in_force(finding: Finding, engine: Engine) -> bool:
    """Returns False for a finding that only a rule which is not enforced would cause."""
    modes: Mapping[str, str] = engine.policy.modes
    return not finding.trial and modes.get(finding.rule, "enforce") == "enforce"


def _with_policy(engine: Engine, **changes: Any) -> Engine:
    """Returns an engine for the same fleet and a changed policy. The fleet's index depends on none of the changes."""
    policy: Policy = replace(engine.policy, **changes)
    fleet = copy(engine.fleet)
    fleet.policy, fleet.tables = policy, {}
    return Engine(policy, fleet)
