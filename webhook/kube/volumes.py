"""Reads PersistentVolumes, their claims and their StorageClasses, to find the nodes and pods that can use a claim."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from webhook.kube.fields import Json, dig, list_at, mapping, mapping_at, mappings_with_paths, text, text_at, texts
from webhook.kube.selectors import NODE_NAME, Clause, Requirement, Term, read_node_selector

ONE_POD, ONE_NODE = "ReadWriteOncePod", "ReadWriteOnce"
# For a volume of an in-tree plugin the scheduler swaps these keys for those of its CSI driver.
_TRANSLATED = "failure-domain.beta.kubernetes.io/"


class VolumeClaim(NamedTuple):
    """A PersistentVolumeClaim. One that is being deleted has no field set, since it may be made again otherwise."""

    volume: str = ""  # the one that it is bound to
    access: str = ""  # ONE_POD or ONE_NODE, or "" if many nodes may use it
    storage_class: str = ""  # the one that it waits for a volume from


class Volume(NamedTuple):
    """A PersistentVolume."""

    affinity: Clause | None = None  # the terms that a node must meet to reach it; None if any node may
    storage_class: str = ""
    is_free: bool = False  # a claim may yet be bound to it


class StorageClass(NamedTuple):
    topologies: Clause | None  # the terms that a node must meet for a new volume to be made for it; None if any may


def read_claim(claim: Json) -> VolumeClaim:
    if dig(claim, "metadata", "deletionTimestamp"):
        return VolumeClaim()
    spec, status = mapping(claim, "spec", ()), mapping(claim, "status", ())
    asked, access = texts(spec, "accessModes", ("spec",)), ""
    if ONE_POD in asked:
        access = ONE_POD
    elif {*asked, *texts(status, "accessModes", ("status",))} == {ONE_NODE}:  # the status has the volume's own modes
        access = ONE_NODE
    volume = text(spec, "volumeName", ("spec",))
    return VolumeClaim(volume if text_at(status, "phase") == "Bound" else "", access, class_awaited(spec))


def class_awaited(claim_spec: Any) -> str:
    """Returns the StorageClass that is to make a claim's volume, or "" if it has a volume or names no class."""
    return "" if dig(claim_spec, "volumeName") else sys.intern(text_at(claim_spec, "storageClassName"))


def read_volume(volume: Json) -> Volume:
    """Returns the volume. The scheduler matches its affinity against labels only, so matchFields always hold."""
    at = ("spec", "nodeAffinity", "required")
    affinity = _on_labels(filter(None, read_node_selector(mapping_at(volume, at), at)))
    is_free = text_at(volume, "status", "phase") in ("", "Pending", "Available")
    return _shared(Volume(affinity, text_at(volume, "spec", "storageClassName"), is_free))


def read_storage_class(obj: Json) -> StorageClass:
    terms = []
    for term, at in mappings_with_paths(obj, "allowedTopologies", ()):
        items = mappings_with_paths(term, "matchLabelExpressions", at)
        terms.append(tuple(Requirement(text(each, "key", p), "In", texts(each, "values", p)) for each, p in items))
    return StorageClass(_on_labels(terms))


def _on_labels(terms: Iterable[Term]) -> Clause | None:
    """Returns the terms with only the requirements that we can judge, or None if any node may then meet them."""
    clause = tuple(tuple(r for r in term if r.key != NODE_NAME and not r.key.startswith(_TRANSLATED)) for term in terms)
    return clause if clause and all(clause) else None


@lru_cache(maxsize=1024)
def _shared(volume: Volume) -> Volume:
    """Returns one copy for all equal volumes, since thousands lie in the same few zones."""
    return volume


def claim_template_names(workload: Json) -> frozenset[str]:
    """Returns the names of a StatefulSet's volumeClaimTemplates. Any other kind has none."""
    if workload.get("kind") != "StatefulSet":
        return frozenset()
    return frozenset(text_at(each, "metadata", "name") for each in list_at(workload, "spec", "volumeClaimTemplates"))
