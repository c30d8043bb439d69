"""Reads the parts of a pod spec that decide where it can run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from webhook.kube.fields import FieldPath, FrozenMap, Json, all_text, dig, mapping, mappings, text, text_map
from webhook.kube.label_values import ANY, values_of
from webhook.kube.quantity import QuantityError, parse_quantity, round_up
from webhook.kube.selectors import Clause, Requirement, Term, by_key, equalities, read_node_selector, read_term
from webhook.kube.taints import Toleration, read_tolerations

REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
PREFERRED = ("affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution")


class Container(NamedTuple):
    """A container's resources. The resources of a pod as a whole are read into one too."""

    name: str
    path: FieldPath  # of its resources
    limits: Mapping[str, str | None]  # as written
    requests: Mapping[str, str | None]
    amounts: Mapping[str, int]  # what the scheduler counts; a quantity that does not parse is left out
    well_formed: bool  # every quantity parses, and none is negative
    init: bool = False
    sidecar: bool = False

    def field(self, resource: str) -> FieldPath:
        """Returns the path of the request or limit that an author should edit to change this resource.

        The API server copies a limit into the requests, so a request that only repeats it is not the one.
        """
        repeated = resource in self.limits and str(self.limits[resource]) == str(self.requests.get(resource))
        return (*self.path, "requests" if resource in self.requests and not repeated else "limits", resource)


class Constraints(NamedTuple):
    """What a pod demands of a node, apart from resources."""

    selector: Term = ()
    terms: Clause | None = None  # None: no required node affinity
    tolerations: tuple[Toleration, ...] = ()
    node_name: str = ""

    @property
    def matchable_terms(self) -> Clause:
        """Returns the affinity terms that can match, or one empty term if there is no required affinity.

        Each holds together with the selector, which is not copied into them.
        """
        return ((),) if self.terms is None else tuple(filter(None, self.terms))

    @property
    def requirements(self) -> Term:
        """Returns each requirement of the selector and the terms once, or nothing if no term can match."""
        ways = self.matchable_terms
        return tuple(dict.fromkeys(chain(self.selector, *ways))) if ways else ()

    def always(self, test: Callable[[Requirement], object]) -> bool:
        """Returns whether the selector, or else every term, has a requirement that passes the test."""
        return any(map(test, self.selector)) or all(any(map(test, term)) for term in self.matchable_terms)

    def required_value(self, key: str) -> str:
        """Returns the one value that the selector, or else every term, requires of a label, or "" if there is none."""

        def named(term: Term) -> str:
            return next((r.values[0] for r in term if r.key == key and r.operator == "In" and len(r.values) == 1), "")

        by_terms = set(map(named, self.matchable_terms))
        return named(self.selector) or (by_terms.pop() if len(by_terms) == 1 else "")

    def is_contradictory(self) -> bool:
        """Returns whether no labels at all could meet the constraints, as with two zones at once."""
        selector = by_key(self.selector)

        def is_possible(term: Term) -> bool:
            return all(values_of([*selector.get(key, ()), *alike]).overlaps(ANY) for key, alike in by_key(term).items())

        return not any(map(is_possible, self.matchable_terms))


def read_resources(
    parent: Json, key: str, path: FieldPath, name: str = "", init: bool = False, sidecar: bool = False
) -> Container:
    """Returns the limits and requests under `parent[key]`, as a container with this name."""
    resources, at = mapping(parent, key, path), (*path, key)
    limits, requests = _as_written(mapping(resources, "limits", at)), _as_written(mapping(resources, "requests", at))
    amounts: FrozenMap[int] = FrozenMap()
    well_formed = True
    for source in (limits, requests):  # a limit stands in for a missing request
        for resource, value in source.items():
            try:
                amounts[resource] = amount = parse_quantity(value)
                well_formed = well_formed and amount >= 0
            except QuantityError:
                well_formed = False
    return Container(name, at, limits, requests, amounts, well_formed, init, sidecar)


def _as_written(quantities: Json) -> FrozenMap[str | None]:
    """Returns each quantity as text, unparsed. A null stays None."""
    if all_text(quantities.values()):
        return FrozenMap(quantities)
    return FrozenMap({name: None if value is None else str(value) for name, value in quantities.items()})


def read_containers(spec: Json, path: FieldPath) -> tuple[Container, ...]:
    """Returns the init containers and then the others, which is the order in which they start."""
    found = []
    for key, init in (("initContainers", True), ("containers", False)):
        if key not in spec:
            continue
        for index, item in enumerate(mappings(spec, key, path)):
            at, sidecar = (*path, key, index), init and item.get("restartPolicy") == "Always"
            found.append(read_resources(item, "resources", at, text(item, "name", at), init, sidecar))
    return tuple(found)


def read_constraints(spec: Json, path: FieldPath) -> Constraints:
    terms = None
    node_affinity = mapping(mapping(spec, "affinity", path), "nodeAffinity", (*path, "affinity"))
    if node_affinity.get(REQUIRED[-1]) is not None:
        at = (*path, *REQUIRED)
        terms = read_node_selector(mapping(node_affinity, REQUIRED[-1], at[:-1]), at)
    selector = equalities(text_map(spec, "nodeSelector", path)) if "nodeSelector" in spec else ()
    return Constraints(selector, terms, read_tolerations(spec, path), text(spec, "nodeName", path))


def read_preferences(spec: Json, path: FieldPath) -> Clause:
    """Returns the terms of the preferred node affinity, without their weights."""
    if dig(spec, *PREFERRED) is None:
        return ()
    at = (*path, *PREFERRED)
    items = enumerate(mappings(dig(spec, *PREFERRED[:-1]), PREFERRED[-1], at[:-1]))
    return tuple(read_term(mapping(item, "preference", (*at, n)), (*at, n, "preference")) for n, item in items)


def peak(containers: Iterable[tuple[Container, Mapping[str, int]]]) -> dict[str, int]:
    """Returns the most of each resource that is in use at once.

    An init container runs beside the sidecars that come before it.
    """
    running: dict[str, int] = {}
    highest: dict[str, int] = {}
    for container, amounts in containers:
        for resource, amount in amounts.items():
            total = running.get(resource, 0) + amount
            if container.sidecar or not container.init:
                running[resource] = total
            if total >= highest.get(resource, 0):
                highest[resource] = total
    return highest


def read_overhead(spec: Json, path: FieldPath) -> Mapping[str, int]:
    return read_resources({"overhead": {"requests": mapping(spec, "overhead", path)}}, "overhead", path).amounts


def pod_requests(spec: Json, path: FieldPath, containers: Sequence[Container]) -> dict[str, int]:
    """Returns what kube-scheduler reserves for the pod, without the zeros."""
    total = peak((container, container.amounts) for container in containers)
    if spec.get("resources"):
        whole = read_resources(spec, "resources", path)
        for resource, amount in whole.amounts.items():
            if resource.startswith("hugepages-"):
                total[resource] = amount
            elif resource in ("cpu", "memory") and (resource in whole.requests or resource not in total):
                total[resource] = amount  # a pod-level limit stands in only where no container asks
    if spec.get("overhead"):
        for resource, amount in read_overhead(spec, path).items():
            total[resource] = total.get(resource, 0) + amount
    return {name: amount if name == "cpu" else round_up(amount) for name, amount in total.items() if amount > 0}
