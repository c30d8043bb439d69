"""Finds a namespace name for each way in which a set of patterns can match, by running them side by side."""

import fnmatch
import re
import string
from collections import deque
from collections.abc import Iterable
from functools import cache

_ALPHABET = string.ascii_lowercase + string.digits + "-"
_TOKEN = re.compile(r"\[!?\]?[^\]]*\]|.")
_LONGEST_NAME = 63
_MOST_STEPS = 1_000_000  # patterns such as *a*, *b*, ... can match in exponentially many ways

# What is left to match of each pattern that can still match, with the pattern's number.
_State = frozenset[tuple[int, tuple[str, ...]]]


def example_names(patterns: Iterable[str]) -> tuple[list[str], bool]:
    """Returns a name for each set of the patterns that can match together, and whether the search was finished.

    The shortest names come first.
    """
    start = _past_stars((number, tuple(_TOKEN.findall(text))) for number, text in enumerate(sorted({*patterns})))
    queue, steps = deque([("", start)]), 0
    seen: set[tuple[_State, bool]] = set()
    names: dict[frozenset[int], str] = {}
    while queue and steps < _MOST_STEPS:
        name, state = queue.popleft()
        if name and not name.endswith("-"):
            names.setdefault(frozenset(number for number, rest in state if not rest), name)
        for char, following in _moves(state).items():
            steps += len(following)
            if (following, char == "-") not in seen and name + char != "-" and len(name) < _LONGEST_NAME:
                seen.add((following, char == "-"))
                queue.append((name + char, following))
    return list(names.values()), not queue


def _moves(state: _State) -> dict[str, _State]:
    """Returns the state that follows each next character.

    Of the characters that the patterns cannot tell apart, only the first is tried.
    """
    tokens = {rest[0] for _, rest in state if rest}
    kinds: dict[tuple[frozenset[str], bool], str] = {}
    for char in _ALPHABET:
        kinds.setdefault((frozenset(token for token in tokens if char in _characters(token)), char == "-"), char)
    return {
        char: _past_stars((n, rest if rest[0] == "*" else rest[1:]) for n, rest in state if rest and rest[0] in taking)
        for (taking, _), char in kinds.items()
    }


@cache
def _characters(token: str) -> frozenset[str]:
    """Returns the characters of a namespace's name that one token of a pattern matches."""
    return frozenset(char for char in _ALPHABET if fnmatch.fnmatchcase(char, token))


def _past_stars(items: Iterable[tuple[int, tuple[str, ...]]]) -> _State:
    """Returns the state with these items, and with each also moved past its leading stars, which may match nothing."""
    found = set()
    for number, rest in items:
        found.add((number, rest))
        while rest and rest[0] == "*":
            rest = rest[1:]
            found.add((number, rest))
    return frozenset(found)
