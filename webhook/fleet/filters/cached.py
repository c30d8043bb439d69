"""Pods that differ in their requests mostly agree in their selectors and tolerations."""

from collections.abc import Callable, Iterable
from functools import wraps

from webhook.fleet.derived import derived_from
from webhook.fleet.filters.filter import PodInfo, Reason
from webhook.fleet.fleet import Fleet

Filter = Callable[[Fleet, PodInfo], Iterable[Reason]]

_MOST_KEPT = 256


def by_constraints(run: Filter) -> Filter:
    """For a filter that reads only the constraints, how they were added to, and `gains_tolerations`."""
    tables: Callable[[Fleet], dict[object, list[Reason]]] = derived_from()(lambda _: {})

    @wraps(run)
    def cached(fleet: Fleet, info: PodInfo) -> Iterable[Reason]:
        if info.pod.size or not fleet.launchable:  # too large to keep, or too quick to gain by it
            return run(fleet, info)
        added = [addition for addition in info.additions if addition.field in ("nodeSelector", "affinity")]
        kept, key = tables(fleet), (info.constraints, info.pod.constraints, info.pod.gains_tolerations, *added)
        if (reasons := kept.get(key)) is None:
            if len(kept) >= _MOST_KEPT:
                kept.clear()
            reasons = kept[key] = list(run(fleet, info))
        return reasons

    return cached
