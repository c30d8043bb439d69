"""Reads resourceClaims. A DRA claim chooses its device by CEL in another object, which we do not evaluate."""

from collections.abc import Iterator, Sequence

from webhook.engine.findings import Finding
from webhook.engine.wishes import KEYS, PREFER
from webhook.kube.fields import dig
from webhook.kube.templates import Template
from webhook.policy.policy import Rule
from webhook.text import quote


def check_claims(template: Template, rules: Sequence[Rule]) -> Iterator[Finding]:
    restricting = [rule.name for rule in rules if rule.restricts_cards]
    asked = [key for key in KEYS if key != PREFER and dig(template.metadata, "annotations", key)]
    if restricting or asked:
        what = f"rule {quote(restricting[0])}" if restricting else asked[0]
        lines = (
            f"{what} is not applied to DRA claims",
            "If a claim is for a GPU, choose the model in the claim's own selectors.",
        )
        yield Finding("not-evaluated", (*template.path, "resourceClaims"), lines, restricting[0] if restricting else "")
