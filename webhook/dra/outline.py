"""Finds from a selector's text, before it runs, what it can read of a device and the most that it can cost.

The CEL library offers no cost estimate, and an expression of 50 characters can keep it busy for a second. Where the
text leaves a doubt, the outline overstates.
"""

import math
import re
from collections import Counter
from typing import NamedTuple

_TEXTS = re.compile(
    r"//[^\n]*"
    r"""|(?<!\w)[bB]?[rR][bB]?(?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
    r"""|'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*\""""
    r"""|['"].*""",  # unclosed: the compiler refuses it
    re.DOTALL,
)
# In the skeleton a string is its number between quotes, and one with escapes has an `e` before the number.
_PLAIN, _ANY = r'"\d+"', r'"e?(\d+)"'
_STEP = rf"(?:\.\??\w+\b(?!\()|\[\??{_PLAIN}\])"
_MAPS = r"device\.(?:attributes|capacity)"
_END = r"(?=$|[)&|,?:])"
_ALIAS = re.compile(rf"cel\.bind\((\w+),{_MAPS}{_STEP},")
_NAMED_READ = re.compile(rf"device\.driver\b|{_MAPS}{_STEP}{_STEP}|(?<=\bin ){_MAPS}{_STEP}?{_END}")
_COMPARISON = re.compile(
    rf'(?<![^(&|,]){_MAPS}{_STEP}(?:\.(\w+)|\["(\d+)"\])(?:[=!]={_PLAIN}| ?in\[(?:{_PLAIN},?)*\]){_END}'
)
_EQUATED = re.compile(r'(?:\.(\w+)|\["(\d+)"\]|\[\w+\])(?:[=!]=| ?in\[)(?!semver\(|quantity\(|device\.)')
_DOMAIN = re.compile(rf'{_MAPS}\[\??"(\d+)"\]')
_ASKS_FOR_DOMAIN = re.compile(rf"{_MAPS}(?!\[)")
_OPTIONAL_DOMAIN = re.compile(rf"{_MAPS}\[\?{_PLAIN}\](?!\.\?|\[\?)")
_CALL = re.compile(r"(?<!\w)(\w*)\((?:(?=(\w+),))?|\)")
_LOOPS = frozenset({"all", "exists", "exists_one", "filter", "map"})
_GROWING = frozenset({"replace", "join", "format", "split", "quote"})
_MOST_KEYS = 32  # of a device's attributes and capacities
_ENDLESS = 10**9


class Outline(NamedTuple):
    cost: int  # steps for one device
    words: frozenset[str] | None  # it reads only attributes with these names; None if it may read any
    strings: frozenset[str]
    only_compared: frozenset[str]  # names whose values it compares with its strings, and reads in no other way
    equated: frozenset[str]  # names that it tests for equality with a plain value; "" for one that is worked out
    # Kubernetes gives an empty map for a domain that a device lacks, and a plain map does not.
    domains: tuple[str, ...]  # those that it names; none if it asks which domains there are


def outline(expression: str) -> Outline:
    """Returns the outline of an expression.

    The patterns are matched on its skeleton, which is the text without comments and needless blanks, and with a number
    in place of each string.
    """
    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if match[0].startswith("//"):
            return " "
        strings.append(match[0].lstrip("bBrR").strip(match[0][-1]))
        plain = match[0][0] in "'\"" and "\\" not in match[0]
        return f'"{"" if plain else "e"}{len(strings) - 1}"'

    skeleton = re.sub(r"(?<!\w) | (?!\w)", "", " ".join(_TEXTS.sub(set_aside, expression).split()))
    words = Counter([*re.findall(r"[A-Za-z_]\w*", skeleton), *strings])
    compared = Counter(name or strings[int(number)] for name, number in _COMPARISON.findall(skeleton))
    by_name = _reads_by_name(skeleton)
    return Outline(
        _ENDLESS if _OPTIONAL_DOMAIN.search(skeleton) else _cost(skeleton, strings, words),
        frozenset(words) if by_name else None,
        frozenset(strings),
        frozenset(name for name, times in compared.items() if by_name and times == words[name]),
        frozenset(strings[int(number)] if number else name for name, number in _EQUATED.findall(skeleton)),
        () if _ASKS_FOR_DOMAIN.search(skeleton) else tuple({strings[int(n)] for n in _DOMAIN.findall(skeleton)}),
    )


def _reads_by_name(skeleton: str) -> bool:
    """Returns whether every use of `device`, or of a name bound to one of its domains, ends at a written name."""
    holders = {"device", *_ALIAS.findall(skeleton)}
    rest = _NAMED_READ.sub("_", _ALIAS.sub("(", skeleton))
    uses = re.finditer(rf"(?<![.\w])(in )?(\w+)(?={_STEP}()|)", rest)
    return not any(
        use[2] == "device" or (use[2] in holders and use[3] is None and not (use[1] and _ends(rest, use.end())))
        for use in uses
    )


def _ends(skeleton: str, position: int) -> bool:
    """Returns whether an operand ends at this position, so that nothing more is read from it."""
    return skeleton[position : position + 1] in ")&|,?:"


def _cost(skeleton: str, strings: list[str], words: Counter[str]) -> int:
    """Returns an upper estimate of the steps for one device, or _ENDLESS if there is no useful bound."""
    size = len(skeleton) + sum(map(len, strings)) // 8
    rounds = skeleton.count(",") + _MOST_KEYS * (1 + skeleton.count("+"))
    patterns = [_pattern_cost(strings[int(number)]) for number in re.findall(rf"\.matches\({_ANY}\)", skeleton)]
    growth, deepest, repeats = 1, 1, [1]
    for call in _CALL.finditer(skeleton):
        name, variable = call.groups()
        if name is None:
            del repeats[max(1, len(repeats) - 1) :]
            continue
        if name == "matches" and not re.match(rf"{_ANY}\)", skeleton[call.end() : call.end() + 12]):
            return _ENDLESS  # a pattern that is worked out
        if name in ("bind", "map", "optMap", "optFlatMap"):  # each use of the variable may copy its value
            growth *= max(1, words[variable] - 1)
        if name in _GROWING:
            growth *= max(size, 64)
        repeats.append(repeats[-1] * (rounds if name in _LOOPS else 1))
        deepest = max(deepest, repeats[-1])
        if growth * deepest > _ENDLESS:
            return _ENDLESS
    return 40 + (size // 2 + sum(patterns)) * growth * deepest


def _pattern_cost(pattern: str) -> int:
    """Returns the steps that a regular expression may cost.

    RE2 compiles it for each device, and writes out repeats and classes of Unicode.
    """
    if not pattern.isascii() or re.search(r"\\[pPxXuU0-7]", pattern):
        return _ENDLESS
    repeats = [max(1, int(count)) for count in re.findall(r"([0-9]{1,4})[,}]", pattern)]
    return _ENDLESS if len(repeats) > 8 else 8 * len(pattern) * math.prod(repeats)
