"""Finds a short selector that makes Kueue give some flavors and pass over others.

Kueue compares a selector only on the keys that a flavor has, so each unwanted flavor must fail on a key of its own.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import orjson

from webhook.kube.selectors import Requirement, Term

Labels = Mapping[str, str]

_MOST_VALUES = 4  # in a selector that is meant to keep every wanted flavor
_MOST_TRIED = 8  # of the wanted flavors, each by itself
_MOST_REQUIREMENTS = 8


def find_selector(
    wanted: Mapping[str, Labels], unwanted: Sequence[Labels], still_runs: Callable[[str, Term], bool]
) -> Term | None:
    """Returns a selector that some wanted flavor passes and no unwanted one does, or None if it finds none.

    It keeps every wanted flavor if a short selector can. `still_runs` says whether the pods can run on the flavor of a
    name with a selector added. That must hold for each flavor that passes, since Kueue may give any of them.
    """

    def is_safe(term: Term) -> bool:
        return all(still_runs(name, term) for name, labels in wanted.items() if _passes(labels, term))

    term = _separating([*wanted.values()], unwanted, is_safe)
    if term and _length(term) <= _MOST_VALUES:
        return term
    for_one = (_separating([labels], unwanted, is_safe) for labels in islice(wanted.values(), _MOST_TRIED))
    return min(filter(None, (term, *for_one)), key=_length, default=None)


def _passes(labels: Labels, term: Term) -> bool:
    """Returns whether Kueue finds that a flavor with these labels meets the selector."""
    return all(each.holds(labels[each.key]) for each in term if each.key in labels)


def _length(term: Term) -> int:
    return sum(len(requirement.values) for requirement in term)


def _separating(kept: Sequence[Labels], unwanted: Sequence[Labels], is_safe: Callable[[Term], bool]) -> Term | None:
    """Returns requirements that all the kept flavors pass and no unwanted one does, or None if it finds none.

    Each step takes the safe requirement that leaves the fewest unwanted flavors.
    """
    term: Term = ()
    while unwanted and len(term) < _MOST_REQUIREMENTS:
        left = {each: [u for u in unwanted if _passes(u, (each,))] for each in _requirements(kept, unwanted)}
        best_first = sorted(left, key=lambda each: len(left[each]))
        if not (chosen := next((each for each in best_first if is_safe((*term, each))), None)):
            return None
        term, unwanted = (*term, chosen), left[chosen]
    return None if unwanted else term


def _requirements(kept: Sequence[Labels], unwanted: Sequence[Labels]) -> Iterator[Requirement]:
    """Yields requirements that all the kept flavors pass and some unwanted one fails. For each key, `In` is first."""
    for key in dict.fromkeys(key for labels in unwanted for key in labels):
        values = tuple(dict.fromkeys(labels[key] for labels in kept if key in labels))
        if others := tuple(dict.fromkeys(u[key] for u in unwanted if key in u and u[key] not in values)):
            if all(key in labels for labels in kept) and len(values) <= max(len(others), _MOST_VALUES):
                yield Requirement(key, "In", values)
            yield Requirement(key, "NotIn", others)


def advice(term: Term) -> str:
    """Returns a sentence that tells an author to write the selector, with YAML that can be copied."""
    if all(requirement.operator == "In" and len(requirement.values) == 1 for requirement in term):
        entries = ", ".join(f"{key}: {_string(values[0])}" for key, _, values in term)
        return f"Add to the pod spec: nodeSelector: {{{entries}}}"
    expressions = ", ".join(
        f"{{key: {key}, operator: {operator}, values: [{', '.join(map(_string, values))}]}}"
        for key, operator, values in term
    )
    return f"Add to each term of a required node affinity: matchExpressions: [{expressions}]"


def _string(value: str) -> str:
    """Returns the value in quotes, so that YAML does not read `true` or `8` as anything but text."""
    return orjson.dumps(value).decode()
