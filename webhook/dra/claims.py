"""Reads DeviceClasses, ResourceClaims and ResourceClaimTemplates."""

from collections.abc import Container
from typing import NamedTuple

from webhook.dra.values import integer
from webhook.kube.fields import (
    FieldPath,
    Json,
    MalformedField,
    mapping,
    mapping_at,
    mappings,
    text,
    text_at,
    text_map,
    texts,
)
from webhook.kube.resource_list import read_resource_list
from webhook.text import shorten

# These are the API server's limits.
MOST_SELECTORS = MOST_DEVICES = 32
MOST_EXPRESSION_BYTES = 10_240
_MOST_ENTRIES = {"requests": 32, "constraints": 32, "firstAvailable": 8, "selectors": MOST_SELECTORS}
# Any other field of a request or a constraint may change what can be allocated, in a way that we do not know.
# Tolerations only open devices that we count anyway.
_REQUEST_FIELDS = frozenset(
    {"name", "exactly", "firstAvailable", "deviceClassName", "selectors", "allocationMode", "count"}
    | {"capacity", "tolerations"}
)
_CONSTRAINT_FIELDS = frozenset({"requests", "matchAttribute"})


Capacity = tuple[tuple[str, int], ...]  # the least that a device must have of each capacity, in thousandths


class DeviceClass(NamedTuple):
    selectors: tuple[str, ...]
    extended_resource: str = ""
    created: str = ""  # of the classes that name one extended resource, the newest serves it


class Alternative(NamedTuple):
    """A request's `exactly`, or one entry of its `firstAvailable`."""

    name: str  # as a constraint names it: request or request/subrequest
    device_class: str
    selectors: tuple[str, ...]
    amount: int | None  # None: all that match
    path: FieldPath  # from the claim's spec
    capacity: Capacity = ()

    @property
    def request(self) -> str:
        """Returns the name of the request that it belongs to."""
        return self.name.partition("/")[0]


class Constraint(NamedTuple):
    """A `matchAttribute`: the devices of these requests, or of all if none is named, must agree in an attribute."""

    attribute: str
    requests: frozenset[str]

    def covers(self, alternative: Alternative) -> bool:
        return not self.requests or alternative.name in self.requests or alternative.request in self.requests


class Claim(NamedTuple):
    requests: tuple[tuple[Alternative, ...], ...]
    constraints: tuple[Constraint, ...] = ()
    annotations: tuple[tuple[str, str], ...] = ()
    unmodelled_field: str = ""  # a field that we do not model
    allocated: frozenset[tuple[str, str, str]] = frozenset()  # the driver, pool and name of each device that it holds
    pods: tuple[str, ...] = ()  # the names of those that it is reserved for

    @property
    def alternatives(self) -> list[Alternative]:
        return [alternative for request in self.requests for alternative in request]


def read_class(obj: Json) -> DeviceClass:
    spec = mapping(obj, "spec", ())
    created = text_at(obj, "metadata", "creationTimestamp")
    return DeviceClass(_selectors(spec, ("spec",)), text(spec, "extendedResourceName", ("spec",)), created)


def read_template(obj: Json) -> Claim:
    """Returns the claim that is made from a ResourceClaimTemplate."""
    return _read(mapping(obj, "spec", ()), ("spec",))


def read_claim(obj: Json) -> Claim:
    path = ("status", "allocation", "devices")
    allocated = frozenset(
        (text(result, "driver", path), text(result, "pool", path), text(result, "device", path))
        for result in mappings(mapping_at(obj, path), "results", path)
        if not result.get("adminAccess")
    )
    users = mappings(mapping(obj, "status", ()), "reservedFor", ("status",))
    pods = tuple(text(user, "name", ("status", "reservedFor")) for user in users)
    return _read(obj, ())._replace(allocated=allocated, pods=pods)


def _read(holder: Json, path: FieldPath) -> Claim:
    """Returns the claim whose `metadata` and `spec` are in the holder, without its status."""
    annotations = text_map(mapping(holder, "metadata", path), "annotations", (*path, "metadata"))
    spec_path = (*path, "spec")
    devices, path = mapping(mapping(holder, "spec", path), "devices", spec_path), (*spec_path, "devices")
    requests, unmodelled_field = [], ""
    for request, request_path in _entries(devices, "requests", path):
        alternatives = []
        for name, fields, at in _alternatives(request, request_path):
            mode = text(fields, "allocationMode", at) or "ExactCount"
            if mode not in ("ExactCount", "All"):
                unmodelled_field = "allocationMode"
            capacity = mapping(fields, "capacity", at)
            unknown = _unknown(request | fields, _REQUEST_FIELDS) or _unknown(capacity, {"requests"})
            unmodelled_field = unknown or unmodelled_field
            amount = None if mode == "All" else integer(fields, "count", at, 1) or 1
            if amount and amount < 0:
                raise MalformedField((*at, "count"), "must be greater than zero")
            device_class, selectors = text(fields, "deviceClassName", at), _selectors(fields, at)
            least = tuple(read_resource_list(capacity, "requests", (*at, "capacity")).items())
            alternatives.append(Alternative(name, device_class, selectors, amount, at[len(spec_path) :], least))
        if alternatives:
            requests.append(tuple(alternatives))
        else:
            unmodelled_field = "a request without `exactly` or `firstAvailable`"
    constraints = []
    for constraint, at in _entries(devices, "constraints", path):
        names = frozenset(texts(constraint, "requests", at))
        if attribute := text(constraint, "matchAttribute", at):
            constraints.append(Constraint(attribute, names))
        unmodelled_field = _unknown(constraint, _CONSTRAINT_FIELDS) or unmodelled_field
    ours = tuple((key, value) for key, value in annotations.items() if str(key).lower().startswith("gpu"))
    return Claim(tuple(requests), tuple(constraints), ours, unmodelled_field)


def _unknown(fields: Json, known: Container[str]) -> str:
    """Returns the name of a field that is set and is not among the known ones, or "" if there is none."""
    return next((shorten(str(name), 40) for name, value in fields.items() if value and name not in known), "")


def _alternatives(request: Json, path: FieldPath) -> list[tuple[str, Json, FieldPath]]:
    """Returns the name, the fields and the path of each alternative of a request."""
    name = text(request, "name", path)
    if listed := _entries(request, "firstAvailable", path):
        return [(f"{name}/{text(fields, 'name', at)}", fields, at) for fields, at in listed]
    if "deviceClassName" in request:  # v1beta1
        return [(name, request, path)]
    exactly = mapping(request, "exactly", path)
    return [(name, exactly, (*path, "exactly"))] if exactly else []


def _selectors(parent: Json, path: FieldPath) -> tuple[str, ...]:
    """Returns the CEL expressions of a class or an alternative."""
    entries = _entries(parent, "selectors", path)
    return tuple(text(mapping(selector, "cel", at), "expression", (*at, "cel")) for selector, at in entries)


def _entries(parent: Json, key: str, path: FieldPath) -> list[tuple[Json, FieldPath]]:
    """Returns a list's entries with their paths. Raises MalformedField if it has more than the API server allows."""
    entries = mappings(parent, key, path)
    if len(entries) > _MOST_ENTRIES[key]:
        raise MalformedField((*path, key), f"must have at most {_MOST_ENTRIES[key]} entries")
    return [(entry, (*path, key, index)) for index, entry in enumerate(entries)]
