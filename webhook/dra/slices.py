"""Reads a ResourceSlice, in which a driver publishes devices."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from webhook.dra.values import Flag, Quantity, Value, Version, integer
from webhook.kube.fields import FieldPath, Json, mapping, mappings_with_paths, text
from webhook.kube.quantity import read_quantity
from webhook.kube.selectors import Clause, matches, read_term

# These fields belong to feature gates, and change what can be allocated. We cannot see whether a gate is on.
_UNMODELLED_FIELDS = ("consumesCounters", "allowMultipleAllocations", "taints", "bindingConditions")


class Key(NamedTuple):
    """The full name of a device's attribute or capacity."""

    section: str  # attributes or capacity
    domain: str
    name: str


@dataclass(frozen=True, slots=True)
class Layout:
    """What like devices have in common, so that each needs only its values."""

    driver: str
    keys: tuple[Key, ...]
    unmodelled_field: str  # a field that we do not model


class Device(NamedTuple):
    name: str
    layout: Layout
    values: tuple[Value, ...]

    def get(self, key: Key) -> Value:
        return self.values[self.layout.keys.index(key)] if key in self.layout.keys else None


class Slice(NamedTuple):
    driver: str
    pool: str
    generation: int
    slice_count: int
    node_name: str
    node_terms: Clause  # without these or a node's name, it serves every node
    devices: tuple[Device, ...]

    def selects(self, labels: Mapping[str, str]) -> bool:
        """Returns whether the slice's node selector, if it has one, matches a node with these labels."""
        return not self.node_terms or any(matches(term, labels) for term in self.node_terms)


def read_slice(obj: Json) -> Slice:
    spec, path = mapping(obj, "spec", ()), ("spec",)
    driver, pool = sys.intern(text(spec, "driver", path)), mapping(spec, "pool", path)
    unmodelled = "perDeviceNodeSelection" if spec.get("perDeviceNodeSelection") else ""
    terms = mappings_with_paths(mapping(spec, "nodeSelector", path), "nodeSelectorTerms", (*path, "nodeSelector"))
    return Slice(
        driver,
        text(pool, "name", (*path, "pool")),
        integer(pool, "generation", (*path, "pool"), 0),
        integer(pool, "resourceSliceCount", (*path, "pool"), 1),
        text(spec, "nodeName", path),
        tuple(read_term(term, at) for term, at in terms),
        tuple(_read_device(item, driver, unmodelled, at) for item, at in mappings_with_paths(spec, "devices", path)),
    )


def _read_device(device: Json, driver: str, unmodelled_field: str, path: FieldPath) -> Device:
    name = sys.intern(text(device, "name", path))
    if "basic" in device:  # v1beta1
        device, path = mapping(device, "basic", path), (*path, "basic")
    attributes, capacity = mapping(device, "attributes", path), mapping(device, "capacity", path)
    values = [_attribute(mapping(attributes, k, (*path, "attributes")), (*path, "attributes", k)) for k in attributes]
    at = (*path, "capacity")
    values += [Quantity(read_quantity(mapping(capacity, k, at), "value", (*at, k))) for k in capacity]
    unmodelled_field = next((field for field in _UNMODELLED_FIELDS if device.get(field)), unmodelled_field)
    if None in values:
        unmodelled_field = "an attribute of an unknown type"
    layout = _layout(driver, tuple(attributes), tuple(capacity), unmodelled_field)
    return Device(name, layout, tuple(map(_shared, values)))


@lru_cache(maxsize=1024)
def _layout(driver: str, attributes: tuple[str, ...], capacity: tuple[str, ...], unmodelled_field: str) -> Layout:
    """Returns a layout, which is the same object for like devices while it is in the cache."""
    keys = [key_of("attributes", name, driver) for name in attributes]
    return Layout(driver, (*keys, *(key_of("capacity", name, driver) for name in capacity)), unmodelled_field)


def key_of(section: str, written: str, driver: str) -> Key:
    """Returns the key for a name as it is written. A bare name belongs to the driver's domain."""
    domain, _, name = str(written).rpartition("/")
    return Key(section, domain or driver, name)


@lru_cache(maxsize=1024, typed=True)
def _shared(value: Value) -> Value:
    """Returns one copy for all equal values, since thousands of devices repeat most of them."""
    return value


def _attribute(attribute: Json, path: FieldPath) -> Value:
    """Returns an attribute's value, or None if we do not know its type."""
    if "string" in attribute:
        return text(attribute, "string", path)
    if "version" in attribute:
        return Version(text(attribute, "version", path))
    if "int" in attribute:
        return integer(attribute, "int", path, 0)
    return Flag(text(attribute, "bool", path)) if "bool" in attribute else None
