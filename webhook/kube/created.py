"""Works out the pod spec that the API server makes of a template, before any webhook sees it."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.kube.fields import FieldPath, Json
from webhook.kube.limit_range import Defaults, LimitRange, find_defaults, with_defaults
from webhook.kube.pod import read_containers
from webhook.kube.runtime_class import RuntimeClass, with_runtime_class


class Created(NamedTuple):
    spec: Json  # the given one itself, if nothing applies
    defaults: Defaults


def as_created(
    spec: Json, path: FieldPath, ranges: Sequence[LimitRange], runtime_class: RuntimeClass | None
) -> Created:
    """Returns the spec with its LimitRanges' defaults and its RuntimeClass applied.

    A pod that has had them already stays as it is.
    """
    defaults = find_defaults(ranges, read_containers(spec, path)) if ranges else {}
    spec = with_defaults(spec, defaults)
    return Created(with_runtime_class(spec, path, runtime_class) if runtime_class else spec, defaults)
