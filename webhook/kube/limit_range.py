"""Reads LimitRanges, and finds the defaults that they put into a pod and the reasons why they refuse one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, mapping, mappings_with_paths, text, text_at
from webhook.kube.pod import Container, peak, read_resources
from webhook.kube.quantity import ONE, format_exact
from webhook.kube.resource_list import amounts_of, is_extended, pod_totals, read_resource_list

# The most that the number of containers times the number of values in the ranges may be. Past it we neither apply nor
# refuse anything, and leave that to the API server.
MOST_STEPS = 2_000


class Limit(NamedTuple):
    """One value of a LimitRange, such as the most CPU for each container."""

    type: str  # Container or Pod
    key: str  # min, max, maxLimitRequestRatio, default or defaultRequest
    resource: str
    amount: int


class LimitRange(NamedTuple):
    name: str
    limits: tuple[Limit, ...]


class Default(NamedTuple):
    """A value that a LimitRange gives to a container."""

    limit_range: str
    amount: int
    disputed: bool  # another range gives more, and the API server takes either


# A key is the path of the container's resources, then "limits" or "requests", then the resource.
Defaults = dict[FieldPath, Default]


class Violation(NamedTuple):
    """A reason why the API server refuses a pod under a LimitRange."""

    limit_range: str
    field: FieldPath
    resource: str
    problem: str  # completes a sentence that starts with the LimitRange
    certain: bool = True  # False where a webhook that adds a value or a sidecar would mend it
    by_limit: bool = False  # the limit alone breaks a `max`, whatever the request is


def read_limit_range(obj: Json) -> LimitRange:
    limits = []
    for item, at in mappings_with_paths(mapping(obj, "spec", ()), "limits", ("spec",)):
        keys = ("min", "max", "maxLimitRequestRatio", "default", "defaultRequest")
        kind, values = text(item, "type", at), {key: read_resource_list(item, key, at) for key in keys}
        if kind == "Container":  # the API server fills these in when it stores the range
            values["default"] = values["max"] | values["default"]
            values["defaultRequest"] = values["min"] | values["default"] | values["defaultRequest"]
        if kind in ("Container", "Pod"):
            limits += [Limit(kind, key, *pair) for key in keys for pair in values[key].items()]
    return LimitRange(text_at(obj, "metadata", "name"), tuple(limits))


def _too_large(ranges: Sequence[LimitRange], containers: Sequence[Container]) -> bool:
    return len(containers) * sum(len(limit_range.limits) for limit_range in ranges) > MOST_STEPS


def find_defaults(ranges: Sequence[LimitRange], containers: Sequence[Container]) -> Defaults:
    """Returns the values that the ranges give to the containers.

    Of differing defaults the least is taken, so that what follows from it holds for either.
    """
    found: Defaults = {}
    if _too_large(ranges, containers):
        return found
    for name, limits in ranges:
        for kind, key, resource, amount in limits:
            if kind != "Container" or not key.startswith("default"):
                continue
            for container in containers:
                # A container's own limit has become its request before any range is looked at.
                if resource in container.limits or (key == "defaultRequest" and resource in container.requests):
                    continue
                field = (*container.path, "limits" if key == "default" else "requests", resource)
                other = found.setdefault(field, Default(name, amount, False))
                if amount < other.amount:
                    found[field] = Default(name, amount, True)
                elif amount > other.amount:
                    found[field] = other._replace(disputed=True)
    return found


def with_defaults(spec: Json, defaults: Defaults) -> Json:
    """Returns a copy of the spec with the defaults written in, or the spec itself if there are none."""
    if not defaults:
        return spec
    given: dict[tuple[str, int, str], Json] = {}
    for (*_, key, index, _, side, resource), default in defaults.items():
        given.setdefault((str(key), int(index), str(side)), {})[str(resource)] = format_exact(default.amount)
    lists = {key: list(spec[key]) for key in ("initContainers", "containers") if spec.get(key)}
    for (key, index, side), values in given.items():
        container = lists[key][index] or {}
        resources = container.get("resources") or {}
        lists[key][index] = container | {"resources": resources | {side: (resources.get(side) or {}) | values}}
    return spec | lists


def find_violations(
    ranges: Sequence[LimitRange], spec: Json, path: FieldPath, containers: Sequence[Container], defaults: Defaults
) -> Iterator[Violation]:
    """Yields each reason why the ranges refuse the pod.

    The spec and its containers must have their defaults already. A value on which two ranges disagree proves nothing,
    so its violations are not certain.
    """
    if not ranges or _too_large(ranges, containers):
        return
    disputed = {(field[:-2], field[-1]) for field, default in defaults.items() if default.disputed}
    disputed |= {(path, resource) for _, resource in disputed}
    subjects: dict[str, list[tuple[str, FieldPath, Mapping[str, int], Mapping[str, int]]]] = {
        "Container": [(_title(c), c.path, c.amounts, amounts_of(c.limits)) for c in containers],
        "Pod": [("the pod", path, *pod_totals(spec, path, containers))],
    }
    found = list(_over_pod_resources(spec, path, containers, defaults))
    for subject, at, requests, limits in subjects["Container"]:
        for resource in requests:
            found += _invalid_by_default(subject, at, resource, requests[resource], limits.get(resource), defaults)
    for name, bounds in ranges:
        for bound in bounds:
            for subject, at, requests, limits in subjects[bound.type]:
                if broken := _broken(bound, subject, requests, limits):
                    by_limit = bound.key == "max" and limits.get(bound.resource, 0) > bound.amount
                    found.append(Violation(name, at, bound.resource, *broken, by_limit))
    yield from (v._replace(certain=False) if (v.field, v.resource) in disputed else v for v in found)


def _title(container: Container) -> str:
    """Returns what a message calls the container. An operator names one that is written without a name."""
    return f"container {container.name}" if container.name else "its container"


def _over_pod_resources(
    spec: Json, path: FieldPath, containers: Sequence[Container], defaults: Defaults
) -> Iterator[Violation]:
    """Yields a violation where defaults take the containers past the resources of the pod as a whole.

    Releases of Kubernetes differ in when they fill in a missing pod-level request, so without one it is not certain.
    """
    whole = read_resources(spec, "resources", path)
    for resource in sorted(whole.amounts.keys() & {"cpu", "memory"}):
        given = {field: default for field, default in defaults.items() if field[-1] == resource}
        if not given:
            continue
        most = whole.amounts[resource]
        if resource not in whole.requests:
            own = ((c, c.amounts) for c in containers if (*c.path, "requests", resource) not in given)
            most = peak(own).get(resource, most)
        total = peak((c, c.amounts) for c in containers).get(resource, 0)
        if total > most:
            problem = f"brings the containers to {format_exact(total)} {resource}, over the pod's {format_exact(most)}"
            yield Violation(next(iter(given.values())).limit_range, path, resource, problem, resource in whole.requests)
        limit = amounts_of(whole.limits).get(resource)
        for (*_, kind, _, _, side, _), default in given.items():
            if (kind, side) == ("containers", "limits") and limit is not None and default.amount > limit:
                problem = f"gives a container a limit of {format_exact(default.amount)} {resource}, over the pod's own"
                yield Violation(default.limit_range, path, resource, problem)


def _invalid_by_default(
    subject: str, at: FieldPath, resource: str, request: int, limit: int | None, defaults: Defaults
) -> Iterator[Violation]:
    """Yields a violation if a default leaves a container with a request and a limit that do not go together."""
    given = defaults.get((*at, "limits", resource)) or defaults.get((*at, "requests", resource))
    exact = is_extended(resource) or resource.startswith("hugepages-")
    if given and limit is None and exact:
        problem = f"gives {subject} a request of {format_exact(request)} {resource}, which needs an equal limit"
        yield Violation(given.limit_range, at, resource, problem)
    elif given and limit is not None and (request > limit or (exact and request != limit)):
        problem = f"gives {subject} a limit of {format_exact(limit)} {resource}"
        yield Violation(given.limit_range, at, resource, f"{problem}, but it requests {format_exact(request)}")


def _broken(
    bound: Limit, subject: str, requests: Mapping[str, int], limits: Mapping[str, int]
) -> tuple[str, bool] | None:
    """Returns how the amounts break the bound and whether that is certain, or None if they keep to it."""
    kind, key, resource, amount = bound
    request, limit, each = requests.get(resource), limits.get(resource), f"for each {kind.lower()}"
    stated = [value for value in (request, limit) if value is not None]
    if key == "max":
        rule = f"allows at most {format_exact(amount)} {resource} {each}"
        if max(stated, default=0) > amount:
            return f"{rule}, but {subject} has {format_exact(max(stated))}", True
        if limit is None:
            return f"{rule}, but {subject} has no limit", False
    elif key == "min":
        rule = f"demands at least {format_exact(amount)} {resource} {each}"
        if request is None:
            return f"{rule}, but {subject} has no request", False
        if min(stated) < amount:
            return f"{rule}, but {subject} has {format_exact(min(stated))}", kind == "Container"
    elif key == "maxLimitRequestRatio":
        rule = f"allows a {resource} limit of {amount / ONE:g} times the request {each}"
        if not request or not limit:
            return f"{rule}, but {subject} has no {'limit' if request else 'request'}", False
        if limit / request * ONE > amount:  # in floating point, as the API server has it
            has = f"a limit of {format_exact(limit)} and a request of {format_exact(request)}"
            return f"{rule}, but {subject} has {has}", kind == "Container"
    return None
