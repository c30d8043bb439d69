"""Reads the gpu-policy/ annotations, on the template and on what holds it."""

from collections.abc import Iterator

from webhook.engine.context import GpuPodContext
from webhook.engine.findings import Finding
from webhook.kube.fields import dotted
from webhook.text import listed, quote
from webhook.workloads.metadata import PREFIX


def check_annotations(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding for each invalid annotation, and one if the nodes' labels do not show the size asked for."""
    for finding in context.annotations.findings:
        yield finding._replace(field=context.annotation_field(str(finding.field[0])))
    if context.pod.built_in:
        for key in context.pod.unquoted:
            code = "invalid-annotation" if key.startswith(PREFIX) else "invalid-field"
            fix = f"Put it in quotes: {quote(context.pod.annotations[key])}."
            lines = ("is not text, so Kubernetes refuses it", fix)
            yield Finding(code, context.annotation_field(key), lines, is_invalid=True)
    if context.placement.doubtful:
        cards = listed(context.fleet.card_titles(context.placement.doubtful))
        headline = f"the labels of the {cards} nodes do not show the card's size"
        lines = (headline, "The pod may get a different size than it asks for.")
        yield Finding("not-evaluated", (*context.pod.metadata_path, "annotations"), lines)


def check_misplaced_annotations(context: GpuPodContext) -> Iterator[Finding]:
    """Yields a finding for each of our annotations that stands where the pods will not get it."""
    for field in context.pod.misplaced:
        fix = f"Move it to {dotted((*context.pod.metadata_path, 'annotations'))}."
        yield Finding("misplaced-annotation", field, ("has no effect here", fix))
