"""Reads a queued workload's template. Kueue picks a flavor from it, before we narrow the pods that are made of it."""

from collections.abc import Iterator

import orjson

from webhook.engine.context import Placed
from webhook.engine.findings import Finding
from webhook.kube.pod import REQUIRED
from webhook.kube.selectors import term_to_json


def check_queued_placement(placed: Placed) -> Iterator[Finding]:
    """Yields a finding, with the affinity to write, if we would narrow the nodes of a queued template's pods."""
    template = placed.context.pod
    if not template.queued or template.is_pod:
        return
    narrowing = [addition for addition in placed.mutation.additions if addition.field in ("nodeSelector", "affinity")]
    if narrowing:
        own, final = template.constraints, placed.mutation.constraints
        added = final.selector[len(own.selector) :]
        terms = [term_to_json(term + added) for term in final.matchable_terms]
        affinity = orjson.dumps({REQUIRED[1]: {REQUIRED[2]: {"nodeSelectorTerms": terms}}}).decode()
        lines = (
            "Kueue picks a flavor from this template, and may pick one that its pods cannot use",
            f"Write their placement into the template: affinity: {affinity}",
        )
        rule = next((rule for addition in narrowing for rule in addition.rules), "")
        yield Finding("queued-placement", template.path, lines, rule)
