"""A pod, parsed once. It holds all that a verdict may depend on, so the key of the engine's cache is made from it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from webhook.kube.fields import FieldPath, FrozenMap, Json, MalformedField, all_text, dig, mapping, text_at, text_map
from webhook.kube.pod import (
    REQUIRED,
    Constraints,
    Container,
    pod_requests,
    read_constraints,
    read_containers,
    read_overhead,
    read_preferences,
    read_resources,
)
from webhook.kube.selectors import Clause
from webhook.kube.taints import Toleration
from webhook.workloads.limits import MOST_RESOURCES, excess, resource_maps, rough_size
from webhook.workloads.metadata import KEYS
from webhook.workloads.templates import Template, gates

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"

_CONTAINER_LISTS = ("initContainers", "containers")
_SCHEDULING = (
    "affinity",
    "nodeName",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
    "schedulingGates",
    "tolerations",
)
_EMPTY: FrozenMap[Any] = FrozenMap()
_ANYWHERE = Constraints(tolerations=(Toleration("", "Exists"),))


class PodClaim(NamedTuple):
    """An entry of spec.resourceClaims, which names a ResourceClaim or a template."""

    name: str
    claim: str
    template: str


class EnvVar(NamedTuple):
    container: str
    value: str
    field: FieldPath


class Unread(NamedTuple):
    """Why a pod is not parsed, and what shows all the same whether it is meant to have a GPU."""

    field: FieldPath
    problem: str
    too_complex: bool  # else a field has the wrong type
    resources: tuple[str, ...]  # their names; of a malformed pod, all that is written about them


class Pod(NamedTuple):
    # Where it stands. Template explains these.
    namespace: str = ""
    path: FieldPath = ("spec",)
    metadata_path: FieldPath = ("metadata",)
    is_pod: bool = True
    built_in: bool = True
    partial: bool = False
    resources_only: bool = False
    queued: bool = False
    dormant: str = ""
    size: int = 0  # in bytes, rounded down to SIZE_STEP
    # Its metadata
    labels: Mapping[str, str] = _EMPTY
    annotations: Mapping[str, str] = _EMPTY
    unquoted: tuple[str, ...] = ()  # annotations that are written as a number or a boolean
    misplaced: tuple[FieldPath, ...] = ()  # our annotations, where they have no effect
    # Its spec
    containers: tuple[Container, ...] = ()
    requests: Mapping[str, int] = _EMPTY  # what kube-scheduler reserves
    overhead: Mapping[str, int] = _EMPTY  # the part of that which its RuntimeClass adds
    constraints: Constraints = _ANYWHERE
    preferences: Clause = ()
    gated: bool = False
    follows_pods: bool = False  # it has required pod affinity
    scheduler_name: str = ""
    runtime_class_name: str = ""
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    claims: tuple[PodClaim, ...] = ()
    volume_claims: tuple[str, ...] = ()
    visible_devices: tuple[EnvVar, ...] = ()
    unread: Unread | None = None

    @property
    def gains_tolerations(self) -> bool:
        """Kueue's own webhook gates a queued pod, so in a file it has no gate yet."""
        return not self.is_pod or self.queued or self.gated

    def own_request(self, resource: str) -> int:
        """Returns its request without a RuntimeClass's overhead, which is not its author's choice."""
        return self.requests.get(resource, 0) - self.overhead.get(resource, 0)


def read_pod(template: Template) -> Pod:
    spec, metadata = template.spec, template.metadata
    size = rough_size((spec, dig(metadata, "labels"), dig(metadata, "annotations")))
    where = (
        template.namespace,
        template.path,
        template.metadata_path,
        template.is_pod,
        template.built_in,
        template.partial,
        template.resources_only,
        template.queued,
        template.dormant,
        size,
    )
    if size and (problem := excess(spec, size)):
        names = [name for side in resource_maps(spec) for name, amount in side.items() if amount not in ("0", 0)]
        unread = Unread(template.path, problem, True, tuple(names))
    else:
        try:
            return (
                _read_resources(template, where) if template.resources_only else _read_spec(template, where, not size)
            )
        except MalformedField as error:
            lists = (spec.get(key) for key in _CONTAINER_LISTS)
            asked = [dig(item, "resources") for items in lists if isinstance(items, list) for item in items]
            unread = Unread(error.path, error.problem, False, (str(spec if template.resources_only else asked),))
    labels, annotations = (_text_in(dig(metadata, key)) for key in ("labels", "annotations"))
    visible = read_visible_devices(spec, template.path, _CONTAINER_LISTS)
    return Pod(*where)._replace(
        labels=labels, annotations=annotations, claims=read_pod_claims(spec), visible_devices=visible, unread=unread
    )


