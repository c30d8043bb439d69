"""Reads RuntimeClasses, and applies the selector, tolerations and overhead that they put into a pod."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json, mapping, sequence, text_at, text_map
from webhook.kube.quantity import format_exact
from webhook.kube.resource_list import ResourceList, amounts_of, read_resource_list
from webhook.kube.taints import Toleration, read_tolerations


class RuntimeClass(NamedTuple):
    name: str
    node_selector: dict[str, str]
    tolerations: tuple[Toleration, ...]
    overhead: ResourceList


def read_runtime_class(obj: Json) -> RuntimeClass:
    scheduling = mapping(obj, "scheduling", ())
    return RuntimeClass(
        text_at(obj, "metadata", "name"),
        text_map(scheduling, "nodeSelector", ("scheduling",)),
        read_tolerations(scheduling, ("scheduling",)),
        read_resource_list(mapping(obj, "overhead", ()), "podFixed", ("overhead",)),
    )


def with_runtime_class(spec: Json, path: FieldPath, runtime_class: RuntimeClass) -> Json:
    """Returns the spec with what the class adds, or the spec itself if it has all that already.

    Where the two disagree, the pod's own value stays.
    """
    changes: Json = {}
    selector = mapping(spec, "nodeSelector", path)
    if not runtime_class.node_selector.keys() <= selector.keys():
        changes["nodeSelector"] = runtime_class.node_selector | selector
    own = sequence(spec, "tolerations", path)
    if lacking := [each for each in map(Toleration.to_json, runtime_class.tolerations) if each not in own]:
        changes["tolerations"] = [*own, *lacking]
    if runtime_class.overhead and not spec.get("overhead"):
        changes["overhead"] = {resource: format_exact(amount) for resource, amount in runtime_class.overhead.items()}
    return spec | changes if changes else spec


def find_conflicts(spec: Json, path: FieldPath, runtime_class: RuntimeClass) -> Iterator[tuple[FieldPath, str]]:
    """Yields each field for which the API server refuses the pod, with words for what the class has there."""
    selector = text_map(spec, "nodeSelector", path)
    for key, value in runtime_class.node_selector.items():
        if selector.get(key, value) != value:
            yield (*path, "nodeSelector", key), f"selects {key}={value}"
    overhead = amounts_of(mapping(spec, "overhead", path))
    if overhead and overhead != runtime_class.overhead:
        yield (*path, "overhead"), "has another overhead" if runtime_class.overhead else "has no overhead"
