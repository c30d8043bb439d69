"""Reads a ResourceSlice, in which a driver publishes devices."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from webhook.dra.values import Flag, Quantity, Value, Version, integer
from webhook.kube.fields import FieldPath, Json, mapping, mappings, mappings_with_paths, text
from webhook.kube.quantity import read_quantity
from webhook.kube.selectors import Clause, matches, read_term

# These fields of a device change what can be allocated, in ways that the allocator follows only in part.
COUNTERS, SHARED, TAINTS = "consumesCounters", "allowMultipleAllocations", "taints"
UNKNOWN_TYPE = "an attribute of an unknown type"
_HARD_EFFECTS = ("NoSchedule", "NoExecute")  # a taint with any other effect only informs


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
    unmodelled: frozenset[str]  # which of COUNTERS, SHARED, TAINTS and UNKNOWN_TYPE the devices have


class Device(NamedTuple):
    name: str
    layout: Layout
    values: tuple[Value, ...]

    def get(self, key: Key) -> Value:
        """Returns the value of an attribute or a capacity, or None if the device lacks it or its type is unknown."""
        return self.values[self.layout.keys.index(key)] if key in self.layout.keys else None


class Slice(NamedTuple):
    driver: str
    pool: str
    generation: int
    slice_count: int
    node_name: str
    node_terms: Clause  # without these or a node's name, it serves every node
    devices: tuple[Device, ...]
    parts: tuple["Slice", ...] = ()  # where each device names its own nodes: a slice for each choice of nodes

    def selects(self, labels: Mapping[str, str]) -> bool:
        """Returns whether the slice's node selector, if it has one, matches a node with these labels."""
        return not self.node_terms or any(matches(term, labels) for term in self.node_terms)


def read_slice(obj: Json) -> Slice:
    spec, path = mapping(obj, "spec", ()), ("spec",)
    driver, pool = sys.intern(text(spec, "driver", path)), mapping(spec, "pool", path)
    items = list(mappings_with_paths(spec, "devices", path))
    whole = Slice(
        driver,
        text(pool, "name", (*path, "pool")),
        integer(pool, "generation", (*path, "pool"), 0),
        integer(pool, "resourceSliceCount", (*path, "pool"), 1),
        *_read_nodes(spec, path),
        tuple(_read_device(item, driver, at) for item, at in items),
    )
    if not spec.get("perDeviceNodeSelection"):
        return whole
    by_nodes: dict[tuple[str, Clause], list[Device]] = {}
    for device, (item, at) in zip(whole.devices, items, strict=True):
        by_nodes.setdefault(_read_nodes(mapping(item, "basic", at) or item, at), []).append(device)
    parts = (whole._replace(node_name=n, node_terms=terms, devices=(*found,)) for (n, terms), found in by_nodes.items())
    return whole._replace(parts=tuple(parts))


def _read_nodes(holder: Json, path: FieldPath) -> tuple[str, Clause]:
    """Returns the nodeName of a slice or a device, and the terms of its nodeSelector."""
    terms = mappings_with_paths(mapping(holder, "nodeSelector", path), "nodeSelectorTerms", (*path, "nodeSelector"))
    return text(holder, "nodeName", path), tuple(read_term(term, at) for term, at in terms)


def _read_device(device: Json, driver: str, path: FieldPath) -> Device:
    name = sys.intern(text(device, "name", path))
    if "basic" in device:  # v1beta1
        device, path = mapping(device, "basic", path), (*path, "basic")
    attributes, capacity = mapping(device, "attributes", path), mapping(device, "capacity", path)
    values = [_attribute(mapping(attributes, k, (*path, "attributes")), (*path, "attributes", k)) for k in attributes]
    at = (*path, "capacity")
    values += [Quantity(read_quantity(mapping(capacity, k, at), "value", (*at, k))) for k in capacity]
    has = {
        COUNTERS: device.get(COUNTERS),
        SHARED: device.get(SHARED),
        TAINTS: any(taint.get("effect") in _HARD_EFFECTS for taint in mappings(device, TAINTS, path)),
        UNKNOWN_TYPE: None in values,
    }
    layout = _layout(driver, tuple(attributes), tuple(capacity), frozenset(field for field in has if has[field]))
    return Device(name, layout, tuple(map(_shared, values)))


@lru_cache(maxsize=1024)
def _layout(driver: str, attributes: tuple[str, ...], capacity: tuple[str, ...], unmodelled: frozenset[str]) -> Layout:
    """Returns a layout, which is the same object for like devices while it is in the cache."""
    keys = [key_of("attributes", name, driver) for name in attributes]
    return Layout(driver, (*keys, *(key_of("capacity", name, driver) for name in capacity)), unmodelled)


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
