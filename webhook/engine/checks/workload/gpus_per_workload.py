"""Reads the GPUs of all the pods that a workload runs at once, against maxGpusPerWorkload."""

from collections.abc import Iterator

from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import GpuPod
from webhook.engine.messages.exceptions import with_ended_exceptions
from webhook.engine.verdict import Verdict
from webhook.text import counted, quote


def check_gpus_per_workload(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    workload = judged.workload
    capping = [rule for rule in judged.policy.rules if rule.source.max_gpus_per_workload is not None]
    for rule in sorted(capping, key=lambda rule: (rule.mode != "enforce", rule.source.max_gpus_per_workload)):
        asked = [
            (_held_by(pod_set.at_once, verdict.pod), verdict, verdict.pod)
            for pod_set, verdict in zip(workload.pod_sets, judged.verdicts, strict=True)
            if verdict.pod and rule in verdict.pod.rules
        ]
        counts, cap = [count for count, _, _ in asked], rule.source.max_gpus_per_workload or 0
        if (total := max(counts, default=0) if workload.staged else sum(counts)) > cap:
            _, verdict, pod = max(asked, key=lambda each: each[0])
            if not any(f.code == "too-many-gpus" and f.severity == "error" for f in verdict.findings):
                lines = (
                    f"uses {counted(total, 'GPU')} at once, but rule {quote(rule.name)} allows {cap} for one workload",
                    "Run fewer pods at a time, or give each fewer GPUs.",
                )
                finding = Finding("too-many-gpus", pod.spec.path, lines, rule.name, excess=total - cap)
                yield verdict, with_ended_exceptions([finding], pod)[0]
            return


def _held_by(pods: int, pod: GpuPod) -> int:
    shared = pod.claims.shared_gpus if pod.claims else 0
    return pods and pods * (pod.request.cards - shared) + shared
