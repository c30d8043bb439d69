"""Reads ResourceQuotas: which pods they count, and for how much. What is in use now never matters here."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from webhook.kube.fields import FieldPath, Json, dig, list_at, mapping, mappings_with_paths, text, text_at, texts
from webhook.kube.pod import Container, read_resources
from webhook.kube.quantity import ONE
from webhook.kube.resource_list import ResourceList, Totals, amounts_of, is_extended, read_resource_list
from webhook.kube.selectors import Requirement

_COMPUTE = ("cpu", "memory")
_STANDARD = (*_COMPUTE, "ephemeral-storage")
_POD_COUNTS = ("pods", "count/pods")

Scopes = dict[str, str | None]  # a pod's scopes, as if they were labels; None where it is not in one


class Hard(NamedTuple):
    """One entry of a quota's `spec.hard`."""

    key: str  # as the quota writes it
    side: str  # requests or limits
    resource: str
    amount: int

    def usage(self, totals: Totals) -> int:
        """Returns how much of this limit one pod with these totals uses."""
        if self.key in _POD_COUNTS:
            return ONE
        return (totals.limits if self.side == "limits" else totals.requests).get(self.resource, 0)


class ResourceQuota(NamedTuple):
    name: str
    hard: tuple[Hard, ...]  # only those that count pods
    scopes: tuple[Requirement, ...]

    def counts(self, scopes: Scopes) -> bool:
        """Returns whether the quota counts a pod with these scopes. A scope that we do not know matches no pod."""
        return all(scope.key in scopes and scope.holds(scopes[scope.key]) for scope in self.scopes)

    def surely_counts(self, scopes: Scopes) -> bool:
        """Returns whether the quota counts the pod even if it is given the cluster's default PriorityClass."""
        named = scopes["PriorityClass"] is not None
        return self.counts(scopes) and (named or all(scope.key != "PriorityClass" for scope in self.scopes))


def read_quota(obj: Json) -> ResourceQuota:
    spec, path = mapping(obj, "spec", ()), ("spec",)
    scopes = [Requirement(name, "Exists") for name in texts(spec, "scopes", path)]
    selector = mapping(spec, "scopeSelector", path)
    for item, at in mappings_with_paths(selector, "matchExpressions", (*path, "scopeSelector")):
        values = texts(item, "values", at)
        scopes.append(Requirement(text(item, "scopeName", at), text(item, "operator", at), values))
    hard = _pod_limits(read_resource_list(spec, "hard", path))
    return ResourceQuota(text_at(obj, "metadata", "name"), tuple(hard), tuple(scopes))


def _pod_limits(hard: ResourceList) -> Iterator[Hard]:
    """Yields the entries of `spec.hard` that count pods.

    A device counts only as requests.NAME: the API server accepts NAME and limits.NAME, and ignores them.
    """
    for key, amount in hard.items():
        side, _, resource = key.partition(".")
        if key in (*_POD_COUNTS, *_STANDARD) or key.startswith("hugepages-"):
            yield Hard(key, "requests", key, amount)
        elif (side == "limits" and resource in _STANDARD) or (
            side == "requests" and (resource in _STANDARD or resource.startswith("hugepages-") or is_extended(resource))
        ):
            yield Hard(key, side, resource, amount)


def pod_scopes(spec: Json, path: FieldPath, containers: Sequence[Container]) -> Scopes:
    """Returns the scopes of a ResourceQuota that the pod is in."""
    whole = read_resources(spec, "resources", path)
    deciding = [whole] if whole.amounts else containers
    best_effort = not any(side.get(r) for c in deciding for side in (c.amounts, amounts_of(c.limits)) for r in _COMPUTE)
    terminating = spec.get("activeDeadlineSeconds") is not None
    holds = {
        "Terminating": terminating,
        "NotTerminating": not terminating,
        "BestEffort": best_effort,
        "NotBestEffort": not best_effort,
        "CrossNamespacePodAffinity": any(map(_crosses_namespaces, _pod_affinity_terms(spec))),
    }
    scopes = {name: "" if held else None for name, held in holds.items()}
    return scopes | {"PriorityClass": text_at(spec, "priorityClassName") or None}


def _pod_affinity_terms(spec: Json) -> Iterator[Any]:
    for kind in ("podAffinity", "podAntiAffinity"):
        for strength in ("required", "preferred"):
            for term in list_at(spec, "affinity", kind, f"{strength}DuringSchedulingIgnoredDuringExecution"):
                yield term if strength == "required" else dig(term, "podAffinityTerm")


def _crosses_namespaces(term: Any) -> bool:
    return bool(dig(term, "namespaces")) or dig(term, "namespaceSelector") is not None


def find_unstated(
    quota: ResourceQuota, spec: Json, containers: Sequence[Container]
) -> Iterator[tuple[Hard, Container]]:
    """Yields each limit on CPU or memory with the first container that states no value for it.

    Under such a quota every container must state its own, unless the pod states any resources as a whole.
    """
    if dig(spec, "resources", "requests") or dig(spec, "resources", "limits"):
        return
    for hard in quota.hard:
        if hard.resource in _COMPUTE:
            silent = (c for c in containers if hard.resource not in (c.limits if hard.side == "limits" else c.amounts))
            if container := next(silent, None):
                yield hard, container
