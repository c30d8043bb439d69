"""Wording that every layer shares, and the one place that makes users' text safe to print."""

import difflib
from collections.abc import Iterable


def printable(text: str) -> str:
    """Escapes line breaks and control characters, so that a name cannot forge a line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, limit: int = 100) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def quote(value: object) -> str:
    return f'"{printable(shorten(str(value)))}"'


def listed(names: Iterable[str], most: int = 8) -> str:
    unique = list(dict.fromkeys(names))
    shown = ", ".join(map(shorten, unique[:most]))
    return shown if len(unique) <= most else f"{shown} and {len(unique) - most} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def nearest(name: str, valid: Iterable[str], most: int = 1, cutoff: float = 0.5) -> list[str]:
    by_lower = {candidate.lower(): candidate for candidate in valid}
    return [by_lower[match] for match in difflib.get_close_matches(name.lower()[:100], by_lower, most, cutoff)]


def suggestion(name: str, valid: Iterable[str], most: int = 1) -> str:
    """A sentence that offers the nearest valid names, or lists some when none is near."""
    choices = list(valid)
    close = nearest(name, choices, most)
    return f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {listed(choices, 14)}."
