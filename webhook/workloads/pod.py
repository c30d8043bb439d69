"""Parses a pod once. A `Pod` holds all that a verdict may depend on, so the engine's cache key is made from it."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from webhook.cache import SizedCache
from webhook.kube.fields import (
    FieldPath,
    FrozenMap,
    Json,
    MalformedField,
    all_text,
    dig,
    list_at,
    mapping,
    text_at,
    text_map,
)
from webhook.kube.inter_pod import TopologyKey, read_topology_keys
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
from webhook.workloads.limits import LARGE, MOST_RESOURCES, excess, resource_maps, rough_size
from webhook.workloads.metadata import KEYS
from webhook.workloads.pod_affinity import PodAffinity, read_pod_affinity
from webhook.workloads.templates import Template, gates

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"

_CONTAINER_LISTS = ("initContainers", "containers")
_CONSTRAINTS = ("affinity", "nodeName", "nodeSelector", "tolerations")
_SCHEDULING = (*_CONSTRAINTS, "runtimeClassName", "schedulerName", "schedulingGates", "topologySpreadConstraints")
_EMPTY: FrozenMap[Any] = FrozenMap()
_ANYWHERE = Constraints(tolerations=(Toleration("", "Exists"),))
_scheduling_cache: SizedCache[tuple[Any, ...]] = SizedCache(2**17)  # in bytes of JSON


class PodClaim(NamedTuple):
    """An entry of spec.resourceClaims, which names a ResourceClaim or a template."""

    name: str
    claim: str
    template: str


class EnvVar(NamedTuple):
    """A container's setting of NVIDIA_VISIBLE_DEVICES."""

    container: str
    value: str
    field: FieldPath


class Unread(NamedTuple):
    """Says why a pod is not parsed, and keeps enough to tell whether it is meant to have a GPU."""

    field: FieldPath
    problem: str
    too_complex: bool  # False if the problem is a field of the wrong type
    resources: tuple[str, ...]  # their names; of a malformed pod, all that is written about them


class Pod(NamedTuple):
    # Where it stands. Those before `size` are copied from the Template, which explains them.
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
    topology_keys: tuple[TopologyKey, ...] = ()
    pod_affinity: PodAffinity = PodAffinity()
    scheduler_name: str = ""
    runtime_class_name: str = ""
    active_deadline_seconds: int | None = None
    claims: tuple[PodClaim, ...] = ()
    volume_claims: tuple[str, ...] = ()
    visible_devices: tuple[EnvVar, ...] = ()
    unread: Unread | None = None
    # Its namespace has these added to a nodeSelector that lacks them. The engine fills it in.
    default_selector: Mapping[str, str] = _EMPTY

    @property
    def gains_tolerations(self) -> bool:
        """Returns whether it may be given tolerations later, as a template's pods and a gated pod may.

        Kueue's own webhook gates a queued pod, so in a file it has no gate yet.
        """
        return not self.is_pod or self.queued or self.gated

    def own_request(self, resource: str) -> int:
        """Returns its request without a RuntimeClass's overhead, which is not its author's choice."""
        return self.requests.get(resource, 0) - self.overhead.get(resource, 0)


# Gets the first fields of a Pod, those before `size`, from the Template's fields of the same names.
_template_fields = attrgetter(*Pod._fields[: Pod._fields.index("size")])


def read_pod(template: Template) -> Pod:
    """Returns the parsed pod. One that is malformed or past a limit has `unread` set, and few other fields."""
    spec, metadata = template.spec, template.metadata
    size = rough_size((spec, dig(metadata, "labels"), dig(metadata, "annotations")))
    where: tuple[Any, ...] = (*_template_fields(template), size)
    if size >= LARGE and (problem := excess(spec, size)):
        names = [name for side in resource_maps(spec) for name, amount in side.items() if amount not in ("0", 0)]
        unread = Unread(template.path, problem, True, tuple(names))
    else:
        try:
            if template.resources_only:
                return _read_resources(template, where)
            return _read_spec(template, where, small=size < LARGE)
        except MalformedField as error:
            asked = [dig(item, "resources") for key in _CONTAINER_LISTS for item in list_at(spec, key)]
            unread = Unread(error.path, error.problem, False, (str(spec if template.resources_only else asked),))
    labels, annotations = (_text_in(dig(metadata, key)) for key in ("labels", "annotations"))
    visible = read_visible_devices(spec, template.path, _CONTAINER_LISTS)
    return Pod(*where)._replace(
        labels=labels, annotations=annotations, claims=read_pod_claims(spec), visible_devices=visible, unread=unread
    )


