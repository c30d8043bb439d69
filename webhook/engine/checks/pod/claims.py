"""Reads resourceClaims. A DRA claim chooses its device by CEL in another object, which we do not evaluate."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import AnyPod
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.fields import FieldPath
from webhook.text import quote
from webhook.workloads.annotations import KEYS, PREFER
from webhook.workloads.pod import Pod


def find_claim(spec: Pod) -> FieldPath | None:
    """A request for a DeviceClass's implicit resource name becomes a claim too."""
    if spec.claims:
        return (*spec.path, "resourceClaims")
    for name in spec.requests:
        if name.startswith(DRA_PREFIX):
            return next((c.field(name) for c in spec.containers if c.amounts.get(name)), spec.path)
    return None


def check_claims(pod: AnyPod) -> Iterator[Finding]:
    if not (claim := find_claim(pod.spec)):
        return
    restricting = [rule.name for rule in pod.rules if rule.restricts_cards]
    asked = [key for key in KEYS if key != PREFER and pod.spec.annotations.get(key)]
    if restricting or asked:
        what = f"rule {quote(restricting[0])}" if restricting else asked[0]
        lines = (
            f"{what} is not applied to DRA claims",
            "If a claim is for a GPU, choose the model in the claim's own selectors.",
        )
        yield Finding("not-evaluated", claim, lines, restricting[0] if restricting else "")
