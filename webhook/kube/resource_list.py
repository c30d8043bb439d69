"""Maps of resources to amounts, and a pod's totals as the API server's admission plugins count them."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, MalformedField, mapping
from webhook.kube.pod import Container, peak, read_resources
from webhook.kube.quantity import ONE, QuantityError, parse_quantity
from webhook.text import quote

ResourceList = dict[str, int]

_VAST = re.compile(r"([+-]?)[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+|[numkMGTPE]|[KMGTPE]i)?")
_MOST = (2**63 - 1) * ONE


class Totals(NamedTuple):
    """Unlike the scheduler, admission does not round: ten pods of 0.1Gi are within a quota of 1Gi."""

    requests: ResourceList
    limits: ResourceList


def read_amount(parent: Json, key: str, path: FieldPath) -> int:
    """The API server stores a quantity of any size. One team's must not make a whole source unreadable."""
    try:
        return parse_quantity(parent.get(key))
    except QuantityError as error:
        if vast := _VAST.fullmatch(str(parent[key])):
            return -_MOST if vast[1] == "-" else _MOST
        raise MalformedField((*path, key), f"is {quote(parent[key])}, which {error}") from None


def read_resource_list(parent: Json, key: str, path: FieldPath) -> ResourceList:
    written = mapping(parent, key, path)
    return {sys.intern(name): read_amount(written, name, (*path, key)) for name in written}


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def amounts_of(written: Mapping[str, object]) -> ResourceList:
    """A quantity that does not parse is left out."""
    found = {}
    for resource, value in written.items():
        with suppress(QuantityError):
            found[resource] = parse_quantity(value)
    return found


def pod_totals(spec: Json, path: FieldPath, containers: Sequence[Container]) -> Totals:
    """Without the overhead."""
    requests = peak((container, container.amounts) for container in containers)
    limits = peak((container, amounts_of(container.limits)) for container in containers)
    if spec.get("resources"):
        whole = read_resources(spec, "resources", path)
        limits |= amounts_of(whole.limits)
        requests |= {r: amount for r, amount in whole.amounts.items() if r in whole.requests or r not in requests}
    return Totals(requests, limits)


def with_overhead(totals: Totals, spec: Json, path: FieldPath) -> Totals:
    overhead = amounts_of(mapping(spec, "overhead", path))
    limited = {resource: amount for resource, amount in overhead.items() if totals.limits.get(resource)}
    return Totals(added(totals.requests, overhead), added(totals.limits, limited)) if overhead else totals


def added(first: Mapping[str, int], second: Mapping[str, int]) -> ResourceList:
    return {**first, **{resource: first.get(resource, 0) + amount for resource, amount in second.items()}}