def _read_resources(template: Template, where: tuple[Any, ...]) -> Pod:
    """Returns a lone resources map as a pod of one container, which may go to any node."""
    *parent, key = template.path
    containers = (read_resources({str(key): template.spec}, str(key), tuple(parent)),)
    return Pod(*where)._replace(containers=containers, requests=FrozenMap(pod_requests({}, template.path, containers)))


def _read_spec(template: Template, where: tuple[Any, ...], small: bool) -> Pod:
    """Returns the pod with all its fields, of which `where` has the first. Raises MalformedField."""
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
            read_volume_claims(spec, template.claim_templates) if "volumes" in spec else (),
            read_visible_devices(spec, path, _CONTAINER_LISTS),
            None,
            _EMPTY,
        )
    )


def _read_scheduling(spec: Json, path: FieldPath) -> tuple[Any, ...]:
    """Returns the fields of a Pod from `constraints` to `runtime_class_name`, in that order."""
    return (
        read_constraints(spec, path),
        read_preferences(spec, path),
        bool(gates(spec)),
        bool(dig(spec, "affinity", "podAffinity", REQUIRED[-1])),
        read_topology_keys(spec),
        read_pod_affinity(spec),
        *[text_at(spec, key) for key in ("schedulerName", "runtimeClassName")],
    )


def _recent_scheduling(written: bytes, path: FieldPath) -> tuple[Any, ...]:
    """Returns `_read_scheduling` of the JSON text, from a cache.

    Pods that differ in all else mostly agree in these fields, which are the slowest to read.
    """
    if (found := _scheduling_cache.get((written, path))) is None:
        size = len(written) + len(str(path)) + 200
        found = _scheduling_cache.keep((written, path), _read_scheduling(orjson.loads(written), path), size)
    return found


def _text_in(values: Any) -> FrozenMap[str]:
    """Returns labels or annotations as text, without raising. What has the wrong type reads as empty."""
    if not isinstance(values, dict):
        return _EMPTY
    return FrozenMap(values if all_text(values.values()) else {key: text_at(values, key) for key in values})


def _misplaced(template: Template, labels: Json, annotations: Json) -> tuple[FieldPath, ...]:
    """Returns the paths of our annotations that the pod lacks, but that are written as its labels or further out."""
    places = [(path, "annotations", outer.get("annotations")) for path, outer in template.outer_metadata]
    found = []
    for path, section, written in (*places, (template.metadata_path, "labels", labels)):
        if isinstance(written, dict) and not written.keys().isdisjoint(KEYS):
            found += [(*path, section, key) for key in KEYS if key in written and key not in annotations]
    return tuple(found)


def read_pod_claims(spec: Json) -> tuple[PodClaim, ...]:
    """Returns the entries of spec.resourceClaims, up to the first that is past the limit."""
    entries = list_at(spec, "resourceClaims")[: MOST_RESOURCES + 1]
    keys = ("name", "resourceClaimName", "resourceClaimTemplateName")
    return tuple(PodClaim(*[text_at(entry, key) for key in keys]) for entry in entries)


def read_volume_claims(spec: Json, replaced: frozenset[str]) -> tuple[str, ...]:
    """Returns the names of the pod's PersistentVolumeClaims, but for volumes that a StatefulSet replaces."""
    volumes = list_at(spec, "volumes")
    if replaced:
        volumes = [volume for volume in volumes if text_at(volume, "name") not in replaced]
    return tuple(filter(None, [text_at(volume, "persistentVolumeClaim", "claimName") for volume in volumes]))


def read_visible_devices(spec: Json, path: FieldPath, lists: tuple[str, ...]) -> tuple[EnvVar, ...]:
    """Returns the last setting of NVIDIA_VISIBLE_DEVICES in each container, which is the one that wins."""
    found = {}
    for key in lists:
        for position, container in enumerate(list_at(spec, key)):
            env = container.get("env") if type(container) is dict else None
            if not isinstance(env, list):
                continue
            for index, entry in enumerate(env):
                if type(entry) is dict and entry.get("name") == VISIBLE_DEVICES:
                    found[key, position] = container, entry, index
    settings = []
    for place, (container, entry, index) in found.items():
        settings.append(EnvVar(text_at(container, "name"), text_at(entry, "value"), (*path, *place, "env", index)))
    return tuple(settings)
