"""Holds the wording that every layer shares, and is the one place that makes users' text safe to print."""

import difflib
from collections.abc import Iterable

_LONGEST_ITEM = 400  # a label's key and value fit, and so does an item that is itself a short list


def printable(text: str) -> str:
    """Returns the text with control characters escaped, so that a name cannot forge a line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, limit: int = 100) -> str:
    """Returns the text, cut to `limit` characters that end in three dots if it is longer."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


def quote(value: object) -> str:
    """Returns the value in double quotes, shortened and safe to print."""
    return f'"{printable(shorten(str(value)))}"'


def listed(names: Iterable[str], most: int = 8) -> str:
    """Returns the distinct names with commas between them. Those after the first `most` are only counted."""
    unique = list(dict.fromkeys(names))
    shown = ", ".join(shorten(name, _LONGEST_ITEM) for name in unique[:most])
    return shown if len(unique) <= most else f"{shown} and {len(unique) - most} more"


def counted(number: int, noun: str) -> str:
    """Returns the number with its noun, such as "1 node" or "5,000 nodes"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def nearest(name: str, valid: Iterable[str], most: int = 1, cutoff: float = 0.5) -> list[str]:
    """Returns up to `most` valid names that are spelled like this one in any case, the closest first."""
    by_lower = {candidate.lower(): candidate for candidate in valid}
    return [by_lower[match] for match in difflib.get_close_matches(name.lower()[:100], by_lower, most, cutoff)]


def suggestion(name: str, valid: Iterable[str], most: int = 1) -> str:
    """Returns a sentence that offers the nearest valid names, or that lists some when none is near."""
    choices = list(valid)
    close = nearest(name, choices, most)
    return f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {listed(choices, 14)}."
