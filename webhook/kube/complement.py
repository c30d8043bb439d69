"""Node affinity for "none of these label selectors". Kubernetes has no NOT, so it is worked out label by label."""

from collections.abc import Iterator, Sequence
from itertools import islice

from webhook.kube.selectors import Clause, Requirement, Term

_OTHER = "(any other value)"


def matching_none(selectors: Sequence[Term], most: int) -> Clause:
    """Terms that hold exactly where no selector does. Selectors on the same keys cost about one term each."""
    return tuple(islice(_terms(frozenset(selectors)), most))


def _terms(selectors: frozenset[Term]) -> Iterator[Term]:
    if not selectors:
        yield ()
    if not selectors or () in selectors:
        return
    keys = [requirement.key for selector in selectors for requirement in selector]
    key = min({*keys}, key=lambda key: (-keys.count(key), key))
    named = sorted({value for selector in selectors for r in selector if r.key == key for value in r.values})
    # The values of this label, by what is still to be avoided on a node that has one of them.
    alike: dict[frozenset[Term], list[str | None]] = {}
    for value in (None, _OTHER, *named):
        open_ = (selector for selector in selectors if all(r.holds(value) for r in selector if r.key == key))
        alike.setdefault(frozenset(tuple(r for r in each if r.key != key) for each in open_), []).append(value)
    for rest, values in alike.items():
        for tail in _terms(rest):
            yield from (head + tail for head in _one_of(key, values, named))


def _one_of(key: str, values: list[str | None], named: list[str]) -> list[Term]:
    if _OTHER in values:
        others = tuple(value for value in named if value not in values)
        exists = () if None in values else (Requirement(key, "Exists"),)
        return [exists + ((Requirement(key, "NotIn", others),) if others else ())]
    listed = tuple(value for value in values if value is not None)
    ways = ((Requirement(key, "DoesNotExist"), None in values), (Requirement(key, "In", listed), listed))
    return [(requirement,) for requirement, wanted in ways if wanted]
