"""Reads the gpu-policy/ annotations, on the template and on what holds it."""

from collections.abc import Iterator

from webhook.engine.annotations import KEYS
from webhook.engine.findings import Finding
from webhook.engine.pod import GpuPod
from webhook.kube.fields import dig, dotted
from webhook.text import listed


def check_annotations(pod: GpuPod) -> Iterator[Finding]:
    for finding in pod.wishes.findings:
        yield finding._replace(field=pod.annotation(str(finding.field[0])))
    if pod.plan.doubtful:
        lines = (
            f"the labels of the {listed(pod.fleet.titles(pod.plan.doubtful))} nodes do not show the card's size",
            "The pod may get a different size than it asks for.",
        )
        yield Finding("not-evaluated", (*pod.template.metadata_path, "annotations"), lines)


def check_misplaced_annotations(pod: GpuPod) -> Iterator[Finding]:
    template = pod.template
    if template.resources_only:
        return
    places = [(path, metadata, "annotations") for path, metadata in template.outer_metadata]
    for path, metadata, section in [*places, (template.metadata_path, template.metadata, "labels")]:
        written = dig(metadata, section)
        for key in KEYS if isinstance(written, dict) else ():
            if key in written and dig(template.metadata, "annotations", key) is None:
                fix = f"Move it to {dotted((*template.metadata_path, 'annotations'))}."
                yield Finding("misplaced-annotation", (*path, section, key), ("has no effect here", fix))
