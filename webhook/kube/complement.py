"""Writes node affinity for "none of these selectors". Kubernetes has no NOT, so it is worked out label by label."""

from collections.abc import Iterator, Sequence
from itertools import islice

from webhook.kube.selectors import Clause, Requirement, Term

_OTHER = "(any other value)"


def matching_none(selectors: Sequence[Term], most: int) -> Clause:
    """Returns terms that hold exactly where no selector does, cut off after `most`.

    Selectors on the same keys cost about one term each.
    """
    return tuple(islice(_terms(frozenset(selectors)), most))


def _terms(selectors: frozenset[Term]) -> Iterator[Term]:
    """Yields the terms of `matching_none`, by splitting on the label that the selectors name most often."""
    if not selectors:
        yield ()
    if not selectors or () in selectors:
        return
    keys = [requirement.key for selector in selectors for requirement in selector]
    key = min({*keys}, key=lambda key: (-keys.count(key), key))
    named = sorted({value for selector in selectors for r in selector if r.key == key for value in r.values})
    # Groups the values of this label by the selectors that a node with such a value could still match.
    alike: dict[frozenset[Term], list[str | None]] = {}
    for value in (None, _OTHER, *named):
        possible = (each for each in selectors if all(r.holds(value) for r in each if r.key == key))
        alike.setdefault(frozenset(tuple(r for r in each if r.key != key) for each in possible), []).append(value)
    for rest, values in alike.items():
        for tail in _terms(rest):
            yield from (head + tail for head in _one_of(key, values, named))


def _one_of(key: str, values: list[str | None], named: list[str]) -> list[Term]:
    """Returns terms of which one holds exactly if the label has one of `values`. None stands for a missing label."""
    if _OTHER in values:
        others = tuple(value for value in named if value not in values)
        exists = () if None in values else (Requirement(key, "Exists"),)
        return [(*exists, Requirement(key, "NotIn", others)) if others else exists]
    terms: list[Term] = [(Requirement(key, "DoesNotExist"),)] if None in values else []
    if listed := tuple(value for value in values if value is not None):
        terms.append((Requirement(key, "In", listed),))
    return terms
