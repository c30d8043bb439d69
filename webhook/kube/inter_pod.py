"""Reads what a pod demands of other pods: required affinity and anti-affinity, topology spread, and host ports.

Nothing here raises. A rule that is malformed, or whose key is a placeholder, is left out and so proves nothing.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from webhook.kube.fields import Json, MalformedField, dig, list_at, mapping, text_at, text_map, texts
from webhook.kube.pod import REQUIRED
from webhook.kube.selectors import Term, equalities, read_term

T = TypeVar("T")

SPREAD = "topology spread"
MOST_RULES = 8  # of one kind in one pod. Leaving the rest out only gives the pod more room
_LABEL_KEY = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_./]{0,316}")


class PodSelector(NamedTuple):
    """The pods that a term or a constraint is about."""

    labels: Term | None  # None if there is no labelSelector, which matches no pod
    same_keys: tuple[str, ...] = ()  # matchLabelKeys
    other_keys: tuple[str, ...] = ()  # mismatchLabelKeys
    namespaces: tuple[str, ...] = ()
    namespace_labels: Term | None = None


class PodAffinityTerm(NamedTuple):
    """A required term of pod affinity or anti-affinity."""

    topology_key: str
    selector: PodSelector


class SpreadConstraint(NamedTuple):
    """A topology spread constraint with DoNotSchedule."""

    topology_key: str
    selector: PodSelector
    max_skew: int
    min_domains: int
    honors_affinity: bool  # only the nodes that the pod selects make up domains
    honors_taints: bool  # only those whose taints it tolerates do


class HostPort(NamedTuple):
    port: int
    protocol: str
    address: str  # "" for all of the node's addresses


class TopologyKey(NamedTuple):
    """A label that a node must have to take the pod, whatever other pods there are."""

    key: str
    rule: str  # what calls for it, in words for a message
    matches_no_pod: bool = False  # it is of an affinity term with no labelSelector, which is never met


def read_affinity_terms(spec: Json, kind: str) -> list[PodAffinityTerm]:
    """Returns the required terms of `kind`, which is "podAffinity" or "podAntiAffinity"."""
    return list(_read_rules(list_at(spec, "affinity", kind, REQUIRED[-1]), _read_affinity_term))


def read_spread(spec: Json) -> list[SpreadConstraint]:
    """Returns the spread constraints that keep a pod off a node. Those with ScheduleAnyway only rank the nodes."""
    items = list_at(spec, "topologySpreadConstraints")
    hard = [item for item in items if dig(item, "whenUnsatisfiable") == "DoNotSchedule"]
    return list(_read_rules(hard, _read_constraint))


def read_topology_keys(spec: Json) -> tuple[TopologyKey, ...]:
    """Returns the labels that the pod's affinity and spread need on its node. Anti-affinity needs none."""
    if "topologySpreadConstraints" not in spec and not dig(spec, "affinity", "podAffinity"):
        return ()  # as for most pods
    terms = read_affinity_terms(spec, "podAffinity")
    found = [TopologyKey(key, "pod affinity", selector.labels is None) for key, selector in terms]
    found += [TopologyKey(each.topology_key, SPREAD) for each in read_spread(spec)]
    return tuple(dict.fromkeys(found))


def read_host_ports(spec: Json) -> list[HostPort]:
    """Returns the ports that the pod holds on its node while it runs. With hostNetwork, that is every listed port."""
    sidecars = [each for each in list_at(spec, "initContainers") if dig(each, "restartPolicy") == "Always"]
    on_host_network, found = spec.get("hostNetwork") is True, []
    for container in (*list_at(spec, "containers"), *sidecars):
        for item in list_at(container, "ports"):
            port = dig(item, "hostPort") or (on_host_network and dig(item, "containerPort"))
            if _is_positive(port):
                address = text_at(item, "hostIP")
                found.append(
                    HostPort(port, text_at(item, "protocol") or "TCP", "" if address == "0.0.0.0" else address)
                )
    return found[:MOST_RULES]


def _read_rules(items: list[Any], read: Callable[[Json], T]) -> Iterator[T]:
    """Yields the first items that have a valid topologyKey and are well formed."""
    for item in items[:MOST_RULES]:
        if _LABEL_KEY.fullmatch(text_at(item, "topologyKey")):
            with suppress(MalformedField):
                yield read(item)


def _read_affinity_term(term: Json) -> PodAffinityTerm:
    selector = PodSelector(
        _read_label_selector(term, "labelSelector"),
        texts(term, "matchLabelKeys", ()),
        texts(term, "mismatchLabelKeys", ()),
        texts(term, "namespaces", ()),
        _read_label_selector(term, "namespaceSelector"),
    )
    return PodAffinityTerm(text_at(term, "topologyKey"), selector)


def _read_constraint(item: Json) -> SpreadConstraint:
    max_skew, min_domains = item.get("maxSkew", 0), item.get("minDomains") or 1
    if not (_is_positive(max_skew) and _is_positive(min_domains)):
        raise MalformedField((), "maxSkew and minDomains must be positive numbers")
    # An empty selector counts no pod here, though it matches every pod in an affinity term.
    selector = PodSelector(_read_label_selector(item, "labelSelector") or None, texts(item, "matchLabelKeys", ()))
    honors = item.get("nodeAffinityPolicy") != "Ignore", item.get("nodeTaintsPolicy") == "Honor"
    return SpreadConstraint(text_at(item, "topologyKey"), selector, max_skew, min_domains, *honors)


def _read_label_selector(parent: Json, key: str) -> Term | None:
    """Returns the requirements of a label selector, or None if there is no selector."""
    if parent.get(key) is None:
        return None
    selector = mapping(parent, key, ())
    return equalities(text_map(selector, "matchLabels", ())) + read_term(selector, ())


def _is_positive(value: object) -> bool:
    return type(value) is int and 0 < value < 2**31
