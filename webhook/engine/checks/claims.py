"""Reads resourceClaims. A DRA claim chooses its device by CEL in another object, which we do not evaluate."""

from collections.abc import Iterator, Sequence

from webhook.engine.annotations import KEYS, PREFER
from webhook.engine.findings import Finding
from webhook.gpus.resources import DRA_PREFIX
from webhook.kube.fields import FieldPath, dig
from webhook.kube.pod import Container
from webhook.policy.policy import Rule
from webhook.text import quote
from webhook.workloads.templates import Template


def find_claim(template: Template, containers: Sequence[Container]) -> FieldPath | None:
    """A request for a DeviceClass's implicit resource name becomes a claim too."""
    if template.spec.get("resourceClaims"):
        return (*template.path, "resourceClaims")
    for container in containers:
        for name, amount in container.amounts.items():
            if amount and name.startswith(DRA_PREFIX):
                return container.field(name)
    return None


def check_claims(template: Template, claim: FieldPath, rules: Sequence[Rule]) -> Iterator[Finding]:
    restricting = [rule.name for rule in rules if rule.restricts_cards]
    asked = [key for key in KEYS if key != PREFER and dig(template.metadata, "annotations", key)]
    if restricting or asked:
        what = f"rule {quote(restricting[0])}" if restricting else asked[0]
        lines = (
            f"{what} is not applied to DRA claims",
            "If a claim is for a GPU, choose the model in the claim's own selectors.",
        )
        yield Finding("not-evaluated", claim, lines, restricting[0] if restricting else "")
