"""ResourceQuotas: which pods they count, and for how much. What is in use now never matters here."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from webhook.kube.fields import FieldPath, Json, as_text, dig, mapping, mappings, sequence, text, text_at
from webhook.kube.pod import Container, read_resources
from webhook.kube.quantity import ONE
from webhook.kube.resource_list import ResourceList, Totals, amounts_of, is_extended, read_resource_list
from webhook.kube.selectors import Requirement

_COMPUTE = ("cpu", "memory")
_STANDARD = (*_COMPUTE, "ephemeral-storage")
_POD_COUNTS = ("pods", "count/pods")

Scopes = dict[str, str | None]  # those of a pod, as if they were labels


class Hard(NamedTuple):
    key: str  # as the quota writes it
    side: str  # requests or limits
    resource: str
    amount: int

    def usage(self, totals: Totals) -> int:
        """What one pod counts for."""
        if self.key in _POD_COUNTS:
            return ONE
        return (totals.limits if self.side == "limits" else totals.requests).get(self.resource, 0)


class ResourceQuota(NamedTuple):
    name: str
    hard: tuple[Hard, ...]  # only those that count pods
    scopes: tuple[Requirement, ...]

    def counts(self, scopes: Scopes) -> bool:
        """A scope that we do not know matches no pod."""
        return all(scope.key in scopes and scope.holds(scopes[scope.key]) for scope in self.scopes)

    def surely_counts(self, scopes: Scopes) -> bool:
        """A pod that names no PriorityClass may be given the cluster's default."""
        named = scopes["PriorityClass"] is not None
        return self.counts(scopes) and (named or all(scope.key != "PriorityClass" for scope in self.scopes))


def read_quota(obj: Json) -> ResourceQuota:
    spec, at = mapping(obj, "spec", ()), ("spec", "scopeSelector", "matchExpressions")
    scopes = [Requirement(as_text(name, ("spec", "scopes")), "Exists") for name in sequence(spec, "scopes", ("spec",))]
    for index, item in enumerate(mappings(mapping(spec, "scopeSelector", at[:1]), at[2], at[:2])):
        here = (*at, index)
        values = tuple(as_text(value, (*here, "values")) for value in sequence(item, "values", here))
        scopes.append(Requirement(text(item, "scopeName", here), text(item, "operator", here), values))
    hard = _pod_limits(read_resource_list(spec, "hard", ("spec",)))
    return ResourceQuota(text_at(obj, "metadata", "name"), tuple(hard), tuple(scopes))


def _pod_limits(hard: ResourceList) -> Iterator[Hard]:
    """A device counts only as requests.NAME: the API server accepts NAME and limits.NAME, and ignores them."""
    for key, amount in hard.items():
        side, _, resource = key.partition(".")
        if key in (*_POD_COUNTS, *_STANDARD) or key.startswith("hugepages-"):
            yield Hard(key, "requests", key, amount)
        elif (side == "limits" and resource in _STANDARD) or (
            side == "requests" and (resource in _STANDARD or resource.startswith("hugepages-") or is_extended(resource))
        ):
            yield Hard(key, side, resource, amount)


def pod_scopes(spec: Json, path: FieldPath, containers: Sequence[Container]) -> Scopes:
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
            terms = dig(spec, "affinity", kind, f"{strength}DuringSchedulingIgnoredDuringExecution")
            for term in terms if isinstance(terms, list) else ():
                yield term if strength == "required" else dig(term, "podAffinityTerm")


def _crosses_namespaces(term: Any) -> bool:
    return bool(dig(term, "namespaces")) or dig(term, "namespaceSelector") is not None


def find_unstated(
    quota: ResourceQuota, spec: Json, containers: Sequence[Container]
) -> Iterator[tuple[Hard, Container]]:
    """Under a quota on CPU or memory every container must state its own, unless the pod states any as a whole."""
    if dig(spec, "resources", "requests") or dig(spec, "resources", "limits"):
        return
    for hard in quota.hard:
        if hard.resource in _COMPUTE:
            silent = (c for c in containers if hard.resource not in (c.limits if hard.side == "limits" else c.amounts))
            if container := next(silent, None):
                yield hard, container
