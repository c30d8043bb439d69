"""Reads resourceClaims: the objects that they name, and what the placement of their devices has found."""

from collections.abc import Iterator

from webhook.dra.selectors import NO_LIBRARY, can_evaluate
from webhook.engine.claims.pod_claims import MOST_REQUESTS
from webhook.engine.context import GpuPodContext, PodContext
from webhook.engine.findings import Finding
from webhook.sources.dra import DEVICE_CLASSES
from webhook.text import quote
from webhook.workloads.metadata import KEYS, PREFER


def check_claims(context: PodContext) -> Iterator[Finding]:
    """Yields a finding for each claim, template or DeviceClass that is missing, and for what cannot be judged."""
    if (claims := context.claims) is None:
        return
    if claims.unread:
        headline = f"its claims have more than {MOST_REQUESTS:,} requests and alternatives"
        yield Finding("too-complex" if context.request else "not-evaluated", claims.unread, (headline,))
    if claims.for_gpus and not can_evaluate():
        fix = "Install it with `pip install 'gpu-policy[dra]'`."
        yield Finding("not-evaluated", claims.for_gpus[0].field, (NO_LIBRARY, fix))
    unknown = []  # the title and field of each object that may exist, but that we cannot see
    for absent in claims.absent:
        if absent.missing:
            fix = "Apply it before the pod: a pod that comes first gets no toleration for GPU nodes."
            yield Finding("missing-object", absent.field, (absent.problem, fix))
        else:
            unknown.append((absent.title, absent.field))
    classes = {each.device_class: named for named in claims.named for each in named.claim.alternatives}
    for name, named in classes.items():
        if name in context.fleet.devices.classes.named:
            continue
        if context.fleet.snapshot.knows(DEVICE_CLASSES):
            headline = f"{named.title} names the DeviceClass {quote(name)}, which does not exist"
            fix = "The pod waits until it does. Check the name, or install the driver."
            yield Finding("missing-object", named.field, (headline, fix))
        elif not named.gpu_alternatives:
            unknown.append((f"DeviceClass {quote(name)}", named.field))
    if not unknown:
        return
    rule = next((rule.name for rule in context.rules if rule.restricts_cards), "")
    annotation = next((key for key in KEYS if key != PREFER and context.pod.annotations.get(key)), "")
    if rule or annotation:
        title, field = unknown[0]
        what = f"rule {quote(rule)}" if rule else annotation
        headline = f"{what} is not applied to DRA claims here, because {title} is not known"
        yield Finding("not-evaluated", field, (headline,), rule)


def check_claimed_devices(context: GpuPodContext) -> Iterator[Finding]:
    """Yields what was found wrong with the pod's claims while their devices were placed."""
    return iter(context.placement.findings)
