"""Reads priorityClassName, the claims that a template mounts, and the StorageClasses that its claims wait for."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from webhook.engine.annotations import is_expression
from webhook.engine.findings import Finding
from webhook.engine.verdict import Verdict
from webhook.engine.workload.pod_sets import JudgedWorkload
from webhook.fleet.filters.volumes import classes_of_volumes
from webhook.fleet.fleet import Fleet
from webhook.kube.fields import FieldPath, Json, dig, list_at, text_at
from webhook.kube.volumes import class_awaited
from webhook.sources.priority_classes import PRIORITY_CLASSES
from webhook.sources.source import Collection
from webhook.sources.storage_classes import STORAGE_CLASSES
from webhook.sources.volumes import SOURCE as VOLUMES_SOURCE
from webhook.sources.volumes import VOLUME_CLAIMS
from webhook.text import nearest, quote
from webhook.workloads.identity import controller_of
from webhook.workloads.templates import MANAGED_ELSEWHERE, Template

_MOST_MISSING = 5  # in one workload
_MOST_COMPARED = 200  # finding the likely name among more is slow
_BUILT_IN_PRIORITIES = ("system-cluster-critical", "system-node-critical")


class Reference(NamedTuple):
    """An object that a template needs."""

    collection: Collection[Any]
    key: str
    field: FieldPath
    claim: str = ""  # the one through which it needs a StorageClass


def mounts_claims_by_itself(pod: Template) -> bool:
    """Returns whether a Pod mounts a claim and has no controller. A controlled pod is reported on its workload."""
    for volume in list_at(pod.spec, "volumes"):
        if type(volume) is dict and ("persistentVolumeClaim" in volume or "ephemeral" in volume):
            return controller_of(pod.metadata) is None
    return False


def check_missing_objects(judged: JudgedWorkload) -> Iterator[tuple[Verdict, Finding]]:
    """Yields a finding for each PriorityClass, claim or StorageClass that a GPU template needs and that is missing."""
    fleet = judged.fleet
    missing: dict[object, tuple[Verdict, Reference]] = {}
    for verdict in judged.verdicts:
        # A patch's base may bring the object, or rename it.
        if verdict.context and verdict.template and not judged.workload.fragment:
            for each in references(fleet, judged.workload.object, verdict.template):
                if _is_missing(fleet, each):
                    missing.setdefault((each.collection, each.key), (verdict, each))
    for verdict, each in islice(missing.values(), _MOST_MISSING):
        yield (
            verdict,
            Finding("missing-object", each.field, _describe(fleet, each), missing=(each.collection, each.key)),
        )


def references(fleet: Fleet, obj: Json, template: Template) -> Iterator[Reference]:
    """Yields the objects that the pods of one of an object's templates need in this cluster."""
    spec, path = template.spec, template.path
    if template.tentative or template.dormant == MANAGED_ELSEWHERE:
        return
    if not template.admitted and (name := text_at(spec, "priorityClassName")):
        yield Reference(PRIORITY_CLASSES, name, (*path, "priorityClassName"))
    # An operator that we do not know may make the claims itself.
    if not (template.built_in or template.count) or (template.admitted and not mounts_claims_by_itself(template)):
        return
    claims = fleet.snapshot.objects(VOLUME_CLAIMS)
    for index, volume in enumerate(list_at(spec, "volumes")):
        at = (*path, "volumes", index)
        if text_at(volume, "name") in template.claim_templates:
            continue
        if name := text_at(volume, "persistentVolumeClaim", "claimName"):
            key, at = f"{template.namespace}/{name}", (*at, "persistentVolumeClaim", "claimName")
            yield Reference(VOLUME_CLAIMS, key, at)
            if key in claims and claims[key].storage_class:
                yield Reference(STORAGE_CLASSES, claims[key].storage_class, at, name)
        elif name := class_awaited(dig(volume, "ephemeral", "volumeClaimTemplate", "spec")):
            yield Reference(
                STORAGE_CLASSES, name, (*at, "ephemeral", "volumeClaimTemplate", "spec", "storageClassName")
            )
    for index, item in enumerate(list_at(obj, "spec", "volumeClaimTemplates") if template.claim_templates else ()):
        if name := class_awaited(dig(item, "spec")):
            yield Reference(STORAGE_CLASSES, name, ("spec", "volumeClaimTemplates", index, "spec", "storageClassName"))


def _is_missing(fleet: Fleet, reference: Reference) -> bool:
    """Returns whether the object is known not to exist, and nothing else can take its place."""
    collection, key = reference.collection, reference.key
    if not fleet.snapshot.lacks(collection, key) or is_expression(key):
        return False
    if collection is STORAGE_CLASSES:
        # Volumes that are made by hand often have a class name that no StorageClass has.
        unseen = fleet.snapshot.ignored | fleet.snapshot.failing
        return VOLUMES_SOURCE.name not in unseen and key not in classes_of_volumes(fleet)
    return collection is not PRIORITY_CLASSES or key not in _BUILT_IN_PRIORITIES


def _describe(fleet: Fleet, reference: Reference) -> tuple[str, ...]:
    """Returns the lines of the finding on a missing object."""
    collection, key, _, claim = reference
    if collection is VOLUME_CLAIMS:
        namespace, _, name = key.partition("/")
        return f"there is no {collection.kind} {quote(name)} in namespace {namespace}", "Its pods wait until there is."
    headline = f"there is no {collection.kind} {quote(key)}" + (f", which claim {quote(claim)} names" if claim else "")
    effect = "The API server refuses its pods" if collection is PRIORITY_CLASSES else "Its pods wait for a volume"
    others: Iterable[str] = islice(fleet.snapshot.objects(collection), _MOST_COMPARED)
    return headline, f"{effect} until there is.", *(f"Did you mean {likely}?" for likely in nearest(key, others))
