"""Finds a nodeSelector, tolerations or their like where the kind has no such field, so that they are dropped."""

from collections.abc import Iterator

from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.pod_sets import JudgedWorkload
from webhook.kube.fields import FieldPath, Json, dotted
from webhook.workloads.identity import group_of
from webhook.workloads.kinds import KINDS
from webhook.workloads.templates import Template, mappings_along

_FIELDS = frozenset(("nodeSelector", "affinity", "nodeAffinity", "tolerations", "nodeName", "runtimeClassName"))


def check_misplaced_field(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    """Yields a finding for each misplaced field, once, though several GPU templates may lie below it."""
    said: set[FieldPath] = set()
    for verdict in judged.verdicts:
        if not (verdict.context and (template := verdict.template)):
            continue
        for path in misplaced_fields(judged.workload.object, template):
            if path not in said:
                said.add(path)
                lines = (f"{template.kind} has no {path[-1]} here, so it is dropped", _fix(template, path))
                yield verdict, Finding("misplaced-field", path, lines)


def misplaced_fields(obj: Json, template: Template) -> Iterator[FieldPath]:
    """Yields the path of each scheduling field that stands above the pod spec or in one of its containers.

    It also yields a nodeAffinity that is outside `affinity`. A kind that we do not know may read such fields anywhere,
    so it has none.
    """
    kind = KINDS.get((group_of(obj), template.kind))
    if template.resources_only or not (kind or template.is_pod):
        return
    places = dict(mappings_along(obj, template.path))
    if not template.origins and "nodeAffinity" in places.pop(template.path, ()):
        yield (*template.path, "nodeAffinity")
    if kind and kind.placement_depth:
        places = {path: place for path, place in places.items() if len(path) < kind.placement_depth}
    containers = template.spec.get("containers")
    for index, container in enumerate(containers if isinstance(containers, list) else ()):
        path = (*template.path, "containers", index)
        if template.origins:
            path = template.written_at(path)
            container = dict(mappings_along(obj, path)).get(path)
        if isinstance(container, dict):
            places[path] = container
    for path, place in places.items():
        if not _FIELDS.isdisjoint(place):
            yield from ((*path, key) for key in sorted(_FIELDS) if place.get(key))


def _fix(template: Template, misplaced: FieldPath) -> str:
    """Returns a sentence that says where the field belongs."""
    if template.kind == "TrainJob":
        return "Set it in an override of the runtime's pod template."
    under = ("affinity",) if misplaced[-1] == "nodeAffinity" else ()
    return f"Move it to {dotted((*(template.holder or template.path), *under, misplaced[-1]))}."