def _read_resources(template: Template, where: tuple[Any, ...]) -> Pod:
    *parent, key = template.path
    containers = (read_resources({str(key): template.spec}, str(key), tuple(parent)),)
    return Pod(*where)._replace(containers=containers, requests=FrozenMap(pod_requests({}, template.path, containers)))


def _read_spec(template: Template, where: tuple[Any, ...], small: bool) -> Pod:
    spec, path, at = template.spec, template.path, template.metadata_path
    containers = read_containers(spec, path)
    metadata = mapping({"metadata": template.metadata}, "metadata", at[:-1])
    labels, written = text_map(metadata, "labels", at), mapping(metadata, "annotations", at)
    annotations = written
    unquoted: tuple[str, ...] = ()
    if not all_text(written.values()):
        annotations = {k: v for k, v in text_map(metadata, "annotations", at).items() if written[k] is not None}
        unquoted = tuple(key for key in annotations if not isinstance(written[key], str))
    deadline, scheduling = spec.get("activeDeadlineSeconds"), {key: spec[key] for key in _SCHEDULING if key in spec}
    as_json = orjson.dumps(scheduling) if small else b""
    cached = small and b"null" not in as_json  # YAML's .nan and .inf are written as null, and would be read as missing
    return Pod._make(
        (
            *where,
            FrozenMap(template.added_labels | labels),
            FrozenMap(annotations),
            unquoted,
            _misplaced(template, labels, annotations),
            containers,
            FrozenMap(pod_requests(spec, path, containers)),
            read_overhead(spec, path) if "overhead" in spec else _EMPTY,
            *(_recent_scheduling(as_json, path) if cached else _read_scheduling(scheduling, path)),
            deadline if type(deadline) is int else None,
            read_pod_claims(spec) if "resourceClaims" in spec else (),
            _volume_claims(spec["volumes"], template.claim_templates) if "volumes" in spec else (),
            read_visible_devices(spec, path, _CONTAINER_LISTS),
            None,
        )
    )


def _read_scheduling(spec: Json, path: FieldPath) -> tuple[Any, ...]:
    return (
        read_constraints(spec, path),
        read_preferences(spec, path),
        bool(gates(spec)),
        bool(dig(spec, "affinity", "podAffinity", REQUIRED[-1])),
        *[text_at(spec, key) for key in ("schedulerName", "runtimeClassName", "priorityClassName")],
    )


@lru_cache(maxsize=256)
def _recent_scheduling(written: bytes, path: FieldPath) -> tuple[Any, ...]:
    """Pods that differ in all else mostly agree in these fields, which are the dearest to read."""
    return _read_scheduling(orjson.loads(written), path)


def _text_in(values: Any) -> FrozenMap[str]:
    if not isinstance(values, dict):
        return _EMPTY
    return FrozenMap(values if all_text(values.values()) else {key: text_at(values, key) for key in values})


def _misplaced(template: Template, labels: Json, annotations: Json) -> tuple[FieldPath, ...]:
    places = [(path, "annotations", outer.get("annotations")) for path, outer in template.outer_metadata]
    found = []
    for path, section, written in (*places, (template.metadata_path, "labels", labels)):
        if isinstance(written, dict) and not written.keys().isdisjoint(KEYS):
            found += [(*path, section, key) for key in KEYS if key in written and key not in annotations]
    return tuple(found)


def read_pod_claims(spec: Json) -> tuple[PodClaim, ...]:
    """Returns the entries of spec.resourceClaims, up to the first that is past the limit."""
    if not isinstance(entries := spec.get("resourceClaims"), list):
        return ()
    keys = ("name", "resourceClaimName", "resourceClaimTemplateName")
    return tuple(PodClaim(*[text_at(entry, key) for key in keys]) for entry in entries[: MOST_RESOURCES + 1])


def _volume_claims(volumes: Any, replaced: frozenset[str]) -> tuple[str, ...]:
    if not isinstance(volumes, list):
        return ()
    if replaced:
        volumes = [volume for volume in volumes if text_at(volume, "name") not in replaced]
    return tuple(filter(None, [text_at(volume, "persistentVolumeClaim", "claimName") for volume in volumes]))


def read_visible_devices(spec: Json, path: FieldPath, lists: tuple[str, ...]) -> tuple[EnvVar, ...]:
    """The last setting in each container, which is the one that wins."""
    found = {}
    for key in lists:
        containers = spec.get(key)
        for position, container in enumerate(containers) if isinstance(containers, list) else ():
            env = container.get("env") if type(container) is dict else None
            for index, entry in enumerate(env) if isinstance(env, list) else ():
                if type(entry) is dict and entry.get("name") == VISIBLE_DEVICES:
                    found[key, position] = container, entry, index
    return tuple(
        [
            EnvVar(text_at(container, "name"), text_at(entry, "value"), (*path, *place, "env", index))
            for place, (container, entry, index) in found.items()
        ]
    )
