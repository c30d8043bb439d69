"""Reads runtimeClassName: the class must exist, and agree with the pod's own selector and overhead."""

from collections.abc import Iterator

from webhook.engine.annotations import is_expression
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.pod_sets import JudgedWorkload
from webhook.kube.fields import dig
from webhook.kube.runtime_class import find_conflicts
from webhook.sources.runtime_classes import RUNTIME_CLASSES
from webhook.text import nearest, quote

_MOST_MISSING = 3  # finding the likely name is slow


def check_runtime_class(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    """Yields a finding if a GPU template's RuntimeClass is missing, and one for each field in conflict with it."""
    snapshot, missing = judged.fleet.snapshot, 0
    classes = snapshot.objects(RUNTIME_CLASSES)
    for verdict in judged.verdicts:
        if not (verdict.context and (template := verdict.template)):
            continue
        added = verdict.mutation.fields if verdict.mutation else {}
        name = verdict.context.pod.runtime_class_name or str(added.get("runtimeClassName", ""))
        if not name:
            continue
        if name in classes:
            for field, what in find_conflicts(template.spec, template.path, classes[name]):
                lines = ("the API server will refuse its pods", f"RuntimeClass {name} {what}", "Leave this field out.")
                later = not template.built_in and is_expression(dig(template.spec, *map(str, field[-2:])))
                yield verdict, Finding("never-fits", field, lines, warn_only=later or bool(template.dormant))
        elif snapshot.knows(RUNTIME_CLASSES) and not is_expression(name) and missing < _MOST_MISSING:
            missing += 1
            fix = "The API server refuses its pods until there is."
            advice = (fix, *(f"Did you mean {likely}?" for likely in nearest(name, classes)))
            at = (*template.path, "runtimeClassName")
            yield verdict, Finding("missing-object", at, (f"there is no RuntimeClass {quote(name)}", *advice))
