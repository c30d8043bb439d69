"""Reads NodePools (karpenter.sh/v1 and v1beta1) and NodeOverlays."""

from typing import NamedTuple

from webhook.autoscalers.karpenter.labels import NODE_POOL, PROVIDERS, UNKNOWN_PROVIDER, Provider
from webhook.gpus.instance_types import AUTO_MODE
from webhook.kube.fields import (
    FieldPath,
    Json,
    MalformedField,
    as_text,
    mapping,
    mappings,
    sequence,
    text,
    text_at,
    text_map,
)
from webhook.kube.label_values import BOUNDS, OPERATORS
from webhook.kube.node import lasting
from webhook.kube.quantity import QuantityError, parse_quantity
from webhook.kube.selectors import Requirement, Term, equalities, integer
from webhook.kube.taints import Taint, read_taints
from webhook.text import listed, quote

Amounts = tuple[tuple[str, int], ...]

_TEMPLATE = ("spec", "template")
_NODE = (*_TEMPLATE, "spec")


class NodePool(NamedTuple):
    """What we need of one of Karpenter's NodePools."""

    name: str
    provider: Provider = UNKNOWN_PROVIDER
    requirements: Term = ()  # with the labels that it puts on each node
    taints: tuple[Taint, ...] = ()  # those that keep pods off, and that stay after the node has started
    startup_taints: frozenset[str] = frozenset()  # their keys
    limits: Amounts = ()
    idle: str = ""  # why it launches no node for a pod, if so
    problem: str = ""  # why it cannot be read. It may then launch anything


class NodeOverlay(NamedTuple):
    """One of Karpenter's NodeOverlays, which adds capacity to the instance types that meet its requirements."""

    name: str
    requirements: Term = ()
    capacity: Amounts = ()
    problem: str = ""


def read_node_pool(obj: Json) -> NodePool:
    """Returns the NodePool, or one with only a name and a `problem` if it cannot be read.

    A newer Karpenter may allow what we cannot read, and that must not hide the other pools.
    """
    try:
        return _node_pool(obj)
    except MalformedField as error:
        return NodePool(text_at(obj, "metadata", "name"), problem=str(error))


def read_node_overlay(obj: Json) -> NodeOverlay | None:
    """Returns the NodeOverlay, or None if it only changes prices. One that cannot be read has a `problem`."""
    name = text_at(obj, "metadata", "name")
    try:
        spec = mapping(obj, "spec", ())
        capacity = _amounts(spec, "capacity")
        return NodeOverlay(name, _requirements(spec, ("spec",)), capacity) if capacity else None
    except MalformedField as error:
        return NodeOverlay(name, problem=str(error))


def _node_pool(obj: Json) -> NodePool:
    metadata, spec = mapping(obj, "metadata", ()), mapping(obj, "spec", ())
    name, template = text(metadata, "name", ("metadata",)), mapping(spec, "template", ("spec",))
    node = mapping(template, "spec", _TEMPLATE)
    provider, class_labels = _node_class(mapping(node, "nodeClassRef", _NODE))
    labels = text_map(mapping(template, "metadata", _TEMPLATE), "labels", (*_TEMPLATE, "metadata"))
    labels |= class_labels | {NODE_POOL: name, "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true"}
    startup = enumerate(mappings(node, "startupTaints", _NODE))
    return NodePool(
        name=name,
        provider=provider,
        requirements=_requirements(node, _NODE) + equalities(dict(sorted(labels.items()))),
        taints=lasting(read_taints(node, _NODE)),
        startup_taints=frozenset(text(taint, "key", (*_NODE, "startupTaints", index)) for index, taint in startup),
        limits=_amounts(spec, "limits"),
        idle=_idle(obj, metadata, spec),
    )


def _node_class(reference: Json) -> tuple[Provider, dict[str, str]]:
    """Returns the provider of a nodeClassRef, and the labels that a node gets from its class."""
    group, version, kind, name = (
        text(reference, key, (*_NODE, "nodeClassRef")) for key in ("group", "apiVersion", "kind", "name")
    )
    group = group or version.partition("/")[0]
    if group:
        matching = (p for p in PROVIDERS if p.group == group)
    else:  # v1beta1 needs no group, but then a kind other than Auto Mode's plain NodeClass tells the provider
        matching = (p for p in PROVIDERS if p.node_class == kind and kind != "NodeClass")
    provider = next(matching, UNKNOWN_PROVIDER)
    labels = {f"{group}/{kind.lower()}": name} if group and kind and name else {}
    if provider.prefix == AUTO_MODE:
        labels[f"{AUTO_MODE}compute-type"] = "auto"
    return provider, labels


def _requirements(parent: Json, path: FieldPath) -> Term:
    found = []
    for index, item in enumerate(mappings(parent, "requirements", path)):
        at = (*path, "requirements", index)
        key, operator = text(item, "key", at), text(item, "operator", at)
        values = tuple(as_text(value, (*at, "values")) for value in sequence(item, "values", at))
        if not key:
            raise MalformedField((*at, "key"), "is missing")
        if operator not in OPERATORS:
            raise MalformedField((*at, "operator"), f"is {quote(operator)}, which is none of {listed(OPERATORS)}")
        if operator in BOUNDS and (len(values) != 1 or integer(values[0]) is None):
            raise MalformedField((*at, "values"), f"must be one whole number for {operator}")
        if operator == "In" and not values:
            raise MalformedField((*at, "values"), "must not be empty for In")
        found.append(Requirement(key, operator, values))
    return tuple(found)


def _amounts(spec: Json, key: str) -> Amounts:
    """Returns the quantities in `spec[key]`, sorted by resource."""
    found = []
    for name, value in mapping(spec, key, ("spec",)).items():
        try:
            if value is not None:
                found.append((name, parse_quantity(value)))
        except QuantityError as error:
            raise MalformedField(("spec", key, name), f"is {quote(value)}, which {error}") from None
    return tuple(sorted(found))


def _idle(obj: Json, metadata: Json, spec: Json) -> str:
    """Returns why the NodePool launches no node for a pending pod, or "" if it does launch them."""
    if metadata.get("deletionTimestamp"):
        return "is being deleted"
    if spec.get("replicas") is not None:
        return "keeps a fixed number of nodes"
    if dict(_amounts(spec, "limits")).get("nodes") == 0:
        return "has a limit of 0 nodes"
    conditions = mappings(mapping(obj, "status", ()), "conditions", ("status",))
    unready = any(c.get("type") == "Ready" and c.get("status") in ("False", False) for c in conditions)
    return "is not ready" if unready else ""
