"""Reads activeDeadlineSeconds against the smallest maxRuntime."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import GpuPod
from webhook.engine.mutations import longest_runtime
from webhook.text import quote


def check_runtime(pod: GpuPod) -> Iterator[Finding]:
    asked = pod.spec.active_deadline_seconds
    if asked and (longest := longest_runtime(pod.placement.rules)) and asked > longest[0]:
        seconds, rule = longest
        lines = (
            f"may run for {asked:,} s, but rule {quote(rule)} allows {seconds:,} s",
            f"Set it to at most {seconds}, or leave it out and that is added.",
        )
        field = (*pod.spec.path, "activeDeadlineSeconds")
        yield Finding("runtime-too-long", field, lines, rule, excess=asked - seconds)
