"""Reads how many pods a workload runs at once, against maxGpusPerWorkload and the room in the empty fleet."""

import re
from collections.abc import Iterator

from webhook.engine.context import GpuPodContext
from webhook.engine.findings import Finding
from webhook.engine.messages.wording import with_ended_exceptions
from webhook.engine.verdict import Verdict
from webhook.engine.workload.capacity import find_no_room
from webhook.engine.workload.pod_sets import JudgedPodSet, JudgedWorkload
from webhook.kube.fields import dig, text_at
from webhook.text import counted, quote
from webhook.workloads.identity import group_of
from webhook.workloads.pod import PodClaim, read_pod_claims
from webhook.workloads.workload import Workload

_PERCENT = re.compile(r"([0-9]{1,9})%")
_MOST_VISITS = 10_000  # of nodes, for one workload; each of its stages visits every node


def check_gpus_per_workload(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    """Yields a finding for the first maxGpusPerWorkload that is passed, unless its pod already has too many GPUs."""
    workload = judged.workload
    for rule in judged.fleet.policy.workload_caps:
        asked = [
            (_held_by(each.at_once, each.context, _claims_of_job(workload)), each.verdict, each.context)
            for each in judged.pod_sets
            if each.context and rule in each.context.rules
        ]
        counts, cap = [count for count, _, _ in asked], rule.source.max_gpus_per_workload or 0
        if (total := max(counts, default=0) if workload.staged else sum(counts)) > cap:
            _, verdict, context = max(asked, key=lambda each: each[0])
            if not any(f.code == "too-many-gpus" and f.severity == "error" for f in verdict.findings):
                lines = (
                    f"uses {counted(total, 'GPU')} at once, but rule {quote(rule.name)} allows {cap} for one workload",
                    "Run fewer pods at a time, or give each fewer GPUs.",
                )
                finding = Finding("too-many-gpus", context.pod.path, lines, rule.name, excess=total - cap)
                yield verdict, with_ended_exceptions([finding], context)[0]
            return


def _claims_of_job(workload: Workload) -> tuple[PodClaim, ...]:
    """Returns a Job's spec.scheduling.resourceClaims. A pod's claim that equals one of them is made once for all."""
    job = dig(workload.object, "spec", "jobTemplate") if workload.kind == "CronJob" else workload.object
    scheduling = dig(job, "spec", "scheduling")
    return read_pod_claims(scheduling) if group_of(workload.object) == "batch" and isinstance(scheduling, dict) else ()


def _held_by(pods: int, context: GpuPodContext, of_job: tuple[PodClaim, ...]) -> int:
    """Returns how many GPUs so many pods hold together. Those of a claim that they share count once."""
    pod, named = context.pod, context.claims.named if context.claims else ()
    made_once = {(*pod.path, "resourceClaims", index) for index, claim in enumerate(pod.claims) if claim in of_job}
    shared = sum(each.least_gpus for each in named if each.shared or each.field in made_once)
    return pods * (context.request.cards - shared) + shared if pods else 0


def check_gang(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    """Yields a finding if the pods that must run together cannot all be placed, even in the empty fleet."""
    workload = judged.workload
    if workload.gang < 2:
        return
    least = [pod_set.least for pod_set in judged.pod_sets]
    if causes := find_no_room(judged.fleet, judged.pod_sets, least, workload.gang):
        no_room = next((cause for cause in causes if cause.is_proof), causes[0])
        part = "" if no_room.needed == workload.gang else f"{no_room.needed:,} of its "
        needs = f"{part}{workload.gang:,} pods must run together"
        can = "can" if no_room.is_proof else "may"
        lines = (
            f"{can} never start: {needs}, and the cluster holds at most {no_room.held:,}",
            *no_room.describe(judged.fleet),
            no_room.fix or "Ask for fewer or smaller pods, or let them use more nodes.",
        )
        # The field and the verdict do not depend on the counts, so that scaling down brings no new error.
        first = next(verdict for verdict in judged.verdicts if verdict.context)
        culprit = max(no_room.pod_sets, key=lambda pod_set: pod_set.at_once).template.path
        yield first, Finding("gang-never-fits", ("spec",), lines, warn_only=not no_room.is_proof, culprit=culprit)


def check_replicas(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    """Yields a finding if the empty fleet cannot hold all the pods at once, or the spare pod of a rolling update."""
    workload = judged.workload
    if workload.kind == "Pod" or any(f.code == "gang-never-fits" for v in judged.verdicts for f in v.findings):
        return
    pod_sets = [pod_set for pod_set in judged.pod_sets if pod_set.template.count and pod_set.at_once]
    most = 1 + _MOST_VISITS // (len(judged.fleet.candidates) + 50)
    stages = [[pod_set] for pod_set in pod_sets if pod_set.context][:most] if workload.staged else [pod_sets]
    for stage in stages:
        # Kueue cuts a Job that it may admit in part down to what its quota or its topology holds.
        counts = [each.queued if each.template.queued and each.template.built_in else each.at_once for each in stage]
        if causes := find_no_room(judged.fleet, stage, counts, sum(counts)):
            no_room = causes[0]
            pod_set = max(no_room.pod_sets, key=lambda pod_set: (bool(pod_set.context), pod_set.at_once))
            fix = no_room.fix or "Ask for fewer, or let them use more nodes."
            lines = (
                f"asks for {no_room.needed:,} pods at once, and the cluster holds at most {no_room.held:,}",
                *no_room.describe(judged.fleet),
                f"The rest stay Pending until a pod ends. {fix}",
            )
            yield pod_set.verdict, Finding("replicas-never-fit", pod_set.template.path, lines)
            return
    if len(pod_sets) == 1 and _surges_first(judged, pod_sets[0]):
        pods = pod_sets[0].at_once
        if causes := find_no_room(judged.fleet, pod_sets, [pods + 1], pods + 1, updating=True):
            no_room = causes[0]
            lines = (
                f"a rolling update needs room for a spare pod, and the cluster holds only {counted(pods, 'pod')}",
                *no_room.describe(judged.fleet),
                "Set strategy.type to Recreate, or strategy.rollingUpdate.maxUnavailable to 1.",
                *([f"Or else {no_room.fix[0].lower()}{no_room.fix[1:]}"] if no_room.fix else ()),
            )
            yield pod_sets[0].verdict, Finding("rollout-stalls", ("spec", "strategy"), lines)


def _surges_first(judged: JudgedWorkload, pod_set: JudgedPodSet) -> bool:
    """Returns whether the workload is a Deployment whose update must start a new pod before it stops an old one.

    maxUnavailable rounds down, and the controller raises it to 1 only where maxSurge is 0 too.
    """
    obj = judged.workload.object
    if (group_of(obj), judged.workload.kind) != ("apps", "Deployment") or pod_set.template.partial:
        return False
    strategy = dig(obj, "spec", "strategy")
    surge, unavailable = (text_at(strategy, "rollingUpdate", key) or "25%" for key in ("maxSurge", "maxUnavailable"))
    percent = _PERCENT.fullmatch(unavailable)
    none_unavailable = int(percent[1]) * pod_set.at_once < 100 if percent else unavailable == "0"
    return text_at(strategy, "type") != "Recreate" and none_unavailable and surge not in ("0", "0%")
