"""Reads the GPU requests against the smallest maxGpusPerPod."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import GpuPod
from webhook.text import counted, quote


def check_too_many_gpus(pod: GpuPod) -> Iterator[Finding]:
    cards = pod.request.cards
    caps = [
        (cap, rule.name)
        for rule in pod.placement.rules
        if (cap := rule.source.max_gpus_per_pod) is not None and cap < cards
    ]
    if caps:
        cap, rule = min(caps, key=lambda pair: pair[0])
        allowed = f"at most {cap} for one pod" if cap else "none"
        headline = f"asks for {counted(cards, 'GPU')}, but rule {quote(rule)} allows {allowed}"
        fix = (
            f"Ask for {cap} or fewer, or spread the work over several pods."
            if cap
            else "Ask the platform team for access to GPUs."
        )
        field = pod.request_field(next(iter(pod.request.gpus)))
        yield Finding("too-many-gpus", field, (headline, fix), rule, excess=cards - cap)
