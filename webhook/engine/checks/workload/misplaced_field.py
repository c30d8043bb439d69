"""Reads nodeSelector, affinity, tolerations and their like, around a pod spec and in its containers."""

from collections.abc import Iterator

from webhook.engine.checks.workload.judged import JudgedWorkload
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.kube.fields import FieldPath
from webhook.workloads.misplaced import misplaced_fields, right_place


def check_misplaced_field(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    said: set[FieldPath] = set()
    for verdict in judged.verdicts:
        if not (verdict.pod and (template := verdict.template)):
            continue
        for path in misplaced_fields(judged.workload.object, template):
            if path not in said:
                said.add(path)
                lines = (f"{template.kind} has no {path[-1]} here, so it is dropped", right_place(template, path))
                yield verdict, Finding("misplaced-field", path, lines)
