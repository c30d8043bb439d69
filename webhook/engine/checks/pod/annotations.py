"""Reads the gpu-policy/ annotations, on the template and on what holds it."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.gpu_pod import GpuPod
from webhook.kube.fields import dotted
from webhook.text import listed, quote
from webhook.workloads.annotations import PREFIX


def check_annotations(pod: GpuPod) -> Iterator[Finding]:
    for finding in pod.annotations.findings:
        yield finding._replace(field=pod.annotation_field(str(finding.field[0])))
    for key in pod.spec.unquoted if pod.spec.built_in else ():
        lines = ("is not text, so Kubernetes refuses it", f"Put it in quotes: {quote(pod.spec.annotations[key])}.")
        yield Finding(
            "invalid-annotation" if key.startswith(PREFIX) else "invalid-field", pod.annotation_field(key), lines
        )
    if pod.placement.doubtful:
        lines = (
            f"the labels of the {listed(pod.fleet.titles(pod.placement.doubtful))} nodes do not show the card's size",
            "The pod may get a different size than it asks for.",
        )
        yield Finding("not-evaluated", (*pod.spec.metadata_path, "annotations"), lines)


def check_misplaced_annotations(pod: GpuPod) -> Iterator[Finding]:
    for field in pod.spec.misplaced:
        fix = f"Move it to {dotted((*pod.spec.metadata_path, 'annotations'))}."
        yield Finding("misplaced-annotation", field, ("has no effect here", fix))
