"""Reads the pod's CPU and memory against the smallest maxPerGpu, since a pod that takes them all strands cards.

A RuntimeClass's overhead is not the author's choice, and does not count.
"""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import GpuPod
from webhook.kube.quantity import format_short
from webhook.text import counted, quote


def check_per_gpu(pod: GpuPod) -> Iterator[Finding]:
    limits = [(rule.source.max_per_gpu, rule.name) for rule in pod.placement.rules if rule.source.max_per_gpu]
    for resource in ("cpu", "memory") if limits and not (pod.claims and pod.claims.count_is_open) else ():
        caps = [(cap, rule) for limit, rule in limits if (cap := getattr(limit, resource)) is not None]
        asked, cards = pod.spec.requests.get(resource, 0) - pod.spec.overhead.get(resource, 0), pod.request.cards
        if caps and asked > min(caps)[0] * cards:
            cap, rule = min(caps)
            lines = (
                f"asks for {format_short(asked)} {resource} with {counted(cards, 'GPU')}, "
                f"but rule {quote(rule)} allows {format_short(cap)} for each",
                f"Ask for at most {format_short(cap * cards)} {resource}, so that the node's other cards stay usable.",
            )
            yield Finding("too-much-per-gpu", pod.request_field(resource), lines, rule, excess=asked - cap * cards)
