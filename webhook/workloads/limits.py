"""Limits how large an object and a pod may be. Below these limits a review's cost is in line with the size."""

from typing import Any

import orjson

from webhook.kube.fields import Json, dig, list_at
from webhook.kube.pod import PREFERRED, REQUIRED

MAX_TEMPLATES = 1000
MAX_VALUES = 100_000  # a list or mapping counts twice
MAX_DEPTH = 100
NESTED = (dict, list)
MOST_TERMS = 1_000
MOST_EXPRESSIONS = 10_000
MOST_RESOURCES = 8_000
MOST_CARD_NAMES = 2_000
MOST_BYTES = 2**20
# Sizes are rounded down to this, so that pods which differ only in a name are still equal.
SIZE_STEP = 2**11
LARGE = 2**14  # a smaller pod is within the limits above, and is the only kind that caches keep


class TooLarge(Exception):
    """An object is past a limit. The error's text says which."""


class Budget:
    """The number of values that may still be read. Whatever walks a part of the object pays for it first."""

    def __init__(self) -> None:
        self._left = MAX_VALUES

    def spend(self, values: int) -> None:
        self._left -= values
        if self._left < 0:
            raise TooLarge(f"it has more than {MAX_VALUES:,} values to read")

    def spend_on(self, value: Any) -> None:
        """Pays for everything inside the value. Raises TooLarge if that is too much, or is nested too deep."""
        level = [value]
        for _ in range(MAX_DEPTH):
            filled = [item for item in level if item and isinstance(item, NESTED)]
            if not filled:
                return
            self.spend(len(filled) + sum(map(len, filled)))
            level = [child for item in filled for child in (item.values() if isinstance(item, dict) else item)]
        raise TooLarge(f"it is nested more than {MAX_DEPTH} levels deep")


def rough_size(value: object) -> int:
    """Returns the size in bytes of JSON, rounded down to SIZE_STEP. It is less than LARGE only for plain JSON."""
    try:
        return len(orjson.dumps(value)) // SIZE_STEP * SIZE_STEP
    except orjson.JSONEncodeError:  # half a surrogate pair, or an integer beyond 64 bits
        return max(len(str(value)) // 2 // SIZE_STEP * SIZE_STEP, LARGE)


def has_room_for_extras(size: int) -> bool:
    """Returns whether a pod of this rough size can take an addition that it could do without.

    The API server refuses a pod whose annotations pass 256 KiB together.
    """
    return size < 2**18 - LARGE


def over_limit(count: int, most: int, what: str) -> str:
    """Returns words for the limit if the count is past it, or else ""."""
    return f"more than {most:,} {what}, which is the limit" if count > most else ""


def excess(spec: Json, size: int) -> str:
    """Returns words for the limit that a pod spec is past, or "". It only counts, so it is quick on any spec."""
    preferred = [dig(item, "preference") for item in list_at(spec, *PREFERRED)]
    terms = [*list_at(spec, *REQUIRED, "nodeSelectorTerms"), *preferred]
    if len(terms) > MOST_TERMS:
        return excess_of(len(terms), 0, 0, 0)
    lists = [dig(term, name) for term in terms for name in ("matchExpressions", "matchFields")]
    expressions = sum(map(_length, (spec.get("nodeSelector"), spec.get("tolerations"), *lists)))
    containers = sum(_length(spec.get(key)) for key in ("containers", "initContainers", "resourceClaims"))
    resources = 0 if containers > MOST_RESOURCES else sum(map(len, resource_maps(spec)))
    return excess_of(len(terms), expressions, containers + resources, size)


def excess_of(terms: int, expressions: int, resources: int, size: int) -> str:
    """Returns words for the first limit that these counts are past, or ""."""
    return (
        over_limit(terms, MOST_TERMS, "node affinity terms")
        or over_limit(expressions, MOST_EXPRESSIONS, "selector entries, expressions and tolerations")
        or over_limit(resources, MOST_RESOURCES, "containers, requests, limits and claims")
        or ("more than 1 MiB, which is the limit" if size >= MOST_BYTES else "")
    )


def resource_maps(spec: Json) -> list[Json]:
    """Returns every map of limits, requests or overhead in a pod spec, or in a lone resources map."""
    holders = (spec, *list_at(spec, "containers"), *list_at(spec, "initContainers"))
    every = [spec, *[each.get("resources") for each in holders if type(each) is dict]]
    sides = [each.get(side) for each in every if each and type(each) is dict for side in ("limits", "requests")]
    return [side for side in (*sides, spec.get("overhead")) if type(side) is dict]


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list | dict) else 0
