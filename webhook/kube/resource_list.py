"""Reads maps of resources to amounts, and adds up a pod's as the API server's admission plugins do."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, MalformedField, mapping
from webhook.kube.pod import Container, peak, read_resources
from webhook.kube.quantity import LARGEST, QuantityError, parse_quantity, read_quantity

ResourceList = dict[str, int]  # in thousandths, by the name of the resource

_VAST = re.compile(r"([+-]?)[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+|[numkMGTPE]|[KMGTPE]i)?")


class Totals(NamedTuple):
    """A pod's requests and limits, as admission counts them.

    Unlike the scheduler it does not round: ten pods of 0.1Gi are within a quota of 1Gi.
    """

    requests: ResourceList
    limits: ResourceList


def read_amount(parent: Json, key: str, path: FieldPath) -> int:
    """Returns a field's quantity in thousandths, or the largest that we can count if it is larger.

    The API server stores a quantity of any size, and one team's must not make a whole source unreadable.
    """
    try:
        return read_quantity(parent, key, path)
    except MalformedField:
        if vast := _VAST.fullmatch(str(parent[key])):
            return -LARGEST if vast[1] == "-" else LARGEST
        raise


def read_resource_list(parent: Json, key: str, path: FieldPath) -> ResourceList:
    """Returns each resource's quantity in `parent[key]`, in thousandths. It is empty if the key is missing."""
    written = mapping(parent, key, path)
    return {sys.intern(name): read_amount(written, name, (*path, key)) for name in written}


def is_extended(resource: str) -> bool:
    """Returns whether this is an extended resource, such as a device plugin's."""
    return "/" in resource and "kubernetes.io/" not in resource


def amounts_of(written: Mapping[str, object]) -> ResourceList:
    """Returns the quantities in thousandths. One that does not parse is left out."""
    found = {}
    for resource, value in written.items():
        with suppress(QuantityError):
            found[resource] = parse_quantity(value)
    return found


def pod_totals(spec: Json, path: FieldPath, containers: Sequence[Container]) -> Totals:
    """Returns the pod's requests and limits, without its overhead."""
    requests = peak((container, container.amounts) for container in containers)
    limits = peak((container, amounts_of(container.limits)) for container in containers)
    if spec.get("resources"):
        whole = read_resources(spec, "resources", path)
        limits |= amounts_of(whole.limits)
        requests |= {r: amount for r, amount in whole.amounts.items() if r in whole.requests or r not in requests}
    return Totals(requests, limits)


def with_overhead(totals: Totals, spec: Json, path: FieldPath) -> Totals:
    """Returns the totals with the pod's overhead added to the requests, and to those limits that are set."""
    overhead = amounts_of(mapping(spec, "overhead", path))
    limited = {resource: amount for resource, amount in overhead.items() if totals.limits.get(resource)}
    return Totals(added(totals.requests, overhead), added(totals.limits, limited)) if overhead else totals


def added(first: Mapping[str, int], second: Mapping[str, int]) -> ResourceList:
    """Returns the sum of two resource lists."""
    return {**first, **{resource: first.get(resource, 0) + amount for resource, amount in second.items()}}
